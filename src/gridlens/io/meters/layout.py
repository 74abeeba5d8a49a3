"""The columns file: which column of a table of readings holds what, and in which unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from gridlens.errors import InputError, Problem
from gridlens.io.files import read_settings
from gridlens.io.meters.headers import QUANTITIES, known_unit
from gridlens.io.wording import listing, quoted

ColumnsArg = str | PathLike[str] | Mapping[str, Any] | None

KEYS = {
    "time": ("time", "timestamp", "datetime", "date_time"),
    "bus": ("bus",),
    "meter": ("meter", "meter_id"),
    "phase": ("phase",),
    "register": ("register",),
    "value": ("value",),
    "unit": ("unit",),
}
"""The columns that say what a row is, with the headers that need no mapping."""

_SETTINGS: dict[str, Any] = {
    "timezone": str,
    "day_first": bool,
    "decimal": str,
    "stamp": str,
    "ignore_unknown_meters": bool,
}
_SIGNS = {"column": 1, "import": 1, "export": -1}
_PARTS: dict[str, Any] = {"unit": str, "reversed": bool, "counter": bool, "file": str} | dict.fromkeys(
    _SIGNS, str | list
)


@dataclass(frozen=True, slots=True)
class Term:
    """A header or a register, which may hold the placeholders {meter} and {phase}."""

    pattern: str
    sign: int = 1


@dataclass(frozen=True, slots=True)
class Quantity:
    """The sum of its terms, in the files whose names fit `file`. `kind` is the key of its units in `QUANTITIES`."""

    kind: str
    terms: tuple[Term, ...]
    unit: str | None = None
    counter: bool | None = None
    file: str = "*"
    needs_unit: bool = False


@dataclass(frozen=True, slots=True)
class Layout:
    """`stamp` is whether a time marks the "start" or the "end" of its interval."""

    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    mapped: Mapping[str, Quantity] = field(default_factory=dict)
    timezone: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    stamp: str | None = None
    ignore_unknown_meters: bool = False

    def headers(self) -> list[str]:
        """Those by which the header row is told from a title."""
        keys = [header for key, usual in KEYS.items() for header in self.keys.get(key, usual)]
        return [*keys, *QUANTITIES, *(term.pattern for quantity in self.mapped.values() for term in quantity.terms)]


def read_layout(columns: ColumnsArg, *, kinds: Mapping[str, str] | None = None) -> Layout:
    """From the path of a TOML file, or from its content. `kinds` names other quantities than the standard ones."""
    if columns is None:
        return Layout()
    kinds = kinds or {name: name for name in QUANTITIES}
    source, entries = read_settings(columns, "columns")
    problems = [
        Problem(source, *fault, quoted(key)) for key, value in entries.items() if (fault := _fault(key, value, kinds))
    ]
    if problems:
        raise InputError(*problems)
    return Layout(
        {key: _listed(value) for key, value in entries.items() if key in KEYS},
        {key: _quantity(key, kinds[key], value) for key, value in entries.items() if key in kinds},
        **{key: value for key, value in entries.items() if key in _SETTINGS},
    )


def _fault(key: str, value: Any, kinds: Mapping[str, str]) -> tuple[str, str] | None:
    """What is wrong with an entry, and the remedy."""
    if key == "stamp" and value not in ("start", "end"):
        return "this is neither start nor end", "Say which end of its interval a time marks"
    if key in _SETTINGS:
        remedy = "Give true or false" if _SETTINGS[key] is bool else "Give text in quotes"
        return None if isinstance(value, _SETTINGS[key]) else ("this has the wrong type", remedy)
    if key in KEYS:
        fits = _are_headers(value) and len(_listed(value)) <= (2 if key == "time" else 1)
        return (
            None
            if fits
            else ("this is not a header", "Give text in quotes; for time, also a date's and a time's in a list")
        )
    if key not in kinds:
        return "this key is not known", f"Use {listing([*KEYS, *kinds, *_SETTINGS], 30)}"
    entry = value if isinstance(value, Mapping) else {"column": value}
    if not all(isinstance(entry[part], _PARTS.get(part, ())) for part in entry):
        return (
            "this does not describe a column",
            f'Write it like {{ column = "Power", unit = "W" }}, with any of {listing(_PARTS, 9)}',
        )
    if not all(_are_headers(entry[part]) for part in _SIGNS.keys() & entry):
        return "a header is empty, or repeats a placeholder", "Give the column's header, or remove this key"
    if "unit" in entry and not known_unit(kinds[key], entry["unit"]):
        return f"the unit {quoted(entry['unit'])} is not known", f"Use one of {listing(QUANTITIES[kinds[key]])}"
    return None


def _are_headers(value: Any) -> bool:
    return bool(value) and all(
        isinstance(header, str) and header.strip() and max(map(header.count, ("{meter}", "{phase}", "{unit}"))) < 2
        for header in _listed(value)
    )


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list) else (value,)


def _quantity(name: str, kind: str, value: Any) -> Quantity:
    entry = dict(value) if isinstance(value, Mapping) else {"column": value}
    if not _SIGNS.keys() & entry:
        entry["column"] = name
    turn = -1 if entry.get("reversed") else 1
    terms = tuple(Term(header, turn * sign) for part, sign in _SIGNS.items() for header in _listed(entry.get(part, [])))
    unit = known_unit(kind, entry.get("unit", ""))
    return Quantity(
        kind, terms, unit, entry.get("counter"), entry.get("file", "*"), "column" not in entry or "counter" in entry
    )
