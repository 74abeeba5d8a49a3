"""Meters that read wrongly: a stuck voltage, a shifted clock, a reversed sign or a wrong scale."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.polynomial import Polynomial
from scipy import sparse

from gridlens.detect.cleaning import known_mean
from gridlens.detect.evidence import Evidence
from gridlens.detect.findings import Finding
from gridlens.detect.hypothesis import Hypothesis, Repair
from gridlens.detect.residuals import at_meters
from gridlens.detect.situation import Correction, Scales, Situation, favoured
from gridlens.grid.area import Area
from gridlens.grid.model import Floats, Ints

_LONGEST_SHIFT = np.timedelta64(3, "h")
_LEAST_STUCK_STEPS = 24
_SCALE_ERRORS = (1.25, 100.0)
_UNLIKE_A_CABLE = 7.0
_SUSPECTS = 3


def meter_fault(situation: Situation, channels: Ints, what: str, **values: Floats | float) -> Correction:
    bus = int(situation.readings.bus[channels[0]])
    name = situation.grid.buses.name[bus]
    return Correction(
        Finding.unweighed("meter_fault", name, (name,), f"The meter at {name} {what}"), (bus,), channels, dict(values)
    )


def stuck_or_shifted(situation: Situation, evidence: Evidence) -> Iterator[tuple[Correction, float]]:
    """Faults that a meter's voltage shows by itself, beside that of the area; each with its log ratio."""
    signals, readings = evidence.signals, situation.readings
    if signals.steps < 2 * _LEAST_STUCK_STEPS:
        return
    expected = np.abs(at_meters(evidence.residuals.phase_volt, signals))
    for phase in evidence.residuals.phases:
        rows = phase.drops.rows
        for row in rows[phase.clean.stray | (np.fmax.reduce(np.abs(np.diff(signals.v_volt[rows])), axis=1) == 0)]:
            channel, volt = signals.channels[[row]], signals.v_volt[row]
            stuck = _stuck(volt, expected[row], phase.clean.noise_volt)
            if stuck.any():
                v_volt = readings.v_volt[channel]
                v_volt[:, signals.instants[stuck]] = np.nan
                what = f"is stuck at one voltage for {stuck.sum()} readings. Have it replaced."
                yield meter_fault(situation, channel, what, v_volt=v_volt), float(stuck.sum())
                continue
            step = np.median(np.diff(readings.time))
            shifts = range(-(most := int(_LONGEST_SHIFT / step)), most + 1)
            spread = [
                _variance(_shifted(readings.v_volt[channel], shift)[0, signals.instants] - expected[row])
                for shift in shifts
            ]
            best = shifts[int(np.argmin(spread))]
            if min(spread) < 0.6 * spread[most]:
                minutes = abs(best) * step / np.timedelta64(1, "m")
                what = f"has a clock that is {minutes:.0f} minutes {'behind' if best > 0 else 'ahead'}. Set its time."
                values = {
                    name: _shifted(getattr(readings, name)[channel], best) for name in ("v_volt", "p_kw", "q_kvar")
                }
                yield (
                    meter_fault(situation, channel, what, **values),
                    0.5 * signals.steps * np.log(spread[most] / min(spread)),
                )


def scale_suspects(evidence: Evidence, hypothesis: Hypothesis, repair: Repair | None, to_beat: float) -> list[int]:
    """The nodes whose power, if rescaled, best fits the residuals; and a lone customer behind the line of `repair`."""
    area, nodes, gain, norm = hypothesis.area, np.flatnonzero(evidence.signals.has_power), 0.0, 1e-30
    intake = sparse.csr_array(area.intake[nodes])
    for band in hypothesis.moments.bands:
        patterns = band.noise.patterns(area, nodes).transpose(0, 2, 1)
        weighted, left = patterns @ band.precision, band.left_by_flow(area, hypothesis.fit.fitted_ohm)
        gain += np.vecdot(weighted[0], intake @ left[0].T) + np.vecdot(weighted[1], intake @ left[1].T)
        for time, c, d in zip(band.time, (0, 0, 1), (0, 1, 1), strict=True):
            norm += (1 + d - c) * np.vecdot(weighted[c], patterns[d]) * np.vecdot(intake @ time, area.intake[nodes])
    promise = np.asarray(gain**2 / norm / (2 * hypothesis.fit.noise_volt**2))
    suspects = (promise >= np.sort(promise)[-_SUSPECTS:].min(initial=np.inf)) & (promise > 0.25 * to_beat)
    if repair and (behind := area.below[repair.branch, nodes]).sum() == 1:
        suspects |= behind
    return nodes[suspects].tolist()


def gain_of_rescaling(hypothesis: Hypothesis, node: int) -> float:
    """Roughly and quickly, the log ratio of the best factor on a node's power. The misfit is nearly a parabola."""
    factors, moments = (-1.0, 0.2, 3.0), hypothesis.moments
    fits = [replace(hypothesis, moments=moments.rescaled(hypothesis.area, node, factor)).fit for factor in factors]
    misfits = [fit.misfit / hypothesis.fit.misfit for fit in fits]
    curve = Polynomial.fit([*factors, 1.0], [*misfits, 1.0], 2)
    least = min(*misfits, *curve(curve.deriv().roots()))
    return -0.5 * moments.trust * hypothesis.fit.count * float(np.log(max(least, 1e-12)))


def wrong_scale(scales: Scales, area: Area, node: int, to_beat: float) -> tuple[Correction, float]:
    """The best factor on the power of a node's meter, with its log ratio."""
    readings = scales.situation.readings
    channels = np.flatnonzero(area.node_of_bus[readings.bus] == node)

    def rescaled(factor: float) -> tuple[Correction, float]:
        what = f"reports {1 / factor:.2g} times the power that is drawn. Check its multiplier."
        if factor == -1:
            what = "reports its power with the sign reversed. Check its wiring."
        power = {name: factor * getattr(readings, name)[channels] for name in ("p_kw", "q_kvar")}
        correction = meter_fault(scales.situation, channels, what, **power)
        log_ratio = scales.log_ratio(correction)
        # No wrong cable would mimic so large a factor, so a tie with one goes to the meter.
        plain = not 1 / _UNLIKE_A_CABLE < factor < _UNLIKE_A_CABLE
        return correction, favoured(log_ratio + 6.0) if plain else log_ratio

    first = {factor: rescaled(factor) for factor in (-1.0, 1 / 3, 3.0)}
    factor = max(first, key=lambda factor: first[factor][1])
    if factor == -1 or first[factor][1] < to_beat / 4:
        return first[factor]
    from scipy.optimize import minimize_scalar

    bounds = sorted(np.sign(np.log(factor)) * np.log(_SCALE_ERRORS))
    best = minimize_scalar(lambda log: -rescaled(np.exp(log))[1], bounds=bounds, options={"xatol": 0.03})
    return rescaled(float(np.exp(best.x)))


def _stuck(volt: Floats, expected: Floats, noise_volt: float) -> np.ndarray:
    """The readings in long runs of one value, over which the voltage should have moved by more than a coarse step."""
    known, stuck = np.flatnonzero(~np.isnan(volt)), np.zeros(len(volt), bool)
    for run in np.split(known, np.flatnonzero(np.diff(volt[known])) + 1):
        stuck[run] = len(run) >= _LEAST_STUCK_STEPS and np.ptp(expected[run]) > 1.5 + 2 * noise_volt
    return stuck


def _shifted(values: Floats, steps: int) -> Floats:
    shifted = np.roll(values, steps, axis=1)
    shifted[:, slice(0, steps) if steps >= 0 else slice(steps, None)] = np.nan
    return shifted


def _variance(values: Floats) -> float:
    known = ~np.isnan(values)
    return float(known_mean((values - known_mean(values, known, axis=0)) ** 2, known, axis=0)[0]) + 1e-12
