"""The error generator: rerouted lines as in the thesis (section 3.1.5), and wrong resistances."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from gridlens.grid.area import Area
from gridlens.grid.edits import LineEdit, Reconnect, ScaleResistance
from gridlens.grid.geometry import Geometry
from gridlens.grid.model import Grid


@dataclass(frozen=True, slots=True)
class PlantedError:
    """`repair` turns the model into the truth. `buses` are the moved bus, its wrong parent and its right parent.

    `signal_sd` is the size of the error's trace in the voltage readings, in standard deviations of their noise.
    """

    repair: LineEdit
    buses: tuple[int, ...]
    signal_sd: float


def random_reroute(rng: Generator, grid: Grid, area: Area, geometry: Geometry) -> Reconnect | None:
    """Hang one line on another bus, keeping the grid connected. Short lines are likelier, and houses rarely parents."""
    branch = int(rng.choice(np.flatnonzero(area.movable))) if area.movable.any() else None
    if branch is None:
        return None
    targets = np.flatnonzero(geometry.allowed[branch] & ~area.below[branch] & (np.arange(area.size) != area.up[branch]))
    if not len(targets):
        return None
    distance_m = geometry.distance_m[branch, targets]
    reach_m = geometry.span_m * rng.choice([0.7, 1.5, 4.0], p=[0.4, 0.35, 0.25])
    weight = np.exp(-(distance_m - distance_m.min()) / reach_m)
    is_house = np.isin(area.bus[targets], grid.customers.bus) & ~np.isin(targets, area.up)
    weight *= np.where(is_house, 0.2, 1.0)
    pick = rng.choice(len(targets), p=weight / weight.sum())
    length_km = distance_m[pick] / 1000 * rng.lognormal(0, rng.choice([0.05, geometry.roughness + 0.1]))
    if rng.random() < 0.2:
        length_km = area.length_km[branch]
    old_bus = area.end_buses(grid, branch)[0]
    return Reconnect(int(area.line[branch]), old_bus, int(area.bus[targets[pick]]), round(max(length_km, 5e-4), 4))


def random_resistance(rng: Generator, area: Area) -> ScaleResistance:
    """A bad joint or a thinner cable than recorded; less often, a second cable that was never recorded."""
    factor = np.exp(rng.uniform(np.log(2.2), np.log(7))) if rng.random() < 0.9 else rng.uniform(0.25, 0.5)
    return ScaleResistance(int(rng.choice(area.line[area.line >= 0])), float(factor))


def inverse(grid: Grid, edit: LineEdit) -> LineEdit:
    """The edit that undoes `edit`, once it is made to `grid`."""
    if isinstance(edit, ScaleResistance):
        return ScaleResistance(edit.line, 1 / edit.factor)
    return Reconnect(edit.line, edit.new_bus, edit.old_bus, float(grid.lines.length_km[edit.line]))
