"""The network's score for a wrong resistance, in the shape of a bus score, so that every explainer applies to it."""

from copy import deepcopy

import numpy as np
import torch
from torch import nn

from gridlens.detect.evidence import Evidence
from gridlens.detect.features import support_features
from gridlens.detect.graph import Graph, pairs
from gridlens.detect.network import Network
from gridlens.detect.sizes import IN_PLACE


@torch.no_grad()
def resistance_network(network: Network, evidence: Evidence, graph: Graph, branch: int) -> Network:
    """A copy whose logit for the bus that `branch` feeds is that of the branch's resistance being wrong.

    What that score takes from the bus's parent and straight from the scans is held as it is.
    """
    branches, targets, support = support_features(evidence)
    own = support[(branches == branch) & (targets == IN_PLACE)].sum(axis=0, keepdims=True)
    repair = np.array([branch]), np.array([IN_PLACE])
    pair = Graph.of(**pairs(evidence.area, evidence.geometry, *repair, evidence.plain_prior(*repair), own))
    copy, width = deepcopy(network), network.pair_input.out_features
    parent = network.pair_nodes(network.embeddings(*graph.inputs)[-1][evidence.area.up[branch]]).view(3, width)
    first, last = nn.Linear(network.pair_nodes.in_features, width), list(copy.pair_head.parameters())[-1]
    first.weight.copy_(network.pair_nodes.weight[:width])
    first.bias.copy_(network.pair_nodes.bias[:width] + parent[1:].sum(dim=0) + network.pair_input(pair.pair_attr)[0])
    last.add_(pair.pair_offset)
    copy.bus_head = nn.Sequential(first, *copy.pair_head)
    return copy
