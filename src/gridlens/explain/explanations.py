"""Explanations of many buses: what each one names, and how faithful it is."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter

from gridlens.detect.graph import EDGE, NO_BRANCH, Graph
from gridlens.detect.network import Network
from gridlens.explain.fidelity import masked_logits
from gridlens.explain.masks import MASK_SIZE, heaviest, ranks
from gridlens.explain.methods import beside, explainer_for, field_networks
from gridlens.grid.model import Flags, Floats, Ints
from gridlens.progress import Progress, silent

NOTHING = -1


class Ranking(NamedTuple):
    """Explained bus by place. Weights are relative to the top bus or line, and `NOTHING` fills up its `items`."""

    items: Ints
    weight: Floats

    def of(self, row: int) -> dict[int, float]:
        listed = self.items[row] != NOTHING
        return dict(zip(self.items[row, listed].tolist(), self.weight[row, listed].tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Explanations:
    """Every array has a row per explained `bus`. `seconds` is the explainer's CPU time, without that for fidelity.

    `buses` ranks nodes and `lines` branches. `links` ranks the spatial edges, each as the node count times its moved
    node, plus its target. `necessary` is whether the answer changes without the evidence of `buses` (fidelity+), and
    `sufficient` whether it stays with only theirs (one less fidelity-).
    """

    bus: Ints
    flagged: Flags
    buses: Ranking
    lines: Ranking
    links: Ranking
    necessary: Flags
    sufficient: Flags
    seconds: float


@torch.no_grad()
def explain_buses(
    network: Network,
    graph: Graph,
    buses: Ints,
    method: str,
    *,
    size: int = MASK_SIZE,
    seed: int = 0,
    progress: Progress = silent,
) -> Explanations:
    """Explain the network's answers for one or more nodes of one area, each by at most `size` buses and lines."""
    explainer, (line, link) = explainer_for(network, method), _meanings(beside(network, graph))
    parts, seconds, done, started = [], 0.0, 0, time.process_time()
    for run in field_networks(network, graph, buses):
        fields, masks = run.fields, explainer(run, seed)
        seconds += time.process_time() - started
        without, only = masked_logits(run, heaviest(masks.row_weight, fields.owner, size))
        parts.append(
            (
                *(run.flagged, (without >= 0) != run.flagged, (only >= 0) == run.flagged),
                *_ranking(fields.node, masks.row_weight, fields.owner, len(fields), size),
                *_ranking(*_merged(line[fields.edge], masks.arcs.abs(), fields.arc_owner), len(fields), size),
                *_ranking(*_merged(link[fields.edge], masks.arcs.abs(), fields.arc_owner), len(fields), size),
            )
        )
        progress(f"Explaining ({method})", done := done + len(fields), len(buses))
        started = time.process_time()
    flagged, necessary, sufficient, *ranked = (torch.cat(column).cpu().numpy() for column in zip(*parts, strict=True))
    tops = (np.maximum(ranked[part][:, :1], np.finfo(np.float32).tiny) for part in (1, 3, 3))
    nodes, lines, links = map(Ranking, ranked[::2], map(np.divide, ranked[1::2], tops))
    return Explanations(buses, flagged, nodes, lines, links, necessary, sufficient, seconds)


def _meanings(graph: Graph) -> tuple[Tensor, Tensor]:
    """Each edge's branch and link, or `NOTHING`. A spatial edge is where a line might hang, and counts for it."""
    line = graph.edge_branch.where(graph.edge_branch != NO_BRANCH, NOTHING)
    if graph.edge_attr is None:
        return line, torch.full_like(line, NOTHING)
    from_mover, spatial = graph.edge_attr[:, EDGE.index("from_mover")] > 0, graph.edge_branch == NO_BRANCH
    mover, target = graph.edge_index.where(from_mover, graph.edge_index.flip(0))
    return line.where(~spatial, mover - 1), (mover * len(graph.x) + target).where(spatial, NOTHING)


def _merged(index: Tensor, weight: Tensor, owner: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """One entry, the heaviest, for each owner and index: both directions of an edge are one line."""
    width, named = 2**40, index != NOTHING
    key, entry = (owner * width + index)[named].unique(return_inverse=True)
    return key % width, scatter(weight[named], entry, dim_size=len(key), reduce="max"), key // width


def _ranking(index: Tensor, weight: Tensor, owner: Tensor, owners: int, size: int) -> tuple[Tensor, Tensor]:
    kept = heaviest(weight, owner, size)
    index, weight, owner = index[kept], weight[kept], owner[kept]
    place = ranks(weight, owner)
    indices, weights = index.new_full((owners, size), NOTHING), weight.new_zeros(owners, size)
    indices[owner, place], weights[owner, place] = index, weight
    return indices, weights
