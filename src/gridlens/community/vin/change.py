"""The change network, its hot path, and the part at which that path stops."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from gridlens.community.vin.graph import Edge, decycled, heaviest_path

ChangeKind = Literal["unchanged", "changed", "new", "removed"]


@dataclass(frozen=True, slots=True)
class EdgeChange:
    source: str
    target: str
    before: float
    after: float
    kind: ChangeKind


@dataclass(frozen=True)
class ChangeNetwork:
    """`misfit` is how far each model's error is above health. `hot_path` runs from cause to effect."""

    edges: tuple[EdgeChange, ...]
    misfit: Mapping[str, float]
    hot_path: tuple[str, ...]

    @property
    def root(self) -> str | None:
        """The part that changed.

        Walking up the hot path from its end always arrives at an input, such as the weather, which has not changed
        at all. So the walk stops at the last variable whose own model has lost at least half as much as the worst.
        """
        path = [name for name in self.hot_path if name in self.misfit]
        worst = max((self.misfit[name] for name in path), default=0.0)
        return next((name for name in path if self.misfit[name] >= worst / 2), None)


@dataclass(frozen=True)
class Spell:
    """The change network of the windows that end from `start` to `end`."""

    start: pd.Timestamp
    end: pd.Timestamp
    changes: ChangeNetwork


def change_network(
    before: Mapping[Edge, float],
    after: Mapping[Edge, float],
    misfit: Mapping[str, float],
    *,
    min_impact: float,
    tolerance: float,
    by_misfit: bool = False,
) -> ChangeNetwork:
    """Compare two networks. An edge exists from `min_impact` on, and has changed if it moved by over `tolerance`.

    With `by_misfit`, the changes into each variable are scaled so that the largest equals its misfit. That tells a
    failed part from its neighbours when all of them have lost their edges.

    >>> before = {("sun", "pv"): 1.0, ("pv", "soc"): 0.8, ("soc", "grid"): 0.5}
    >>> after = {("sun", "pv"): 1.0, ("pv", "soc"): 0.3, ("soc", "grid"): 0.0}
    >>> change = change_network(before, after, {"pv": 0.0, "soc": 2.0, "grid": 0.4}, min_impact=0.1, tolerance=0.1)
    >>> [edge.kind for edge in change.edges], change.hot_path, change.root
    (['unchanged', 'changed', 'removed'], ('sun', 'pv', 'soc', 'grid'), 'soc')
    """
    edges = []
    for edge in {**before, **after}:
        old, new = before.get(edge, 0.0), after.get(edge, 0.0)
        kind: ChangeKind = "changed" if abs(new - old) > tolerance else "unchanged"
        if (old > min_impact) != (new > min_impact):
            kind = "new" if new > old else "removed"
        if max(old, new) > min_impact:
            edges.append(EdgeChange(*edge, old, new, kind))
    heat = {(e.source, e.target): abs(e.after - e.before) for e in edges}
    if by_misfit:
        largest = {target: move for (_, target), move in sorted(heat.items(), key=lambda item: item[1])}
        heat = {(a, b): move and move / largest[b] * misfit.get(b, 0.0) for (a, b), move in heat.items()}
    # A trace of each edge's strength carries the path on through unchanged edges, to a source and a sink.
    heat = {(e.source, e.target): heat[e.source, e.target] + 1e-9 * max(e.before, e.after) for e in edges}
    return ChangeNetwork(tuple(edges), misfit, tuple(heaviest_path(decycled(heat))))
