"""What the network makes of an area: its own answer from the evidence, and its prior from the layout alone."""

from dataclasses import dataclass

import numpy as np
import torch

from gridlens.detect import graph
from gridlens.detect.evidence import Evidence
from gridlens.detect.graph import Graph
from gridlens.detect.hypothesis import Repair
from gridlens.detect.model import Model
from gridlens.detect.network import Network
from gridlens.detect.priors import Prior
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.model import Floats, Ints

_MOST_SHIFT, _MOST_SHIFT_IN_PLACE = 6.0, 2.0
_MOST_LOG_ODDS = -2.0


@dataclass(frozen=True, eq=False)
class Opinion:
    """`bus_probability` has an entry per node. `repairs` are the candidates with their log odds, likeliest first."""

    bus_probability: Floats
    repairs: dict[Repair, float]
    prior: Prior


@torch.inference_mode()
def ask_network(model: Model, evidence: Evidence) -> Opinion:
    network = model.network
    if network.architecture.preset == "thesis":
        seen = Graph.of(**graph.thesis_arrays(evidence))
        return Opinion(model.node_probability(network(*seen.inputs), seen), {}, evidence.plain_prior)
    seen = Graph.of(**graph.evidence_arrays(evidence))
    state = network.embeddings(*seen.inputs)[-1]
    log_odds = network.pair_logits(state, seen.pair_index, seen.pair_attr, seen.pair_offset).tolist()
    repairs = zip(map(Repair, seen.pair_branch.tolist(), seen.pair_target.tolist()), log_odds, strict=True)
    return Opinion(
        model.node_probability(network.bus_logits(state), seen),
        dict(sorted(repairs, key=lambda item: -item[1])),
        _learned_prior(network, evidence),
    )


def _learned_prior(network: Network, evidence: Evidence) -> Prior:
    """It sees no readings, so multiplying it with their likelihood counts nothing twice."""
    area, geometry = evidence.area, evidence.geometry
    blind = Graph.of(**graph.layout_arrays(area, geometry, evidence.signals.has_customer))
    state = network.embeddings(*blind.inputs)[-1]

    @torch.inference_mode()
    def prior(branch: Ints, target: Ints) -> Floats:
        plain = evidence.plain_prior(branch, target)
        pairs = graph.pairs(area, geometry, branch, target, plain)
        nodes, index = np.unique(pairs["pair_index"], return_inverse=True)
        inputs = torch.from_numpy(index.reshape(3, -1)), torch.from_numpy(pairs["pair_attr"].astype(np.float32))
        learned = plain + network.pair_logits(state[nodes], *inputs, torch.zeros(())).numpy()
        # A layout unlike any in training must not make a finding out of nothing, nor hide one.
        reach = np.where(target == IN_PLACE, _MOST_SHIFT_IN_PLACE, _MOST_SHIFT)
        return np.minimum(np.clip(learned, plain - reach, plain + reach), _MOST_LOG_ODDS)

    return prior
