"""Reading a community's table, and turning rows on any regular interval into the steps that the alarms work on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gridlens.community.config import CommunityConfig
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats
from gridlens.io.table import TableSource
from gridlens.io.wording import quoted

_HOUR = pd.Timedelta(hours=1)
_SILENCE = pd.Timedelta(hours=6)
LONGEST_GAP = pd.Timedelta(days=3 * 366)


@dataclass(frozen=True, slots=True)
class Telemetry:
    """In kW and with this project's signs, indexed by UTC time."""

    table: pd.DataFrame
    source: str
    notes: tuple[str, ...]

    @property
    def interval(self) -> pd.Timedelta | None:
        """The usual time between rows, if there are enough of them to tell."""
        return self.table.index.to_series().diff().median().round("ms") if len(self.table) > 2 else None


def read_telemetry(source: TableSource, config: CommunityConfig, name: str, columns: tuple[str, ...] = ()) -> Telemetry:
    """Read the configuration's columns; or, where it names none, `columns`, or else all."""
    from gridlens.io.series import read_series  # It is slow to import, and a watch reads no table.

    series = read_series(
        source,
        config.columns or columns or None,
        time=config.time,
        timezone=config.timezone,
        day_first=config.dayfirst,
        decimal=config.decimal,
        name=name,
    )
    names = list(series.values)
    cells = np.empty((len(names), len(series.time)))
    for row, name in zip(cells, names, strict=True):
        row[:] = series.values.pop(name)  # One at a time, since a large community's table has a gigabyte.
    table = in_own_units(cells.T, pd.DatetimeIndex(series.time, tz="UTC", name="time"), names, config)
    _refuse_long_gap(table.index, series.source)
    return Telemetry(table, series.source, series.notes)


def in_own_units(
    cells: Floats, time: pd.DatetimeIndex, columns: Sequence[str], config: CommunityConfig
) -> pd.DataFrame:
    """A table of `cells`, which are converted in place."""
    scale = dict.fromkeys(config.power_columns, 1e-3 if config.power_unit == "W" else 1.0)
    cells *= [scale.get(column, 1.0) * (-1 if column in config.reversed else 1) for column in columns]
    return pd.DataFrame(cells, time, columns, copy=False)


def duration(option: str, text: str | pd.Timedelta, shortest: pd.Timedelta, longest: pd.Timedelta) -> pd.Timedelta:
    span = pd.to_timedelta(text, errors="coerce")
    if not shortest <= span <= longest or pd.Timedelta(0) < span < pd.Timedelta(milliseconds=1):
        message = f"{quoted(text)} is not a length of time up to {longest / _HOUR:g} h"
        raise InputError(Problem(option, message, 'Give one such as "5min"'))
    return span


def step_for(interval: pd.Timedelta) -> pd.Timedelta:
    """The fewest whole intervals that make an hour or more.

    >>> [step_for(pd.Timedelta(minutes=minutes)).seconds // 60 for minutes in (5, 45, 120)]
    [60, 90, 120]
    """
    return _HOUR if abs(interval * round(_HOUR / interval) / _HOUR - 1) < 0.01 else interval * -(-_HOUR // interval)


class Stepper:
    """Averages rows over steps. A step is complete with its last row, or with any later one, and is never reopened."""

    def __init__(self, step: pd.Timedelta, interval: pd.Timedelta, start: pd.Timestamp | None = None) -> None:
        self.late_rows = 0
        self._step, self._interval = step, interval
        self._pending = pd.DataFrame()
        self._next = start
        self._first_now: pd.Timestamp | None = None

    def push(self, table: pd.DataFrame, now: pd.Timestamp | None = None) -> tuple[pd.DataFrame, pd.DatetimeIndex]:
        """The steps that these rows, or the time `now`, complete; and the time at which each became complete."""
        if self._next is None and now and not len(table):
            # A feed that never begins is silent too.
            self._first_now = self._first_now or now
            self._next = self._first_now.floor(self._step) if now - self._first_now >= _SILENCE else None
        if self._next is not None:
            _refuse_long_gap(pd.DatetimeIndex([self._next, *table.index[:1], *([now] if now else [])]), "the live data")
            fresh = (table.index >= self._next) & ~table.index.isin(self._pending.index)
            self.late_rows += int((~fresh).sum())
            table = table if fresh.all() else table[fresh]
        if len(self._pending):
            table = pd.concat([self._pending, table]).sort_index() if len(table) else self._pending
        reached = [*(table.index[-1:] + self._interval), *([now] if now else [])]
        if not reached or (self._next is None and not len(table)):
            return table, table.index
        start = self._next or table.index[0].floor(self._step)
        self._next = max(start, max(reached).floor(self._step))
        complete = table.index.searchsorted(self._next)
        table, self._pending = table.iloc[:complete], table.iloc[complete:].copy()
        index = pd.date_range(start, self._next, freq=self._step, name="time")[:-1]
        groups = table.groupby(table.index.floor(self._step))
        enough = groups.count() >= max(1, np.floor(0.75 * (self._step / self._interval)))
        due = pd.Series(index + self._step - self._interval, index)
        last_row = table.index.to_series().groupby(table.index.floor(self._step)).max().reindex(index)
        return groups.mean().where(enough).reindex(index), pd.DatetimeIndex(due.mask(last_row > due, last_row))


def _refuse_long_gap(time: pd.DatetimeIndex, source: str) -> None:
    if len(gaps := np.flatnonzero(time[1:] - time[:-1] > LONGEST_GAP)):
        message = f"the time jumps from {time[gaps[0]]:%Y-%m-%d} to {time[gaps[0] + 1]:%Y-%m-%d}"
        raise InputError(Problem(source, message, "Correct or remove the rows with a wrong date"))
