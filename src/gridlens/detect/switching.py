"""Open points that were moved without record: one switch closed, and another opened to keep the grid radial."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gridlens.detect.findings import Finding, listing
from gridlens.detect.hypothesis import Hypothesis
from gridlens.detect.situation import Correction, Scales, favoured
from gridlens.grid.area import Area
from gridlens.grid.edits import SetSwitch
from gridlens.grid.model import Flags, Grid

_NEAREST_SWITCHES = 3
_FARTHEST_FORK = 2


@dataclass(frozen=True, slots=True)
class Swap:
    """Close the open line `tie` from `near_bus` to `far_bus`, and open `branch`, which feeds `near_bus`, or nothing."""

    tie: int
    near_bus: int
    far_bus: int
    branch: int | None

    def correction(self, grid: Grid, area: Area) -> Correction:
        switches = grid.switches
        closing = np.flatnonzero(_on_lines(grid) & (switches.element == self.tie) & ~switches.closed).tolist()
        summary = f"Switch {listing(list(switches.name[closing]), 'and')} is open in the model but closed in the field"
        opening = []
        if self.branch is not None:
            opening = np.flatnonzero(_on_lines(grid) & (switches.element == area.line[self.branch])).tolist()[:1]
            summary += f", and {switches.name[opening[0]]} is open instead"
        rows, places = closing + opening, grid.buses.name[switches.bus[closing + opening]]
        finding = Finding.unweighed(
            "switch_state",
            switches.name[closing[0]],
            tuple(places),
            f"{summary}. Check the switch positions at {listing(list(dict.fromkeys(places)), 'and')}.",
            {"toggle": list(switches.name[rows])},
            tuple(SetSwitch(row, row in closing) for row in rows),
        )
        return Correction(finding, (int(area.bus[1]), self.far_bus))


def swaps_near(grid: Grid, area: Area, branch: int) -> Iterator[Swap]:
    """The swaps that would feed about the same buses from elsewhere as `branch` feeds now."""
    lines, switches, depth = grid.lines, grid.switches, area.below.sum(axis=0)
    switched = area.movable & np.isin(area.line, switches.element[_on_lines(grid)])
    for tie in np.unique(switches.element[_on_lines(grid) & ~switches.closed]).tolist():
        ends = int(lines.from_bus[tie]), int(lines.to_bus[tie])
        for near_bus, far_bus in (ends, ends[::-1]) if lines.in_service[tie] else ():
            near, far = area.node_of_bus[[near_bus, far_bus]]
            if near < 0:
                continue
            loop = area.below[:, near] & ~(area.below[:, far] & (far >= 0))
            shared = loop & area.below[:, area.down[branch]]
            if shared.any() and depth[area.down[branch]] - depth[area.down[shared]].max() <= _FARTHEST_FORK:
                options = np.flatnonzero(loop & switched)
                steps = np.abs(depth[area.down[options]] - depth[area.down[shared]].max())
                nearest = options[np.argsort(steps, kind="stable")[:_NEAREST_SWITCHES]]
                yield from (Swap(tie, near_bus, far_bus, option) for option in nearest.tolist())
                if far >= 0:
                    yield Swap(tie, near_bus, far_bus, None)


def swaps_across(scales: Scales, area: Area, swaps: Iterable[Swap]) -> list[tuple[Correction, float]]:
    """Weigh those that close a ring or reach another area. A tie whose first swap fits worse than none is dropped."""
    weighed: list[tuple[Correction, float]] = []
    hopeless = set()
    for swap in swaps:
        if swap.branch is None or (area.node_of_bus[swap.far_bus] < 0 and swap.tie not in hopeless):
            log_ratio = scales.log_ratio(correction := swap.correction(scales.situation.grid, area))
            if log_ratio < 0 and not any(other.finding.id == correction.finding.id for other, _ in weighed):
                hopeless.add(swap.tie)
            weighed.append((correction, favoured(log_ratio)))
    return weighed


def swap_log_ratio(grid: Grid, hypothesis: Hypothesis, swap: Swap, branch: int) -> float:
    """For a swap inside one area. The tie takes over the opened branch's flow, so it also takes its place."""
    area, lines = hypothesis.area, grid.lines
    near, far = area.node_of_bus[[swap.near_bus, swap.far_bus]]
    detour = area.paths[:, far] - area.paths[:, near]
    detour[branch] = 0
    z_ohm = hypothesis.model.z_ohm.copy()
    z_ohm[:, branch] = lines.length_km[swap.tie] * np.array(
        [lines.r_ohm_per_km[swap.tie], lines.x_ohm_per_km[swap.tie]]
    )
    return hypothesis.log_ratio_of(hypothesis.moments.rerouted(branch, detour), z_ohm)


def _on_lines(grid: Grid) -> Flags:
    return np.asarray(grid.switches.kind == "line")
