"""Errors in the lines of one area: reroutes as in the thesis (section 3.1.5), and wrong resistances."""

from functools import partial

import numpy as np
from numpy.random import Generator

from gridlens.grid.area import Area
from gridlens.grid.edits import LineEdit, Reconnect, ScaleResistance
from gridlens.grid.geometry import Geometry, geometry_of
from gridlens.grid.model import Grid
from gridlens.simulate.planting import PlantedError, Planting
from gridlens.simulate.trace import Trace


def plant_line_errors(
    planting: Planting, area: Area, reroutes: int, wrong_impedances: int, trace: Trace | None = None
) -> None:
    """With no `trace`, errors are planted whether or not they show."""
    rng, grid, geometry = planting.rng, planting.grid, geometry_of(planting.grid, area)
    lines: set[int] = set()
    rewired = {"model": area, "truth": area}

    def attempt(reroute: bool) -> PlantedError | None:
        edit = random_reroute(rng, grid, area, geometry) if reroute else random_resistance(rng, area)
        if edit is None or edit.line in lines or not all(_fits(side, edit) for side in rewired.values()):
            return None
        if not planting.shows(signal_sd := trace.signal_sd([area], [area.edited(edit)]) if trace else np.nan):
            return None
        (repair,), branch = planting.rewire([edit], [inverse(grid, edit)]), area.branch_of(edit.line)
        side = "truth" if repair is edit else "model"
        rewired[side] = rewired[side].edited(edit)
        lines.add(edit.line)
        planting.taken[area.bus[area.below[branch]]] = True
        if isinstance(repair, Reconnect):
            planting.taken[[repair.old_bus, repair.new_bus]] = True
            return misconnection(grid, repair, area.end_buses(grid, branch)[1], signal_sd)
        assert isinstance(repair, ScaleResistance)
        name = grid.lines.name[edit.line]
        return PlantedError("wrong_impedance", name, (repair,), (), signal_sd, {"line": name, "factor": repair.factor})

    planting.plant(reroutes, partial(attempt, True))
    planting.plant(wrong_impedances, partial(attempt, False))


def misconnection(grid: Grid, repair: Reconnect, moved_bus: int, signal_sd: float) -> PlantedError:
    name, buses = grid.lines.name[repair.line], (moved_bus, repair.old_bus, repair.new_bus)
    details = {"line": name, "right_bus": grid.buses.name[repair.new_bus], "length_km": repair.length_km}
    return PlantedError("misconnected_line", name, (repair,), buses, signal_sd, details)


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


def random_resistance(rng: Generator, area: Area) -> ScaleResistance | None:
    """A bad joint or a thinner cable than recorded; less often, a second cable that was never recorded."""
    if not (area.line >= 0).any():
        return None
    factor = np.exp(rng.uniform(np.log(2.2), np.log(7))) if rng.random() < 0.9 else rng.uniform(0.25, 0.5)
    return ScaleResistance(int(rng.choice(area.line[area.line >= 0])), float(factor))


def inverse(grid: Grid, edit: LineEdit) -> LineEdit:
    """The edit that undoes `edit`, once it is made to `grid`."""
    if isinstance(edit, ScaleResistance):
        return ScaleResistance(edit.line, 1 / edit.factor)
    return Reconnect(edit.line, edit.new_bus, edit.old_bus, float(grid.lines.length_km[edit.line]))


def _fits(area: Area, edit: LineEdit) -> bool:
    """Whether the area stays connected after the edit."""
    return not (isinstance(edit, Reconnect) and area.below[area.branch_of(edit.line), area.node_of_bus[edit.new_bus]])
