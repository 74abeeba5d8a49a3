"""Showing how a file is read, before it is used."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gridlens.api.display import Displayed
from gridlens.errors import InputError, Problem
from gridlens.grid.topology import find_areas
from gridlens.io.files import read_settings
from gridlens.io.folder import tables_in
from gridlens.io.grids import is_grid, read_grid
from gridlens.io.meters.blocks import Finder
from gridlens.io.meters.energy import interval_hours
from gridlens.io.meters.guess import UNKNOWN_UNIT, draft_columns
from gridlens.io.meters.layout import ColumnsArg, Layout, read_layout
from gridlens.io.meters.measure import measure
from gridlens.io.meters.measured import Measured
from gridlens.io.output import PathArg, to_toml, write_file
from gridlens.io.table import TableSource, read_table
from gridlens.io.times import parse_zone
from gridlens.io.wording import counted, listing


@dataclass(frozen=True, slots=True)
class Inspection(Displayed):
    """`facts` say what was found. `columns` is the mapping that was given, or else the one that was drafted.

    `daily_kwh` is the net consumption of all meters on each local day. `open_units` are the quantities whose unit the
    draft leaves to the user, and `problems` are what else kept the file from being read.
    """

    source: str
    facts: Mapping[str, str]
    columns: Mapping[str, Any] = field(default_factory=dict)
    daily_kwh: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    open_units: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def columns_toml(self) -> str:
        return to_toml(self.columns) + "\n"

    def save_columns(self, path: PathArg) -> None:
        """Write the mapping as a columns file. One that exists may hold the user's own work, and is left alone."""
        if Path(path).exists():
            raise InputError(Problem(str(path), "this file exists already", "Remove it, or choose another name"))
        write_file(path, self.columns_toml)

    def _page(self) -> str:
        unread = self.problems or self.open_units
        return self._page_of_tables(f"Inspection of {Path(self.source).name}", "It could not be read." * bool(unread))

    def _tables(self) -> dict[str, Any]:
        units = [f"The file states no unit for {name}." for name in self.open_units]
        return {
            "notes": {"note": [*map(str, self.problems), *units, *self.notes]},
            "facts": {"what": list(self.facts), "found": list(self.facts.values())},
            "daily_energy": {"day": list(self.daily_kwh), "net_kwh": list(self.daily_kwh.values())},
        }


def inspect(
    source: TableSource, *, columns: ColumnsArg = None, timezone: str | None = None, crs: str | None = None
) -> Inspection:
    """Read a table of readings, a folder of them or a grid, and say what it holds. With no `columns`, draft them.

    >>> export = pd.DataFrame({"Zeit": ["13.06.2025 10:00", "13.06.2025 10:30"], "Bezug [W]": [400, 600]})
    >>> found = inspect(export, timezone="Europe/Berlin")
    >>> found.columns["p_kw"], found.daily_kwh
    ({'import': ['Bezug [W]'], 'unit': 'W'}, {'2025-06-13': 0.5})
    """
    if is_grid(source):
        return _of_grid(source, crs)
    layout, tables = read_layout(columns), tables_in(source)
    table = read_table(tables[0], expect=layout.headers(), decimal=layout.decimal)
    entries = draft_columns(table, layout) if columns is None else read_settings(columns, "columns")[1]
    entries |= {"timezone": timezone} if timezone else {}
    facts = {"Headers": listing(filter(None, table.headers), 40)}
    facts |= {"Files": f"{len(tables):,}"} if len(tables) > 1 else {"Rows": f"{len(table):,}"}
    found = Inspection(table.source if len(tables) == 1 else str(source), facts, entries)
    if open_units := [
        name for name, entry in entries.items() if isinstance(entry, dict) and entry.get("unit") == UNKNOWN_UNIT
    ]:
        return replace(found, open_units=tuple(open_units))
    try:
        measured = measure(source, layout := read_layout(entries), Finder(), name=table.source)
    except InputError as error:
        return replace(found, problems=error.problems)
    if not measured.meters:
        return replace(found, problems=(Problem(found.source, "no column holds readings", "Map them with --columns"),))
    return replace(
        found, facts=facts | _facts(measured), daily_kwh=_daily_kwh(measured, layout), notes=tuple(measured.notes)
    )


def _of_grid(source: Any, crs: str | None) -> Inspection:
    file = read_grid(source, crs=crs)
    tables = ("buses", "lines", "transformers", "switches", "sources", "customers")
    facts = {name.capitalize(): f"{len(getattr(file.grid, name)):,}" for name in tables}
    facts["Low-voltage areas"] = f"{len(find_areas(file.grid)):,}"
    facts["Cable"] = f"{file.grid.lines.length_km.sum():,.3f} km"
    return Inspection(file.source, facts, notes=file.notes)


def _facts(measured: Measured) -> dict[str, str]:
    names, time = sorted({meter.name for meter in measured.meters}), measured.time
    first, last = np.datetime_as_string(time[[0, -1]], unit="m", timezone="UTC")
    facts = {"Meters": f"{len(names):,}" + (f" ({listing(names)})" if any(names) else "")}
    facts["Phases"] = ", ".join(sorted({meter.phase for meter in measured.meters}))
    facts["Times"] = f"{len(time):,}, from {first} to {last}"
    if len(time) > 1:
        facts["Interval"] = f"{60 * np.median(interval_hours(time)):.3g} minutes"
    for name, values in measured.values.items():
        known, columns = values[~np.isnan(values)], measured.columns[name]
        span = f", {known.min() + 0:.6g} to {known.max() + 0:.6g}" if len(known) else ""
        headers = listing(dict.fromkeys(column.header for column in columns), 4)
        facts[name] = f"{counted(len(known), 'value')}{span}, from {headers} in {columns[0].unit}"
    return facts


@np.errstate(over="ignore", invalid="ignore")
def _daily_kwh(measured: Measured, layout: Layout) -> dict[str, float]:
    if "p_kw" not in measured.values or len(measured.time) < 2:
        return {}
    kwh, known_at = np.zeros(len(measured.time)), np.zeros(len(measured.time), bool)
    phased = {
        meter._replace(phase="ABC")
        for meter, p_kw in zip(measured.meters, measured.values["p_kw"], strict=True)
        if meter.phase != "ABC" and not np.isnan(p_kw).all()
    }
    for meter, p_kw in zip(measured.meters, measured.values["p_kw"], strict=True):
        if meter not in phased and (known := ~np.isnan(p_kw)).sum() > 1:
            kwh[known] += p_kw[known] * interval_hours(measured.time[known])
            known_at |= known
    inside = measured.time - np.timedelta64(int(measured.stamp == "end"), "s")
    days = pd.DatetimeIndex(inside, tz="UTC").tz_convert(parse_zone(layout.timezone or "UTC")).strftime("%Y-%m-%d")
    return dict(pd.Series(kwh, days)[known_at].groupby(level=0).sum().round(6).items())
