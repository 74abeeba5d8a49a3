"""The voltages and currents of a few areas under one wiring. All goes by bus, so that wirings can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from gridlens.detect.residuals import drop_by_phase, on_phases
from gridlens.detect.signals import ALL_PHASES, in_blocks
from gridlens.detect.verdict import Verdict
from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Floats, Grid, Ints
from gridlens.grid.powerflow import NoPowerFlowError, Phasors
from gridlens.grid.simplify import simplified

_LARGE = 450
_COLLAPSE_PU = 0.5


@dataclass(frozen=True, eq=False)
class Rows:
    """Complex powers or voltages over time, each at a bus and on a phase."""

    bus: Ints
    phase: Ints
    values: np.ndarray

    def __getitem__(self, rows: Ints | Flags) -> Self:
        return replace(self, bus=self.bus[rows], phase=self.phase[rows], values=self.values[rows])

    def at(self, columns: Ints) -> Self:
        return replace(self, values=self.values[:, columns])

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("bus", "phase", "values")))


@dataclass(frozen=True, eq=False)
class Observed:
    """The readings of some areas as the check left them: faulty meters corrected and unmetered power estimated.

    `volt` has a row for each of the `channels` of the readings, and `zero_ratio` two rows by line.
    """

    instants: Ints
    kva: Rows
    volt: Rows
    channels: Ints
    zero_ratio: Floats

    @classmethod
    def of(cls, grid: Grid, verdicts: Sequence[Verdict]) -> Self:
        """At the instants that these areas share. Single precision is ample here, and halves a year's memory."""
        instants = reduce(np.intersect1d, [verdict.evidence.signals.instants for verdict in verdicts])
        kva, volt, zero_ratio = [], [], np.full((2, len(grid.lines)), np.nan)
        for verdict in verdicts:
            area, signals = verdict.evidence.area, verdict.evidence.signals
            shared = np.searchsorted(signals.instants, instants)
            phase, node = np.nonzero(signals.kva.any(axis=2))
            on = np.full(len(node), ALL_PHASES) if signals.balanced else phase
            kva.append(Rows(area.bus[node], on, signals.kva[phase, node].astype(np.complex64)[:, shared]))
            volt.append(
                Rows(area.bus[signals.meters], signals.meter_phase, signals.v_volt.astype(np.float32)[:, shared])
            )
            lines = area.branch_of_line >= 0
            zero_ratio[:, lines] = area.zero_ratio[:, area.branch_of_line[lines]]
        channels = np.concatenate([verdict.evidence.signals.channels for verdict in verdicts])
        return cls(instants, Rows.joined(*kva), Rows.joined(*volt), channels, zero_ratio)


@dataclass(frozen=True, eq=False)
class Operation:
    """`volt` is by phase, one of `buses` and instant; NaN where nothing feeds the bus. A balanced grid has one phase.

    `peak_a` is the highest current in any phase of each of the `elements`. Elements count the lines, then the
    transformers. `busbar` tells the area of each bus, and `supply_pu` is the voltage above it.
    """

    buses: Ints
    elements: Ints
    volt: np.ndarray
    peak_a: Floats
    busbar: Ints
    supply_pu: dict[int, Floats]

    def shown_by(self, meters: Rows) -> Floats:
        """Meter by instant: the voltage that each would read."""
        return on_phases(self.volt[:, np.searchsorted(self.buses, meters.bus)], meters.phase)

    def shortfall(self, meters: Rows) -> Floats:
        """Bus by instant: how far, in the mean, the voltage is below that of these meters in the bus's area."""
        gap, shortfall = meters.values - self.shown_by(meters), np.zeros_like(self.volt[0])
        areas = self.busbar[np.searchsorted(self.buses, meters.bus)]
        for busbar in np.unique(areas):
            shortfall[self.busbar == busbar] = np.nan_to_num(mean_of_known(gap[areas == busbar]))
        return shortfall


@dataclass(frozen=True, eq=False)
class Wiring:
    """Some `areas` of a grid. Voltages are wanted at the `buses`, which ascend and include all that are `observed`."""

    grid: Grid
    areas: Sequence[Area]
    observed: Observed
    buses: Ints

    def operate(self, like: Operation | None = None) -> Operation:
        """Solve under the supply voltages of `like` or those that the meters imply."""
        grid, observed, buses, steps = self.grid, self.observed, self.buses, len(self.observed.instants)
        balanced = bool((np.append(observed.kva.phase, observed.volt.phase) == ALL_PHASES).all())
        volt, busbar = np.full((1 if balanced else 3, len(buses), steps), np.nan, np.float32), np.full(len(buses), -1)
        inside = np.any([area.node_of_bus >= 0 for area in self.areas], axis=0)
        touched = np.append(inside[grid.lines.from_bus] | inside[grid.lines.to_bus], inside[grid.transformers.lv_bus])
        elements = like.elements if like else np.flatnonzero(touched)
        peak_a, supplies = np.zeros(len(elements)), {}
        for area in (_prepared(whole, observed, buses) for whole in self.areas):
            name, node = int(area.bus[1]), area.node_of_bus[buses]
            loaded, kva = _by_node(area, observed.kva, len(volt))
            if like:
                above = like.supply_pu.get(like.busbar[np.searchsorted(buses, name)])
                supplies[name] = np.ones(steps) if above is None else above
            else:
                supplies[name] = _implied_supply_pu(area, loaded, kva, observed.volt)
            busbar[node >= 0] = name
            for block in in_blocks(steps):
                at_nodes, drawn_a = _linear_flow(area, loaded, kva[:, :, block], supplies[name][block])
                volt[:, node >= 0, block] = at_nodes[:, node[node >= 0]]
                square = [area.through(on.real, loaded) ** 2 + area.through(on.imag, loaded) ** 2 for on in drawn_a]
                in_block = _by_element(grid, area, elements, np.sqrt(reduce(np.maximum, square)))
                peak_a = np.maximum(peak_a, in_block.max(axis=1))
        return Operation(buses, elements, volt, peak_a, busbar, supplies)


def mean_of_known(values: Floats) -> Floats:
    """Of each column; NaN where none is known."""
    count = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nansum(values, axis=0) / np.where(count, count, np.nan)


def _prepared(area: Area, observed: Observed, buses: Ints) -> Area:
    area = replace(
        area, zero_ratio=np.where(np.isnan(area.zero_ratio), observed.zero_ratio[:, area.line], area.zero_ratio)
    )
    return simplified(area, np.isin(np.arange(area.size), area.node_of_bus[buses])) if area.size > _LARGE else area


def _linear_flow(area: Area, loaded: Ints, kva: Phasors, supply_pu: Floats) -> tuple[Floats, Phasors]:
    """The voltages and the currents drawn, by the linear model with the currents taken at its own voltages.

    That is within a few hundredths of each drop, at a tenth of the cost of a power flow for each finding.
    """
    supply_volt = supply_pu * area.rated_volt * area.no_load_pu[area.line < 0].mean()
    per_phase_va, at_loads = kva.astype(complex) * (1000 * len(kva) / 3), supply_volt
    for _ in range(2 if len(kva) == 1 else 3):
        drawn_a = per_phase_va * (1 / at_loads)
        volt = supply_volt - drop_by_phase(drawn_a, loaded, area)
        if len(kva) > 1:
            # The neutral's drop lies across the other phases' voltages, and turns them.
            volt = volt - 1j * drop_by_phase(1j * drawn_a, loaded, area)
        if ((at_loads := volt[:, loaded]).real < _COLLAPSE_PU * area.rated_volt).any():
            raise NoPowerFlowError("the area cannot carry the power")
    return np.abs(volt), drawn_a


def _by_node(area: Area, rows: Rows, phases: int) -> tuple[Ints, np.ndarray]:
    """The nodes at which power is drawn, and that power by phase."""
    inside = np.flatnonzero(area.node_of_bus[rows.bus] >= 0)
    loaded, places = np.unique(area.node_of_bus[rows.bus[inside]], return_inverse=True)
    kva = np.zeros((phases, len(loaded), rows.values.shape[1]), np.complex64)
    for row, place, phase in zip(inside.tolist(), places.tolist(), rows.phase[inside].tolist(), strict=True):
        if phase == ALL_PHASES and phases > 1:
            kva[:, place] += rows.values[row] / phases
        else:
            kva[phase % phases, place] += rows.values[row]
    return loaded, kva


def _implied_supply_pu(area: Area, loaded: Ints, kva: Phasors, meters: Rows) -> Floats:
    """From the linearised drops. `Operation.shortfall` tells what that leaves."""
    meters = meters[area.node_of_bus[meters.bus] >= 0]
    measured = meters.values
    amps = kva.sum(axis=0) * (1000 / 3 / np.nan_to_num(mean_of_known(measured), nan=area.rated_volt))
    nodes, blocks = area.node_of_bus[meters.bus], in_blocks(amps.shape[1])
    supply_volt = np.concatenate(
        [mean_of_known(measured[:, at] + drop_by_phase(amps[None, :, at], loaded, area)[0, nodes]) for at in blocks]
    )
    return np.nan_to_num(supply_volt / area.rated_volt / area.no_load_pu[area.line < 0].mean(), nan=1.0)


def _by_element(grid: Grid, area: Area, elements: Ints, branch_a: Floats) -> Floats:
    """Transformers on one busbar share its current by their ratings."""
    units, amps = grid.transformers, np.zeros((len(elements), branch_a.shape[1]))
    branch = np.append(area.branch_of_line, np.full(len(units), -1))[elements]
    amps[branch >= 0] = branch_a[branch[branch >= 0]]
    live = units.in_service & grid.closed_at("transformer", units.hv_bus) & grid.closed_at("transformer", units.lv_bus)
    node = np.where(live, area.node_of_bus[units.lv_bus], -1)
    for unit in np.flatnonzero(node >= 0):
        share = units.sn_kva[unit] / units.sn_kva[node == node[unit]].sum()
        feeds = (area.line < 0) & (area.down == node[unit])
        amps[elements == len(grid.lines) + unit] = share * branch_a[feeds].sum(axis=0)
    return amps
