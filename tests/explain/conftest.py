import numpy as np
import pytest
import torch

from gridlens.detect.graph import Graph, evidence_arrays, thesis_arrays
from gridlens.detect.model import load_model
from gridlens.detect.network import Architecture, Network
from gridlens.simulate.scenario import Scenario
from gridlens.train.samples import bus_labels, draw_case


@pytest.fixture(scope="session")
def planted():
    """A small grid with one rerouted line that shows clearly, and its evidence."""
    scenario = Scenario(buses=40, steps=96, signal_sd=(40.0, np.inf))
    return draw_case(np.random.default_rng(2), lambda _: scenario)


@pytest.fixture(scope="session")
def subjects(planted):
    """By preset, a network and that grid's labelled graph. The thesis's network is untrained, and flags half."""
    case, evidence = planted
    labels = {"y": bus_labels(evidence.area, case.errors), "y_weight": evidence.area.bus >= 0}
    torch.manual_seed(0)
    network, graph = Network(Architecture("thesis")).eval(), Graph.of(**thesis_arrays(evidence), **labels)
    with torch.no_grad():
        network.bus_head.weight *= 20
        network.bus_head.bias -= network(*graph.inputs).sort().values[19:21].mean()
    return {
        "thesis": (network, graph),
        "evidence": (load_model().network, Graph.of(**evidence_arrays(evidence), **labels)),
    }


@pytest.fixture(params=["evidence", "thesis"])
def subject(request, subjects):
    return subjects[request.param]
