"""The network's score for a wrong resistance, in the shape of a bus score, so that every explainer applies to it."""

import numpy as np
import torch
from torch import Tensor, nn

from gridlens.detect.evidence import Evidence
from gridlens.detect.features import SUPPORT, support_features
from gridlens.detect.graph import Graph, pairs
from gridlens.detect.network import Network
from gridlens.detect.sizes import IN_PLACE

_OWN = slice(len(SUPPORT), 2 * len(SUPPORT))
"""The columns of what `Roles` hands to a bus that hold the support for its line's resistance."""


class ResistanceNetwork(Network):
    """Its head reads that support beside the last layer, as the score for a candidate repair does."""

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, layout: Tensor | None = None
    ) -> Tensor:
        state = self.embeddings(x, edge_index, edge_attr, layout)[-1]
        return self.bus_logits(self.head_input(state, self.roles(x, edge_index, edge_attr)))

    @staticmethod
    def head_input(state: Tensor, roles: Tensor) -> Tensor:
        return torch.cat([state, roles[: len(state), _OWN]], dim=1)


@torch.no_grad()
def resistance_network(network: Network, evidence: Evidence, graph: Graph, branch: int) -> ResistanceNetwork:
    """A copy whose logit for the bus that `branch` feeds is that of the branch's resistance being wrong.

    What that score takes from the bus's parent is held as it is. So is the support for a line that closes a ring,
    which no bus carries.
    """
    area, (branches, targets, support) = evidence.area, support_features(evidence)
    own = support[(branches == branch) & (targets == IN_PLACE)].sum(axis=0, keepdims=True)
    repair, carried = (np.array([branch]), np.array([IN_PLACE])), branch < area.size - 1
    pair = Graph.of(**pairs(area, evidence.geometry, *repair, evidence.plain_prior(*repair), own * (not carried)))
    copy, width = ResistanceNetwork(network.architecture).eval(), network.pair_input.out_features
    copy.load_state_dict(network.state_dict())
    parent = network.pair_nodes(network.embeddings(*graph.inputs)[-1][area.up[branch]]).view(3, width)
    first, last = nn.Linear(network.pair_nodes.in_features + len(SUPPORT), width), list(copy.pair_head.parameters())[-1]
    direct = network.pair_input.weight[:, -len(SUPPORT) :] * carried
    first.weight.copy_(torch.cat([network.pair_nodes.weight[:width], direct], dim=1))
    first.bias.copy_(network.pair_nodes.bias[:width] + parent[1:].sum(dim=0) + network.pair_input(pair.pair_attr)[0])
    last.add_(pair.pair_offset)
    copy.bus_head = nn.Sequential(first, *copy.pair_head)
    return copy
