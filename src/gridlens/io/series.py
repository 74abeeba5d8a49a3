"""Named series over time, as a community's table holds them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats
from gridlens.io.cells import header_key
from gridlens.io.folder import is_folder, merged_notes, tables_in
from gridlens.io.join import Block, Join, common_time, overlay
from gridlens.io.meters.blocks import Finder
from gridlens.io.meters.layout import read_layout
from gridlens.io.meters.measure import measure
from gridlens.io.table import Table, TableSource, read_table
from gridlens.io.times import Times
from gridlens.io.typed_units import unit_of_header
from gridlens.io.wording import no_column

_TIME_REMEDY = 'Add or rename the column, or name yours in community.toml, as in time = "timestamp"'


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
    powers: Mapping[str, Any] | None = None,
) -> Series:
    """Read the columns `headers` (by default all but the time) as numbers, from a table or a folder of them.

    A long table has the columns `register` and `value`, and its registers stand for headers. `powers` makes further
    series, in kW, each from an entry such as the columns file has for p_kw: of energy or counters, import and export.
    Their time marks the end of the interval, so that no value depends on a later row.
    """
    powers = powers or {}
    wanted = None if headers is None else [header for header in headers if header not in powers]
    blocks: dict[str, list[Block]] = defaultdict(list)
    notes, present = [], list[str]()
    for each in tables_in(source) if wanted or not powers else ():
        table = read_table(each, expect=[time, *(wanted or ())], name=name, decimal=decimal)
        present += table.names("register")[1] if _is_long(table) else table.headers
        remedy = "Add or rename the column" if time in table else _TIME_REMEDY
        table.require([time] if is_folder(source) or _is_long(table) else [time, *(wanted or ())], remedy)
        for block in _blocks(table, wanted, time, timezone, day_first):
            blocks[block.header].append(block)
        notes += table.notes
    name = name if hasattr(source, "iloc") else str(source)
    if missing := [header for header in wanted or () if header not in blocks]:
        raise InputError(Problem(name, no_column(missing, dict.fromkeys(present)), "Add or rename the column"))
    if powers:
        settings = {"time": time, "timezone": timezone, "day_first": day_first, "decimal": decimal, "stamp": "end"}
        entries = {key: value for key, value in settings.items() if value is not None} | dict(powers)
        measured = measure(
            source, read_layout(entries, kinds=dict.fromkeys(powers, "p_kw")), Finder(), name=name, standard=False
        )
        if len(measured.meters) > 1:
            raise InputError(Problem(name, "the table holds several meters or phases", "Give each its own column"))
        blocks |= {key: [Block(name, key, [0], measured.time, values)] for key, values in measured.values.items()}
        notes += [note for note in measured.notes if note not in notes]
    if not blocks:
        raise InputError(Problem(name, "there is no column besides the time", "Export the values too"))
    instants = common_time([block for some in blocks.values() for block in some], 1, name)
    values = {header: overlay(blocks[header], [0], instants)[0] for header in dict.fromkeys([*(wanted or ()), *blocks])}
    return Series(instants, values, name, tuple(merged_notes(notes)))


def _is_long(table: Table) -> bool:
    return "register" in table and "value" in table


def _blocks(
    table: Table, wanted: list[str] | None, time: str, timezone: str | None, day_first: bool | None
) -> list[Block]:
    if _is_long(table):
        series, present = table.names("register")
    else:
        series, present = (
            np.zeros(len(table), np.int64),
            [h for h in table.headers if h and header_key(h) != header_key(time)],
        )
    row_of = {header_key(header): row for row, header in enumerate(present)}
    found = [header for header in (present if wanted is None else wanted) if header_key(header) in row_of]
    instants = table.instants(time, timezone=timezone, day_first=day_first, series=series)
    join = Join(table, instants, series, int(series.max()) + 1, "Keep one row for each time")
    if not _is_long(table):
        return [
            Block(table.source, header, [0], join.time, join.matrix(header, unit_of_header(header) or "%"))
            for header in found
        ]
    values = join.matrix("value")
    return [Block(table.source, header, [0], join.time, values[[row_of[header_key(header)]]]) for header in found]
