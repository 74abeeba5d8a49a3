"""Measured voltages against a power flow, with the supply voltage and each meter's offset taken out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridlens.detect.cleaning import SERIES_STEPS, Cleaned, cleaned, known_mean
from gridlens.detect.signals import ALL_PHASES, Signals, in_blocks
from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Floats, Ints
from gridlens.grid.powerflow import NOMINAL_ANGLE_RAD, Phasors, power_flow

# A repair turns the voltages' angles, which changes the drops by about a hundredth of what the repair itself does.
_LINEAR_UP_TO_SD = 10.0


@dataclass(frozen=True, eq=False)
class Drops:
    """What the meters of one phase show, whatever the model: they are the `rows` of the signals, at the nodes `meters`.

    Columns are instants; with angles there is a second set, for the imaginary part of the voltage. `volt` is the drop
    that the linear model has to explain, where `known`, from the active and reactive `amps` of the nodes `loaded`.
    `doubt_a2` is, for every node, the variance of those currents' errors.
    """

    rows: Ints
    meters: Ints
    volt: Floats
    known: Flags
    loaded: Ints
    amps: Floats
    doubt_a2: Floats

    @classmethod
    def joined(cls, parts: Sequence["Drops"], sets: int) -> "Drops":
        """Of consecutive times, each with that many `sets` of columns."""

        def whole(name: str) -> np.ndarray:
            split = [np.split(getattr(part, name), sets, axis=-1) for part in parts]
            return np.concatenate([pieces[index] for index in range(sets) for pieces in split], axis=-1)

        first = parts[0]
        return replace(first, volt=whole("volt"), known=whole("known"), amps=whole("amps")) if parts[1:] else first

    def modelled_volt(self, area: Area) -> Floats:
        blocks = in_blocks(self.amps.shape[2])
        return np.hstack([area.drop_volt(*self.amps[:, :, at], nodes=self.loaded)[self.meters] for at in blocks])


@dataclass(frozen=True, eq=False)
class PhaseResiduals:
    """The `drops` against one area. `drop_volt` is theirs, with gaps filled and weighted as in `clean`."""

    drops: Drops
    clean: Cleaned
    drop_volt: Floats


@dataclass(frozen=True, eq=False)
class Residuals:
    """`phase_volt` is the power flow of the area `solved`, by phase, node and instant."""

    signals: Signals
    solved: Area
    phases: tuple[PhaseResiduals, ...]
    phase_volt: Phasors

    @property
    def excess_volt(self) -> Floats:
        """Meter by column: the measured drop less the modelled one."""
        blocks = 1 if self.signals.angle_rad is None else 2
        excess = np.zeros((len(self.signals.meters), blocks * self.signals.steps))
        for phase in self.phases:
            excess[phase.drops.rows] = phase.clean.excess_volt
        return excess

    @property
    def expected_volt(self) -> Phasors:
        """Node by instant, as the mean of the phases."""
        return self.phase_volt[0] if self.signals.balanced else self.phase_volt.mean(axis=0)

    def against(self, area: Area) -> "Residuals":
        """The residuals of a repaired area. Its power flow is solved unless the linear model is as good."""
        signals, rings = self.signals, area.on_ring | self.solved.on_ring
        same_rings = np.allclose(area.paths[rings], self.solved.paths[rings])
        if signals.balanced and signals.steps >= SERIES_STEPS and same_rings:
            (before,) = self.phases
            after = _compared(before.drops, area, signals.steps, weighted=True)
            shift_volt = (after.clean.excess_volt - before.clean.excess_volt).std(axis=1).max()
            if shift_volt < _LINEAR_UP_TO_SD * after.clean.noise_volt:
                return replace(self, phases=(after,))
        return residuals_of(signals, area)

    def strays(self, fitted: Area) -> Iterator[tuple[int, float]]:
        """The node and the variance ratio of each meter that departs from its neighbours, even with `fitted` cables."""
        for phase in (phase for phase in self.phases if phase.clean.stray.any()):
            clean = _compared(phase.drops, fitted, self.signals.steps, weighted=True).clean
            yield from zip(phase.drops.meters[clean.stray].tolist(), clean.meter_variance[clean.stray], strict=True)


def residuals_of(signals: Signals, area: Area, *, plain: bool = False) -> Residuals:
    """Solve the area under the supply voltage that the readings imply, and compare.

    `plain` residuals are from the linear model and are not weighted, so those of different grids can be compared.
    """
    expected, parts = np.empty(signals.kva.shape, complex), []
    for block in in_blocks(signals.steps):
        expected[:, :, block] = _expected_volt(during := signals.during(block), area, linear=plain)
        parts.append(list(_drops(during, area, expected[:, :, block])))
    drops = [Drops.joined(of_phase, 1 if signals.angle_rad is None else 2) for of_phase in zip(*parts, strict=True)]
    del parts
    phases = tuple(_compared(on, area, signals.steps, weighted=not plain) for on in drops)
    return Residuals(signals, area, phases, expected)


def _compared(drops: Drops, area: Area, steps: int, *, weighted: bool) -> PhaseResiduals:
    modelled = drops.modelled_volt(area)
    clean = cleaned(drops.volt - modelled, drops.known, steps, weighted=weighted)
    return PhaseResiduals(drops, clean, clean.excess_volt + clean.alike(modelled - modelled.mean(axis=0)))


def _drops(signals: Signals, area: Area, expected: Phasors) -> Iterator[Drops]:
    at_meter, known, loaded = at_meters(expected, signals), ~np.isnan(signals.v_volt), signals.loaded
    ratio = signals.v_volt / np.abs(at_meter)
    if signals.angle_rad is not None:
        turn = signals.angle_rad - np.angle(at_meter)
        known &= ~np.isnan(turn)
        ratio = ratio * np.exp(1j * (turn - known_mean(turn, known, axis=0)))
    ratio = np.where(known, ratio, known_mean(ratio, known, axis=0))
    excess = at_meter * (1 - ratio)

    # Currents from measured voltages are right whatever the model says, which keeps the linear model exact.
    modelled_a = signals.kva[:, loaded] * (1000 * len(expected) / 3)
    modelled_a /= expected[:, loaded]
    measured_a, single = modelled_a.copy(), signals.meter_phase != ALL_PHASES
    row, has_load = np.searchsorted(loaded, signals.meters), np.isin(signals.meters, loaded)
    measured_a[:, row[has_load & ~single]] *= 1 / ratio[has_load & ~single]
    measured_a[signals.meter_phase[has_load & single], row[has_load & single]] *= 1 / ratio[has_load & single]
    if signals.angle_rad is not None:
        excess, known = np.hstack([excess.real, excess.imag]), np.hstack([known, known])
        measured_a, modelled_a = (np.concatenate([amps, 1j * amps], axis=2) for amps in (measured_a, modelled_a))

    for phase in np.unique(signals.meter_phase):
        rows = np.flatnonzero(signals.meter_phase == phase)
        if len(rows) > 1:
            meters, amps = signals.meters[rows], felt_on(phase, measured_a, area)
            volt = excess.real[rows] + area.drop_volt(*felt_on(phase, modelled_a, area), nodes=loaded)[meters]
            yield Drops(rows, meters, volt, known[rows], loaded, amps, _doubt_a2(phase, signals, area))


def at_meters(by_phase: np.ndarray, signals: Signals) -> np.ndarray:
    """Meter by instant, from values by phase, node and instant."""
    return on_phases(by_phase[:, signals.meters], signals.meter_phase)


def on_phases(values: np.ndarray, phase: Ints) -> np.ndarray:
    """From values by phase, meter and instant, those of each meter's phase, or their mean for `ALL_PHASES`."""
    if len(values) == 1:
        return values[0]
    return np.concatenate([values, values.mean(axis=0, keepdims=True)])[phase, np.arange(len(phase))]


def felt_on(phase: int, amps: Phasors, area: Area) -> Floats:
    """The active and reactive currents that cause a phase's drops: its own, and a share of the neutral's."""
    if phase == ALL_PHASES:
        mean = amps[0] if len(amps) == 1 else amps.mean(axis=0)
        return np.stack([mean.real, mean.imag])
    neutral, (share_r, share_x) = _neutral_a(phase, amps), area.neutral_share
    return np.stack([amps[phase].real + share_r * neutral.real, amps[phase].imag + share_x * neutral.imag])


def linear_drop_volt(signals: Signals, area: Area) -> Floats:
    """By phase, node and instant, at the rated voltage."""
    amps = signals.kva[:, signals.loaded] * (1000 * len(signals.kva) / 3 / area.rated_volt)
    return drop_by_phase(amps, signals.loaded, area)


def drop_by_phase(amps: Phasors, nodes: Ints, area: Area) -> Floats:
    """By phase, node and instant, for the currents drawn at some nodes on one phase for all or on three."""
    if len(amps) == 1:
        return area.drop_volt(amps[0].real, amps[0].imag, nodes=nodes)[None]
    drops = []
    for phase, own in enumerate(amps):
        neutral = _neutral_a(phase, amps)
        in_neutral = area.drop_volt(neutral.real, neutral.imag, nodes=nodes, z_ohm=(area.z0_ohm - area.z_ohm) / 3)
        drops.append(area.drop_volt(own.real, own.imag, nodes=nodes) + in_neutral)
    return np.stack(drops)


def _neutral_a(phase: int, amps: Phasors) -> Phasors:
    """The neutral's current, seen from one phase."""
    return np.tensordot(np.exp(1j * (NOMINAL_ANGLE_RAD[phase] - NOMINAL_ANGLE_RAD)), amps, axes=1)


def _expected_volt(signals: Signals, area: Area, linear: bool) -> Phasors:
    drop_volt = linear_drop_volt(signals, area)
    supply_volt = known_mean(signals.v_volt + at_meters(drop_volt, signals), ~np.isnan(signals.v_volt), axis=0)[0]
    supply_volt[supply_volt == 0] = area.rated_volt
    if linear:
        return (supply_volt - drop_volt).astype(complex)
    supply_pu = supply_volt / area.rated_volt / area.no_load_pu[area.line < 0].mean()
    kva = signals.kva[0] if signals.balanced else signals.kva
    volt = power_flow(area, kva.real, kva.imag, supply_pu, tolerance_pu=1e-9 if signals.steps == 1 else 1e-5)
    volt = volt.reshape(signals.kva.shape)
    # Turned so that the meters' voltages are nearly real, where a drop's real part is the drop in magnitude.
    middle = volt[:, signals.meters].mean(axis=1, keepdims=True)
    volt *= np.abs(middle) / middle
    return volt


def _doubt_a2(phase: int, signals: Signals, area: Area) -> Floats:
    """Two rows by node. A single-phase current acts on its own phase and, through the neutral, on all."""
    neutral = area.neutral_share[0]
    reach = np.full(len(signals.kva), 1 / 3) if phase == ALL_PHASES else neutral + (np.arange(3) == phase)
    return np.einsum("p,pnc->cn", (1000 / area.rated_volt * reach) ** 2, signals.doubt_kw2)
