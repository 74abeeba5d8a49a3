"""Which phase each single-phase meter is on."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from gridlens.detect.cleaning import SERIES_STEPS
from gridlens.detect.hypothesis import Hypothesis
from gridlens.detect.neutral import fitted_neutral, with_neutral
from gridlens.detect.phase_misfit import phase_misfit
from gridlens.detect.residuals import Residuals, linear_drop_volt
from gridlens.detect.signals import ALL_PHASES, Signals, signals_of
from gridlens.detect.situation import Situation
from gridlens.detect.verdict import Verdict
from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Floats, Grid, Ints, Names
from gridlens.grid.readings import Readings

PHASES = np.array(["A", "B", "C"], object)

_MOST_ROUNDS = 15
_FEW_METERS, _AS_WELL = 3, 1.15
_CLEAR, _PLAINLY = 1.2, 3.0
_MOST_WRONG = 0.06
_SURE_LOG_RATIO = 40.0
_LOG_ODDS_OF_RECORD = 3.5
# What the model gets wrong about a meter lasts, so its readings are worth fewer independent ones.
_STEPS_PER_INDEPENDENT_ONE = 4


@dataclass(frozen=True, eq=False)
class PhaseFit:
    """For some `channels` of the readings: the probability of each phase, and the `misfit` on the best.

    A `doubtful` one is not clearly on its recorded phase. `neutral` is the factor on the neutral's impedance.
    """

    channels: Ints
    probability: Floats
    log_ratio: Floats
    misfit: Floats
    doubtful: Flags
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


def fit_phases(
    situation: Situation,
    area: Area,
    recorded: Names,
    neutral: float = 1.0,
    solved: Residuals | None = None,
    *,
    companions: bool = True,
) -> PhaseFit | None:
    """From the record, move each meter to the phase whose voltage it follows, until none moves.

    A power flow that is already `solved` supplies what the linear model leaves out.
    `companions` may vouch for a meter.
    """
    on_file = np.flatnonzero((recorded != "") & (area.node_of_bus[situation.readings.bus] >= 0))
    situation, area = situation.with_channels(on_file, phase=recorded[on_file]), with_neutral(area, neutral)
    bend_volt: Floats | float = 0.0
    doubtful = np.zeros(1, bool)
    if solved:
        left_out = np.abs(solved.phase_volt) + linear_drop_volt(solved.signals, solved.solved)
        bend_volt = left_out - left_out[:, [1]]
    for _ in range(_MOST_ROUNDS):
        signals = signals_of(situation.grid, area, situation.readings, solved.signals.instants if solved else None)
        single = np.flatnonzero(signals.meter_phase != ALL_PHASES)
        if not len(single) or signals.steps < SERIES_STEPS:
            return None
        channels, drop_volt = signals.channels[single], linear_drop_volt(signals, area) - bend_volt
        on_record = recorded[channels, None] == PHASES
        alone, paired = phase_misfit(situation.readings, signals, area, single, on_record, drop_volt)
        # Neighbours with the same wrong record vouch for each other, so a plain verdict against the record stands.
        plain = _PLAINLY * alone.min(axis=1) < (alone * on_record).sum(axis=1)
        plain &= plain.sum() <= max(_FEW_METERS, _MOST_WRONG * len(plain))
        misfit = np.where((plain[:, None] & (solved is None)) | (not companions), alone, paired)
        log_ratio = -0.5 * signals.steps / _STEPS_PER_INDEPENDENT_ONE * np.log(misfit)
        has_record = on_record.any(axis=1)
        log_ratio -= np.where(has_record, (log_ratio * on_record).sum(axis=1), log_ratio.min(axis=1))[:, None]
        probability = softmax(log_ratio + _LOG_ODDS_OF_RECORD * on_record, axis=1)
        phases, (least, next_least, _) = PHASES[probability.argmax(axis=1)], np.sort(misfit).T
        doubtful = doubtful | (has_record & (phases != recorded[channels])) | (next_least < _CLEAR * least)
        doubtful |= (PHASES[alone.argmin(axis=1)] != phases) | (least > _PLAINLY * np.median(least))
        if (phases == situation.readings.phase[channels]).all():
            break
        situation = situation.with_channels(channels, phase=phases)
    return PhaseFit(channels, probability, log_ratio, least, doubtful, neutral)


def refit_phases(
    situation: Situation, verdict: Verdict, area: Area, recorded: Names, neutral: float
) -> PhaseFit | None:
    """The phases and the neutral of the repaired area.

    A lesser repair may only have made up for a wrong phase. So where a phase fits as well without those, it wins.
    """
    hypothesis, solved = verdict.outcome.hypothesis, verdict.outcome.residuals

    def fitted(repaired: Hypothesis, companions: bool = True) -> PhaseFit | None:
        assumed = replace(repaired.fitted_area(), zero_ratio=area.zero_ratio)
        return fit_phases(situation, assumed, recorded, neutral, solved, companions=companions)

    if not (whole := fitted(fewer := hypothesis)):
        return None
    suspicions = sorted(verdict.outcome.suspicions, key=lambda suspicion: -suspicion.log_ratio[0])
    for rank, repair in enumerate(suspicion.repairs[0] for suspicion in suspicions):
        if rank or hypothesis.area.below[repair.branch, solved.signals.meters].sum() <= _FEW_METERS:
            fewer = fewer.minus(repair) or fewer
    if plain := fitted(fewer, companions=False):
        sure = (plain.phases == recorded[plain.channels]) | (plain.log_ratio.max(axis=1) > _SURE_LOG_RATIO)
        wins = (sure & (plain.misfit < _AS_WELL * whole.misfit))[:, None]
        probability = np.where(wins, plain.probability, whole.probability)
        whole = replace(whole, probability=probability, log_ratio=np.where(wins, plain.log_ratio, whole.log_ratio))
    repaired = replace(hypothesis.repaired_area(), zero_ratio=area.zero_ratio)
    signals = signals_of(situation.grid, area, situation.with_channels(whole.channels, phase=whole.phases).readings)
    return replace(whole, neutral=fitted_neutral(signals, repaired, neutral))


def with_phases(situation: Situation, area: Area, fit: PhaseFit) -> tuple[Situation, Area]:
    return situation.with_channels(fit.channels, phase=fit.phases), with_neutral(area, fit.neutral)


def without_doubtful(situation: Situation, area: Area, fit: PhaseFit) -> Signals:
    """The signals less the voltages of the meters whose phase is in doubt, and with their power in doubt too."""
    channels = fit.channels[fit.doubtful]
    signals = signals_of(situation.grid, area, situation.with_channels(channels, v_volt=np.nan).readings)
    nodes = area.node_of_bus[situation.readings.bus[channels]]
    doubt_kw2, kva = signals.doubt_kw2.copy(), signals.kva[:, nodes].sum(axis=0)
    if signals.steps:
        doubt_kw2[:, nodes] += np.column_stack([kva.real.var(axis=1), kva.imag.var(axis=1)])
    return replace(signals, doubt_kw2=doubt_kw2)
