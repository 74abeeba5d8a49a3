import numpy as np
import pytest
import torch

from gridlens.detect.graph import Graph, evidence_arrays
from gridlens.detect.model import load_model
from gridlens.detect.sizes import IN_PLACE
from gridlens.explain.explanations import explain_buses
from gridlens.explain.methods import DEFAULT, field_networks
from gridlens.explain.resistance import resistance_network
from gridlens.simulate.scenario import Scenario
from gridlens.train.samples import draw_case, stream


@torch.no_grad()
def test_the_explained_score_is_the_networks_own_score_for_the_resistance():
    scenario = Scenario(buses=40, steps=192, reroutes=0, wrong_impedances=1, signal_sd=(40, 1e9))
    _, evidence = draw_case(stream(0, "test", "evidence", 0), lambda _: scenario)
    network, graph = load_model().network, Graph.of(**evidence_arrays(evidence))
    logits = network.pair_logits(
        network.embeddings(*graph.inputs)[-1], graph.pair_index, graph.pair_attr, graph.pair_offset
    )
    pair = int(torch.where(graph.pair_target == IN_PLACE, logits, -torch.inf).argmax())
    branch = int(graph.pair_branch[pair])
    as_bus, bus = resistance_network(network, evidence, graph, branch), np.array([evidence.area.down[branch]])
    (run,) = field_networks(as_bus, graph, bus)
    for logit in (as_bus(*graph.inputs)[bus], run(run.fields.x)):
        assert float(logit) == pytest.approx(float(logits[pair]), abs=1e-4)
    assert explain_buses(as_bus, graph, bus, DEFAULT).lines.items[0, 0] == branch
