"""Rows from a file that grows: a table as text, wide or long, or a JSON object on each line."""

import csv
import time
from pathlib import Path

from pydantic import BaseModel

from gridlens.errors import InputError, Problem
from gridlens.io.cells import SEPARATORS, CellError, header_key
from gridlens.io.live.feed import POLL_S, Row
from gridlens.io.live.spelling import Speller, UnknownOrder, flat_json, known
from gridlens.io.live.tail import Place, Tail
from gridlens.io.wording import listing

_NOT_TEXT = (".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".gz", ".zip")
_FIRST_LINES = 3


class FileState(BaseModel):
    """The header outlasts a rotation, after which a logger may not write it again."""

    place: Place = Place()
    header: list[str] = []
    separator: str = ","
    has_rows: bool = False


class FileFeed:
    """Until a first row has been read, a file that cannot be used is an error. After that, bad lines are set aside."""

    def __init__(self, path: Path, state: FileState, speller: Speller) -> None:
        if path.suffix.lower() in _NOT_TEXT:
            remedy = "Follow a CSV or JSON-lines file, or give this one to `community monitor`"
            raise InputError(Problem(str(path), f"a {path.suffix} file cannot be read while it grows", remedy))
        if not (path.is_file() or state.has_rows):
            raise InputError(Problem(str(path), "there is no such file", "Check the path, or create it empty"))
        self.state, self.caught_up, self.drained = state, False, False
        self._path, self._speller, self._tail = path, speller, Tail(path, state.place, speller.aside)
        self._refused: list[Problem] = []
        self._next_poll = 0.0

    def poll(self) -> list[Row]:
        time.sleep(max(self._next_poll - time.monotonic(), 0) if self.caught_up else 0)
        self._next_poll = time.monotonic() + POLL_S
        lines = self._tail.lines()
        self.state.place = self._tail.place
        self.caught_up = self.drained = self._tail.caught_up
        records = [(where, cells) for where, line in lines if (cells := self._cells(where, line))]
        if records:
            self._look_ahead([cells for _, cells in records])
        rows = [row for where, cells in records if (row := self._row(where, cells))]
        self.state.has_rows |= bool(rows)
        if not self.state.has_rows and len(self._refused) >= _FIRST_LINES:
            raise InputError(self._refused[-1])
        return rows

    def acknowledge(self) -> None:
        """A file keeps its lines."""

    def close(self) -> None:
        """The file is open only while it is read."""

    def _cells(self, where: str, line: str) -> dict[str, object] | None:
        """By `header_key`. None for a header, and for a line that holds no row."""
        try:
            if line.lstrip().startswith("{"):
                return flat_json(line)
            if self._is_header(where, line) or not (content := line.strip(f'{SEPARATORS} "\x1a')):
                return None
            if not self.state.header:
                if not content[0].isdigit():
                    return None
                columns = listing([self._speller.time_key, *self._speller.column_of.values()], 3)
                raise CellError(0, f"no header above it names {columns}", "Begin the file with the history's header")
            if len(cells := _split(line, self.state.separator)) != len(self.state.header):
                message = f"the header has {len(self.state.header)} cells, but this row has {len(cells)}"
                raise CellError(0, message, "Complete or remove the row")
        except CellError as error:
            self._refuse(where, error)
            return None
        return dict(zip(self.state.header, cells, strict=True))

    def _is_header(self, where: str, line: str) -> bool:
        if self._speller.time_key.partition("_")[0] not in line.casefold():
            return False
        for separator in SEPARATORS:
            keys = [header_key(cell) for cell in _split(line, separator)]
            if self._speller.time_key in keys and not {*self._speller.column_of, "register"}.isdisjoint(keys):
                self._vet(keys, where)
                self.state.header, self.state.separator = keys, separator
                return True
        return False

    def _vet(self, keys: list[str], where: str) -> None:
        wanted = {} if {"register", "value"} <= set(keys) else self._speller.column_of
        if faulty := [column for key, column in wanted.items() if keys.count(key) != 1]:
            problem = Problem(where, f"there is not exactly one column {listing(faulty, 20)}", "Correct the header")
            if not self.state.has_rows:
                raise InputError(problem)
            self._speller.aside.add("a missing column", problem)
            keys[:] = ["" if keys.count(key) > 1 else key for key in keys]

    def _look_ahead(self, records: list[dict[str, object]]) -> None:
        numeric, sample = {*self._speller.column_of, "value"}, records[:: len(records) // 100 + 1]
        numbers = [cell for cells in sample for key, cell in cells.items() if key in numeric and isinstance(cell, str)]
        times = [str(cells.get(self._speller.time_key)) for cells in records]
        self._speller.look_ahead(times, [cell for cell in numbers if cell.isprintable()])

    def _row(self, where: str, cells: dict[str, object]) -> Row | None:
        speller = self._speller
        if "register" in cells and "value" in cells:
            cells = cells | {header_key(str(cells["register"])): cells["value"]}
        own = [(speller.column_of[key], cell) for key, cell in cells.items() if key in speller.column_of]
        values = speller.numbers(own, where, speller.decimal_or("." if self.state.separator == "," else None))
        try:
            if not values and "register" not in cells:
                raise CellError(0, "it has no number for any column of the model", "Write rows as in the history")
            return speller.row(cells.get(speller.time_key), known(values)) if values else None
        except CellError as error:
            self._refuse(where, error)
            return None

    def _refuse(self, where: str, error: CellError) -> None:
        problem = Problem(where, error.message, error.remedy)
        if isinstance(error, UnknownOrder):
            raise InputError(problem)
        self._refused += [problem] if len(self._refused) < _FIRST_LINES else []
        self._speller.aside.add("malformed", problem)


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise CellError(0, f"it is not CSV ({error})", "Remove the line") from None
