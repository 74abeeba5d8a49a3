"""Runs the checks row by row, blames the most upstream part whose own residual moved, and keeps the alarms."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gridlens.community.alarms.alarm import Alarm, measure
from gridlens.community.alarms.balance import Balance, HomeBalance
from gridlens.community.alarms.check import Check
from gridlens.community.alarms.mechanism import PART_OF, Kind, Part
from gridlens.community.alarms.rows import LOOKBACK, Rows
from gridlens.community.alarms.sensors import sensors
from gridlens.community.alarms.tally import Tally
from gridlens.community.config import CommunityConfig

_CHUNK_ROWS = 1000
_PATIENCE = pd.Timedelta(days=7)
_EVIDENCE_BEFORE = pd.Timedelta(days=14)

Subject = tuple[Kind, str | None, Part, str | None]
"""Kind, home, part, and for missing data the column. A subject has one open alarm at a time."""


@dataclass
class _Episode:
    """`witnesses` maps each check or sensor that holds it open to the columns that it suspects."""

    subject: Subject
    time: pd.Timestamp
    onset: int
    witnesses: dict[int, list[str]] = field(default_factory=dict)
    closed: Alarm | None = None


class Watch:
    """Rows are numbered from the first that it was fed. It keeps those of the last `keep`, for the alarms' evidence."""

    def __init__(
        self, checks: Sequence[Check], config: CommunityConfig, step: pd.Timedelta, keep: pd.Timedelta
    ) -> None:
        self.table = pd.DataFrame(index=pd.DatetimeIndex([], tz="UTC"))
        self._checks, self._sensors, self._config, self._step = checks, sensors(config), config, step
        self._keep_rows = max(keep, _EVIDENCE_BEFORE + _PATIENCE) // step
        step_h = step / pd.Timedelta(hours=1)
        ladders = [list(zip(check.mechanism.sizes, check.thresholds, strict=True)) for check in checks]
        self._tally = Tally([*ladders, *([(1.0, sensor.patience(step_h))] for sensor in self._sensors)])
        self._power = [np.zeros(len(check.thresholds)) for check in checks]
        self._episodes: list[_Episode] = []
        self._open: dict[Subject, _Episode] = {}
        self._waiting: dict[int, int] = {}
        self._dropped = 0
        self._gauges = {home.soc for home in config.systems.values() if home.soc}

    def feed(self, steps: pd.DataFrame, stamps: pd.DatetimeIndex) -> list[Alarm]:
        """Take the next steps, each complete at its stamp. Returns the alarms that they raised or cleared."""
        if not len(steps):
            return []
        surplus = max(len(self.table) - self._keep_rows, 0)
        self._dropped += surplus
        first = self._dropped + len(self.table) - surplus
        self.table = pd.concat([self.table.iloc[surplus:], steps]) if len(self.table) else steps
        known, was_open = len(self._episodes), list(self._open.values())
        for start in range(0, len(steps), _CHUNK_ROWS):
            count = min(_CHUNK_ROWS, len(steps) - start)
            for offset, increments in enumerate(self._increments(first + start, count), start):
                if self._tally.add(first + offset, increments) or self._waiting:
                    self._settle(first + offset, stamps[offset])
        return [self._alarm(e) for e in (*(e for e in was_open if e.closed), *self._episodes[known:])]

    def alarms(self) -> list[Alarm]:
        return [self._alarm(episode) for episode in self._episodes]

    def smallest_visible(self, index: int) -> float | None:
        """The smallest change that a check would have found on average, had it been there in all rows so far."""
        check = self._checks[index]
        visible = self._power[index] >= np.array(check.thresholds, float)
        return float(np.abs(check.mechanism.sizes[visible]).min()) if visible.any() else None

    def _rows(self, start: int, stop: int) -> tuple[Rows, int]:
        """The rows from `start` that are still kept, after those that they look back on; and where they begin."""
        start = max(start - self._dropped, 0)
        context = min(start, LOOKBACK // self._step + 2)
        return Rows.of(self.table.iloc[start - context : stop - self._dropped], self._step, self._config), context

    def _increments(self, start: int, count: int) -> np.ndarray:
        rows, context = self._rows(start, start + count)
        parts = [np.empty((len(rows), 0))]
        for check, total in zip(self._checks, self._power, strict=True):
            ratio, power = check.weigh(check.mechanism.evidence(rows), rows)
            total += power[context:].sum(axis=0)
            parts.append(ratio)
        return np.column_stack([*parts, *(sensor.votes(rows) for sensor in self._sensors)])[context:]

    def _settle(self, row: int, stamp: pd.Timestamp) -> None:
        on = self._tally.on()
        for episode in list(self._open.values()):
            if holding := {index: columns for index, columns in episode.witnesses.items() if index in on}:
                episode.witnesses = holding
            else:
                episode.closed = self._alarm(self._open.pop(episode.subject), row, stamp)
        heard = self._heard()
        self._waiting = {index: self._waiting.get(index, row) for index in on if index not in heard}
        for index in sorted(self._waiting, key=lambda index: not self._is_balance(index)):
            if index in self.muted():
                del self._waiting[index]
            elif verdict := self._verdict(index, row, patient=(row - self._waiting[index]) * self._step < _PATIENCE):
                subject, suspects = verdict
                if subject not in self._open:
                    self._open[subject] = _Episode(subject, stamp, self._tally.onset(index))
                    self._episodes.append(self._open[subject])
                self._open[subject].witnesses[index] = suspects
                del self._waiting[index]
        self._tally.mute(self.muted())

    def _verdict(self, index: int, row: int, *, patient: bool) -> tuple[Subject, list[str]] | None:
        """Whom a check that is on accuses; or None while another explanation may yet win."""
        if index >= len(self._checks):
            sensor = self._sensors[index - len(self._checks)]
            return ("no_data", sensor.system, sensor.part, sensor.column), []
        check = self._checks[index]
        mechanism = check.mechanism
        if not isinstance(mechanism, Balance):
            if patient and any(self._outranks(other, index) for other in self._tally.stirring()):
                return None
            return (mechanism.kind, mechanism.system, mechanism.part, None), []
        rows, context = self._rows(self._tally.onset(index), row + 1)
        suspects = mechanism.suspects(rows, check.noise(mechanism.evidence(rows)) * max(check.persistence, 1), context)
        subjects = [self._owner(column) for column in suspects]
        if accused := [column for column, subject in zip(suspects, subjects, strict=True) if subject in self._open]:
            return self._owner(accused[0]), accused[:1]
        return None if patient and len(set(subjects)) > 1 else (subjects[0], suspects)

    def _owner(self, column: str) -> Subject:
        if (system := self._config.system_of(column)) is None:
            return "fault", None, "meter", None
        channel = next(key for key, name in self._config.systems[system].channels.items() if name == column)
        return "fault", system, PART_OF[channel], None

    def _is_balance(self, index: int) -> bool:
        return index < len(self._checks) and isinstance(self._checks[index].mechanism, Balance)

    def _outranks(self, other: int, index: int) -> bool:
        """A home's meters come before all that is computed from them, and a part's fault before a change in it."""
        if other >= len(self._checks):
            return False
        theirs, ours = self._checks[other].mechanism, self._checks[index].mechanism
        if isinstance(theirs, HomeBalance):
            return theirs.system == ours.system and ours.part != "pv" and other not in self._heard()
        return (theirs.system, theirs.part, theirs.kind, ours.kind) == (ours.system, ours.part, "fault", "change")

    def _heard(self) -> set[int]:
        return {index for episode in self._open.values() for index in episode.witnesses}

    def muted(self) -> list[int]:
        """Checks that an open fault, or a stuck state of charge, would mislead."""
        faults = [episode for episode in self._open.values() if episode.subject[0] == "fault"]
        wrong = {columns[0] for episode in faults for columns in episode.witnesses.values() if columns}
        wrong |= {column for kind, _, _, column in self._open if kind == "no_data" and column in self._gauges}
        batteries = {episode.subject[1] for episode in faults if episode.subject[2] == "battery"}
        muted, heard = [], self._heard()
        for index, check in enumerate(self._checks if faults or wrong else ()):
            mechanism = check.mechanism
            if isinstance(mechanism, Balance):
                misled = (
                    isinstance(mechanism, HomeBalance) and bool(mechanism.idle_pct) and mechanism.system in batteries
                )
            else:
                moot = (mechanism.kind, mechanism.part) == ("change", "battery") and mechanism.system in batteries
                misled = moot or bool(wrong & mechanism.reads(self._config))
            if misled and index not in heard:
                muted.append(index)
        return muted

    def _alarm(self, episode: _Episode, row: int | None = None, cleared: pd.Timestamp | None = None) -> Alarm:
        if episode.closed:
            return episode.closed
        kind, system, part, column = episode.subject
        index, suspects = next(iter(episode.witnesses.items()))
        onset = self.table.index[0] + (episode.onset - self._dropped) * self._step
        if index >= len(self._checks):
            summary = self._sensors[index - len(self._checks)].summary()
            return Alarm(episode.time, kind, system, part, onset, cleared, summary, column)
        stop = self._dropped + len(self.table) if row is None else row + 1
        rows, _ = self._rows(episode.onset - _EVIDENCE_BEFORE // self._step, stop)
        first = stop - len(rows)
        during = slice(max(episode.onset - first, 0), max(self._tally.last_sign(index) + 1 - first, 0))
        column = suspects[0] if suspects else None
        details = measure(self._checks[index].mechanism, column, rows, during)
        if suspects[1:]:
            details["summary"] += f" (or else {' or '.join(suspects[1:])} is off, which the rows could not rule out)"
        return Alarm(episode.time, kind, system, part, onset, cleared, column=column, **details)
