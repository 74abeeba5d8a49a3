"""Times and numbers in the table reader's spellings, a row at a time.

A whole table shows its decimal mark, its order of day and month, and which rows are in autumn's second two o'clock.
A single row may not, so what earlier rows have shown is remembered.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from math import isfinite, nan
from typing import Any

from pydantic import BaseModel

from gridlens.io.cells import CellError, header_key
from gridlens.io.live.feed import NS, Row, SetAside
from gridlens.io.numbers import decimal_marks, parse_number
from gridlens.io.times import parse_stamps, parse_zone
from gridlens.io.typed_units import parse_with_units, unit_of_cell, unit_of_header
from gridlens.io.wording import quoted

_LARGEST = 1e9
_NO_STATE = ("unavailable", "unknown")  # Home Assistant's words for an empty cell
_SET_BACK_NS = 25 * 60 * NS
_MAX_DEPTH = 8
_LONGEST_KEY = 200
_EITHER_ORDER = re.compile(r"\s*(\d\d?)[/-](\d\d?)[/-]")

_cached_key = lru_cache(maxsize=2**13)(header_key)


class UnknownOrder(CellError):
    """No date so far has shown whether the day or the month comes first."""


class Shown(BaseModel):
    """`last` is the latest row, with the values of all its parts if it is in a repeated hour.

    `unambiguous` is set once a time has been read whose order of day and month cannot be in doubt.
    """

    decimal: str | None = None
    day_first: bool | None = None
    unambiguous: bool = False
    last: Row = Row(0, {})


class Speller:
    def __init__(
        self,
        columns: Iterable[str],
        shown: Shown,
        aside: SetAside,
        *,
        time: str,
        timezone: str | None,
        day_first: bool | None,
        decimal: str | None,
    ) -> None:
        self.column_of = {header_key(column): column for column in columns}
        self.time_key, self.aside = header_key(time), aside
        self._zone = UTC if timezone is None else parse_zone(timezone)
        self._shown = shown
        self._parsed: dict[str, datetime | None] = {}
        shown.decimal = decimal or shown.decimal
        shown.day_first = shown.day_first if day_first is None else day_first

    def look_ahead(self, times: Sequence[str], numbers: list[str]) -> None:
        """Learn from cells that are about to be read. Their times are parsed together, unless one of them is bad."""
        if self._shown.decimal is None and len(marks := decimal_marks(numbers)) == 1:
            self._shown.decimal = marks.pop()
        self._learn_order(times)
        with suppress(CellError):
            self._parsed = _walls([cell for cell in times if _is_short_text(cell)], self._shown.day_first, self._zone)

    def row(self, time: Any, values: dict[str, float]) -> Row:
        """Raises a `CellError` if `time` is none."""
        text = f"{time:f}" if isinstance(time, float) else str("" if time is None else time).strip()
        if not _is_short_text(text):
            raise CellError(0, f"{quoted(time)} is not a time", "Write times like 2025-01-31 14:15+01:00")
        self._learn_order([text])
        if (date := _EITHER_ORDER.match(text)) and self._shown.day_first is None and not self._shown.unambiguous:
            raise UnknownOrder(
                0, f"in {quoted(text)} the day or the month may come first", "Give --dayfirst or --no-dayfirst"
            )
        walls = self._parsed if text in self._parsed else _walls([text], self._shown.day_first, self._zone)
        self._parsed = self._parsed if len(self._parsed) > 1 else walls  # The next message is often for the same time.
        first, second = _instants(walls[text])
        self._shown.unambiguous |= not date
        last = self._shown.last
        differs = last.time_ns == first and any(last.values.get(c, v) != v for c, v in values.items())
        time_ns = second if differs or last.time_ns - first > _SET_BACK_NS else first
        known = {} if first == second else values | (last.values if last.time_ns == time_ns else {})
        self._shown.last = Row(time_ns, known)
        return Row(time_ns, values)

    def numbers(self, cells: Iterable[tuple[str, Any]], place: str, decimal: str | None = None) -> dict[str, float]:
        """By column, and NaN where unknown. A bad cell is set aside alone, so that one sensor blinds no other."""
        values, decimal = {}, decimal or self._shown.decimal
        for column, cell in cells:
            try:
                value = _number(cell, column, decimal)
                if isfinite(value) and abs(value) > _LARGEST:
                    raise CellError(0, f"{quoted(cell)} is too large for a reading", "")
                values[column] = value if isfinite(value) else nan
            except CellError as error:
                self.aside.add("not a number", f"{place}, column {quoted(column)}: {error.message}")
        return values

    def decimal_or(self, usual: str | None) -> str | None:
        return self._shown.decimal or usual

    def _learn_order(self, times: Sequence[str]) -> None:
        for cell in times if self._shown.day_first is None else ():
            one, other = map(int, date.groups()) if (date := _EITHER_ORDER.match(cell)) else (0, 0)
            if min(one, other) <= 12 < max(one, other):
                self._shown.day_first = one > 12
                return


def known(values: Mapping[str, float]) -> dict[str, float]:
    return {column: value for column, value in values.items() if value == value}


def flat_json(text: str) -> dict[str, Any]:
    """The leaves of a JSON object, by the `header_key` of their path.

    >>> flat_json('{"Time": 1, "A": {"PV [kW]": 2.5}}')
    {'time': 1.0, 'a_pv_kw': 2.5}
    """

    def leaves(value: Any, path: tuple[str, ...]) -> Iterable[tuple[str, Any]]:
        if len(path) > _MAX_DEPTH:
            raise RecursionError
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if len(str(key)) <= _LONGEST_KEY:
                    yield from leaves(item, (*path, str(key)))
        else:
            yield _cached_key("_".join(path)), value

    try:
        return dict(leaves(json.loads(text, parse_int=float), ()))
    except ValueError:
        raise CellError(0, f"{quoted(text)} is not JSON", "Send one JSON object") from None
    except RecursionError:
        raise CellError(0, f"it is nested more than {_MAX_DEPTH} deep", "Send a flatter object") from None


def _is_short_text(cell: str) -> bool:
    return len(cell) <= 60 and cell.isprintable()


def _number(cell: Any, column: str, decimal: str | None) -> float:
    if cell is None or isinstance(cell, float):
        return nan if cell is None else cell
    if not isinstance(cell, str) or len(cell) > 60:
        raise CellError(0, f"{quoted(cell)} is not a number", "")
    try:
        return float(cell) if decimal == "." and "_" not in cell else parse_number(cell, decimal)
    except (ValueError, CellError):
        if cell.strip().lower() in _NO_STATE:
            return nan
        if not unit_of_cell(cell) or not cell.isprintable():
            return parse_number(cell, decimal)
        converted = parse_with_units([cell], unit_of_header(column) or "%", lambda _: decimal)
        return nan if converted is None else float(converted[0])


def _walls(cells: list[str], day_first: bool | None, zone: tzinfo) -> dict[str, datetime | None]:
    stamps = parse_stamps(cells, day_first)
    found = zip(cells, stamps.value[stamps.code].tolist(), stamps.local[stamps.code], strict=True)
    return {cell: wall and wall.replace(tzinfo=zone if local else UTC) for cell, wall, local in found}


def _instants(wall: datetime | None) -> tuple[int, int]:
    """The two instants that a time can mean, which differ only in autumn's repeated hour."""
    if wall is None:
        raise CellError(0, "it has no time", "Fill in the column of times")
    first, second = (round(wall.replace(fold=fold).timestamp() * 1e6) * 1000 for fold in (0, 1))
    if first > second:
        message = f"{wall:%Y-%m-%d %H:%M} does not exist in {wall.tzinfo}, whose clocks skip it"
        raise CellError(0, message, "Give times with an offset")
    return first, second
