"""From tables of any shape to one matrix per quantity, by meter and time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats, Ints
from gridlens.io.folder import is_folder, merged_notes, tables_in
from gridlens.io.join import Block, common_time, overlay
from gridlens.io.meters import intervals
from gridlens.io.meters.blocks import Finder, Meter, read_blocks
from gridlens.io.meters.columns import Column
from gridlens.io.meters.energy import is_counter, mean_power
from gridlens.io.meters.layout import Layout
from gridlens.io.sheets import release_memory
from gridlens.io.table import TableSource, read_table
from gridlens.io.times import Times
from gridlens.io.wording import counted, listing

_CLEAR_LEAD = 4.0


@dataclass(frozen=True, slots=True)
class Measured:
    """`values` has a row per meter and a column per time, with power in kW whatever the table held.

    `stamp` is the end of its interval that a time was taken to mark.
    """

    source: str
    meters: list[Meter]
    time: Times
    values: dict[str, Floats]
    columns: dict[str, list[Column]]
    notes: list[str]
    stamp: str = "start"


@dataclass(frozen=True, slots=True)
class _Part:
    """One of the matrices that add up to a quantity."""

    sign: int
    form: str
    values: Floats


def measure(
    source: TableSource,
    layout: Layout,
    finder: Finder,
    *,
    name: str,
    standard: bool = True,
    besides: TableSource = None,
) -> Measured:
    """Read a table or a folder. `name` is what messages call a DataFrame; for `standard`, see `read_blocks`."""
    blocks: dict[tuple[str, tuple[int, int], bool], list[Block]] = defaultdict(list)
    columns: dict[str, list[Column]] = defaultdict(list)
    notes, empty, by_register = [], [], False
    for each in tables_in(source, besides=besides):
        table = read_table(
            each, expect=layout.headers(), name=name, decimal=layout.decimal, allow_empty=is_folder(source)
        )
        if not len(table):
            empty.append(Path(table.source).name)
            continue
        for column, block in read_blocks(table, layout, finder, in_folder=is_folder(source), standard=standard):
            blocks[column.name, column.term, column.unit.endswith("h")].append(block)
            columns[column.name].append(column)
            by_register |= column.header not in table
        notes += table.notes
    name, headers, rows = str(source) if is_folder(source) else table.source, table.headers, len(table)
    del table
    release_memory(rows)
    if empty:
        notes.append(f"Set aside {counted(len(empty), 'file')} with no rows ({listing(empty)}).")
    every = [block for some in blocks.values() for block in some]
    meters = sorted({meter for block in every for meter in block.keys})
    if not meters:
        return Measured(name, [], np.empty(0, "datetime64[ns]"), {}, {}, merged_notes(notes))
    found = {(quantity, index) for quantity, (_, index), _ in blocks}
    if missing := [
        t.pattern for key, q in layout.mapped.items() for i, t in enumerate(q.terms) if (key, i) not in found
    ]:
        message = f"there is no column {listing(missing, 20)}; it has {listing(filter(None, headers), 12)}"
        raise InputError(Problem(name, message, "Correct the name in the columns file"))
    raw = Measured(name, meters, common_time(every, len(meters), name), {}, dict(columns), merged_notes(notes))
    parts: dict[str, list[_Part]] = defaultdict(list)
    for (quantity, (sign, _), energy), some in blocks.items():
        parts[quantity].append(_Part(sign, "energy" if energy else "level", overlay(some, meters, raw.time)))
    parts = {quantity: _with_counters(quantity, some, layout, raw) for quantity, some in parts.items()}
    return _best_aligned(raw, parts, layout.stamp, by_register)


def _with_counters(name: str, parts: list[_Part], layout: Layout, raw: Measured) -> list[_Part]:
    if not (energies := [part.values for part in parts if part.form == "energy"]):
        return parts
    counter = layout.mapped[name].counter if name in layout.mapped else None
    if counter is None:
        headers = listing(dict.fromkeys(column.header for column in raw.columns[name]), 4)
        if (counter := is_counter(energies)) is None:
            message = f"the values of {headers} may be a counter or the energy of each interval"
            raise InputError(Problem(raw.source, message, f"Give {name} counter = true or false in the columns file"))
        raw.notes.append(f"Read {headers} as {'a counter' if counter else 'the energy of each interval'}.")
    return [replace(part, form="counter") if counter and part.form == "energy" else part for part in parts]


@np.errstate(over="ignore", invalid="ignore")  # Placeholders such as 1e308 are set aside later.
def _best_aligned(raw: Measured, parts: Mapping[str, list[_Part]], stamp: str | None, by_register: bool) -> Measured:
    """Where it matters which end of an interval a time marks, and nobody says, the physics does."""
    first = _as_power(raw, parts, stamp or "start", by_register)
    steps = {name: intervals.steps_s(values, raw.time) for name, values in first.values.items()}
    pair = [~np.isnan(np.fmax.reduce(first.values[name])) for name in ("p_kw", "v_volt") if name in parts]
    step_s = intervals.common_step_s(steps, staggered=len(pair) == 2 and not (pair[0] & pair[1]).any())
    has_counter = any(part.form == "counter" for some in parts.values() for part in some)
    options = [first]
    if not stamp and (step_s or has_counter) and len(pair) == 2:
        options.append(_as_power(raw, parts, "end", by_register))
    as_read = list(options)
    if step_s:
        options = [_resampled(option, steps, step_s) for option in options]
        if len(pair) == 2 and steps["v_volt"].max() >= step_s > steps["p_kw"].max():
            note = "Took the voltages as readings of one moment, not as means over their longer interval."
            options += [replace(option, notes=[*option.notes, note]) for option in as_read]
    if len(options) == 1:
        return options[0]
    scores = np.array([intervals.coupling(option.values["p_kw"], option.values["v_volt"]) for option in options])
    best = options[scores.argmax() if scores.max() > scores[0] + _CLEAR_LEAD else 0]
    if not stamp:
        shown = np.ptp(scores) > _CLEAR_LEAD
        reason = "as voltage follows power best so" if shown else 'unless the columns file sets stamp = "end"'
        best.notes.append(f"Times were taken to mark the {best.stamp} of their interval, {reason}.")
    return best


def _as_power(raw: Measured, parts: Mapping[str, list[_Part]], stamp: str, by_register: bool) -> Measured:
    values, notes = {}, list(raw.notes)
    for name, some in parts.items():
        powers, unknown = [], 0
        for part in _tariffs_merged(some) if by_register else some:
            power = part.values
            if part.form != "level":
                power, lost = mean_power(power, raw.time, counter=part.form == "counter", at_end=stamp == "end")
                unknown += lost
            powers.append(power if part.sign > 0 else -power)
        values[name] = powers[0] if len(powers) == 1 else _total(powers)
        if unknown:
            notes.append(f"Set aside {counted(unknown, 'step')} of a counter across a gap or a reset.")
    return replace(raw, values=values, notes=notes, stamp=stamp)


def _tariffs_merged(parts: Sequence[_Part]) -> list[_Part]:
    """A table with a row per register has, for each interval, only the row of the tariff that was in force."""
    groups = defaultdict(list)
    for i, part in enumerate(parts):
        groups[part.sign, part.form, i if part.form == "counter" else 0].append(part.values)
    return [
        _Part(sign, form, np.where(np.isnan(some).all(axis=0), np.nan, np.nansum(some, axis=0)))
        for (sign, form, _), some in groups.items()
    ]


def _total(parts: Sequence[Floats]) -> Floats:
    """A part that a meter never reports, such as export, is zero. One that is only missing makes the sum unknown."""
    reported = [~np.isnan(part).all(axis=1, keepdims=True) for part in parts]
    total = sum(np.where(is_reported, part, 0) for part, is_reported in zip(parts, reported, strict=True))
    return np.where(np.any(reported, axis=0), total, np.nan)


def _resampled(measured: Measured, steps: Mapping[str, Ints], step_s: int) -> Measured:
    at_end, values, notes = measured.stamp == "end", {}, list(measured.notes)
    stamps = intervals.windows(measured.time, step_s, at_end=at_end)
    for name, matrix in measured.values.items():
        if name == "v_volt":
            # An outage stays one, and is not averaged into a low voltage.
            outage = intervals.averaged(
                np.abs(np.sign(matrix)), measured.time, steps[name], stamps, step_s, at_end=at_end
            )
        values[name] = intervals.averaged(matrix, measured.time, steps[name], stamps, step_s, at_end=at_end)
        if name == "v_volt":
            values[name][outage < 1 - 1e-9] = 0
        if (lost := np.isnan(values[name]).all(axis=1) & ~np.isnan(matrix).all(axis=1)).any():
            notes.append(f"Set aside {name} of {counted(lost.sum(), 'meter')} with a longer or no regular interval.")
    minutes = sorted({int(step) / 60 for some in steps.values() for step in some if 0 < step <= step_s})
    notes.append(
        f"Averaged readings of {' and '.join(f'{m:g}' for m in minutes)} minutes over {step_s / 60:g} minutes."
    )
    return replace(measured, time=stamps, values=values, notes=notes)
