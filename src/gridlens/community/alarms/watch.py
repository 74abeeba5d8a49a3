"""Runs the checks row by row, blames the most upstream part whose own residual moved, and keeps the alarms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gridlens.community.alarms.alarm import Alarm, measure
from gridlens.community.alarms.balance import Balance, HomeBalance
from gridlens.community.alarms.behaviour import behaviour, energy_lost_kwh
from gridlens.community.alarms.check import Check
from gridlens.community.alarms.episode import Episode, Subject
from gridlens.community.alarms.mechanism import PART_OF
from gridlens.community.alarms.reliance import Reliance
from gridlens.community.alarms.rows import LOOKBACK, Rows
from gridlens.community.alarms.sensors import patience, sensors
from gridlens.community.alarms.tally import Tally
from gridlens.community.config import CommunityConfig

_CHUNK_ROWS = 1000
_PATIENCE = pd.Timedelta(days=7)
_EVIDENCE_BEFORE = pd.Timedelta(days=14)


class Watch:
    """Rows are numbered from the first that it was fed. It keeps those of the last `keep`, for the alarms' evidence."""

    def __init__(
        self, checks: Sequence[Check], config: CommunityConfig, step: pd.Timedelta, keep: pd.Timedelta
    ) -> None:
        self.table = pd.DataFrame(index=pd.DatetimeIndex([], tz="UTC"), columns=config.columns, dtype=float)
        self._checks, self._sensors, self._config, self._step = checks, sensors(config), config, step
        self._keep_rows = max(keep, _EVIDENCE_BEFORE + _PATIENCE) // step
        step_h = step / pd.Timedelta(hours=1)
        ladders = [list(zip(check.mechanism.sizes, check.thresholds, strict=True)) for check in checks]
        self._tally = Tally([*ladders, *([(1.0, patience(s.failure, step_h))] for s in self._sensors)])
        self._power = [np.zeros(len(check.thresholds)) for check in checks]
        self._episodes: list[Episode] = []
        self._open: dict[Subject, Episode] = {}
        self._waiting: dict[int, int] = {}
        self._dropped = 0
        self._reliance = Reliance(checks, config)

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

    def behaviour(self, alarm: Alarm) -> pd.DataFrame | None:
        """From two weeks before the alarm's onset to its end. None for missing data, and for another watch's alarm."""
        subject = alarm.kind, alarm.system, alarm.component, None
        episode = next((e for e in self._episodes if (e.subject, e.time) == (subject, alarm.time)), None)
        if episode is None or alarm.kind == "no_data":
            return None
        index, suspects = next(iter(episode.witnesses.items()))
        rows, context = self._rows(episode.onset - _EVIDENCE_BEFORE // self._step, self._dropped + len(self.table))
        table = behaviour(self._checks[index].mechanism, next(iter(suspects), None), self._checks, rows)
        return table.iloc[context:].loc[: alarm.cleared]

    def forget_old_alarms(self) -> None:
        """Those that were cleared before the rows that are kept."""
        ends = ((episode, episode.closed and episode.closed.cleared) for episode in self._episodes)
        self._episodes = [episode for episode, end in ends if end is None or end >= self.table.index[0]]

    def state(self) -> dict[str, Any]:
        """JSON which, with `table`, lets another watch with the same checks `resume`."""
        return {
            "tally": self._tally.state(),
            "power": [power.tolist() for power in self._power],
            "episodes": [episode.state() for episode in self._episodes],
            "waiting": list(self._waiting.items()),
            "rows": self._dropped + len(self.table),
        }

    def resume(self, state: dict[str, Any], table: pd.DataFrame) -> None:
        self._tally.resume(state["tally"])
        for power, stored in zip(self._power, state["power"], strict=True):
            power[:] = stored
        self._episodes = [Episode.from_state(episode) for episode in state["episodes"]]
        self._open = {episode.subject: episode for episode in self._episodes if not episode.closed}
        self.table, self._dropped, self._waiting = table, state["rows"] - len(table), dict(state["waiting"])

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
        on = dict.fromkeys(self._tally.on())
        for episode in list(self._open.values()):
            if holding := {index: columns for index, columns in episode.witnesses.items() if index in on}:
                episode.witnesses = holding
            else:
                episode.closed = self._alarm(self._open.pop(episode.subject), row, stamp)
        heard = self._heard()
        self._waiting = {index: self._waiting.get(index, row) for index in on if index not in heard}
        for index in sorted(self._waiting, key=lambda index: not self._is_balance(index)):
            if index < len(self._checks) and index in self.muted():
                del self._waiting[index]
            elif verdict := self._verdict(index, row, patient=(row - self._waiting[index]) * self._step < _PATIENCE):
                subject, suspects = verdict
                if subject not in self._open:
                    self._open[subject] = Episode(subject, stamp, self._tally.onset(index))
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
        return sorted(self._reliance.misled(self._open.values()) - self._heard())

    def _alarm(self, episode: Episode, row: int | None = None, cleared: pd.Timestamp | None = None) -> Alarm:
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
        details["energy_lost_kwh"] = energy_lost_kwh(self._checks[index].mechanism, self._checks, rows, during)
        if suspects[1:]:
            details["summary"] += f" (or else {' or '.join(suspects[1:])} is off, which the rows could not rule out)"
        return Alarm(episode.time, kind, system, part, onset, cleared, column=column, **details)
