"""Works through a grid's areas until each has a verdict, correcting the grid and the readings on the way.

A correction can reach into the neighbouring area, so the areas advance together: the plain errors across borders
first, then the lines, and only when nothing else is left, what cannot be explained is set aside.
"""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from gridlens.detect.anomalies import Anomaly
from gridlens.detect.change import change_point
from gridlens.detect.docket import Docket, Skipped, Stage
from gridlens.detect.evidence import Evidence, gather_evidence
from gridlens.detect.meter_faults import stuck_or_shifted
from gridlens.detect.model import Model
from gridlens.detect.phases import (
    PHASES,
    fit_phases,
    recorded_phases,
    refit_phases,
    with_phases,
    without_doubtful,
)
from gridlens.detect.refusals import OVERLOADED, TOO_MANY, spikes, too_few_readings, too_large, untrustworthy
from gridlens.detect.rivals import best_rival, lifted_out, open_anomalies, set_aside
from gridlens.detect.scale import scale_mismatch
from gridlens.detect.signals import signals_of
from gridlens.detect.situation import Correction, Situation
from gridlens.detect.verdict import Method, Verdict, judge
from gridlens.grid.geometry import geometry_of
from gridlens.grid.model import Grid, Ints
from gridlens.grid.powerflow import NoPowerFlowError
from gridlens.grid.readings import Readings
from gridlens.progress import Progress

_MOST_CORRECTIONS = 12
_MOST_REPHASINGS = 4
_SAME_NEUTRAL = 0.03


class Inquiry:
    def __init__(self, grid: Grid, readings: Readings, model: Model, method: Method, rejected: Set[str]) -> None:
        self._model, self._method, self._rejected = model, method, rejected
        self.recorded = recorded_phases(grid, readings)
        unknown = np.flatnonzero(self.recorded == "")
        self.situation = Situation(grid, readings).with_channels(np.arange(len(self.recorded)), phase=self.recorded)
        self.situation = self.situation.with_channels(unknown, phase=PHASES[np.arange(len(unknown)) % 3])
        self.corrections: list[Correction] = []
        self.dockets = {int(area.bus[1]): Docket(area) for area in self.situation.areas()}

    def run(self, progress: Progress) -> None:
        for docket in self.dockets.values():
            self._open(docket)
        while (docket := min(self.dockets.values(), key=Docket.turn)).stage != Stage.DONE:
            try:
                correction = self._advance(docket)
            except NoPowerFlowError:
                self._overloaded(docket)
                continue
            if correction:
                self._correct(docket, correction)
            progress(
                "Checking areas", sum(docket.stage == Stage.DONE for docket in self.dockets.values()), len(self.dockets)
            )

    def _open(self, docket: Docket) -> None:
        area, docket.stage, docket.evidence = docket.area, Stage.BORDERS, None
        if refusal := too_large(area):
            return self._skip(docket, *refusal)
        signals = signals_of(self.situation.grid, area, self.situation.readings)
        if refusal := too_few_readings(area, signals):
            return self._skip(docket, *refusal)
        if not signals.balanced and (phases := docket.phases or fit_phases(self.situation, area, self.recorded)):
            docket.phases, (self.situation, area) = phases, with_phases(self.situation, area, phases)
            # The first look is only at what is sure, since wrong phases and wrong lines can pass for each other.
            signals = without_doubtful(self.situation, area, phases)
            if docket.rephasings or not signals.enough:
                signals = signals_of(self.situation.grid, area, self.situation.readings)
        try:
            docket.evidence = gather_evidence(area, geometry_of(self.situation.grid, area), signals)
        except NoPowerFlowError:
            return self._overloaded(docket)
        if mismatch := scale_mismatch(docket.evidence):
            return self._skip(docket, *mismatch)
        if len(self.dockets) > 1:
            docket.first_anomalies = open_anomalies(docket.evidence.scans[0].base, docket.evidence.residuals)
        return None

    def _advance(self, docket: Docket) -> Correction | None:
        evidence, stage = docket.evidence, docket.stage
        assert evidence is not None
        docket.stage = Stage(stage + 1)
        if stage == Stage.BORDERS:
            return self._plain_fault(docket, evidence)
        if stage == Stage.UNEXPLAINED:
            assert docket.anomaly is not None
            if self._cut_at_change(docket, evidence):
                docket.before_change = set_aside(self.situation, evidence, docket.anomaly)
                return None
            aside = set_aside(self.situation, evidence, docket.anomaly)
            if any(aside.finding.id == earlier.finding.id for earlier in docket.corrections):
                return None
            docket.unexplained_sd = max(docket.unexplained_sd, aside.finding.evidence_sd)
            return aside
        docket.result = verdict = judge(self.situation.grid, evidence, self._model, self._method, self._rejected)
        if self._rephased(docket, verdict):
            return None
        correction, docket.anomaly = (None, None) if self._method == "network" else self._second_opinion(verdict)
        if not (correction or docket.anomaly or verdict.outcome.suspicions or docket.corrections):
            # A load that nobody meters comes and goes, which looks like a change that leaves nothing wrong.
            correction = docket.before_change if docket.before_change and docket.before_change.is_a_load else None
        if not (correction or docket.anomaly):
            docket.stage = Stage.DONE
            if refusal := untrustworthy(verdict):
                self._skip(docket, *refusal)
        return correction

    def _plain_fault(self, docket: Docket, evidence: Evidence) -> Correction | None:
        for correction, log_ratio in stuck_or_shifted(self.situation, evidence):
            return correction.weighed(0.99, log_ratio)
        if not docket.stray_voltage:
            return None
        first = evidence.scans[0]
        best = first.repair(int(np.argmax(first.log_ratio)))
        return best_rival(self.situation, evidence, self._everywhere(), first.base, best, docket.first_anomalies)

    def _second_opinion(self, verdict: Verdict) -> tuple[Correction | None, Anomaly | None]:
        """Replay the repairs, clearest first, each against its rivals. Return a better one, or what is left."""
        evidence, outcome = verdict.evidence, verdict.outcome
        left = open_anomalies(outcome.hypothesis, outcome.residuals)
        base, earliest = evidence.scans[0].base, None
        for suspicion in sorted(outcome.suspicions, key=lambda suspicion: -suspicion.log_ratio[0]):
            if base.allows(repair := suspicion.repairs[0]):
                anomalies = open_anomalies(base, evidence.residuals) if left or len(outcome.suspicions) > 1 else []
                anomalies += lifted_out(base.area, suspicion, outcome.hypothesis.repairs)
                if correction := best_rival(self.situation, evidence, self._everywhere(), base, repair, anomalies):
                    return correction, None
                before, base = base, base.plus(repair)
                gain = base.log_likelihood - before.log_likelihood
                earliest = earliest or next((a for a in anomalies if not a.alone and a.log_ratio > gain), None)
                if left and earliest and earliest.kind == "current" and earliest.log_ratio > 3 * gain:
                    return None, earliest
        if not left:
            return None, None
        correction = best_rival(self.situation, evidence, self._everywhere(), base, None, left)
        return correction, left[0] if left[0].alone else earliest or left[0]

    def _rephased(self, docket: Docket, verdict: Verdict) -> bool:
        """A misconnected line can make right phases look wrong, so they are fitted again on the repaired area."""
        if not docket.phases or docket.rephasings >= _MOST_REPHASINGS:
            return False
        before = docket.phases
        fitted = refit_phases(self.situation, verdict, docket.area, self.recorded, before.neutral)
        if not fitted:
            return False
        whole = docket.rephasings or not before.doubtful.any()
        if whole and (fitted.phases == before.phases).all() and abs(fitted.neutral - before.neutral) < _SAME_NEUTRAL:
            docket.phases = replace(fitted, neutral=before.neutral)
            return False
        docket.phases, docket.rephasings = fitted, docket.rephasings + 1
        self._open(docket)
        return True

    def _cut_at_change(self, docket: Docket, evidence: Evidence) -> bool:
        """No one model fits the readings before and after a rewiring, so the later ones are judged alone."""
        if docket.changed_at is not None or (first := change_point(evidence)) is None:
            return False
        docket.changed_at = self.situation.readings.time[first]
        self._open_without(docket, np.arange(first))
        return True

    def _correct(self, docket: Docket, correction: Correction) -> None:
        if len(docket.corrections) >= _MOST_CORRECTIONS:
            return self._skip(docket, *TOO_MANY)
        docket.corrections.append(correction)
        self.corrections.append(correction)
        self.situation = correction.made_in(self.situation)
        for area in self.situation.areas(correction.buses):
            changed = self.dockets[int(area.bus[1])]
            changed.area, changed.phases, changed.rephasings = area, None, 0
            self._open(changed)
        return None

    def _overloaded(self, docket: Docket) -> None:
        """A few absurd readings must not cost the whole area."""
        signals = signals_of(self.situation.grid, docket.area, self.situation.readings)
        if not len(instants := spikes(docket.area, signals)):
            return self._skip(docket, *OVERLOADED)
        docket.spikes, docket.phases, docket.rephasings = docket.spikes + len(instants), None, 0
        return self._open_without(docket, instants)

    def _open_without(self, docket: Docket, instants: Ints) -> None:
        channels = np.flatnonzero(docket.area.node_of_bus[self.situation.readings.bus] >= 0)
        v_volt = self.situation.readings.v_volt[channels]
        v_volt[:, instants] = np.nan
        self.situation = self.situation.with_channels(channels, v_volt=v_volt)
        self._open(docket)

    def _skip(self, docket: Docket, reason: str, remedy: str) -> None:
        docket.stage, docket.result = Stage.DONE, Skipped(docket.area, reason, remedy)

    def _everywhere(self) -> list[Evidence]:
        return [docket.evidence for docket in self.dockets.values() if docket.evidence]
