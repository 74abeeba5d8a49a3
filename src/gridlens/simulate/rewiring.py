"""Errors that can reach from one area into the next: moved open points, and branches under the wrong transformer."""

from collections.abc import Sequence

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.edits import Edit, Reconnect, SetSwitch, edited
from gridlens.grid.topology import find_areas
from gridlens.simulate.errors import inverse, misconnection
from gridlens.simulate.planting import PlantedError, Planting
from gridlens.simulate.towns import joints, xy_m
from gridlens.simulate.trace import Trace

_MOST_MOVED_SHARE = 0.4
_REACH_M = 40.0


def moved_open_point(planting: Planting, areas: Sequence[Area], trace: Trace) -> PlantedError | None:
    """Close an open switch, and open one on the path to either of its ends."""
    grid, switches = planting.grid, planting.grid.switches
    on_line = switches.kind == "line"
    if (tie := planting.pick(np.flatnonzero(on_line & ~switches.closed))) is None:
        return None
    line = switches.element[tie]
    ends = planting.rng.permutation([grid.lines.from_bus[line], grid.lines.to_bus[line]])
    near, far = (_area_of(areas, bus) for bus in ends)
    alone = np.sum(on_line & ~switches.closed & (switches.element == line)) == 1
    if not (near and far and alone and grid.lines.in_service[line]):
        return None
    path = near.below[:, near.node_of_bus[ends[0]]] & near.movable
    if far is near:
        path &= ~near.below[:, near.node_of_bus[ends[1]]]
    if (other := planting.pick(np.flatnonzero(on_line & np.isin(switches.element, near.line[path])))) is None:
        return None
    edits = [SetSwitch(tie, True), SetSwitch(other, False)]
    moved = near.bus[near.below[near.branch_of(switches.element[other])]]
    if (signal_sd := _claimed(planting, areas, trace, edits, np.append(moved, ends))) is None:
        return None
    repair = planting.rewire(edits, [SetSwitch(other, True), SetSwitch(tie, False)])
    toggle = list(switches.name[[tie, other] if repair[0] == edits[0] else [other, tie]])
    return PlantedError("switch_state", toggle[0], repair, (), signal_sd, {"toggle": toggle})


def misplaced_branch(planting: Planting, areas: Sequence[Area], trace: Trace) -> PlantedError | None:
    """Hang a line near the border of an area on the nearest joint of another."""
    grid, area = planting.grid, areas[int(planting.rng.integers(len(areas)))]
    branches = np.flatnonzero(area.movable & (area.below.sum(axis=1) <= _MOST_MOVED_SHARE * area.size))
    targets = np.array([bus for other in areas if other is not area for bus in other.bus[joints(other)]], int)
    distance_m = np.linalg.norm(xy_m(grid)[area.bus[area.down[branches]], None] - xy_m(grid)[targets], axis=2)
    if not distance_m.size or np.isnan(distance_m).any():
        return None
    weight = np.exp(-(distance_m.min(axis=1) - distance_m.min()) / _REACH_M)
    row = planting.rng.choice(len(branches), p=weight / weight.sum())
    (old_bus, moved_bus), target = area.end_buses(grid, branches[row]), int(targets[distance_m[row].argmin()])
    edit = Reconnect(int(area.line[branches[row]]), old_bus, target, round(1.05e-3 * distance_m[row].min(), 4))
    buses = np.append(area.bus[area.below[branches[row]]], [old_bus, target])
    if (signal_sd := _claimed(planting, areas, trace, [edit], buses)) is None:
        return None
    (repair,) = planting.rewire([edit], [inverse(grid, edit)])
    assert isinstance(repair, Reconnect)
    return misconnection(grid, repair, moved_bus, signal_sd)


def _claimed(
    planting: Planting, areas: Sequence[Area], trace: Trace, edits: Sequence[Edit], buses: np.ndarray
) -> float | None:
    """The size of the edits' trace, if it shows and the `buses` were free."""
    if planting.taken[buses].any():
        return None
    before = [area for area in areas if (area.node_of_bus[buses] >= 0).any()]
    signal_sd = trace.signal_sd(before, find_areas(edited(planting.grid, edits), buses.tolist()))
    return signal_sd if planting.shows(signal_sd) and planting.claim(buses) else None


def _area_of(areas: Sequence[Area], bus: int) -> Area | None:
    return next((area for area in areas if area.node_of_bus[bus] >= 0), None)
