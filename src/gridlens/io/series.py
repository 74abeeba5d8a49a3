"""Joining the rows of a table on time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Flags, Floats, Ints
from gridlens.io.cells import header_key
from gridlens.io.files import counted, quoted
from gridlens.io.table import Table, TableSource, read_table
from gridlens.io.times import Instants, Times

MAX_JOINED_CELLS = 50_000_000


@dataclass(frozen=True, slots=True)
class Series:
    """One value per instant for each header, as it was asked for. `time` is UTC, ascending and without repeats."""

    time: Times
    values: dict[str, Floats]
    source: str
    notes: tuple[str, ...]


def read_series(
    source: TableSource,
    headers: Iterable[str] | None = None,
    *,
    time: str = "time",
    timezone: str | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    name: str = "the table",
) -> Series:
    """Read a wide table: a column of times, and the columns `headers` (by default all others) as numbers."""
    wanted = None if headers is None else list(headers)
    table = read_table(source, expect=[time, *(wanted or ())], name=name, decimal=decimal)
    if wanted is None:
        wanted = [header for header in table.headers if header and header_key(header) != header_key(time)]
    table.require([time, *wanted])
    instants = table.instants(time, timezone=timezone, day_first=day_first)
    join = Join(table, instants, np.zeros(len(table), np.int64), 1, "Keep one row for each time")
    values = {header: join.matrix(header)[0] for header in wanted}
    return Series(join.time, values, table.source, tuple(table.notes))


class Join:
    """Lays a table's rows out with one row per series and one column per instant.

    Rows with no time or a negative series are left out. Rows of the same series and instant are merged
    where they agree or fill each other's gaps, and refused with `remedy` where they contradict each other.
    """

    def __init__(self, table: Table, instants: Instants, series: Ints, series_count: int, remedy: str) -> None:
        self._table, self._remedy = table, remedy
        usable = (series >= 0) & (instants.code >= 0)
        if not usable.any():
            raise InputError(Problem(table.source, "no row has a usable time", "Fill in the column of times"))
        self._rows = slice(None) if usable.all() else np.flatnonzero(usable)
        code = instants.code[self._rows]
        used = np.zeros(len(instants.time), bool)
        used[code] = True
        self.time = instants.time[used]
        self._shape = (series_count, len(self.time))
        if series_count * len(self.time) > MAX_JOINED_CELLS:
            message = f"{series_count:,} series at {len(self.time):,} times exceed {MAX_JOINED_CELLS:,} values"
            raise InputError(Problem(table.source, message, "Give all the same times, or split the table by period"))
        self._cell = series[self._rows] * len(self.time) + (code if used.all() else np.cumsum(used)[code] - 1)
        taken = np.zeros(series_count * len(self.time), bool)
        taken[self._cell] = True
        self._repeats = len(self._cell) - np.count_nonzero(taken)
        if self._repeats:
            table.notes.append(f"Merged {counted(self._repeats, 'repeated row')}.")

    def matrix(self, header: str) -> Floats:
        cell, values = self._cell, self._table.numbers(header)[self._rows]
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
        instant = np.datetime_as_string(self.time[self._cell[one] % len(self.time)], unit="s", timezone="UTC")
        message = (
            f"duplicate rows for {instant} disagree: {quoted(header)} is {values[one]:.10g} here, "
            f"but {values[other]:.10g} in {self._table.place(rows[other])}"
        )
        return InputError(Problem(self._table.source, message, self._remedy, self._table.place(rows[one])))
