"""Meters that read wrongly: a stuck voltage, a shifted clock, a reversed sign or a wrong scale."""

from collections.abc import Iterator

import numpy as np

from gridlens.detect.cleaning import known_mean
from gridlens.detect.evidence import Evidence
from gridlens.detect.findings import Finding
from gridlens.detect.hypothesis import Hypothesis
from gridlens.detect.residuals import at_meters
from gridlens.detect.situation import Correction, Scales, Situation
from gridlens.grid.model import Floats, Ints

_LONGEST_SHIFT = np.timedelta64(3, "h")
_LEAST_STUCK_STEPS = 24
_LEAST_SCALE_ERROR = 0.25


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
        for row in phase.rows[
            phase.clean.stray | (np.fmax.reduce(np.abs(np.diff(signals.v_volt[phase.rows])), axis=1) == 0)
        ]:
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


def wrong_scale(
    scales: Scales, evidence: Evidence, hypothesis: Hypothesis, to_beat: float
) -> list[tuple[Correction, float]]:
    """The meter whose power, if rescaled, would best explain the residuals, unless it is plainly no match."""
    area, readings, gain, norm = hypothesis.area, scales.situation.readings, 0.0, 1e-30
    nodes = np.flatnonzero(evidence.signals.has_power)
    for phase in evidence.residuals.phases:
        band = next(band for band in hypothesis.moments.bands if band.noise.meters is phase.meters)
        left = phase.drop_volt - area.drop_volt(*phase.amps, hypothesis.fit.fitted_ohm)[phase.meters]
        patterns, amps = band.noise.patterns(area, nodes), phase.amps[:, nodes]
        weighted = band.precision @ patterns
        gain += np.einsum("cnt,cnt->n", weighted.transpose(0, 2, 1) @ left, amps)
        norm += np.einsum(
            "cdn,cdn->n", np.einsum("cmn,dmn->cdn", weighted, patterns), np.einsum("cnt,dnt->cdn", amps, amps)
        )
    promise = np.asarray(gain**2 / norm / (2 * hypothesis.fit.noise_volt**2))
    if promise.max(initial=0) < 0.25 * to_beat:
        return []
    best = int(np.argmax(promise))
    channels = np.flatnonzero(area.node_of_bus[readings.bus] == nodes[best])

    def rescaled(factor: float) -> tuple[Correction, float]:
        what = (
            "reports its power with the sign reversed. Check its wiring."
            if factor == -1
            else f"reports {1 / factor:.2g} times the power that is drawn. Check its multiplier."
        )
        correction = meter_fault(
            scales.situation,
            channels,
            what,
            p_kw=factor * readings.p_kw[channels],
            q_kvar=factor * readings.q_kvar[channels],
        )
        return correction, scales.log_ratio(correction)

    # The log ratio is a parabola in the factor, through zero at 1.
    reversed_sign, tripled = rescaled(-1.0), rescaled(3.0)
    factor = 1 + (tripled[1] - reversed_sign[1]) / max(-(tripled[1] + reversed_sign[1]), 1e-9)
    if factor < -0.5:
        return [reversed_sign]
    return [rescaled(max(factor, 0.01))] if _LEAST_SCALE_ERROR < abs(factor - 1) < 1e4 else []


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
