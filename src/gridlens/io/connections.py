"""What is connected to what, in a grid whose references may still be -1 for unresolved."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gridlens.grid.model import Flags, Grid, Ints


def parts(ends: Ints, bus_count: int) -> Ints:
    """A label for each bus, shared by those that are tied together. `ends` has two rows, in which -1 ties nothing."""
    ends = ends[:, (ends >= 0).all(axis=0)]
    return connected_components(coo_array((np.ones(ends.shape[1]), tuple(ends)), (bus_count,) * 2), directed=False)[1]


def live_lines(grid: Grid) -> Flags:
    """In service, and with no open switch at either end."""
    lines = grid.lines
    return lines.in_service & grid.closed_at("line", lines.from_bus) & grid.closed_at("line", lines.to_bus)


def live_parts(grid: Grid) -> Ints:
    """The parts that lines and switches make as they stand."""
    grid, lines = _without_dangling_switches(grid), grid.lines
    live = live_lines(grid)
    return parts(np.hstack([[lines.from_bus[live], lines.to_bus[live]], grid.couplers()]), len(grid.buses))


def feed_buses(grid: Grid) -> Ints:
    """The bus of each source and live transformer. Sources on one bus count once."""
    grid, units = _without_dangling_switches(grid), grid.transformers
    live = units.in_service & grid.closed_at("transformer", units.hv_bus) & grid.closed_at("transformer", units.lv_bus)
    fed = np.append(units.lv_bus[live], np.unique(grid.sources.bus))
    return fed[fed >= 0]


def _without_dangling_switches(grid: Grid) -> Grid:
    return replace(
        grid, switches=replace(grid.switches, kind=np.where(grid.switches.element < 0, "", grid.switches.kind))
    )
