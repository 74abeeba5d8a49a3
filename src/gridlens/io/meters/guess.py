"""Drafting a columns file from the words and units in an export's headers. Nothing is read by a draft unasked."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from gridlens.errors import InputError
from gridlens.io.meters.columns import CLOCK, key_columns, quantity_columns
from gridlens.io.meters.headers import known_unit, unit_in
from gridlens.io.meters.layout import Layout
from gridlens.io.table import Table

UNKNOWN_UNIT = "?"

_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]+\d{1,4}")
_KEY_WORDS = {
    "meter": r"\bean\b|mpan|zählpunkt|messlokation|merilno mesto|\bcups\b|\bprm\b|\bnmi\b|serial"
    r"|^(meter|zähler|customer|kunde|bus|node|knoten)[\W_]?(id|n\w+)?$|^id$",
    "register": r"^(register|obis|channel|kanal|quantity|variable|signal)",
    "value": r"^(value|volume|wert|reading)",
    "unit": r"^(unit|einheit|eenheid)$",
}
# Pairs of import and export, and the first that fits is taken. So the grid's own come before the household's.
_DIRECTIONS = {
    "p_kw": [
        (
            r"import|offtake|bezug|afname|soutir|whin\b|\bp ?\+|1\.8\.\d",
            r"export|inject|einspeis|teruglever|whout\b|\bp ?-|2\.8\.\d",
        ),
        (r"\ba ?\+", r"\ba ?-"),
        (r"netz|grid", "^$"),
        (r"electricity|consum|verbrauch|power|leistung|energ|^p\b", r"return|deliver"),
    ],
    "q_kvar": [(r"\bq ?\+|3\.8\.\d", r"\bq ?-|4\.8\.\d"), (r"reactive|blind|^q\b", "^$")],
    "v_volt": [(r"volt|spann|tension|phv|^[uv]\b", "^$")],
}
_OFF_GRID = re.compile(r"akku|batt|\bdc|status|gas", re.IGNORECASE)
_PHASE = re.compile(r"(?<=phs)[ABC]\b|(?<![a-z])L[123](?!\d)|(?<=phase.)[ABC123]\b", re.IGNORECASE)


def draft_columns(table: Table, layout: Layout) -> dict[str, Any]:
    """The entries that the table needs beyond its standard headers."""
    table.read_subheaders()
    keys, entries = key_columns(table, layout), dict[str, Any]()
    headers = [header for header in table.headers if header and table.headers.count(header) == 1]
    if "time" not in keys and (
        dates := [i for i, header in enumerate(headers) if _DATE.match(table.first_cell(header))]
    ):
        date, *others = headers[dates[0] : dates[0] + 2]
        apart = others and CLOCK.fullmatch(table.first_cell(others[0]))
        entries["time"] = [date, *others] if apart else date
    for key, words in _KEY_WORDS.items():
        if key not in keys and (key != "meter" or "bus" not in keys):
            entries |= [(key, header) for header in headers if re.search(words, header, re.IGNORECASE)][:1]
    named = keys | {key: (header,) for key, header in entries.items()}
    if {"register", "value"} <= named.keys():
        code, registers = table.names(named["register"][0])
        unit_code, spellings = table.names(named["unit"][0]) if "unit" in named else (np.zeros(len(table), int), [""])
        units = {register: [*spellings, ""][unit_code[np.argmax(code == i)]] for i, register in enumerate(registers)}
    else:
        entries = {key: value for key, value in entries.items() if key in ("time", "meter")}
        taken = {table.spelled(own[0]) for own in keys.values()}
        units = {
            header: table.units.get(header, "")
            for header in headers
            if header not in taken and _has_numbers(table, header)
        }
    standard = quantity_columns(table, layout, units, wide=not {"bus", "meter"} & named.keys(), standard=True)
    units = {header: unit for header, unit in units.items() if all(column.header != header for column in standard)}
    for name in _DIRECTIONS:
        if all(column.name != name for column in standard) and (entry := _entry(name, units)):
            entries[name] = entry
    return entries


def _has_numbers(table: Table, header: str) -> bool:
    with suppress(InputError):
        return not np.isnan(table.numbers(header)).all()
    return bool(re.match(r"[-+]?\d", table.first_cell(header))) and not _DATE.match(table.first_cell(header))


def _entry(name: str, units: Mapping[str, str]) -> dict[str, Any] | None:
    written = {header: unit or unit_in(header) for header, unit in units.items() if not _OFF_GRID.search(header)}
    fitting = {header: unit for header, unit in written.items() if not unit or known_unit(name, unit)}
    for inward, outward in _DIRECTIONS[name]:
        exports = [header for header in fitting if re.search(outward, header, re.IGNORECASE)]
        imports = [
            header
            for header in fitting
            if re.search(inward, header.replace("_", " "), re.IGNORECASE) and header not in exports
        ]
        if not imports and not exports:
            continue
        unit = fitting[(imports or exports)[0]]
        imports, exports = (
            list(dict.fromkeys(_PHASE.sub("{phase}", h) for h in some if fitting[h] == unit))
            for some in (imports, exports)
        )
        if not exports and not re.search(_DIRECTIONS["p_kw"][0][0], imports[0], re.IGNORECASE):
            return {"column": imports[0], "unit": known_unit(name, unit) or ("V" if name == "v_volt" else UNKNOWN_UNIT)}
        sides = {side: some for side, some in (("import", imports), ("export", exports)) if some}
        return {**sides, "unit": known_unit(name, unit) or UNKNOWN_UNIT}
    return None
