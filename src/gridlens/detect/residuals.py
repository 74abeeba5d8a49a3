"""Measured voltages against a power flow, with the supply voltage and each meter's offset taken out."""

from dataclasses import dataclass

import numpy as np

from gridlens.detect.signals import Signals
from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Floats
from gridlens.grid.powerflow import Phasors, power_flow

_OUTLIER_SD = 8.0
_USUAL_VARIANCE_RATIO = 1.7
_LEAST_FOR_VARIANCE = 12


@dataclass(frozen=True, eq=False)
class Residuals:
    """Columns are instants; with angles there is a second set, for the imaginary part of the voltage.

    `excess_volt` (meter by column) is the measured drop less the modelled one, and `drop_volt` the measured drop
    that the linear model has to explain. `amps` is the active and reactive current, node by column. Columns are
    weighted and centred, so that noise is alike in all of them; `meter_variance` is relative to a typical meter's.
    `count` is the number of independent readings that are left. `expected_volt` is the power flow, node by instant.
    """

    excess_volt: Floats
    drop_volt: Floats
    amps: Floats
    meter_variance: Floats
    count: float
    expected_volt: Phasors


def residuals_of(signals: Signals, area: Area) -> Residuals:
    """Solve the area under the supply voltage that the readings imply, and compare."""
    meters, steps = signals.meters, signals.steps
    kva = signals.p_kw + 1j * signals.q_kvar
    nominal_a = 1000 / (3 * area.rated_volt)
    supply_volt = np.nanmean(signals.v_volt + nominal_a * area.drop_volt(signals.p_kw, signals.q_kvar)[meters], axis=0)
    supply_pu = supply_volt / area.rated_volt / area.no_load_pu[area.line < 0].mean()
    expected = power_flow(area, signals.p_kw, signals.q_kvar, supply_pu, tolerance_pu=1e-9 if steps == 1 else 1e-5)
    # Turned so that the meters' voltages are nearly real, where a drop's real part is the drop in magnitude.
    middle = expected[meters].mean(axis=0)
    expected *= np.abs(middle) / middle

    size = np.abs(expected[meters])
    known = ~np.isnan(signals.v_volt)
    ratio = signals.v_volt / size
    if signals.angle_rad is not None:
        turn = signals.angle_rad - np.angle(expected[meters])
        known &= ~np.isnan(turn)
        ratio = ratio * np.exp(1j * (turn - _mean(turn, known, axis=0)))
    ratio = np.where(known, ratio, _mean(ratio, known, axis=0))
    measured = expected.copy()
    measured[meters] *= ratio
    # Currents from measured voltages are right whatever the model says, which keeps the linear model exact.
    measured_a, modelled_a = (1000 / 3 * kva / volt for volt in (measured, expected))
    excess = (expected - measured)[meters]
    if signals.angle_rad is None:
        excess, amps, modelled = excess.real, _parts(measured_a), _parts(modelled_a)
    else:
        excess, known = np.hstack([excess.real, excess.imag]), np.hstack([known, known])
        amps, modelled = (_parts(np.hstack([current, 1j * current])) for current in (measured_a, modelled_a))
    linear = area.drop_volt(*modelled)[meters]
    excess, weight, meter_variance, known = _weigh(excess, known, steps)
    centre = _centring(excess, weight, steps)
    excess = centre(excess)
    count = (
        known.sum() - known.shape[1] - (known.shape[1] // steps * len(meters) if steps >= _LEAST_FOR_VARIANCE else 0)
    )
    drop = excess + centre(linear - linear.mean(axis=0))
    return Residuals(excess, drop, centre(amps), meter_variance, float(count), expected)


def _parts(amps: Phasors) -> Floats:
    return np.stack([amps.real, amps.imag])


def _mean(values: np.ndarray, known: Flags, axis: int) -> np.ndarray:
    return np.where(known, values, 0).sum(axis, keepdims=True) / np.maximum(known.sum(axis, keepdims=True), 1)


def _weigh(excess: Floats, known: Flags, steps: int) -> tuple[Floats, Floats, Floats, Flags]:
    """Fill gaps and spikes with what the model expects, and find the noisy instants and meters.

    Returns the filled residuals, a weight per column, a relative variance per meter, and which readings count.
    """
    if steps < _LEAST_FOR_VARIANCE:
        return (excess - _mean(excess, known, axis=0)) * known, np.ones(known.shape[1]), np.ones(len(known)), known
    blocks = excess.reshape(len(excess), -1, steps)
    offset = _mean(blocks, known.reshape(blocks.shape), axis=2)
    change = (blocks - offset).reshape(excess.shape)
    change = (change - _mean(change, known, axis=0)) * known
    square = change**2
    # A spike stands out both from its meter's other readings and from the other meters at that instant.
    others = (square.sum(axis=0) - square) / len(square)
    known = known & (square <= _OUTLIER_SD**2 * np.maximum(square.mean(axis=1, keepdims=True), others))
    change *= known
    square *= known
    meter_variance = _beyond_usual(square.sum(axis=1) / np.maximum(known.sum(axis=1), 1))
    column_variance = (square / meter_variance[:, None]).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    # With few meters an instant's variance is itself noisy.
    column_variance = _beyond_usual(column_variance, slack=1 + 3 / np.sqrt(len(known)))
    return change, 1 / np.sqrt(column_variance), meter_variance, known


def _beyond_usual(variance: Floats, slack: float = 1.0) -> Floats:
    """Each variance over the median where it is unusually large, and 1 otherwise."""
    ratio = variance / max(float(np.median(variance)), 1e-18)
    return np.where(ratio > slack * _USUAL_VARIANCE_RATIO, ratio, 1.0)


def _centring(excess: Floats, weight: Floats, steps: int):  # type: ignore[no-untyped-def]
    """A function that weights the columns of an array and takes out each row's mean over time.

    Over few instants the mean is most of what is known, so it stays in, shrunk to be as noisy as the rest.
    """
    weight = weight.reshape(-1, steps)
    removed = 1.0
    if steps < _LEAST_FOR_VARIANCE:
        blocks = excess.reshape(len(excess), -1, steps)
        between = steps * np.mean(blocks.mean(axis=2) ** 2)
        within = blocks.var(axis=2).mean() * steps / (steps - 1) if steps > 1 else between
        removed = 1 - np.sqrt(np.clip(within / max(between, 1e-30), 1e-6, 1)) if steps > 1 else 0.0

    def centre(values: Floats) -> Floats:
        blocks = values.reshape(*values.shape[:-1], -1, steps)
        mean = np.einsum("...bt,bt->...b", blocks, weight**2 / (weight**2).sum(axis=1, keepdims=True))
        return ((blocks - removed * mean[..., None]) * weight).reshape(values.shape)

    return centre
