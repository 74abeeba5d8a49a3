"""Errors inside a closed ring, whose lines have no upstream end for the search to move."""

import numpy as np

from gridlens.detect.borders import climbed, reconnection
from gridlens.detect.findings import Finding
from gridlens.detect.hypothesis import Hypothesis, Repair
from gridlens.detect.situation import Correction, Scales, favoured
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.area import Area
from gridlens.grid.edits import SetSwitch
from gridlens.grid.model import Grid, Ints

_LINES_TRIED = 2
_TARGETS_TRIED = 10


def ring_rivals(
    scales: Scales, base: Hypothesis, repair: Repair | None, to_beat: float, *, unexplained: bool
) -> list[tuple[Correction, float]]:
    """A ring's switch that is open, or its line on another bus, where that could explain as much as `repair`."""
    grid, area = scales.situation.grid, base.area
    ring = np.flatnonzero(area.on_ring & (area.line >= 0))
    beside = _touched(area, ring, repair)
    if not len(ring) or not (len(beside) or unexplained):
        return []
    gains = np.array([_gain_of_opening(base, branch) for branch in ring.tolist()])
    order = np.argsort(-gains, kind="stable")
    if gains.max() < 0.6 * to_beat and not unexplained and not (repair and area.on_ring[repair.branch]):
        return []
    openings = [found for branch in ring[order].tolist() if (found := _opening(grid, area, branch))][:3]
    rivals = [(opening, favoured(scales.log_ratio(opening))) for opening in openings]

    def move(branch: int, kept: int, node: int) -> Correction | None:
        """`kept` is the end that stays."""
        ends = [int(area.up[branch]), int(area.down[branch])]
        if branch not in ring or node in ends or area.bus[node] < 0:
            return None
        buses = area.end_buses(grid, branch)
        return reconnection(grid, area, branch, int(area.bus[node]), (buses[1 - kept], buses[kept]))

    def steps(branch: int, kept: int, node: int) -> list[tuple[int, int, int]]:
        touching = ring[
            np.isin(area.up[ring], ends := [area.up[branch], area.down[branch]]) | np.isin(area.down[ring], ends)
        ]
        lines = [(other, end, node) for other in touching.tolist() for end in (0, 1)]
        return [(branch, kept, other) for other in area.nodes_beside(node)] + lines

    starts = [
        (branch, kept, node)
        for branch in dict.fromkeys([*ring[order[:_LINES_TRIED]].tolist(), *beside[:_LINES_TRIED].tolist()])
        for kept in (0, 1)
        for node in _nearest(base, int((area.up, area.down)[kept][branch]))
    ]
    return rivals + climbed(scales, starts, move, steps)


def _touched(area: Area, ring: Ints, repair: Repair | None) -> Ints:
    if repair is None or area.on_ring[repair.branch]:
        return ring[ring == (repair and repair.branch)]
    nodes = [area.up[repair.branch], *([] if repair.target == IN_PLACE else [repair.target])]
    return ring[np.isin(area.up[ring], nodes) | np.isin(area.down[ring], nodes)]


def _gain_of_opening(base: Hypothesis, branch: int) -> float:
    """All of the branch's flow then goes the other way round."""
    area = base.area
    across = area.paths[:, area.down[branch]] - area.paths[:, area.up[branch]]
    change = across / max(1 - across[branch], 1e-9)
    change[branch] = -1
    return base.log_ratio_of(base.moments.rerouted(branch, change))


def _opening(grid: Grid, area: Area, branch: int) -> Correction | None:
    switches = grid.switches
    for row in np.flatnonzero((switches.kind == "line") & (switches.element == area.line[branch])).tolist():
        name, place = switches.name[row], grid.buses.name[switches.bus[row]]
        summary = f"Switch {name} closes a ring in the model, but is open in the field. Check its position at {place}."
        edits = (SetSwitch(row, False),)
        finding = Finding.unweighed("switch_state", name, (place,), summary, {"toggle": [name]}, edits)
        return Correction(finding, tuple(area.bus[area.down[area.line < 0]].tolist()))
    return None


def _nearest(base: Hypothesis, node: int) -> list[int]:
    """Of the buses at which the grid forks or goes on, since a ring does not run through a house."""
    distance_m = np.where(np.isin(np.arange(base.area.size), base.area.up), base.geometry.distance_m[node - 1], np.inf)
    return np.argsort(distance_m, kind="stable")[: _TARGETS_TRIED + 2].tolist()
