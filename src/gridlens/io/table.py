"""The table reader of both jobs: CSV or TXT (also .gz), Parquet, xlsx, or a DataFrame.

`read_table` finds the header and drops empty rows. The `Table` then reads a column as numbers, names or times, and
raises an `InputError` with the line, the value and the remedy for a cell that it cannot read. For a table with one
row per instant, `gridlens.io.series.read_series` also sorts the rows and merges repeated ones.

>>> import pandas as pd
>>> table = read_table(pd.DataFrame({"Time": ["31.01.2025 14:15"], "P [kW]": ["0,25"]}), expect=["time"])
>>> table.numbers("p_kw").tolist(), str(table.instants("time", timezone="Europe/Berlin").time[0])[:16]
([0.25], '2025-01-31T13:15')
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats, Ints
from gridlens.io import sheets
from gridlens.io.cells import CellError, Codes, Column, as_name, distinct, header_key, parse_names
from gridlens.io.numbers import decimal_marks, parse_numbers
from gridlens.io.times import Instants, parse_stamps, parse_zone, to_utc
from gridlens.io.typed_units import parse_with_units, unit_of_cell, unit_of_header
from gridlens.io.wording import counted, no_column, quoted

TableSource = Any
"""A path or a pandas DataFrame."""

_MOST_SUBHEADERS = 4


class Table:
    """Columns are found whatever their letter case, spacing and brackets. `notes` collects what reading assumed."""

    def __init__(self, source: str, sheet: sheets.Sheet, decimal: str | None) -> None:
        self.source = source
        self.headers = tuple(header.strip() for header in sheet.headers)
        self.notes: list[str] = []
        self.units: dict[str, str] = {}
        self.zone_assumed = False
        self._sheet = sheet
        self._decimal = decimal
        self._keys = [header_key(header) for header in self.headers]
        self._rows = _filled_rows(sheet.columns)

    def __len__(self) -> int:
        return len(self._sheet.columns[0]) if self._rows is None else len(self._rows)

    def __contains__(self, header: str) -> bool:
        return header_key(header) in self._keys

    def spelled(self, header: str) -> str:
        """A header that the table has, as it has it."""
        return self.headers[self._keys.index(header_key(header))]

    def first_cell(self, header: str) -> str:
        return _cell(self._sheet.columns[self._position(header)], self._in_sheet(0))

    def read_subheaders(self) -> None:
        """Take rows without a number below the header as part of it. They give `units` and headers that are missing.

        Where neither these rows nor the header state a unit, the first cell may.
        """
        for _ in range(min(_MOST_SUBHEADERS, len(self) - 1)):
            row = self._in_sheet(0)
            if any(re.match(r"[-+]?\d", _cell(column, row)) for column in self._sheet.columns):
                break
            cells = [_cell(column, row) for column in self._sheet.columns]
            self._rows = (np.arange(len(self)) if self._rows is None else self._rows)[1:]
            self.headers = tuple(header or cell for header, cell in zip(self.headers, cells, strict=True))
            self._keys = [header_key(header) for header in self.headers]
            self.units = {header: cell.strip("[]() ") for header, cell in zip(self.headers, cells, strict=True)}
            self.notes.append("Set aside 1 row of text below the header, the last of which gives the units.")
        for header, column in zip(self.headers, self._sheet.columns, strict=True):
            if (unit := unit_of_cell(_cell(column, self._in_sheet(0)))) and not unit_of_header(header):
                self.units[header] = self.units.get(header) or unit

    def require(self, headers: Iterable[str], remedy: str = "Add or rename the column") -> None:
        """Refuse the table, with every missing column at once."""
        if missing := [header for header in headers if header not in self]:
            raise InputError(Problem(self.source, no_column(missing, self.headers), remedy))

    def place(self, row: int) -> str:
        """Where the user finds a row, such as "line 7"."""
        return self.place_later(row)()

    def place_later(self, row: int) -> Callable[[], str]:
        """Counting lines is slow. This puts it off, and does not keep the cells in memory."""
        return partial(self._sheet.place, self._in_sheet(row))

    def numbers(self, header: str, unit: str = "") -> Floats:
        """Finite, or NaN where unknown. The array may be read-only.

        Cells that carry a unit are converted to `unit`, which by default is the header's.
        """
        with self._reading(header, as_numbers=True) as column:
            try:
                values = parse_numbers(column, self._decimal_of(column))
            except CellError:
                if (converted := parse_with_units(column, unit or unit_of_header(header), self._decimal_of)) is None:
                    raise
                values = converted
        if (infinite := np.isinf(values)).any():
            self.notes.append(f"Treated {counted(infinite.sum(), 'infinite value')} of {quoted(header)} as unknown.")
            return np.where(infinite, np.nan, values)
        return values

    def names(self, header: str) -> tuple[Codes, list[str]]:
        """For each row its position in the sorted list of distinct names, or -1 if it is empty; and that list."""
        with self._reading(header) as column:
            return parse_names(column)

    def texts(self, header: str) -> list[str]:
        """Each row's name, or "" if it is empty."""
        code, names = self.names(header)
        return [names[index] if index >= 0 else "" for index in code]

    def instants(
        self,
        header: str | Sequence[str],
        *,
        timezone: str | None = None,
        day_first: bool | None = None,
        series: Codes | None = None,
    ) -> Instants:
        """The distinct times, and each row's. Rows with no usable time are counted in `notes`.

        Two headers are those of the date and of the time of day. `timezone` applies to times with no offset. `series`
        tells the meters of a long table apart, each of which goes through autumn's repeated hour on its own.
        """
        zone = None if timezone is None else parse_zone(timezone)
        date, *clock = [header] if isinstance(header, str) else header
        with self._reading(date) as column:
            stamps = parse_stamps(_with_clock(column, *self.names(*clock)) if clock else column, day_first)
            instants = Instants.of(stamps.code, stamps.value)
            if empty := np.count_nonzero(instants.code < 0):
                self.notes.append(f"Set aside {counted(empty, 'row')} with no time.")
            if not stamps.local.any():
                return instants
            if zone is None:
                self.zone_assumed = True
                self.notes.append("Times with no offset were taken as UTC. Give the time zone if they are local.")
                return instants
            instants = to_utc(stamps, zone, series)
        if unclear := np.count_nonzero(instants.code < 0) - empty:
            self.notes.append(f"Set aside {counted(unclear, 'row')} that may be in either of autumn's repeated hours.")
        return instants

    def _in_sheet(self, row: int) -> int:
        return int(row if self._rows is None else self._rows[row])

    def _decimal_of(self, column: Column) -> str | None:
        """The rest of the table settles a column of text that proves no decimal mark itself."""
        if self._decimal or (isinstance(column, pa.Array) and pa.types.is_primitive(column.type)):
            return self._decimal
        marks = decimal_marks(column) or self._all_marks
        return next(iter(marks)) if len(marks) == 1 else None

    @cached_property
    def _all_marks(self) -> set[str]:
        proven = {parsed.decimal for parsed in self._sheet.parsed.values()}
        return proven.union(*map(decimal_marks, self._sheet.columns)) or set(self._sheet.decimal or "")

    def _position(self, header: str) -> int:
        self.require([header])
        found = [i for i, name in enumerate(self.headers) if name == header.strip()]
        found = found or [i for i, key in enumerate(self._keys) if key == header_key(header)]
        if len(found) > 1:
            message = f"{len(found)} columns are named {quoted(header)}"
            raise InputError(Problem(self.source, message, "Rename or remove all but one"))
        return found[0]

    @contextmanager
    def _reading(self, header: str, *, as_numbers: bool = False) -> Iterator[Column]:
        position = self._position(header)
        column, name = self._sheet.columns[position], f"column {quoted(self.headers[position])}"
        if (parsed := self._sheet.parsed.get(position)) and not (
            as_numbers and self._decimal in (None, parsed.decimal)
        ):
            column = parsed.text()
        if self._rows is not None:
            column = [column[row] for row in self._rows] if isinstance(column, list) else column.take(self._rows)
        try:
            yield column
        except CellError as error:
            place = f"{self.place(error.row)}, {name}"
            raise InputError(Problem(self.source, error.message, error.remedy, place)) from None
        except (pa.ArrowException, OverflowError) as error:
            message = f"cells of the type {getattr(column, 'type', 'object')} cannot be read"
            raise InputError(Problem(self.source, message, "Store plain numbers, text or times", name)) from error


def read_table(
    source: TableSource,
    *,
    expect: Iterable[str] = (),
    name: str = "the table",
    decimal: str | None = None,
    sheet: str | None = None,
    allow_empty: bool = False,
) -> Table:
    """Open a table that has at least one row.

    `expect` are headers that it may have, by which the header row is told from a title above it. `name` is what
    messages call a DataFrame. `decimal` is "." or ",", for a table in which no cell shows what 1.234 means.
    `sheet` is the title of a workbook's sheet.
    """
    if decimal not in (None, ".", ","):
        raise InputError(Problem("decimal", f"{quoted(decimal)} is not a decimal mark", 'Use "." or ","'))
    if isinstance(source, str | PathLike):
        name, cells = str(source), sheets.read_sheet(Path(source), {header_key(header) for header in expect}, sheet)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        cells = sheets.from_frame(source, name)
    else:
        raise InputError(Problem(name, f"a {type(source).__name__} is not a table", "Give a path or a DataFrame"))
    table = Table(name, cells if cells.columns else sheets.Sheet([""], [[]], cells.place), decimal)
    if not len(table) and not allow_empty:
        raise InputError(Problem(name, "there are no rows of data", "Export it again, for a period that has data"))
    return table


def _cell(column: Column, row: int) -> str:
    try:
        return as_name(column[row] if isinstance(column, list) else column[row].as_py())
    except (ValueError, OverflowError):  # A time that Python cannot hold is still a number.
        return "0"


def _with_clock(dates: Column, clock: Codes, clocks: list[str]) -> pa.Array:
    """Date and time of day as one text. A spreadsheet gives a date as a number, or with the time 00:00:00."""
    date, days = parse_names(dates)
    days = [str(np.datetime64("1899-12-30") + int(day)) if re.fullmatch("[0-9]{5}", day) else day for day in days]
    code, pairs = distinct(pa.array(date.astype(np.int64) * len(clocks) + clock, mask=(date < 0) | (clock < 0)))
    texts = [
        f"{days[pair // len(clocks)].removesuffix(' 00:00:00')} {clocks[pair % len(clocks)]}"
        for pair in pairs.to_pylist()
    ]
    return pa.DictionaryArray.from_arrays(pa.array(code, mask=code < 0), pa.array(texts, pa.string()))


def _filled_rows(columns: list[Column]) -> Ints | None:
    """The rows that hold anything, or None if all do."""
    filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        if isinstance(column, list):
            filled |= np.array([bool(as_name(cell)) for cell in column], bool)
        elif column.null_count:
            filled |= column.is_valid().to_numpy(zero_copy_only=False)
        else:
            return None
        if filled.all():
            return None
    return np.flatnonzero(filled)
