"""Laying one table out by meter and time, whether it is long, wide or has a row per register."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Flags
from gridlens.io.cells import Codes, distinct, phase_of, recoded
from gridlens.io.join import Block, Join
from gridlens.io.meters.clocks import on_common_clock
from gridlens.io.meters.columns import Column, key_columns, quantity_columns
from gridlens.io.meters.layout import Layout
from gridlens.io.table import Table
from gridlens.io.wording import counted, listing, no_column, quoted

COLUMNS_REMEDY = (
    "A meter table needs time, bus (or meter), p_kw and v_volt. Rename the columns, or map them in a TOML file given "
    "with --columns, which `gridlens inspect` drafts"
)
_CONFLICT_REMEDY = (
    "Keep one row per meter and time. If these are different meters, tell them apart in a column meter, "
    "or map the column that does as `meter` in the columns file"
)


class Meter(NamedTuple):
    """One phase of a meter, or its total. `bus` is the row of a grid's bus."""

    bus: int
    phase: str
    name: str


class Finder:
    """Says which meter is meant. This one knows no grid, and takes every name as it comes."""

    needs_names = False

    def find(self, bus: str, meter: str, phase: str) -> Meter | None:
        return Meter(0, phase, " ".join(filter(None, (bus, meter))))

    def set_aside(self, table: Table, rows: Flags) -> None:
        """Hears of the rows of meters that it did not find."""


def read_blocks(
    table: Table, layout: Layout, finder: Finder, *, in_folder: bool, standard: bool
) -> Iterator[tuple[Column, Block]]:
    """`standard` is whether headers that are not mapped count too. In a folder, a file's name may be its meter's."""
    table.read_subheaders()
    keys = key_columns(table, layout)
    if not in_folder:
        table.require([headers[0] for headers in layout.keys.values()], "Correct the name in the columns file")
    code, identities = _identities(table, keys)
    named = "bus" in keys or "meter" in keys
    if "register" in keys:
        units = {register: unit for *_, register, unit in identities if register}
        if mixed := {register for *_, register, unit in identities if units.get(register, unit) != unit}:
            raise InputError(
                Problem(table.source, f"{listing(sorted(mixed))} comes in several units", "Convert it to one")
            )
    else:
        taken = {table.spelled(header) for headers in keys.values() for header in headers}
        units = {header: table.units.get(header, "") for header in table.headers if header and header not in taken}
    columns = quantity_columns(table, layout, units, wide=not named, standard=standard)
    _require(table, keys, columns, nameless=finder.needs_names and not in_folder and not named)

    file_meter = Path(table.source).name.removesuffix(".gz").rpartition(".")[0] if in_folder and standard else ""
    wide = not named and all(column.meter for column in columns)
    used, found = {column.header for column in columns}, list[tuple[Meter, str] | None]()
    for i, (bus, name, spelled, register, _) in enumerate(identities):
        if (phase := phase_of(spelled)) is None:
            message, place = f"{quoted(spelled)} is not a phase", table.place(int(np.argmax(code == i)))
            raise InputError(Problem(table.source, message, "Write A, B or C, or nothing for all three", place))
        meter = Meter(0, phase, "") if wide else finder.find(bus, name if named else file_meter, phase)
        found.append((meter, register) if meter else None)
    if None in found:
        finder.set_aside(table, np.array([each is None for each in found])[code])
    series = sorted({each for each in found if each and ("register" not in keys or each[1] in used)})
    position = {each: i for i, each in enumerate(series)}
    if others := {each[1] for each in found if each and each not in position}:
        count = np.array([bool(each) and each not in position for each in found])[code].sum()
        table.notes.append(
            f"Set aside {counted(count, 'row')} of registers that are not mapped ({listing(sorted(others))})."
        )
    if not series:
        return
    of_row = recoded(code, [position.get(each, -1) if each else -1 for each in found])
    instants = table.instants(keys["time"], timezone=layout.timezone, day_first=layout.day_first, series=of_row)
    join = Join(
        table, on_common_clock(instants, of_row, table, always=in_folder), of_row, len(series), _CONFLICT_REMEDY
    )
    del code, of_row, instants  # Each is as long as the table.
    by_register = join.matrix(keys["value"][0]) if "register" in keys else None
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, (_, register) in enumerate(series):
        rows_of[register].append(row)
    for column in columns:
        rows = rows_of["" if by_register is None else column.header]
        meters = [_of_column(series[row][0], column, finder) for row in rows]
        if rows and None not in meters:
            values = join.matrix(column.header, column.unit) if by_register is None else by_register[rows]
            if column.factor != 1:
                values *= column.factor
            yield column, Block(table.source, column.header, meters, join.time, values)


def _of_column(meter: Meter, column: Column, finder: Finder) -> Meter | None:
    if column.meter:
        return finder.find("", column.meter, column.phase or meter.phase)
    return meter._replace(phase=column.phase) if column.phase else meter


def _require(table: Table, keys: Mapping[str, tuple[str, ...]], columns: Sequence[Column], *, nameless: bool) -> None:
    missing = [] if "time" in keys else ["time"]
    if nameless and not any(column.meter for column in columns):
        missing.append("bus")
    if missing or not columns:
        missing += [name for name in ("p_kw", "v_volt") if all(column.name != name for column in columns)]
        raise InputError(Problem(table.source, no_column(missing, table.headers), COLUMNS_REMEDY))


def _identities(table: Table, keys: Mapping[str, tuple[str, ...]]) -> tuple[Codes, list[tuple[str, ...]]]:
    """The distinct combinations of bus, meter, phase, register and unit, and each row's."""
    code: Codes | None = None
    combinations: list[tuple[str, ...]] = [()]
    for key in ("bus", "meter", "phase", "register", "unit"):
        if key not in keys:
            combinations = [(*earlier, "") for earlier in combinations]
            continue
        own, names = table.names(keys[key][0])
        names = [*names, ""]
        if code is None and own.min() >= 0:
            code, pairs = own, list(range(len(names) - 1))
        else:
            code, found = distinct(
                pa.array((0 if code is None else code.astype(np.int64)) * len(names) + own % len(names))
            )
            pairs = found.to_pylist()
        combinations = [(*combinations[pair // len(names)], names[pair % len(names)]) for pair in pairs]
    return np.zeros(len(table), np.int32) if code is None else code, combinations
