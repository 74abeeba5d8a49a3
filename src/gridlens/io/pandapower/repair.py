"""Making edits in the user's own pandapower file."""

import json
from collections.abc import Iterable
from contextlib import suppress
from math import dist, isfinite
from typing import Any, assert_never

from gridlens.grid.edits import Edit, Reconnect, ScaleResistance
from gridlens.io.pandapower.net import Net, bus_points, parse_document, parse_table

_NO_DRAWING = (ValueError, TypeError, LookupError, RecursionError)


def repaired_json(net: Net, edits: Iterable[Edit]) -> str:
    document, entries = parse_document(net.to_json(), net.source)
    draft = _Draft(entries)
    for edit in edits:
        if isinstance(edit, ScaleResistance):
            draft.set(
                "line", edit.line, "r_ohm_per_km", float(draft.get("line", edit.line, "r_ohm_per_km")) * edit.factor
            )
        elif isinstance(edit, Reconnect):
            _reconnect(draft, net, edit)
        else:
            assert_never(edit)
    draft.store()
    return json.dumps(document, indent=2)


class _Draft:
    """The tables of a document. Those that are not changed keep their text."""

    def __init__(self, entries: dict[str, Any]) -> None:
        self._entries = entries
        self._tables: dict[str, dict[str, Any]] = {}
        self._changed: set[str] = set()

    def get(self, kind: str, row: int, column: str) -> Any:
        table = self._table(kind)
        return table["data"][row][table["columns"].index(column)] if column in table["columns"] else None

    def set(self, kind: str, row: int, column: str, value: Any) -> None:
        table, dtypes = self._table(kind), self._entries[kind].get("dtype")
        table["data"][row][table["columns"].index(column)] = value
        self._changed.add(kind)
        # pandapower casts each column to its stated type, which would cut a fraction off.
        if isinstance(value, float) and isinstance(dtypes, dict) and "int" in str(dtypes.get(column)).lower():
            dtypes[column] = "float64"

    def store(self) -> None:
        for kind in self._changed:
            self._entries[kind].update(_object=json.dumps(self._tables[kind], separators=(",", ":")), orient="split")

    def _table(self, kind: str) -> dict[str, Any]:
        if kind not in self._tables:
            self._tables[kind] = parse_table(self._entries[kind])
        return self._tables[kind]


def _reconnect(draft: _Draft, net: Net, edit: Reconnect) -> None:
    line = net["line"].index[edit.line]
    old_bus, new_bus = net["bus"].index[edit.old_bus], net["bus"].index[edit.new_bus]
    end = "from_bus" if draft.get("line", edit.line, "from_bus") == old_bus else "to_bus"
    draft.set("line", edit.line, end, new_bus)
    draft.set("line", edit.line, "length_km", float(edit.length_km))
    switches = net["switch"]
    for row, (kind, element) in enumerate(zip(switches.text("et"), switches.cells("element"), strict=True)):
        if kind == "l" and element == line and draft.get("switch", row, "bus") == old_bus:
            draft.set("switch", row, "bus", new_bus)

    old_point, new_point = bus_points(net)[[edit.old_bus, edit.new_bus]].tolist()
    if not all(map(isfinite, new_point)):
        return
    with suppress(*_NO_DRAWING):
        geo = draft.get("line", edit.line, "geo")
        shape = json.loads(geo) if isinstance(geo, str) else dict(geo)
        shape["coordinates"] = _redrawn(shape["coordinates"], old_point, new_point, end)
        draft.set("line", edit.line, "geo", json.dumps(shape) if isinstance(geo, str) else shape)
    with suppress(*_NO_DRAWING):
        row = net["line_geodata"].row_of[line]
        if net.entries["line_geodata"]["_class"] == "DataFrame":
            course = _redrawn(draft.get("line_geodata", row, "coords"), old_point, new_point, end)
            draft.set("line_geodata", row, "coords", course)


def _redrawn(course: list[list[float]], old_point: list[float], new_point: list[float], end: str) -> list[list[float]]:
    """A line may be drawn in either direction, so the end that moves is the one nearer to the old bus."""
    first, last = dist(course[0][:2], old_point), dist(course[-1][:2], old_point)
    moves = 0 if first < last else -1 if last < first else 0 if end == "from_bus" else -1
    course = list(course)
    course[moves] = [*new_point, *course[moves][2:]]
    return course
