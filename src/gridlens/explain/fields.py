"""Each explained bus's receptive field, side by side as one graph, so that one pass explains them all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.grid.model import Ints

_BATCH_EFFORT = 2400
"""Over the squared mean degree, this is how many fields fit the processor's cache together."""


@dataclass(frozen=True, eq=False)
class Fields:
    """A row is a copy of a `node` in the field of one explained bus, its `owner`. Row `k` is the `k`th explained bus.

    Rows are sorted by hops from their owner, and arcs, the copies of each `edge`, by their `head` row. So each layer
    needs only a prefix of both: the first `within[h]` rows are at most `h` hops out, and the arcs into row `r` are
    `first_arc[r]` to `first_arc[r + 1]`.
    """

    graph: Graph
    node: Tensor
    owner: Tensor
    within: tuple[int, ...]
    edge: Tensor
    tail: Tensor
    head: Tensor
    first_arc: Tensor

    def __len__(self) -> int:
        return self.within[0]

    @property
    def x(self) -> Tensor:
        return self.graph.x.index_select(0, self.node)

    @property
    def arc_owner(self) -> Tensor:
        return self.owner[self.head]


def receptive_fields(network: Network, graph: Graph, buses: Ints, *, batched: bool = True) -> Iterator[Fields]:
    """The fields of the nodes `buses`, in order, in batches of bounded size or all at once."""
    hops = network.architecture.layers + (network.architecture.preset == "evidence")
    source, target = graph.edge_index.cpu().numpy()
    by_target = np.argsort(target, kind="stable")
    first = np.searchsorted(target[by_target], np.arange(len(graph.x) + 1))
    size = max(round(_BATCH_EFFORT * (len(graph.x) / len(source)) ** 2), 16) if batched else max(len(buses), 1)
    for start in range(0, len(buses), size):
        yield _unfold(graph, source, by_target, first, buses[start : start + size], hops)


def _unfold(graph: Graph, source: Ints, by_target: Ints, first: Ints, buses: Ints, hops: int) -> Fields:
    """A breadth-first search from every bus at once. A row's key is its owner times the node count, plus its node."""
    count = len(graph.x)
    levels, edges, tails, degrees = [np.arange(len(buses)) * count + buses], [], [], []
    for _ in range(hops):
        node = levels[-1] % count
        degree = first[node + 1] - first[node]
        edge = by_target[np.repeat(first[node + 1] - np.cumsum(degree), degree) + np.arange(degree.sum())]
        tails.append(np.repeat(levels[-1] - node, degree) + source[edge])
        reached = np.sort(tails[-1])
        reached = reached[np.diff(reached, prepend=-1) > 0]
        levels.append(np.setdiff1d(reached, np.concatenate(levels), assume_unique=True))
        edges.append(edge)
        degrees.append(degree)
    key, degree = np.concatenate(levels), np.concatenate(degrees)
    by_key = np.argsort(key)
    arrays = {
        "node": key % count,
        "owner": key // count,
        "edge": np.concatenate(edges),
        "tail": by_key[np.searchsorted(key[by_key], np.concatenate(tails))],
        "head": np.repeat(np.arange(len(degree)), degree),
        "first_arc": np.append(0, np.cumsum(degree)),
    }
    tensors = {name: torch.as_tensor(array, device=graph.x.device) for name, array in arrays.items()}
    return Fields(graph, within=tuple(np.cumsum([len(level) for level in levels]).tolist()), **tensors)
