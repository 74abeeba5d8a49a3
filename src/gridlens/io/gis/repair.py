"""Edits as a list of the cells to change in the user's tables, which a GIS joins on the name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gridlens.grid.edits import Edit, edited
from gridlens.grid.model import Grid
from gridlens.io.draft import Draft
from gridlens.io.gis.columns import NUMBERS, factor_of, header_of
from gridlens.io.gis.layers import Layer
from gridlens.io.spreadsheet import to_csv

_CHANGEABLE = {
    "line": ("lines", ("from_bus", "to_bus", "length_km", "r_ohm_per_km")),
    "transformer": ("transformers", ("tap_pos",)),
    "switch": ("switches", ("bus", "closed")),
    "customer": ("customers", ("bus", "phases")),
}


def change_list(layers: Mapping[str, Layer], draft: Draft, grid: Grid, edits: Sequence[Edit]) -> str:
    """Headers and units are the user's. A column that their table lacks goes by its standard name."""
    return to_csv(["table", "name", "column", "old", "new"], _changes(layers, draft, grid, edited(grid, edits)))


def _changes(layers: Mapping[str, Layer], draft: Draft, before: Grid, after: Grid) -> Iterator[list[Any]]:
    for kind, (plural, columns) in _CHANGEABLE.items():
        for i, row in enumerate(draft.rows[kind]):
            table = layers[kind].table
            old, new = (_cells(grid, plural, i, columns, row) for grid in (before, after))
            for column in old:
                if old[column] != new[column]:
                    values = [old[column], new[column]]
                    if column in NUMBERS:
                        values = [float(f"{value / factor_of(table, column):.9g}") for value in values]
                    yield [
                        "loads" if kind == "customer" else plural,
                        row["name"],
                        header_of(table, column) or column,
                        *values,
                    ]


def _cells(grid: Grid, plural: str, i: int, columns: Sequence[str], row: Mapping[str, Any]) -> dict[str, Any]:
    cells = {column: getattr(getattr(grid, plural), column)[i] for column in columns}
    cells |= {column: grid.buses.name[cell] for column, cell in cells.items() if column.endswith("bus")}
    if plural == "lines" and "r_ohm" in row:
        cells["r_ohm"] = cells.pop("r_ohm_per_km") * cells["length_km"]
        cells["x_ohm"] = grid.lines.x_ohm_per_km[i] * cells["length_km"]
    elif plural == "lines":
        cells["r_ohm_per_km"] *= row.get("parallel", 1)
    return cells
