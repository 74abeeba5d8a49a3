"""From tables of any shape to one matrix per quantity, by meter and time."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.io.folder import is_folder, merged_notes, tables_in
from gridlens.io.join import Block, common_time, overlay
from gridlens.io.meters.alignment import Part, best_aligned
from gridlens.io.meters.blocks import Finder, read_blocks
from gridlens.io.meters.columns import Column
from gridlens.io.meters.energy import is_counter
from gridlens.io.meters.layout import Layout
from gridlens.io.meters.measured import Measured
from gridlens.io.sheets import release_memory
from gridlens.io.table import TableSource, read_table
from gridlens.io.wording import counted, listing, no_column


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
        raise InputError(Problem(name, no_column(missing, headers), "Correct the name in the columns file"))
    raw = Measured(name, meters, common_time(every, len(meters), name), {}, dict(columns), merged_notes(notes))
    parts: dict[str, list[Part]] = defaultdict(list)
    for (quantity, (sign, _), energy), some in blocks.items():
        parts[quantity].append(Part(sign, "energy" if energy else "level", overlay(some, meters, raw.time)))
    parts = {quantity: _with_counters(quantity, some, layout, raw) for quantity, some in parts.items()}
    return best_aligned(raw, parts, layout.stamp, by_register)


def _with_counters(name: str, parts: list[Part], layout: Layout, raw: Measured) -> list[Part]:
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
