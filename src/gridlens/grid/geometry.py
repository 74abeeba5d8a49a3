"""Where an area's nodes lie, in metres of cable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Floats, Frozen, Grid

_LEAST_M = 1.0


@dataclass(frozen=True, eq=False)
class Geometry(Frozen):
    """Branch by node: how far the branch's downstream end is from the node, and whether it could hang there.

    Coordinates are often schematic, so they are rescaled to agree with the cable lengths. Where there are none,
    `distance_m` is measured along the cables and `located` is False. `roughness` is the spread of the logarithm of
    length over distance, and `span_m` the typical length of a line.
    """

    distance_m: Floats
    allowed: Flags
    located: Flags
    roughness: float
    span_m: float

    @cached_property
    def allowed_m(self) -> Floats:
        """`distance_m`, and infinite where the branch could not hang."""
        return np.where(self.allowed, self.distance_m, np.inf)

    @cached_property
    def log_reach(self) -> Floats:
        """The logarithm of the distance plus a typical line."""
        return np.log(self.distance_m + self.span_m)


def geometry_of(grid: Grid, area: Area) -> Geometry:
    is_line = area.line >= 0
    length_m = np.where(is_line, 1000 * area.length_km, 0.0)
    xy = np.column_stack([grid.buses.x_m, grid.buses.y_m])[area.bus]
    xy[area.bus < 0] = np.nan
    distance_m = np.sqrt(sum((along[area.down, None] - along) ** 2 for along in xy.T))
    drawn_m = distance_m[np.arange(len(area.up)), area.up]
    usable = is_line & (drawn_m > 0) & (length_m > 0)
    roughness = 1.0
    if usable.sum() >= max(3, is_line.sum() / 4):
        log_ratio = np.log(length_m[usable] / drawn_m[usable])
        distance_m *= np.exp(np.median(log_ratio))
        roughness = float(1.48 * np.median(np.abs(log_ratio - np.median(log_ratio))))
    else:
        distance_m[:] = np.nan
    located = ~np.isnan(distance_m)
    if not located[is_line, 1:].all():
        reach_m = length_m @ area.below
        shared_m = (area.below[:, area.down].T * length_m) @ area.below
        distance_m = np.where(located, distance_m, reach_m[area.down, None] + reach_m - 2 * shared_m)
    allowed = area.movable[:, None] & ~area.below & (area.bus >= 0)
    span_m = max(float(np.quantile(length_m[is_line], 0.6)) if is_line.any() else 0.0, _LEAST_M)
    return Geometry(np.fmax(distance_m, _LEAST_M), allowed, located, roughness, span_m)
