"""Lines and customers that are recorded in the wrong place, where the right place can be under another transformer."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from gridlens.detect.evidence import Evidence
from gridlens.detect.findings import Finding
from gridlens.detect.line_findings import reconnection_advice
from gridlens.detect.situation import Correction, Scales, Situation
from gridlens.grid.area import SUPPLY, Area
from gridlens.grid.edits import MoveCustomer, Reconnect
from gridlens.grid.model import Floats, Grid, Ints

Place = TypeVar("Place", bound=tuple[int, ...])

_NEAREST_BUSES = 80
_TARGETS = 2


def relocations(
    situation: Situation, evidence: Evidence, everywhere: Sequence[Evidence], node: int, *, customers_too: bool
) -> list[Correction]:
    """The line that feeds `node` on buses of other areas, and its customers on any bus, where the voltages match."""
    grid, area, signals, branch = situation.grid, evidence.area, evidence.signals, node - 1
    corrections = []
    if area.movable[branch]:
        others = [other for other in everywhere if other.area.bus[1] != area.bus[1]]
        buses = _matching_buses(situation, evidence, others, node, area.below[branch])
        corrections += [reconnection(grid, area, branch, bus) for bus in buses]

    customers = np.flatnonzero(area.node_of_bus[grid.customers.bus] == node).tolist()
    if customers_too and customers and area.below[branch, np.setdiff1d(signals.meters, node)].any():
        channels = np.flatnonzero(area.node_of_bus[situation.readings.bus] == node)
        name, old_bus = grid.customers.name[customers[0]], int(grid.customers.bus[customers[0]])
        for bus in _matching_buses(situation, evidence, everywhere, node, np.arange(area.size) == node):
            old, new = grid.buses.name[[old_bus, bus]]
            summary = (
                f"Customer {name} is recorded at {old}, but its voltage is that of {new}. Trace its service cable."
            )
            edits = tuple(MoveCustomer(customer, bus) for customer in customers)
            finding = Finding.unweighed("misplaced_load", name, (old, new), summary, {"bus": new}, edits)
            corrections.append(Correction(finding, (old_bus, bus), channels, {"bus": bus}))
    return corrections


def nearer_moves(scales: Scales, area: Area, correction: Correction) -> list[tuple[Correction, float]]:
    """Try the next line, and the next bus of the other area, for as long as that fits better."""
    grid, (edit, *_) = scales.situation.grid, correction.finding.edits
    if not isinstance(edit, Reconnect):
        return []
    (other,) = scales.situation.areas([edit.new_bus])

    def move(branch: int, node: int) -> Correction | None:
        return (
            reconnection(grid, area, branch, int(other.bus[node])) if area.movable[branch] and node != SUPPLY else None
        )

    def steps(branch: int, node: int) -> list[tuple[int, int]]:
        lines = [(beside, node) for beside in area.branches_beside(branch)]
        return [(branch, beside) for beside in other.nodes_beside(node)] + lines

    return climbed(scales, [(area.branch_of(edit.line), int(other.node_of_bus[edit.new_bus]))], move, steps)


def climbed(
    scales: Scales, starts: Sequence[Place], move: Callable[..., Correction | None], steps: Callable[..., list[Place]]
) -> list[tuple[Correction, float]]:
    """Weigh the `move` at each start, then at the `steps` from the best one, until none is better."""
    tried: dict[Place, tuple[Correction, float]] = {}
    at = None
    while True:
        for place in starts:
            if place not in tried and (correction := move(*place)):
                tried[place] = correction, scales.log_ratio(correction)
        if at == (at := max(tried, key=lambda place: tried[place][1], default=None)) or at is None:
            return list(tried.values())
        starts = steps(*at)


def reconnection(grid: Grid, area: Area, branch: int, bus: int, ends: tuple[int, int] | None = None) -> Correction:
    """`ends` are the bus that the line leaves and the one that it keeps: by default, upstream and downstream."""
    old_bus, moved_bus = ends or area.end_buses(grid, branch)
    length_km = round(float(_distance_m(grid, moved_bus, np.array(bus))) / 1000, 4) or float(area.length_km[branch])
    edit, names = (
        Reconnect(int(area.line[branch]), old_bus, bus, length_km),
        tuple(grid.buses.name[[moved_bus, old_bus, bus]]),
    )
    summary, repair = reconnection_advice(grid, edit, names[0]), {"bus": names[2], "length_km": length_km}
    finding = Finding.unweighed("misconnected_line", grid.lines.name[edit.line], names, summary, repair, (edit,))
    return Correction(finding, (old_bus, bus))


def _distance_m(grid: Grid, bus: int, others: Ints) -> Floats:
    """Zero where it is unknown."""
    x_m, y_m = grid.buses.x_m, grid.buses.y_m
    return np.nan_to_num(np.hypot(x_m[others] - x_m[bus], y_m[others] - y_m[bus]))


def _matching_buses(
    situation: Situation, evidence: Evidence, among: Sequence[Evidence], node: int, moved: np.ndarray
) -> list[int]:
    """Nearby buses whose expected voltage best follows what the `moved` nodes measure."""
    signals, grid, here = evidence.signals, situation.grid, evidence.area.bus[node]
    rows = moved[signals.meters]
    if not among or not rows.any():
        return []
    own_volt = np.abs(evidence.residuals.expected_volt)
    implied_volt = np.ma.masked_invalid(signals.v_volt[rows] - own_volt[signals.meters[rows]] + own_volt[node]).mean(
        axis=0
    )
    kva = signals.kva[:, moved].sum(axis=(0, 1))
    own_load = np.column_stack([np.ones(signals.steps), kva.real, kva.imag])

    every = np.concatenate([other.area.bus[1:] for other in among])
    reach_m = np.sort(_distance_m(grid, here, every))[:_NEAREST_BUSES].max()
    scores: list[tuple[float, int]] = []
    for other in among:
        near = np.flatnonzero(
            (_distance_m(grid, here, other.area.bus) <= reach_m) & (other.area.bus >= 0) & (other.area.bus != here)
        )
        _, mine, theirs = np.intersect1d(signals.instants, other.signals.instants, return_indices=True)
        mine, theirs = (instants[~np.ma.getmaskarray(implied_volt)[mine]] for instants in (mine, theirs))
        if len(near) and len(mine) > 2 * own_load.shape[1]:
            gap = (np.abs(other.residuals.expected_volt[near][:, theirs]) - implied_volt.data[mine]).T
            left = gap - own_load[mine] @ np.linalg.lstsq(own_load[mine], gap)[0]
            scores += zip(left.var(axis=0).tolist(), other.area.bus[near].tolist(), strict=True)
    return [bus for _, bus in sorted(scores)[:_TARGETS]]
