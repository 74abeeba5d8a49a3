"""Neighbouring areas as one grid, and the ties and switches by which an operator can reconfigure them."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gridlens.grid.area import Area
from gridlens.grid.model import Floats, Grid, Ints, Table
from gridlens.grid.topology import find_areas
from gridlens.simulate.streets import numbered

_GAP_M = 25.0
_LEAST_HOPS = 4
_SWITCHED_SHARE = 0.3
_GOLDEN_ANGLE_RAD = np.pi * (3 - np.sqrt(5))


def town_of(grids: Sequence[Grid]) -> Grid:
    """Generated grids side by side, on the first one's medium-voltage bus, each with an open tie to a neighbour."""
    town = grids[0]
    for index, grid in enumerate(grids[1:]):
        first = len(town.buses)
        town = _joined(town, _beside(town, grid, index * _GOLDEN_ANGLE_RAD))
        mains = np.concatenate([area.bus[joints(area)] for area in find_areas(town)])
        old, new = mains[mains < first], mains[mains >= first]
        one, other = np.unravel_index(cdist(xy_m(town)[old], xy_m(town)[new]).argmin(), (len(old), len(new)))
        town = _tied(town, int(old[one]), int(new[other]), closed=False)
    return town


def with_ties(rng: Generator, grid: Grid, count: int, *, closed: bool) -> Grid:
    """With up to `count` more lines, each between two joints of an area that are near, but far apart by cable."""
    ends: list[int] = []
    for _ in range(count):
        areas = find_areas(grid)
        area = areas[rng.integers(len(areas))]
        nodes = joints(area)
        paths, xy = area.below[:, nodes] * 1.0, xy_m(grid)[area.bus[nodes]]
        hops = cdist(paths.T, paths.T, "cityblock")
        gain = hops * (hops >= _LEAST_HOPS) / (cdist(xy, xy) + _GAP_M) * rng.lognormal(0, 0.5, len(nodes))
        gain[np.isin(area.bus[nodes], ends)] = gain[:, np.isin(area.bus[nodes], ends)] = 0
        if gain.any():
            ends += area.bus[nodes[list(np.unravel_index(gain.argmax(), gain.shape))]].tolist()
            grid = _tied(grid, *ends[-2:], closed=closed)
    return grid


def with_switches(rng: Generator, grid: Grid) -> Grid:
    """With a closed switch at the head of some of the mains."""
    for area in find_areas(grid):
        free = area.movable & np.isin(area.down, area.up) & ~np.isin(area.line, grid.switches.element)
        for branch in np.flatnonzero(free & (rng.random(len(free)) < _SWITCHED_SHARE)).tolist():
            grid = _switched(grid, area.line[branch], area.end_buses(grid, branch)[0], closed=True)
    return grid


def joints(area: Area) -> Ints:
    """The nodes that feed others."""
    return np.unique(area.up[area.line >= 0])


def xy_m(grid: Grid) -> Floats:
    return np.column_stack([grid.buses.x_m, grid.buses.y_m])


def _beside(town: Grid, grid: Grid, angle_rad: float) -> Grid:
    """Slide the grid in from far away until it nearly touches the town."""
    built, own, direction = KDTree(xy_m(town)), xy_m(grid), np.array([np.cos(angle_rad), np.sin(angle_rad)])
    reach_m = np.hypot(*built.data.T).max() + np.hypot(*own.T).max() + _GAP_M
    while (gap_m := built.query(own + reach_m * direction)[0].min()) > 1.2 * _GAP_M:
        reach_m -= gap_m - _GAP_M
    x_m, y_m = (own + reach_m * direction).T
    return replace(grid, buses=replace(grid.buses, x_m=x_m, y_m=y_m))


def _joined(town: Grid, grid: Grid) -> Grid:
    """The grid's first bus, which is above its transformer, is replaced by the town's."""
    shift, lines, switches = len(town.buses) - 1, grid.lines, grid.switches

    def stacked(name: str, prefix: str, rows: slice = slice(None), **changed: Any) -> Any:
        old: Table = getattr(town, name)
        new = replace(getattr(grid, name), **changed)
        columns = {f.name: np.concatenate([getattr(old, f.name), getattr(new, f.name)[rows]]) for f in fields(old)}
        return replace(old, **columns | {"name": numbered(prefix, len(columns["name"]))})

    customers = stacked("customers", "H", bus=grid.customers.bus + shift)
    for kind, prefix in (("load", "H"), ("generator", "PV")):
        names = customers.name.copy()
        names[customers.kind == kind] = numbered(prefix, np.sum(customers.kind == kind))
        customers = replace(customers, name=names)
    return replace(
        town,
        buses=stacked("buses", "B", slice(1, None)),
        lines=stacked("lines", "L", from_bus=lines.from_bus + shift, to_bus=lines.to_bus + shift),
        transformers=stacked("transformers", "T", lv_bus=grid.transformers.lv_bus + shift),
        switches=stacked("switches", "S", bus=switches.bus + shift, element=switches.element + len(town.lines)),
        customers=customers,
    )


def _tied(grid: Grid, one: int, other: int, *, closed: bool) -> Grid:
    """The tie is of the thickest cable at its first end."""
    lines = grid.lines
    like = np.where((lines.from_bus == one) | (lines.to_bus == one), lines.r_ohm_per_km, np.inf).argmin()
    length_km = round(max(1.05 * np.hypot(*(xy_m(grid)[one] - xy_m(grid)[other])), 2) / 1000, 4)
    row = {field.name: getattr(lines, field.name)[like] for field in fields(lines)}
    row |= {"name": f"L{len(lines)}", "from_bus": one, "to_bus": other, "length_km": length_km}
    return _switched(replace(grid, lines=lines.with_new_row(**row)), len(lines), other, closed=closed)


def _switched(grid: Grid, line: int, bus: int, *, closed: bool) -> Grid:
    row = {"name": f"S{len(grid.switches)}", "bus": bus, "kind": "line", "element": line, "closed": closed}
    return replace(grid, switches=grid.switches.with_new_row(**row))
