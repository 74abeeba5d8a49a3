"""Which phase each single-phase meter is on, and how much of the drop is the neutral's."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial
from scipy.special import softmax

from gridlens.detect.cleaning import SERIES_STEPS, known_mean
from gridlens.detect.findings import Finding
from gridlens.detect.fit import fit
from gridlens.detect.hypothesis import USUAL_SCATTER, Hypothesis
from gridlens.detect.moments import moments_of
from gridlens.detect.residuals import felt_on, linear_drop_volt, residuals_of
from gridlens.detect.signals import ALL_PHASES, Signals, signals_of
from gridlens.detect.situation import Situation
from gridlens.detect.verdict import Verdict
from gridlens.grid.area import USUAL_ZERO_RATIO, Area
from gridlens.grid.edits import SetPhase
from gridlens.grid.model import Flags, Floats, Grid, Ints, Names
from gridlens.grid.readings import Readings

PHASES = np.array(["A", "B", "C"], object)

_MOST_ROUNDS = 15
_COMPANION_NOISE = 0.6
_FEW_METERS, _AS_WELL = 3, 1.15
_NEUTRAL_STEP, _NEUTRAL_SD = 0.25, 0.3
_NEUTRAL_TOLERANCE = 0.1
_LOG_ODDS_OF_RECORD = 3.5
# What the model gets wrong about a meter lasts, so its readings are worth fewer independent ones.
_STEPS_PER_INDEPENDENT_ONE = 4


@dataclass(frozen=True, eq=False)
class PhaseFit:
    """For some `channels` of the readings: the probability of each phase.

    `neutral` is the factor that fits on the neutral's impedance: the model's, or else that of a phase.
    """

    channels: Ints
    probability: Floats
    log_ratio: Floats
    misfit: Floats
    neutral: float

    @property
    def phases(self) -> Names:
        return PHASES[self.probability.argmax(axis=1)]


def recorded_phases(grid: Grid, readings: Readings) -> Names:
    """By channel: its own phase, else that of the loads on its bus if they share one, and "" where that is unknown."""
    loads, phases = grid.customers.kind == "load", readings.phase.copy()
    on_bus: dict[int, set[str]] = {}
    for bus, recorded in zip(grid.customers.bus[loads].tolist(), grid.customers.phases[loads], strict=True):
        on_bus.setdefault(bus, set()).add(recorded)
    for channel in np.flatnonzero(phases == "ABC"):
        (recorded, *others) = on_bus.get(int(readings.bus[channel]), {"ABC"})
        if not others and len(recorded) <= 1:
            phases[channel] = recorded
    return phases


def fit_phases(situation: Situation, area: Area, recorded: Names, neutral: float = 1.0) -> PhaseFit | None:
    """Move each meter to the phase whose voltage it follows, which changes those voltages, until none moves.

    It starts from the record where there is one, and from the guess `neutral`.
    """
    on_file = np.flatnonzero((recorded != "") & (area.node_of_bus[situation.readings.bus] >= 0))
    situation, assumed = situation.with_channels(on_file, phase=recorded[on_file]), _with_neutral(area, neutral)
    for _ in range(_MOST_ROUNDS):
        signals = signals_of(situation.grid, area, situation.readings)
        single = np.flatnonzero(signals.meter_phase != ALL_PHASES)
        if not len(single) or signals.steps < SERIES_STEPS:
            return None
        channels = signals.channels[single]
        on_record = recorded[channels, None] == PHASES
        misfit = _misfit(situation.readings, signals, assumed, single, on_record)
        log_ratio = -0.5 * signals.steps / _STEPS_PER_INDEPENDENT_ONE * np.log(misfit)
        log_ratio -= np.where(on_record.any(axis=1), (log_ratio * on_record).sum(axis=1), log_ratio.min(axis=1))[
            :, None
        ]
        probability = softmax(log_ratio + _LOG_ODDS_OF_RECORD * on_record, axis=1)
        result = PhaseFit(channels, probability, log_ratio, misfit.min(axis=1), neutral)
        if (result.phases == situation.readings.phase[channels]).all():
            break
        situation = situation.with_channels(channels, phase=result.phases)
    return replace(result, neutral=_fitted_neutral(signals, area, neutral))


def refit_phases(situation: Situation, verdict: Verdict, area: Area, recorded: Names, neutral: float) -> PhaseFit | None:
    """The phases of the repaired area.

    A lesser repair may only have made up for a wrong phase. So where a phase fits as well without those, it wins.
    """
    hypothesis, meters = verdict.outcome.hypothesis, verdict.evidence.signals.meters

    def fitted(repaired: Hypothesis) -> PhaseFit | None:
        return fit_phases(situation, replace(repaired.repaired_area(), zero_ratio=area.zero_ratio), recorded, neutral)

    fewer, whole = hypothesis, fitted(hypothesis)
    suspicions = sorted(verdict.outcome.suspicions, key=lambda suspicion: -suspicion.log_ratio[0])
    for rank, repair in enumerate(suspicion.repairs[0] for suspicion in suspicions):
        if rank or hypothesis.area.below[repair.branch, meters].sum() <= _FEW_METERS:
            fewer = fewer.minus(repair) or fewer
    if not whole or fewer is hypothesis or not (plain := fitted(fewer)):
        return whole
    wins = (plain.misfit < _AS_WELL * whole.misfit)[:, None]
    probability, log_ratio = np.where(wins, [plain.probability, plain.log_ratio], [whole.probability, whole.log_ratio])
    return replace(whole, probability=probability, log_ratio=log_ratio)


def phase_findings(grid: Grid, readings: Readings, recorded: Names, fit: PhaseFit) -> list[Finding]:
    """One for each load whose meter is on another phase than the record says."""
    findings = []
    for channel, probability, log_ratio in zip(fit.channels, fit.probability, fit.log_ratio, strict=True):
        best, bus = int(np.argmax(np.where(recorded[channel] == PHASES, -1, probability))), readings.bus[channel]
        loads = np.flatnonzero((grid.customers.bus == bus) & (grid.customers.phases == recorded[channel])).tolist()
        if loads and recorded[channel]:
            name, phase = grid.customers.name[loads[0]], PHASES[best]
            summary = (
                f"Customer {name} is recorded on phase {recorded[channel]}, but its voltage is that of phase {phase}. "
                f"Check its connection at {grid.buses.name[bus]}."
            )
            edits = tuple(SetPhase(load, phase) for load in loads)
            finding = Finding.unweighed("wrong_phase", name, (grid.buses.name[bus],), summary, {"phase": phase}, edits)
            findings.append(finding.weighed(float(probability[best]), log_ratio[best]))
    return findings


def _misfit(readings: Readings, signals: Signals, area: Area, single: Ints, on_record: Flags) -> Floats:
    """Meter by phase: the mean square of its voltage's departure from that of the phase, were it on it.

    An error in the model shifts the voltages of a whole branch, which could then pass for another phase. So a meter
    also fits a phase if it departs just as another meter does that is on record there.
    """
    nodes, now, every = signals.meters[single], signals.meter_phase[single], np.arange(len(single))
    cells = np.ix_(signals.channels[single], signals.instants)
    amps = np.nan_to_num(readings.p_kw[cells] + 1j * np.nan_to_num(readings.q_kvar[cells])) * (1000 / area.rated_volt)
    own_ohm = (area.z_ohm @ area.paths[:, nodes] ** 2)[:, :, None]
    departure = signals.v_volt[single] + linear_drop_volt(signals, area)[:, nodes]
    known = ~np.isnan(departure[0])
    departure -= known_mean(departure, known[None], axis=2)
    as_now = pd.DataFrame(departure[now, every])
    common = [as_now[(now == phase) | (np.sum(now == phase) < 5)].median().fillna(0) for phase in range(3)]
    departure = np.where(known, departure - np.array(common)[:, None], 0)
    as_now, counts = departure[now, every], known.sum(axis=1)

    # Moving a meter's own power also changes its companion's voltage, by the share of the path that they have in common.
    shared = area.along(area.paths[:, nodes], area.z_ohm[0])[nodes]
    shared /= np.diagonal(shared)[:, None]
    alone, paired = np.empty((2, len(single), 3))
    for phase in range(3):
        moved = amps * ((np.arange(3) == phase)[:, None] * 1.0 - (np.arange(3)[:, None] == now))[:, :, None]
        own = (own_ohm * felt_on(phase, moved, area)).sum(axis=0)
        own = (own - known_mean(own, known, axis=1)) * known
        there, companions = departure[phase] + own, np.flatnonzero(on_record[:, phase] & (now == phase))
        others, share = as_now[companions], shared[:, companions]
        alone[:, phase] = np.vecdot(there, there) / counts
        gaps = np.vecdot(others, others) - 2 * there @ others.T + 2 * share * (own @ others.T)
        gaps += share * (share * np.vecdot(own, own)[:, None] - 2 * np.vecdot(there, own)[:, None])
        gaps[companions, np.arange(len(companions))] = np.inf
        paired[:, phase] = alone[:, phase] + gaps.min(axis=1, initial=np.inf) / counts
    noise = float(np.quantile(np.minimum(alone, 0.55 * paired).min(axis=1), 0.25))
    misfit = np.minimum(alone, np.maximum(paired - _COMPANION_NOISE * noise, 0.6 * paired))
    # To overrule the record, another phase must explain the voltage, and not just fit a little less badly.
    overruling = on_record.any(axis=1, keepdims=True) & ~on_record
    return misfit + 2 * overruling * np.maximum(misfit - 1.5 * noise, 0) + 1e-12


def _fitted_neutral(signals: Signals, area: Area, guess: float) -> float:
    """The peak of a parabola through three likelihoods, in which every cable may scatter."""
    factors, log_likelihoods, looseness = guess + np.array([0.0, -_NEUTRAL_STEP, _NEUTRAL_STEP]), [], 0.0
    for factor in factors:
        residuals = residuals_of(signals, assumed := _with_neutral(area, factor), plain=True)
        looseness = looseness or USUAL_SCATTER / max(residuals.phases[0].clean.noise_volt, 1e-3)
        log_likelihoods.append(fit(moments_of(assumed, residuals), assumed.z_ohm, looseness).log_likelihood)
    curve = Polynomial.fit(factors, log_likelihoods - ((factors - 1) / _NEUTRAL_SD) ** 2 / 2, 2)
    near = np.clip(guess + 2 * _NEUTRAL_STEP * np.linspace(-1, 1, 101), 0, None)
    factor = float(near[np.argmax(curve(near))])
    on_record = not np.isnan(area.zero_ratio[0]).any()
    return 1.0 if on_record and abs(factor - 1) < _NEUTRAL_TOLERANCE else factor


def _with_neutral(area: Area, factor: float) -> Area:
    return replace(area, zero_ratio=1 + factor * (np.nan_to_num(area.zero_ratio, nan=USUAL_ZERO_RATIO) - 1))


def with_phases(situation: Situation, area: Area, fit: PhaseFit) -> tuple[Situation, Area]:
    return situation.with_channels(fit.channels, phase=fit.phases), _with_neutral(area, fit.neutral)


def assigned_phases(grid: Grid, readings: Readings, fit: PhaseFit) -> list[SetPhase]:
    """For the metered single-phase customers whose phase is not recorded."""
    phase_at = dict(zip(readings.bus[fit.channels].tolist(), fit.phases, strict=True))
    unknown = np.flatnonzero(grid.customers.phases == "").tolist()
    return [SetPhase(row, phase_at[bus]) for row in unknown if (bus := int(grid.customers.bus[row])) in phase_at]


def phase_notes(grid: Grid, area: Area, fit: PhaseFit, recorded: Names) -> list[str]:
    where, notes = f"In the area of {grid.buses.name[area.bus[1]]}", []
    if np.isnan(area.zero_ratio[0]).any():
        notes.append(
            f"{where}, lines without a zero-sequence impedance were given "
            f"{1 + fit.neutral * (USUAL_ZERO_RATIO - 1):.1f} times their positive-sequence one, which fits the readings."
        )
    elif fit.neutral != 1:
        notes.append(f"{where}, the readings show {fit.neutral:.2g} times the neutral impedance that the model gives.")
    if (recorded[fit.channels] == "").all():
        notes.append(f"{where}, no phase is recorded: those assigned only say which customers of a feeder share one.")
    return notes
