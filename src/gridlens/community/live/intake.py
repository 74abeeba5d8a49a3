"""Decides which rows are accepted, and when a step has all that it will get.

Each row is judged as it comes, by the rows before it, so it does not matter how they are split over polls or runs.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pydantic import BaseModel, PositiveInt

from gridlens.community.alarms.sensors import patience
from gridlens.community.telemetry import LONGEST_GAP
from gridlens.io.live.feed import NS, Row, SetAside

_DAY_NS = 86400 * NS
_LONGEST_JUMP_NS = LONGEST_GAP.value - _DAY_NS
_ROWS_TO_BELIEVE_A_JUMP = 3
_STEPS_TO_LEARN_THE_INTERVAL = 5

Pending = dict[int, dict[str, float]]


class Progress(BaseModel):
    """`newest_ns` is the latest time in an accepted row, and `heard_ns` the wall clock when that row came.

    Rows before `closed_ns` are late. Those `ahead` jump into the future, and wait for others to bear them out.
    """

    heard_ns: int
    newest_ns: int | None = None
    closed_ns: int = 0
    interval_ns: PositiveInt | None = None
    ahead: Pending = {}


class Intake:
    """`pending` holds the accepted rows that are not yet released, and `touched` the times of those that changed."""

    def __init__(
        self,
        state: Progress,
        pending: Pending,
        aside: SetAside,
        *,
        step_ns: int,
        usual_ns: int,
        wait_ns: int,
        width: int,
    ) -> None:
        self.state, self.pending, self.touched = state, pending, set[int]()
        self._aside, self._step_ns, self._usual_ns, self._wait_ns = aside, step_ns, usual_ns, wait_ns
        self._room = width * step_ns // NS
        self._filled = Counter[int]()
        for time_ns, values in pending.items():
            self._filled[time_ns // step_ns] += len(values) or 1

    @property
    def interval_ns(self) -> int:
        """The history's, until the rows have shown their own."""
        return self.state.interval_ns or self._usual_ns

    def offer(self, row: Row, now_ns: int) -> None:
        state = self.state
        horizon_ns = (state.newest_ns or 0) + _LONGEST_JUMP_NS if state.closed_ns else row.time_ns
        if row.time_ns < max(state.closed_ns, (state.newest_ns or 0) - self._wait_ns - _DAY_NS, 1):
            self._aside.add("late or repeated", _named(row.time_ns))
        elif row.time_ns > min(now_ns + _DAY_NS, horizon_ns):
            self._aside.add("from the future", _named(row.time_ns))
        elif self._is_due(row.time_ns, now_ns):
            self._accept(row, now_ns)
        else:
            state.ahead[row.time_ns] = row.values | state.ahead.get(row.time_ns, {})
            if len(state.ahead) == _ROWS_TO_BELIEVE_A_JUMP:
                first, *others = (Row(*item) for item in sorted(state.ahead.items()))
                state.ahead = {}
                self._accept(first, now_ns)
                for other in others:
                    self.offer(other, now_ns)

    def idle(self, now_ns: int, *, last_call: bool = False) -> None:
        """No more has come. Silence closes just the steps that raise `no_data`: a backlog may yet fill the rest."""
        state = self.state
        if state.ahead and self._is_due(first_ns := min(state.ahead), now_ns):
            self._accept(Row(first_ns, state.ahead.pop(first_ns)), now_ns)
        silence_ns = (patience("silent", self._step_ns / (3600 * NS)) + 1) * self._step_ns
        if now_ns - state.heard_ns >= silence_ns + self._wait_ns:
            if state.newest_ns is None:
                self._accept(Row(state.heard_ns, {}), state.heard_ns)
            self._learn_interval()
            self._close((state.newest_ns or 0) + silence_ns)
        elif state.newest_ns and state.interval_ns and (last_call or now_ns - state.heard_ns >= self._wait_ns):
            self._close(state.newest_ns + state.interval_ns)

    def release(self) -> Pending:
        """The rows of the closed steps, in order."""
        done = {
            time_ns: self.pending.pop(time_ns) for time_ns in sorted(self.pending) if time_ns < self.state.closed_ns
        }
        for time_ns in done:
            self._filled.pop(time_ns // self._step_ns, None)
        return done

    def _is_due(self, time_ns: int, now_ns: int) -> bool:
        """One row with a wrong date must not make all right ones late."""
        state = self.state
        allowed_ns = max(now_ns - state.heard_ns, 0) + self._wait_ns + 2 * (state.interval_ns or self._step_ns)
        return state.newest_ns is None or time_ns <= state.newest_ns + allowed_ns

    def _accept(self, row: Row, now_ns: int) -> None:
        state = self.state
        self._merge(*row)
        if state.newest_ns is not None and row.time_ns <= state.newest_ns:
            return
        if row.time_ns - (state.newest_ns or row.time_ns) > _LONGEST_JUMP_NS:
            self._close(row.time_ns - _DAY_NS)
            for time_ns in self.release():  # The first rows came from a clock that had not been set.
                self._aside.add("late or repeated", _named(time_ns))
        state.newest_ns, state.heard_ns = row.time_ns, now_ns
        ahead, state.ahead = state.ahead, {}
        for time_ns, values in ahead.items():
            if self._is_due(time_ns, now_ns):
                self._merge(time_ns, values)
            else:
                self._aside.add("from the future", _named(time_ns))
        oldest_ns = next(iter(self.pending), row.time_ns)
        if row.time_ns - oldest_ns >= _STEPS_TO_LEARN_THE_INTERVAL * self._step_ns and len(self.pending) > 5:
            self._learn_interval()
        if state.interval_ns:
            self._close(row.time_ns + state.interval_ns - self._wait_ns)

    def _merge(self, time_ns: int, values: Mapping[str, float]) -> None:
        """Parts of a row add up. Of two values for one cell the first stays, so a repeat changes nothing."""
        if self._filled[time_ns // self._step_ns] >= self._room:
            self._aside.add("over the rate limit", _named(time_ns))
            return
        row = self.pending.setdefault(time_ns, {})
        fresh = {column: value for column, value in values.items() if column not in row}
        if len(fresh) < len(values):
            self._aside.add("late or repeated", _named(time_ns))
        row |= fresh
        self._filled[time_ns // self._step_ns] += len(fresh) if row else 1
        self.touched.add(time_ns)

    def _learn_interval(self) -> None:
        """Column by column, since homes that send their own messages do not keep step."""
        if self.state.interval_ns:
            return
        times = defaultdict(list)
        for time_ns in sorted(self.pending):
            for column in self.pending[time_ns]:
                times[column].append(time_ns)
        if len(gaps := np.concatenate([[], *map(np.diff, times.values())])) > 1:
            self.state.interval_ns = min(max(round(float(np.median(gaps)) / NS), 1) * NS, self._step_ns)

    def _close(self, time_ns: int) -> None:
        self.state.closed_ns = max(self.state.closed_ns, time_ns - time_ns % self._step_ns)


def _named(time_ns: int) -> str:
    return f"the row for {pd.Timestamp(time_ns, tz='UTC').isoformat()}"
