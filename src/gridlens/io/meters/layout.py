"""Which column of a meter table holds what, and in which unit: the defaults, and the user's TOML file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from gridlens.errors import InputError, Problem
from gridlens.io.files import listing, quoted, read_toml
from gridlens.io.table import Table

_ACTIVE = {"kW": 1.0, "W": 1e-3, "MW": 1e3}
_REACTIVE = {"kvar": 1.0, "var": 1e-3, "Mvar": 1e3}

KEYS = ("time", "bus", "meter", "phase")
QUANTITIES: dict[str, dict[str, float]] = {
    "p_kw": _ACTIVE,
    "q_kvar": _REACTIVE,
    "v_volt": {"V": 1.0, "kV": 1e3, "pu": 1.0},
    "angle_deg": {"deg": 1.0, "rad": 57.29577951308232},
    "feed_kw": _ACTIVE,
    "feed_kvar": _REACTIVE,
}
"""Each quantity's units, with the factor to its own. Per unit is resolved against the bus, in `units`."""

_SETTINGS: dict[str, Any] = {"timezone": str, "day_first": bool, "decimal": str, "ignore_unknown_meters": bool}
_PARTS: dict[str, Any] = {"column": str, "unit": str, "reversed": bool}


@dataclass(frozen=True, slots=True)
class Column:
    """`stated` is whether the user gave the unit, which then is not second-guessed."""

    header: str
    factor: float = 1.0
    stated: bool = False


@dataclass(frozen=True, slots=True)
class Layout:
    mapped: Mapping[str, Column] = field(default_factory=dict)
    timezone: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    ignore_unknown_meters: bool = False

    def headers(self) -> list[str]:
        """All that the table may have."""
        return [column.header for name in (*KEYS, *QUANTITIES) for column in self._candidates(name)]

    def locate(self, table: Table) -> dict[str, Column]:
        """The columns that the table has, by their standard names. It must have all that were mapped."""
        table.require([column.header for column in self.mapped.values()], "Correct the name in the columns file")
        claimed = {column.header for column in self.mapped.values()}
        found = dict(self.mapped)
        for name in (*KEYS, *QUANTITIES):
            for column in self._candidates(name):
                if column.header in table and column.header not in claimed:
                    found.setdefault(name, column)
        needed = ("time", "meter" if "meter" in found else "bus", "p_kw", "v_volt")
        remedy = (
            "A meter table needs time, bus (or meter), p_kw and v_volt. Rename the columns, or map them in a TOML file "
            'given with --columns, such as p_kw = { column = "Power", unit = "W" }'
        )
        table.require([name for name in needed if name not in found], remedy)
        return found

    def _candidates(self, name: str) -> Iterator[Column]:
        """The mapped column, or else the standard name and that name with another unit, such as p_w."""
        if name in self.mapped:
            yield self.mapped[name]
            return
        yield Column(name)
        for unit, factor in QUANTITIES.get(name, {}).items():
            yield Column(f"{name.rpartition('_')[0]}_{unit.lower()}", factor)


def read_layout(columns: str | PathLike[str] | Mapping[str, Any] | None) -> Layout:
    """From the path of a TOML file, or from its content as a mapping."""
    if columns is None:
        return Layout()
    source, entries = ("columns", columns) if isinstance(columns, Mapping) else (str(columns), read_toml(Path(columns)))
    problems = [Problem(source, *fault, quoted(key)) for key, value in entries.items() if (fault := _fault(key, value))]
    if problems:
        raise InputError(*problems)
    mapped = {key: _column(key, value) for key, value in entries.items() if key not in _SETTINGS}
    return Layout(mapped, **{key: value for key, value in entries.items() if key in _SETTINGS})


def _fault(key: str, value: Any) -> tuple[str, str] | None:
    """What is wrong with an entry, and the remedy."""
    if key in _SETTINGS:
        remedy = "Give true or false" if _SETTINGS[key] is bool else "Give text in quotes"
        return None if isinstance(value, _SETTINGS[key]) else ("this has the wrong type", remedy)
    if key not in KEYS and key not in QUANTITIES:
        return "this key is not known", f"Use {listing([*KEYS, *QUANTITIES, *_SETTINGS], 20)}"
    if not str(value.get("column", key) if isinstance(value, Mapping) else value).strip():
        return "the header is empty", "Give the column's header, or remove this key"
    if isinstance(value, str):
        return None
    if key in KEYS:
        return "this is not a header", "Give text in quotes"
    if not isinstance(value, Mapping) or not all(isinstance(value[part], _PARTS.get(part, ())) for part in value):
        return "this does not describe a column", 'Write it like { column = "Power", unit = "W", reversed = false }'
    if "unit" in value and _factor(key, value["unit"]) is None:
        return f"the unit {quoted(value['unit'])} is not known", f"Use one of {listing(QUANTITIES[key])}"
    return None


def _factor(name: str, unit: str) -> float | None:
    """Letter case does not matter, except that milli is not mega."""
    factors = {known.lower(): factor for known, factor in QUANTITIES[name].items()}
    return None if unit in ("mW", "mvar") else factors.get(unit.lower())


def _column(name: str, entry: str | Mapping[str, Any]) -> Column:
    if isinstance(entry, str):
        return Column(entry)
    factor = _factor(name, entry.get("unit", "")) or 1.0
    return Column(entry.get("column", name), -factor if entry.get("reversed") else factor, "unit" in entry)
