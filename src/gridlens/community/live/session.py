"""Rows in, alarm events out, and everything between them saved in one transaction."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gridlens.community.alarms.alarm import Alarm
from gridlens.community.alarms.guard import Guard
from gridlens.community.alarms.plausibility import wrong_units
from gridlens.community.alarms.watch import Watch
from gridlens.community.live.checkpoint import Checkpoint, time_index
from gridlens.community.live.intake import Intake, Progress
from gridlens.community.telemetry import Stepper, in_own_units
from gridlens.errors import InputError
from gridlens.io.live.feed import Row, SetAside


def open_checkpoint(path: Path, guard: Guard) -> Checkpoint:
    """Defaults are left out of the fingerprint, so that a field which a later release adds does not change it."""
    learned = json.dumps(guard.model_dump(exclude_defaults=True, exclude={"notes", "unchecked"}), sort_keys=True)
    return Checkpoint(path, hashlib.sha256(learned.encode()).hexdigest())


class Session:
    """Goes on where `checkpoint` stands. `usual` is the history's interval, and `interval` that of the feed."""

    def __init__(
        self,
        guard: Guard,
        checkpoint: Checkpoint,
        now_ns: int,
        *,
        usual: pd.Timedelta,
        interval: pd.Timedelta | None,
        wait: pd.Timedelta,
        keep: pd.Timedelta,
    ) -> None:
        self._guard, self._checkpoint, self._columns = guard, checkpoint, guard.config.columns
        self.watch = Watch(guard.checks, guard.config, guard.step, keep)
        with checkpoint.reading():
            stored = checkpoint.documents()
            self.aside = SetAside(stored.get("set_aside", {}))
            progress = Progress.model_validate(stored.get("intake", {"heard_ns": now_ns}))
            progress.interval_ns = interval.value if interval else progress.interval_ns
            spans = {"step_ns": guard.step.value, "usual_ns": usual.value, "wait_ns": wait.value}
            self._intake = Intake(progress, checkpoint.pending(), self.aside, width=len(self._columns), **spans)
            if "watch" in stored:
                self.watch.resume(stored["watch"], checkpoint.steps(self._columns))

    def stepper(self) -> Stepper:
        """One that goes on after the last step."""
        step, done = self._guard.step, self.watch.table.index
        return Stepper(step, pd.Timedelta(self._intake.interval_ns), done[-1] + step if len(done) else None)

    def take(self, rows: Iterable[Row], now_ns: int, *, caught_up: bool, last_call: bool, **feed: Any) -> None:
        """When this returns, the rows, the events that they caused and the `feed`'s documents are on disk."""
        intake, checkpoint = self._intake, self._checkpoint
        for row in rows:
            intake.offer(row, now_ns)
        if caught_up:
            intake.idle(now_ns, last_call=last_call)
        steps, stamps = self._steps()
        changed = self.watch.feed(steps, stamps)
        with checkpoint.transaction():
            if len(steps):
                self.watch.forget_old_alarms()
                checkpoint.put_steps(steps, self.watch.table.index[0])
                checkpoint.put_unsent(_events(changed, steps.index[0]))
                checkpoint.put(watch=self.watch.state())
            touched = {time_ns: intake.pending[time_ns] for time_ns in intake.touched & intake.pending.keys()}
            checkpoint.put_pending(touched, intake.state.closed_ns)
            checkpoint.put(intake=intake.state.model_dump(), set_aside=self.aside, **feed)
        intake.touched.clear()

    def _steps(self) -> tuple[pd.DataFrame, pd.DatetimeIndex]:
        rows, done = self._intake.release(), self.watch.table
        closed = pd.Timestamp(self._intake.state.closed_ns, tz="UTC")
        if not rows and not (len(done) and done.index[-1] + self._guard.step < closed):
            return done.iloc[:0], done.index[:0]
        cells = np.array([[row.get(column, np.nan) for column in self._columns] for row in rows.values()], float)
        cells = cells.reshape(len(rows), len(self._columns))
        table = self._guard.corrected(in_own_units(cells, time_index(rows), self._columns, self._guard.config))
        problems = wrong_units(table, done, self._guard.config, "the live data")
        if problems and not len(done):
            remedy = "{}, and start with a new --state file"
            raise InputError(*(replace(problem, remedy=remedy.format(problem.remedy)) for _, problem in problems))
        # Later on, one home's mistake must not end the watch over the others. That home goes silent instead.
        for system, problem in problems:
            self.aside.add("in another unit", problem)
            table[list(self._guard.config.systems[system].channels.values())] = np.nan
        return self.stepper().push(table, closed)


def _events(changed: list[Alarm], since: pd.Timestamp) -> list[str]:
    events = [(alarm.time, "raised", replace(alarm, cleared=None)) for alarm in changed if alarm.time >= since]
    events += [(alarm.cleared, "cleared", alarm) for alarm in changed if alarm.cleared]
    return [
        json.dumps({"format": 1, "event": event} | {k: v for k, v in alarm.to_dict().items() if k != "evidence"})
        for _, event, alarm in sorted(events, key=lambda entry: entry[:2])
    ]
