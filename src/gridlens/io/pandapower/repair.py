"""Making edits in the user's own pandapower file."""

import json
from collections.abc import Iterable
from contextlib import suppress
from math import dist, isfinite
from typing import Any, assert_never

from gridlens.grid.edits import Edit, MoveCustomer, Reconnect, ScaleResistance, SetPhase, SetSwitch, SetTap
from gridlens.grid.model import Customers, Grid
from gridlens.io.pandapower.customers import customer_rows
from gridlens.io.pandapower.net import Net, entries_of, parse_table
from gridlens.io.pandapower.write import RESTING_MW, customer_tables

_NO_DRAWING = (ValueError, TypeError, LookupError, RecursionError)


def repaired_json(net: Net, grid: Grid, edits: Iterable[Edit]) -> str:
    document = net.document()
    draft, customers = _Draft(entries_of(document, net.source)), customer_rows(net)
    for edit in edits:
        match edit:
            case ScaleResistance(line, factor):
                draft.set("line", line, "r_ohm_per_km", float(draft.get("line", line, "r_ohm_per_km")) * factor)
            case Reconnect():
                _reconnect(draft, net, edit)
            case SetSwitch(switch, closed):
                draft.set(*_switch_cell(net, grid.switches.name[switch]), bool(closed))
            case SetTap(transformer, tap_pos):
                if (neutral := draft.get("trafo", transformer, "tap_neutral")) is None:
                    draft.set("trafo", transformer, "tap_neutral", neutral := 0)
                draft.set("trafo", transformer, "tap_pos", float(neutral) + float(tap_pos))
            case MoveCustomer(customer, bus):
                draft.set(*customers[customer], "bus", net["bus"].index[bus])
            case SetPhase(customer, phase):
                if not customers[customer][0].startswith("asymmetric"):
                    customers[customer] = _made_asymmetric(draft, *customers[customer], grid.customers, customer)
                _set_phase(draft, *customers[customer], phase)
            case _:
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
        if column not in table["columns"]:
            table.update(columns=[*table["columns"], column], data=[[*cells, None] for cells in table["data"]])
        table["data"][row][table["columns"].index(column)] = value
        self._changed.add(kind)
        # pandapower casts each column to its stated type, which would cut a fraction off.
        if isinstance(value, float) and isinstance(dtypes, dict) and "int" in str(dtypes.get(column)).lower():
            dtypes[column] = "float64"

    def append(self, kind: str, **cells: Any) -> int:
        self._entries[kind] = self._entries.get(kind) or customer_tables(Customers.empty())[kind]
        table = self._table(kind)
        table["index"].append(max(table["index"], default=-1) + 1)
        table["data"].append([None] * len(table["columns"]))
        for column, value in cells.items():
            self.set(kind, -1, column, value)
        return len(table["data"]) - 1

    def store(self) -> None:
        for kind in self._changed:
            self._entries[kind].update(_object=json.dumps(self._tables[kind], separators=(",", ":")), orient="split")

    def _table(self, kind: str) -> dict[str, Any]:
        if kind not in self._tables:
            self._tables[kind] = parse_table(self._entries[kind])
        return self._tables[kind]


def _switch_cell(net: Net, name: str) -> tuple[str, int, str]:
    """A switch that is not in the table of switches stands in for another element, and is named after it."""
    if name in net["switch"].names:
        return "switch", net["switch"].names.tolist().index(name), "closed"
    kind, _, name = name.partition(" ")
    return kind, net[kind].names.tolist().index(name), "in_service"


def _made_asymmetric(draft: _Draft, kind: str, row: int, customers: Customers, customer: int) -> tuple[str, int]:
    """Only the asymmetric tables know phases. The old row stays, out of service, so that no index changes."""
    generates = customers.kind[customer] == "generator"
    target = "asymmetric_sgen" if generates else "asymmetric_load"
    draft.set(kind, row, "in_service", False)
    scaling = draft.get(kind, row, "scaling")
    return target, draft.append(
        target,
        name=customers.name[customer],
        bus=draft.get(kind, row, "bus"),
        p_a_mw=float(customers.p_kw[customer]) / (-1000 if generates else 1000),
        q_a_mvar=float(draft.get(kind, row, "q_mvar") or 0) * (1 if scaling is None else float(scaling)),
        scaling=1.0,
        in_service=True,
        type="wye",
    )


def _set_phase(draft: _Draft, kind: str, row: int, phase: str) -> None:
    for column, resting in (("p_{}_mw", RESTING_MW), ("q_{}_mvar", 0.0)):
        total = sum(float(draft.get(kind, row, column.format(each)) or 0) for each in "abc") or resting
        for each in "abc":
            draft.set(kind, row, column.format(each), total if each == phase.lower() else 0.0)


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

    old_point, new_point = net.bus_points[[edit.old_bus, edit.new_bus]].tolist()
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
