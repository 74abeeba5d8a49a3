"""Works through the findings of a survey."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gridlens.detect.consequences.comparison import Comparison, comparison, expected, most_affected, window
from gridlens.detect.consequences.impact import extremes, voltage_error
from gridlens.detect.consequences.operation import Observed, Operation, Rows, Wiring, mean_of_known
from gridlens.detect.consequences.rewiring import common_areas, metered_kva, with_customer
from gridlens.detect.findings import Finding
from gridlens.detect.signals import ALL_PHASES, phase_index
from gridlens.detect.survey import Survey
from gridlens.grid.area import SUPPLY, Area
from gridlens.grid.edits import Edit, ScaleResistance, SetPhase, SetSwitch, SetTap, edited
from gridlens.grid.model import Grid, Ints
from gridlens.grid.powerflow import NoPowerFlowError
from gridlens.grid.readings import Readings


@dataclass(frozen=True, eq=False)
class Consequence:
    """`impact` is None for a finding with no repair, and where its areas were not all checked or cannot be solved."""

    impact: dict[str, Any] | None = None
    comparison: Comparison | None = None


def consequences(grid: Grid, readings: Readings, survey: Survey) -> dict[str, Consequence]:
    """By the finding's id."""
    study, found = _Study(grid, readings, survey), {}
    for finding in sorted(survey.findings, key=lambda finding: sorted(set(study.area_of[study.buses_of(finding)]))):
        found[finding.id] = Consequence()
        with suppress(NoPowerFlowError):
            found[finding.id] = study.consequence(finding)
    return found


class _Study:
    """Keeps the last solution with all repairs, which the next finding in the same areas needs again."""

    def __init__(self, grid: Grid, readings: Readings, survey: Survey) -> None:
        self.grid, self.readings, self.survey = grid, readings, survey
        self.area_of = np.full(len(grid.buses), -1)
        for number, verdict in enumerate(survey.verdicts):
            self.area_of[verdict.evidence.area.node_of_bus >= 0] = number
        self._bus_row = {name: row for row, name in enumerate(grid.buses.name)}
        self._solved: dict[tuple[Any, ...], Operation] = {}

    def buses_of(self, finding: Finding) -> Ints:
        lines, switches = self.grid.lines, self.grid.switches
        switched = [switches.element[edit.switch] for edit in finding.edits if isinstance(edit, SetSwitch)]
        return np.array([*map(self._bus_row.get, finding.buses), *lines.from_bus[switched], *lines.to_bus[switched]])

    def consequence(self, finding: Finding) -> Consequence:
        bus = self._bus_row[finding.buses[0]]
        if finding.kind == "energised_bus":
            return Consequence(comparison=_on_dead_bus(self.readings, bus))
        if not (wirings := self._wirings(finding)):
            return Consequence()
        before, after = wirings
        time = self.readings.time[after.observed.instants]
        if (key := (after.buses.tobytes(), *set(finding.edits).difference(self.survey.edits))) not in self._solved:
            self._solved = {key: after.operate()}
        repaired = self._solved[key]
        if not finding.edits:
            return Consequence(comparison=_as_metered(self.readings, after, repaired, bus))
        return _of_repair(before, after, repaired, time, finding.edits[0])

    def _wirings(self, finding: Finding) -> tuple[Wiring, Wiring] | None:
        """Without the finding's repair and with it; None if there are no readings to drive them."""
        edits = [edit for edit in dict.fromkeys(self.survey.edits + finding.edits) if not isinstance(edit, SetPhase)]
        grids = edited(self.grid, [edit for edit in edits if edit not in finding.edits]), edited(self.grid, edits)
        *areas, inside = common_areas(*grids, self.buses_of(finding))
        if not all(areas) or (self.area_of[inside] < 0).any():
            return None
        observed = Observed.of(self.grid, [self.survey.verdicts[number] for number in np.unique(self.area_of[inside])])
        if not len(observed.instants):
            return None
        busbars = [area.bus[1] for side in areas for area in side]
        connected = np.intersect1d(np.concatenate([self.readings.bus, self.grid.customers.bus, busbars]), inside)
        edit = next(iter(finding.edits), None)
        placed = [with_customer(observed, self.grid, self.readings, edit, made=made) for made in (False, True)]
        buses = np.unique(np.concatenate([connected, *(rows.bus for side in placed for rows in (side.kva, side.volt))]))
        return Wiring(grids[0], areas[0], placed[0], buses), Wiring(grids[1], areas[1], placed[1], buses)


def _of_repair(before: Wiring, after: Wiring, repaired: Operation, time: np.ndarray, edit: Edit) -> Consequence:
    grid, meters = after.grid, (before.observed.volt, after.observed.volt)
    shortfall = repaired.shortfall(meters[1])
    states = [replace(state, volt=state.volt + shortfall) for state in (before.operate(like=repaired), repaired)]
    sides = list(zip(states, meters, strict=True))
    effect_volt = np.nan_to_num(np.subtract(*(state.shown_by(rows) for state, rows in sides)))
    impact = {"voltage": voltage_error(grid, states[0], states[1], meters[0], effect_volt, time)}
    impact |= extremes(grid, states[0], states[1], edit.line if isinstance(edit, ScaleResistance) else None)

    shown = window(int(np.abs(effect_volt).max(axis=0).argmax()), len(time))
    affected = most_affected(effect_volt[:, shown])
    # A tap shifts all voltages alike, so levelling them on some of the meters would hide it.
    tap = isinstance(edit, SetTap)
    curves = [expected(state, rows[affected], rows[~affected & (not tap)])[:, shown] for state, rows in sides]
    return Consequence(impact, comparison(meters[0][affected].at(shown), time[shown], *curves, offset_counts=tap))


def _as_metered(readings: Readings, wiring: Wiring, trusted: Operation, bus: int) -> Comparison | None:
    """At the meters nearest to `bus`, with their readings as given: the check had corrected or dropped them."""
    observed, instants = wiring.observed, wiring.observed.instants
    area = next(area for area in wiring.areas if area.node_of_bus[bus] >= 0)
    channels = _nearest_channels(area, readings, bus)
    fitted = dict(zip(observed.channels.tolist(), observed.volt.phase.tolist(), strict=True))
    recorded = zip(channels.tolist(), phase_index(readings.phase[channels]).tolist(), strict=True)
    phase = np.array([fitted.get(channel, own) for channel, own in recorded], int)
    shown = Rows(readings.bus[channels], phase, readings.v_volt[np.ix_(channels, instants)])
    elsewhere = ~np.isin(area.node_of_bus[observed.kva.bus], area.node_of_bus[np.append(shown.bus, bus)])
    kva = Rows.joined(observed.kva[elsewhere], replace(shown, values=metered_kva(readings, channels, instants)))
    state = replace(wiring, observed=replace(observed, kva=kva)).operate(like=trusted)
    curve = expected(state, shown, observed.volt[~np.isin(observed.channels, channels)])
    columns = window(int(np.abs(np.nan_to_num(mean_of_known(shown.values - curve))).argmax()), len(instants))
    return comparison(shown.at(columns), readings.time[instants[columns]], curve[:, columns])


def _on_dead_bus(readings: Readings, bus: int) -> Comparison | None:
    v_volt = mean_of_known(readings.v_volt[readings.bus == bus])
    columns = window(int(np.nanargmax(v_volt)), len(v_volt))
    return comparison(Rows(np.array([bus]), np.array([ALL_PHASES]), v_volt[None, columns]), readings.time[columns])


def _nearest_channels(area: Area, readings: Readings, bus: int) -> Ints:
    """Those with a voltage at the bus; else those behind it, or behind the next bus above that has any."""
    node = area.node_of_bus[bus]
    channels = np.flatnonzero((area.node_of_bus[readings.bus] >= 0) & ~np.isnan(readings.v_volt).all(axis=1))
    at = area.node_of_bus[readings.bus[channels]]
    near = at == node
    while not near.any() and node != SUPPLY:
        near, node = area.below[node - 1, at], area.up[node - 1]
    return channels[near]
