"""The headers that a table of elements may have, and reading its columns by them."""

from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.io.cells import phase_of
from gridlens.io.table import Table
from gridlens.io.wording import quoted

TEXTS = {
    "name": ("name", "id", "fid"),
    "bus": ("bus", "node", "bus_id", "node_id"),
    "from_bus": ("from_bus", "from", "from_node", "bus1", "bus_from", "node_from"),
    "to_bus": ("to_bus", "to", "to_node", "bus2", "bus_to", "node_to"),
    "hv_bus": ("hv_bus", "from_bus", "from"),
    "lv_bus": ("lv_bus", "to_bus", "to", "bus", "node"),
    "line": ("line",),
    "type": ("type", "line_type", "cable_type", "std_type"),
    "phases": ("phase", "phases"),
    "in_service": ("in_service",),
    "closed": ("closed", "state", "status"),
}
NUMBERS: dict[str, dict[str, float]] = {
    "x_m": dict.fromkeys(("x", "x_m", "lon", "longitude", "easting"), 1.0),
    "y_m": dict.fromkeys(("y", "y_m", "lat", "latitude", "northing"), 1.0),
    "vn_kv": {"vn_kv": 1.0, "voltage_kv": 1.0, "vn_v": 1e-3, "voltage_v": 1e-3},
    "length_km": {"length_km": 1.0, "length_m": 1e-3},
    # A shapefile cuts headers off after ten characters.
    **{
        f"{p}_per_km": dict.fromkeys((f"{p}_per_km", f"{p}/km", f"{p}_km", f"{p}_per_km"[:10]), 1.0)
        for p in ("r_ohm", "x_ohm", "r0_ohm", "x0_ohm", "c_nf")
    },
    "rating_a": {"rating_a": 1.0, "max_i_a": 1.0, "max_i_ka": 1e3},
    "sn_kva": {"sn_kva": 1.0, "kva": 1.0, "sn_mva": 1e3},
    "p_kw": {"p_kw": 1.0, "p_mw": 1e3},
    **{
        name: {name: 1.0}
        for name in (
            "r_ohm",
            "x_ohm",
            "parallel",
            "vm_pu",
            "vn_hv_kv",
            "vn_lv_kv",
            "vk_percent",
            "vkr_percent",
            "tap_pos",
            "tap_step_percent",
        )
    },
}
HEADERS = [header for spellings in (*TEXTS.values(), *NUMBERS.values()) for header in spellings]

_FLAGS = dict.fromkeys(("", "1", "true", "yes", "y", "closed", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "n", "open", "off"), False
)


def header_of(table: Table, column: str) -> str | None:
    """The table's own spelling."""
    return next((table.spelled(header) for header in TEXTS.get(column) or NUMBERS[column] if header in table), None)


def read_rows(table: Table, columns: tuple[str, ...]) -> list[dict[str, Any]]:
    """Each row's cells in the model's units, without those that are empty."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(table))]
    for column in columns:
        if not (header := header_of(table, column)):
            continue
        if column in NUMBERS:
            cells = (table.numbers(header) * factor_of(table, column)).tolist()
        else:
            code, names = table.names(header)
            meanings = [
                _meaning(table, column, header, name, int(np.argmax(code == i)))
                if column in ("in_service", "closed", "phases")
                else name
                for i, name in enumerate(names)
            ]
            cells = [meanings[i] if i >= 0 else np.nan for i in code]
        for row, cell in zip(rows, cells, strict=True):
            if cell == cell:
                row[column] = cell
    return rows


def factor_of(table: Table, column: str) -> float:
    return next((factor for header, factor in NUMBERS[column].items() if header in table), 1.0)


def _meaning(table: Table, column: str, header: str, cell: str, row: int) -> str | bool:
    # Under a header "phases", 1 and 3 may be a count as well as a phase.
    counts = header.lower() == "phases" and cell in ("1", "3")
    meaning = (None if counts else phase_of(cell)) if column == "phases" else _FLAGS.get(cell.lower())
    if meaning is None:
        remedy = "Write A, B, C or ABC" if column == "phases" else "Write true or false"
        raise InputError(
            Problem(table.source, f"{quoted(cell)} is unclear under {quoted(header)}", remedy, table.place(row))
        )
    return meaning
