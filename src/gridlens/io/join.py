"""Joining rows, and whole tables, on time."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Flags, Floats
from gridlens.io.cells import Codes, recoded
from gridlens.io.sheets import release_memory
from gridlens.io.table import Table
from gridlens.io.times import Instants, Times
from gridlens.io.wording import counted, quoted

MAX_JOINED_CELLS = 50_000_000


@dataclass(frozen=True, slots=True)
class Block:
    """What one table has under `header`: a row of `values` for each of `keys`, and a column for each `time`."""

    source: str
    header: str
    keys: Sequence[Any]
    time: Times
    values: Floats


def common_time(blocks: Sequence[Block], series_count: int, source: str) -> Times:
    times = list({id(block.time): block.time for block in blocks}.values())
    time = times[0] if len(times) == 1 else np.unique(np.concatenate(times))
    _check_size(source, series_count, len(time))
    return time


def overlay(blocks: Sequence[Block], keys: Sequence[Hashable], time: Times) -> Floats:
    """One matrix from blocks that may overlap, as long as they agree there."""
    if len(blocks) == 1 and blocks[0].keys == keys and len(blocks[0].time) == len(time):
        return blocks[0].values
    row_of, joined = {key: row for row, key in enumerate(keys)}, np.full((len(keys), len(time)), np.nan)
    for block in blocks:
        cells = np.ix_(np.array([row_of[key] for key in block.keys]), np.searchsorted(time, block.time))
        if (differs := np.abs(joined[cells] - block.values) > 1e-9).any():
            row, column = np.argwhere(differs)[0]
            message = (
                f"{quoted(block.header)} is {block.values[row, column]:.10g} at {_instant(block.time[column])}, "
                f"but an earlier file or column gives {joined[cells][row, column]:.10g} for the same meter"
            )
            raise InputError(Problem(block.source, message, "Keep one of the two"))
        joined[cells] = np.where(np.isnan(block.values), joined[cells], block.values)
    return joined


def _check_size(source: str, series_count: int, time_count: int) -> None:
    if series_count * time_count > MAX_JOINED_CELLS:
        message = f"{series_count:,} series at {time_count:,} times exceed {MAX_JOINED_CELLS:,} values"
        raise InputError(Problem(source, message, "Give all the same times, or split the table by period"))


def _instant(time: np.datetime64) -> str:
    return str(np.datetime_as_string(time, unit="s", timezone="UTC"))


class Join:
    """Lays a table's rows out with one row per series and one column per instant.

    Rows with no time or a negative series are left out. Rows of the same series and instant are merged
    where they agree or fill each other's gaps, and refused with `remedy` where they contradict each other.
    """

    def __init__(self, table: Table, instants: Instants, series: Codes, series_count: int, remedy: str) -> None:
        self._table, self._remedy = table, remedy
        release_memory(len(table))
        usable = (series >= 0) & (instants.code >= 0)
        if not usable.any():
            raise InputError(Problem(table.source, "no row has a usable time", "Fill in the column of times"))
        self._rows = slice(None) if usable.all() else usable
        code = instants.code[self._rows]
        used = np.zeros(len(instants.time), bool)
        used[code] = True
        self.time = instants.time[used]
        self._shape = (series_count, len(self.time))
        _check_size(table.source, *self._shape)
        self._cell = series[self._rows] * len(self.time) + recoded(code, np.cumsum(used) - 1)
        taken = np.zeros(series_count * len(self.time), bool)
        taken[self._cell] = True
        self._repeats = len(self._cell) - np.count_nonzero(taken)
        if self._repeats:
            table.notes.append(f"Merged {counted(self._repeats, 'repeated row')}.")

    def matrix(self, header: str, unit: str = "") -> Floats:
        cell, values = self._cell, self._table.numbers(header, unit)[self._rows]
        joined = np.full(self._shape[0] * self._shape[1], np.nan)
        if not self._repeats:
            joined[cell] = values
            return joined.reshape(self._shape)
        known = ~np.isnan(values)
        joined[cell[known]] = values[known]
        if (differs := known & (joined[cell] != values)).any():
            if not self._is_clock_change(differs):
                raise self._contradiction(header, values, int(np.argmax(differs)))
            joined[cell[differs]] = np.nan
            note = "An hour occurs twice, as when summer time ends, and was set aside. Give the time zone to use it."
            if note not in self._table.notes:
                self._table.notes.append(note)
        return joined.reshape(self._shape)

    def _is_clock_change(self, differs: Flags) -> bool:
        """Whether all contradictions lie in one hour of a night in which clocks can be set back."""
        if not self._table.zone_assumed:
            return False
        walls = self.time[np.unique(self._cell[differs] % len(self.time))].astype("datetime64[s]").tolist()
        first_of_year = {wall.year: wall for wall in reversed(walls)}
        return all(
            wall.weekday() == 6
            and wall.month in (4, 10, 11)
            and 1 <= wall.hour <= 4
            and (wall - first_of_year[wall.year]).total_seconds() <= 3600
            for wall in walls
        )

    def _contradiction(self, header: str, values: Floats, one: int) -> InputError:
        other = np.flatnonzero((self._cell == self._cell[one]) & ~np.isnan(values))[-1]
        rows = np.arange(len(self._table))[self._rows]
        instant = _instant(self.time[self._cell[one] % len(self.time)])
        message = (
            f"duplicate rows for {instant} disagree: {quoted(header)} is {values[one]:.10g} here, "
            f"but {values[other]:.10g} in {self._table.place(rows[other])}"
        )
        return InputError(Problem(self._table.source, message, self._remedy, self._table.place(rows[one])))
