"""Sums over a rooted tree, in time linear in its size. Node 0 is the root, and branch `k` joins `up[k]` to `k + 1`."""

import numpy as np

from gridlens.grid.compiled import compiled
from gridlens.grid.model import Flags, Floats, Ints


@compiled
def leaves_first(up: Ints) -> Ints:
    """The branches, each before the one that feeds it."""
    waiting, order, done = np.zeros(len(up) + 1, np.int64), np.empty(len(up), np.int64), 0
    for parent in up:
        waiting[parent] += 1
    for node in range(1, len(up) + 1):
        while node and not waiting[node]:
            order[done], waiting[node] = node - 1, -1
            done, node = done + 1, up[node - 1]
            waiting[node] -= 1
    return order


@compiled
def add_upwards(by_branch: Floats, up: Ints, order: Ints) -> None:
    """In place, add to each row those of all branches behind it."""
    for branch in order:
        if up[branch]:
            own, above = by_branch[branch], by_branch[up[branch] - 1]
            for column in range(len(own)):
                above[column] += own[column]


@compiled
def summed_downwards(
    by_branch: Floats, weight: Floats, extra: Floats, has_extra: Flags, up: Ints, order: Ints
) -> Floats:
    """By node, the weighted sum of the rows of the branches between it and the root, plus their rows of `extra`."""
    by_node, extra_row = np.empty((len(up) + 1, by_branch.shape[1])), np.cumsum(has_extra) - 1
    by_node[0] = 0.0
    for branch in order[::-1]:
        own, above, below, scale = by_branch[branch], by_node[up[branch]], by_node[branch + 1], weight[branch]
        for column in range(len(own)):
            below[column] = above[column] + scale * own[column]
        for column in range(len(own) if has_extra[branch] else 0):
            below[column] += extra[extra_row[branch], column]
    return by_node
