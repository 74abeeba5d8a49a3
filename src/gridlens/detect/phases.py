"""Which phase each single-phase meter is on, and how much of the drop is the neutral's."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from gridlens.detect.cleaning import SERIES_STEPS, known_mean
from gridlens.detect.findings import Finding
from gridlens.detect.residuals import at_meters, felt_on, linear_drop_volt
from gridlens.detect.signals import ALL_PHASES, Signals, signals_of
from gridlens.detect.situation import Situation
from gridlens.grid.area import USUAL_ZERO_RATIO, Area
from gridlens.grid.edits import SetPhase
from gridlens.grid.model import Floats, Grid, Ints, Names
from gridlens.grid.readings import Readings

PHASES = np.array(["A", "B", "C"], object)

_MOST_ROUNDS = 15
_LOG_ODDS_OF_RECORD = 3.5
# What the model gets wrong about a meter lasts, so its readings are worth fewer independent ones.
_STEPS_PER_INDEPENDENT_ONE = 4


@dataclass(frozen=True, eq=False)
class PhaseFit:
    """For some `channels` of the readings: the probability of each phase. And the zero-sequence ratio that fits."""

    channels: Ints
    probability: Floats
    log_ratio: Floats
    zero_ratio: float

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


def fit_phases(situation: Situation, area: Area, recorded: Names) -> PhaseFit | None:
    """Move each meter to the phase whose voltage it follows, which changes those voltages, until none moves."""
    area_ratio, result = USUAL_ZERO_RATIO, None
    for _ in range(_MOST_ROUNDS):
        signals = signals_of(situation.grid, area, situation.readings)
        single = np.flatnonzero(signals.meter_phase != ALL_PHASES)
        if not len(single) or signals.steps < SERIES_STEPS:
            return None
        channels, assumed = signals.channels[single], _with_zero_ratio(area, area_ratio)
        misfit = _misfit(situation.readings, signals, assumed, single)
        log_ratio = -0.5 * signals.steps / _STEPS_PER_INDEPENDENT_ONE * np.log(misfit)
        on_record = recorded[channels, None] == PHASES
        log_ratio -= np.where(on_record.any(axis=1), (log_ratio * on_record).sum(axis=1), log_ratio.min(axis=1))[
            :, None
        ]
        area_ratio, before = _fitted_zero_ratio(signals, area), area_ratio
        result = PhaseFit(channels, softmax(log_ratio + _LOG_ODDS_OF_RECORD * on_record, axis=1), log_ratio, area_ratio)
        if (result.phases == situation.readings.phase[channels]).all() and abs(area_ratio - before) < 0.05:
            break
        situation = situation.with_channels(channels, phase=result.phases)
    return result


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


def _misfit(readings: Readings, signals: Signals, area: Area, single: Ints) -> Floats:
    """Meter by phase: the mean square of its voltage's departure from that of the phase, were it on it."""
    nodes, now = signals.meters[single], signals.meter_phase[single]
    kva = np.nan_to_num(
        (readings.p_kw + 1j * np.nan_to_num(readings.q_kvar))[np.ix_(signals.channels[single], signals.instants)]
    )
    amps, own_ohm = 1000 / area.rated_volt * kva, (area.z_ohm @ area.paths[:, nodes] ** 2)[:, :, None]
    supply_volt = signals.v_volt[single] + linear_drop_volt(signals, area)[:, nodes]
    for phase in range(3):
        moved = amps * ((np.arange(3) == phase)[:, None] * 1.0 - (np.arange(3)[:, None] == now))[:, :, None]
        supply_volt[phase] += (own_ohm * felt_on(phase, moved, area)).sum(axis=0)
    known = ~np.isnan(supply_volt)
    supply_volt -= known_mean(supply_volt, known, axis=2)
    as_now = np.ma.masked_invalid(supply_volt[now, np.arange(len(now))])
    common = [np.ma.median(as_now[(now == phase) | (np.sum(now == phase) < 5)], axis=0).filled(0) for phase in range(3)]
    return known_mean((supply_volt - np.array(common)[:, None]) ** 2, known, axis=2)[:, :, 0].T + 1e-12


def _fitted_zero_ratio(signals: Signals, area: Area) -> float:
    """By least squares, for the lines whose zero-sequence impedance the model does not give."""
    if not np.isnan(area.zero_ratio).any():
        return USUAL_ZERO_RATIO
    low, high = (at_meters(linear_drop_volt(signals, _with_zero_ratio(area, ratio)), signals) for ratio in (1, 2))
    known = ~np.isnan(signals.v_volt)
    left, slope = signals.v_volt + low, high - low
    for values in (left, slope):
        for phase in np.unique(signals.meter_phase):
            rows = signals.meter_phase == phase
            values[rows] -= known_mean(values[rows], known[rows], axis=0)
        values[:] = np.where(known, values - known_mean(values, known, axis=1), 0)
    return float(np.clip(1 - np.vdot(left, slope) / (np.vdot(slope, slope) + 1e-12), 1, 8))


def _with_zero_ratio(area: Area, ratio: float) -> Area:
    return replace(area, zero_ratio=np.nan_to_num(area.zero_ratio, nan=ratio))


def with_phases(situation: Situation, area: Area, fit: PhaseFit) -> tuple[Situation, Area]:
    return situation.with_channels(fit.channels, phase=fit.phases), _with_zero_ratio(area, fit.zero_ratio)


def assigned_phases(grid: Grid, readings: Readings, fit: PhaseFit) -> list[SetPhase]:
    """For the metered single-phase customers whose phase is not recorded."""
    phase_at = dict(zip(readings.bus[fit.channels].tolist(), fit.phases, strict=True))
    unknown = np.flatnonzero(grid.customers.phases == "").tolist()
    return [SetPhase(row, phase_at[bus]) for row in unknown if (bus := int(grid.customers.bus[row])) in phase_at]


def phase_notes(grid: Grid, area: Area, fit: PhaseFit, recorded: Names) -> list[str]:
    where, notes = f"In the area of {grid.buses.name[area.bus[1]]}", []
    if np.isnan(area.zero_ratio).any():
        notes.append(
            f"{where}, lines without a zero-sequence impedance were given {fit.zero_ratio:.1f} times their "
            "positive-sequence one, which fits the readings best."
        )
    if (recorded[fit.channels] == "").all():
        notes.append(f"{where}, no phase is recorded: those assigned only say which customers of a feeder share one.")
    return notes
