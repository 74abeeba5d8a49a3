"""Elements that a `Grid` has no table for, such as three-winding transformers, and what that costs in each area.

The check takes the voltage that an area is fed with from its meters. So a source can stand in for whatever feeds
it from above, as long as nothing else does. Any other such element keeps its own area from being checked.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridlens.errors import Problem
from gridlens.grid.model import LOW_VOLTAGE_KV, Grid, Ints
from gridlens.io.connections import feed_buses, live_parts

STANDS_IN = "A source stands in for a {}, so its own impedance and taps are not checked"
_REMEDY = "Replace it with lines, loads and three-phase transformers of two windings"


@dataclass(frozen=True, slots=True)
class Omitted:
    """`buses` are the rows that it connects to, and `feeds` is whether sources stand in for it."""

    place: str
    buses: Sequence[int]
    feeds: bool


@dataclass(frozen=True, slots=True)
class Unchecked:
    """The `buses` whose readings cannot be used, and why."""

    problem: Problem
    buses: Ints


def unchecked_areas(grid: Grid, omitted: Sequence[Omitted], source: str) -> list[Unchecked]:
    if not omitted:
        return []
    part, low = live_parts(grid), grid.buses.vn_kv <= LOW_VOLTAGE_KV
    feed_count = np.bincount(part[feed_buses(grid)], minlength=len(part))
    found = []
    for element in omitted:
        own = part[[bus for bus in element.buses if bus >= 0 and low[bus]]]
        if len(own := own[feed_count[own] > 1] if element.feeds else own):
            where = "beside another supply of the same area" if element.feeds else "at low voltage"
            problem = Problem(source, f"this kind of element is not supported {where}", _REMEDY, element.place)
            found.append(Unchecked(problem, np.flatnonzero(np.isin(part, own))))
    return found
