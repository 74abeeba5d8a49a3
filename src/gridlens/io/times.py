"""Turning a column of cells into instants in UTC."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Flags, Floats
from gridlens.io.cells import CellError, Codes, Column, distinct, is_number, is_text, recoded
from gridlens.io.wording import quoted

Times = NDArray[np.datetime64]

_NAT = np.datetime64("NaT", "us")
_EARLIEST, _LATEST = np.datetime64("1900", "us"), np.datetime64("2200", "us")
_ROWS_THAT_SHOW_ORDER = 1_000_000
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_OFFSET = r"(?:utc|gmt)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?"
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))? *(?P<half>[ap]m)?"
    rf" *(?P<offset>z|utc|gmt|{_OFFSET})?)?"
)
_SPELLINGS = [
    re.compile(date + _CLOCK)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4}|\d\d)",
        r"(?P<one>\d\d?)(?:/|-(?=\d\d?-\d{4}))(?P<other>\d\d?)[-/](?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)\.?[- ](?P<month>[a-z]{3})[a-z]*\.?[- ](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3})[a-z]*\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_REMEDY = "Write times like 2025-01-31 14:15+01:00, and remove rows that are not readings"
_ORDER_REMEDY = "Write dates like 2025-01-31, or set day_first = true or false in the TOML file that names the columns"


@dataclass(frozen=True, slots=True)
class Stamps:
    """Row i holds `value[code[i]]`: UTC, or a wall-clock time where `local` is set. The last value, -1, is NaT."""

    code: Codes
    value: Times
    local: Flags


@dataclass(frozen=True, slots=True)
class Instants:
    """Row i is at `time[code[i]]`, or has no time if its code is -1. `time` is UTC, ascending and distinct."""

    code: Codes
    time: Times

    @classmethod
    def of(cls, code: Codes, value: Times) -> "Instants":
        """From values in any order, some of which may repeat or be NaT. A code of -1 stays."""
        time, rank = np.unique(value.astype("datetime64[ns]"), return_inverse=True)
        return cls(recoded(code, np.where(np.isnat(value), -1, rank)), time[~np.isnat(time)])


def parse_zone(name: str) -> tzinfo:
    """A zone such as Europe/Berlin, or a fixed offset such as +01:00."""
    try:
        if match := re.fullmatch(_OFFSET, name.strip().lower()):
            return timezone(_offset(match.groupdict()))
        return ZoneInfo("UTC" if name.strip().lower() in ("utc", "z") else name.strip())
    except (ZoneInfoNotFoundError, ValueError, OSError):
        remedy = "Give a name such as Europe/Berlin, or an offset such as +01:00"
        raise InputError(Problem("timezone", f"{quoted(name)} is not a known time zone", remedy)) from None


def parse_stamps(column: Column, day_first: bool | None) -> Stamps:
    """Each distinct cell is parsed once, since a long table repeats its times for every meter."""
    code, cells = distinct(column)
    try:
        value, local = _parse_distinct(cells, day_first)
        if (wild := (value < _EARLIEST) | (value > _LATEST)).any():
            first = int(np.argmax(wild))
            raise CellError(first, f"{quoted(value[first])} is not between the years 1900 and 2200", _REMEDY)
    except CellError as error:
        raise CellError(int(np.argmax(code == error.row)), error.message, error.remedy) from None
    return Stamps(code, np.append(value, _NAT), np.append(local & ~np.isnat(value), False))


def to_utc(stamps: Stamps, zone: tzinfo, series: Codes | None) -> Instants:
    """A row has no time in autumn's repeated hour if the order of its series' rows does not tell."""
    first, second = stamps.value.copy(), stamps.value.copy()
    walls = stamps.value[stamps.local].tolist()
    for fold, utc in enumerate((first, second)):
        offsets = [zone.utcoffset(wall.replace(fold=fold)) for wall in walls]
        utc[stamps.local] -= np.array(offsets, "timedelta64[us]")
    if (skipped := (first > second)[stamps.code]).any():
        row = int(np.argmax(skipped))
        wall = stamps.value[stamps.code[row]].item()
        remedy = "If the clock ignores summer time, give its fixed offset as the time zone, such as +01:00"
        raise CellError(row, f"{wall} does not exist in {zone}, whose clocks skip it", remedy)
    repeated = np.flatnonzero((first < second)[stamps.code])
    if not len(repeated):
        return Instants.of(stamps.code, first)
    code, series = stamps.code.copy(), np.zeros(len(stamps.code), np.int32) if series is None else series
    in_order = first[code[np.argsort(series[:_ROWS_THAT_SHOW_ORDER], kind="stable")]]
    repeated = repeated[::-1] if np.mean(np.diff(in_order) < np.timedelta64(0)) > 0.5 else repeated
    nights: dict[tuple[int, int], list[int]] = {}
    for row, year in zip(repeated.tolist(), first[code[repeated]].astype("datetime64[Y]").astype(int), strict=True):
        nights.setdefault((series[row], year), []).append(row)
    for rows in nights.values():
        late = _second_pass(first[code[rows]])
        code[rows] = -1 if late is None else code[rows] + late * len(first)
    return Instants.of(code, np.append(first, second))


def _second_pass(wall: Times) -> Flags | None:
    """Which of one series' rows in the repeated hour come after the clock was set back."""
    back = np.flatnonzero(wall[1:] < wall[:-1])
    if len(back) == 1:
        return np.arange(len(wall)) > back[0]
    _, first, count = np.unique(wall, return_index=True, return_counts=True)
    return ~np.isin(np.arange(len(wall)), first) if (count == 2).all() else None


def _parse_distinct(cells: pa.Array, day_first: bool | None) -> tuple[Times, Flags]:
    if is_number(cells):
        return _from_numbers(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        local = getattr(cells.type, "tz", None) is None
        return cells.to_numpy(zero_copy_only=False).astype("datetime64[us]"), np.full(len(cells), local)
    if is_text(cells):
        for zone in ("UTC", None):
            try:
                value = cells.cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
            except pa.ArrowInvalid:
                continue
            return value, np.full(len(cells), zone is None)
    text = ["" if cell is None else " ".join(str(cell).split()) for cell in cells.to_pylist()]
    if all(re.fullmatch(r"(\d+([.,]\d+)?)?", cell) for cell in text):
        return _from_numbers(np.array([float(cell.replace(",", ".") or "nan") for cell in text]))
    return _from_text(text, day_first)


def _from_numbers(number: Floats) -> tuple[Times, Flags]:
    """Spreadsheet days, which are wall-clock times, or Unix time. Their plausible ranges do not overlap."""
    serial = (number > 25_569) & (number < 73_051)
    seconds = np.where(serial, np.round((np.where(serial, number, 0) - 25_569) * 86_400), np.nan)
    for per_second in (1, 1e3, 1e6, 1e9):
        seconds = np.where((number > 6e8 * per_second) & (number < 4e9 * per_second), number / per_second, seconds)
    if (wild := np.isnan(seconds) & ~np.isnan(number)).any():
        first = int(np.argmax(wild))
        raise CellError(first, f"{number[first]:.15g} is not a time", _REMEDY)
    value = (np.round(np.nan_to_num(seconds) * 1e3).astype(np.int64) * 1000).astype("datetime64[us]")
    return np.where(np.isnan(seconds), _NAT, value), serial


def _from_text(text: list[str], day_first: bool | None) -> tuple[Times, Flags]:
    parts: dict[int, dict[str, str]] = {}
    for i, cell in enumerate(text):
        if match := next(filter(None, (spelling.fullmatch(cell.lower()) for spelling in _SPELLINGS)), None):
            parts[i] = match.groupdict()
        elif cell:
            raise CellError(i, f"{quoted(cell)} is not a time", _REMEDY)
    if day_first is None:
        day_first = _day_is_first(text, parts)
    value, local = np.full(len(text), _NAT), np.zeros(len(text), bool)
    for i, part in parts.items():
        if "one" in part:
            part["day"], part["month"] = (part["one"], part["other"]) if day_first else (part["other"], part["one"])
        try:
            value[i], local[i] = _wall(part) - _offset(part), not part["offset"]
        except (ValueError, OverflowError):
            remedy = _ORDER_REMEDY if "one" in part else _REMEDY
            raise CellError(i, f"{quoted(text[i])} is not a date and time that exists", remedy) from None
    return value, local


def _day_is_first(text: list[str], parts: dict[int, dict[str, str]]) -> bool:
    pairs = {i: (int(part["one"]), int(part["other"])) for i, part in parts.items() if "one" in part}
    for one, other in pairs.values():
        if max(one, other) > 12:
            return one > 12
    for i, (one, other) in pairs.items():
        if one != other:
            raise CellError(i, f"{quoted(text[i])} is ambiguous: the day or the month may come first", _ORDER_REMEDY)
    return True


def _wall(part: dict[str, str]) -> datetime:
    year = int(part["year"]) + (2000 if len(part["year"]) == 2 else 0)
    month = int(part["month"]) if part["month"].isdigit() else _MONTHS.index(part["month"]) + 1
    hour, minute = int(part["hour"] or 0), int(part["minute"] or 0)
    second = float((part["second"] or "0").replace(",", "."))
    if (hour, minute, second) > (24, 0, 0) or minute > 59 or second > 60 or (part["half"] and hour > 12):
        raise ValueError("no such time of day")
    if part["half"]:
        hour = hour % 12 + (12 if part["half"] == "pm" else 0)
    return datetime(year, month, int(part["day"])) + timedelta(hours=hour, minutes=minute, seconds=second)


def _offset(part: dict[str, str]) -> timedelta:
    size = timedelta(hours=int(part["hours"] or 0), minutes=int(part["minutes"] or 0))
    return -size if part["sign"] == "-" else size
