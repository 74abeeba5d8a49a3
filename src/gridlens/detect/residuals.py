"""Measured voltages against a power flow, with the supply voltage and each meter's offset taken out."""

from dataclasses import dataclass

import numpy as np

from gridlens.detect.cleaning import Cleaned, cleaned, known_mean
from gridlens.detect.signals import ALL_PHASES, Signals
from gridlens.grid.area import Area
from gridlens.grid.model import Floats, Ints
from gridlens.grid.powerflow import NOMINAL_ANGLE_RAD, Phasors, power_flow


@dataclass(frozen=True, eq=False)
class PhaseResiduals:
    """The meters of one phase, which are the `rows` of the signals, at the nodes `meters`.

    Columns are instants; with angles there is a second set, for the imaginary part of the voltage. `drop_volt` is the
    measured drop that the linear model has to explain, from the active and reactive currents `amps`, node by column.
    `doubt_a2` is the variance of those currents' errors.
    """

    rows: Ints
    meters: Ints
    clean: Cleaned
    drop_volt: Floats
    amps: Floats
    doubt_a2: Floats


@dataclass(frozen=True, eq=False)
class Residuals:
    """`excess_volt`, meter by column, is the measured drop less the modelled one. `phase_volt` is the power flow."""

    phases: tuple[PhaseResiduals, ...]
    excess_volt: Floats
    phase_volt: Phasors

    @property
    def expected_volt(self) -> Phasors:
        """Node by instant, as the mean of the phases."""
        return self.phase_volt.mean(axis=0)


def residuals_of(signals: Signals, area: Area, *, plain: bool = False) -> Residuals:
    """Solve the area under the supply voltage that the readings imply, and compare.

    `plain` residuals are from the linear model and are not weighted, so those of different grids can be compared.
    """
    expected = _expected_volt(signals, area, linear=plain)
    size = np.abs(at_meters(expected, signals))
    known = ~np.isnan(signals.v_volt)
    ratio = signals.v_volt / size
    if signals.angle_rad is not None:
        turn = signals.angle_rad - np.angle(expected[0, signals.meters])
        known &= ~np.isnan(turn)
        ratio = ratio * np.exp(1j * (turn - known_mean(turn, known, axis=0)))
    ratio = np.where(known, ratio, known_mean(ratio, known, axis=0))
    excess = at_meters(expected, signals) * (1 - ratio)

    # Currents from measured voltages are right whatever the model says, which keeps the linear model exact.
    modelled_a = 1000 * len(expected) / 3 * signals.kva / expected
    measured_a, single = modelled_a.copy(), signals.meter_phase != ALL_PHASES
    measured_a[:, signals.meters[~single]] /= ratio[~single]
    measured_a[signals.meter_phase[single], signals.meters[single]] /= ratio[single]
    if signals.angle_rad is not None:
        excess, known = np.hstack([excess.real, excess.imag]), np.hstack([known, known])
        measured_a, modelled_a = (np.concatenate([amps, 1j * amps], axis=2) for amps in (measured_a, modelled_a))

    phases, cleaned_volt = [], np.zeros(known.shape)
    for phase in np.unique(signals.meter_phase):
        rows = np.flatnonzero(signals.meter_phase == phase)
        if len(rows) > 1:
            meters, clean = (
                signals.meters[rows],
                cleaned(excess[rows].real, known[rows], signals.steps, weighted=not plain),
            )
            modelled = area.drop_volt(*felt_on(phase, modelled_a, area))[meters]
            drop = clean.excess_volt + clean.alike(modelled - modelled.mean(axis=0))
            amps = clean.alike(felt_on(phase, measured_a, area))
            phases.append(PhaseResiduals(rows, meters, clean, drop, amps, _doubt_a2(phase, signals, area)))
            cleaned_volt[rows] = clean.excess_volt
    return Residuals(tuple(phases), cleaned_volt, expected)


def at_meters(by_phase: np.ndarray, signals: Signals) -> np.ndarray:
    """Meter by instant, from values by phase, node and instant."""
    values = by_phase[:, signals.meters]
    if signals.balanced:
        return values[0]
    return np.concatenate([values, values.mean(axis=0, keepdims=True)])[signals.meter_phase, np.arange(values.shape[1])]


def felt_on(phase: int, amps: Phasors, area: Area) -> Floats:
    """The active and reactive currents that cause a phase's drops: its own, and a share of the neutral's."""
    if phase == ALL_PHASES:
        mean = amps[0] if len(amps) == 1 else amps.mean(axis=0)
        return np.stack([mean.real, mean.imag])
    neutral = np.tensordot(np.exp(1j * (NOMINAL_ANGLE_RAD[phase] - NOMINAL_ANGLE_RAD)), amps, axes=1)
    share_r, share_x = area.neutral_share
    return np.stack([amps[phase].real + share_r * neutral.real, amps[phase].imag + share_x * neutral.imag])


def linear_drop_volt(kva: Phasors, area: Area) -> Floats:
    """By phase, node and instant, at the rated voltage."""
    amps = 1000 * len(kva) / 3 / area.rated_volt * kva
    return np.stack(
        [area.drop_volt(*felt_on(phase, amps, area)) for phase in ([ALL_PHASES] if len(kva) == 1 else range(3))]
    )


def _expected_volt(signals: Signals, area: Area, linear: bool) -> Phasors:
    drop_volt = linear_drop_volt(signals.kva, area)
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
    return volt * (np.abs(middle) / middle)


def _doubt_a2(phase: int, signals: Signals, area: Area) -> Floats:
    """Two rows by node. A single-phase current acts on its own phase and, through the neutral, on all."""
    neutral = area.neutral_share[0]
    reach = np.full(len(signals.kva), 1 / 3) if phase == ALL_PHASES else neutral + (np.arange(3) == phase)
    return np.einsum("p,pnc->cn", (1000 / area.rated_volt * reach) ** 2, signals.doubt_kw2)
