"""A grid that is being read, element by element."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.errors import Problem
from gridlens.grid.edits import Edit, edited
from gridlens.grid.model import (
    LOW_VOLTAGE_KV,
    Buses,
    Customers,
    Floats,
    Grid,
    Ints,
    Lines,
    Sources,
    Switches,
    Transformers,
)
from gridlens.io.connections import parts
from gridlens.io.gridfile import GridFile, Repairs, grid_file
from gridlens.io.omitted import STANDS_IN, Omitted
from gridlens.io.pandapower.write import to_pandapower_json
from gridlens.io.wording import listing, quoted, unique_name

Row = dict[str, Any]

_TABLES: dict[str, Any] = {
    "bus": Buses,
    "line": Lines,
    "transformer": Transformers,
    "switch": Switches,
    "source": Sources,
    "customer": Customers,
}
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("in_service", "closed", "tap_on_hv"), True),
    **dict.fromkeys(("c_nf_per_km", "pfe_kw", "i0_percent", "shift_deg", "tap_pos", "tap_step_percent", "p_kw"), 0.0),
    "vm_pu": 1.0,
    "kind": "load",
    "phases": "ABC",
}
_USUAL_LV_KV = 0.4
_USUAL_OHM_PER_KM = 0.3


def number(value: Any, default: float = np.nan) -> np.float64:
    """`default` for None, and NaN for anything else that is not a finite number."""
    try:
        parsed = np.float64(float(default if value is None else value))
    except (ValueError, TypeError, OverflowError):
        return np.float64(np.nan)
    return parsed if abs(parsed) < 1e15 else np.float64(np.nan)


class Draft:
    """Rows have the columns of the model's tables, and any others that their reader wants back for its repairs.

    They refer to each other by `key`, and keep their order in the grid. `name` is the key unless it is given.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.rows: dict[str, list[Row]] = {table: [] for table in _TABLES}
        self._omitted: list[tuple[str, list[str], bool]] = []
        self._notes: dict[str, list[str]] = defaultdict(list)
        self._problems: dict[tuple[str, str, str], list[str]] = defaultdict(list)

    def add(self, table: str, key: str, /, **cells: Any) -> Row:
        self.rows[table].append(row := {"key": key, "name": key, **cells})
        return row

    def add_line(self, key: str, z_ohm: complex, z0_ohm: complex, c_nf: float, length_km: float, **cells: Any) -> None:
        """From the whole line's impedances."""
        if not length_km > 0:
            length_km = max(abs(z_ohm) / _USUAL_OHM_PER_KM, 1e-6) if np.isfinite(z_ohm) else 1.0
            self.note(
                f"Where a line has no length, {_USUAL_OHM_PER_KM} ohm per km was assumed", cells.get("name") or key
            )
        z0_ohm = z0_ohm or complex(np.nan, np.nan)
        totals = {"r_ohm": z_ohm.real, "x_ohm": z_ohm.imag, "r0_ohm": z0_ohm.real, "x0_ohm": z0_ohm.imag, "c_nf": c_nf}
        self.add("line", key, length_km=length_km, **{f"{c}_per_km": v / length_km for c, v in totals.items()}, **cells)

    def omit(
        self, kind: str, name: str, rated_kv: Mapping[str, float], cut: Collection[str], *, supported: bool = True
    ) -> None:
        """An element that a `Grid` has no table for, with the voltage of each of its buses, also those `cut` off.

        If it starts above low voltage, sources stand in for it. They are of no use where it is not `supported`.
        """
        buses = sorted(rated_kv, key=lambda bus: -rated_kv[bus])
        if not buses or buses[0] in cut:
            return
        buses = [bus for bus in buses if bus not in cut]
        feeds = rated_kv[buses[0]] > LOW_VOLTAGE_KV
        self._omitted.append((f"{kind} {quoted(name)}", buses, feeds and supported))
        if feeds and supported:
            self.note(STANDS_IN.format(kind), name)
        for i, bus in enumerate(buses[1:] if feeds else (), 1):
            if all(source["bus"] != bus for source in self.rows["source"]):
                self.add("source", f"{kind} {name}.{i}", bus=bus)

    def note(self, message: str, *names: str) -> None:
        self._notes[message] += names

    def refuse(self, kind: str, name: str, message: str, remedy: str = "Correct it in the model") -> None:
        self._problems[kind, message, remedy].append(name)

    def zones(self) -> dict[str, int]:
        """For each bus, a label that it shares with those that lines and switches tie it to, open or closed."""
        row_of = {row["key"]: i for i, row in enumerate(self.rows["bus"])}
        ties = [(row["from_bus"], row["to_bus"]) for row in self.rows["line"]]
        ties += [(row["bus"], row["element"]) for row in self.rows["switch"] if row["kind"] == "bus"]
        ends = np.array([[row_of.get(bus, -1) for bus in tie] for tie in ties], np.int64).reshape(-1, 2).T
        label = parts(ends, len(self.rows["bus"]))
        return {key: int(label[row]) for key, row in row_of.items()}

    def finish(self, inputs: Iterable[Path], own_repairs: Repairs, crs: str | None) -> GridFile:
        """Raises all mistakes at once. `own_repairs` writes edits in the format that is being read."""
        self._complete()
        grid = Grid(*(self._table(table) for table in _TABLES))
        problems = [
            Problem(self.source, message, remedy, f"{kind} {listing(dict.fromkeys(names))}")
            for (kind, message, remedy), names in self._problems.items()
        ]
        notes = [
            f"{note} ({listing(dict.fromkeys(names))})." if names else f"{note}." for note, names in self._notes.items()
        ]

        def repairs(model: Grid, edits: Sequence[Edit]) -> dict[str, str]:
            return {"repaired.json": to_pandapower_json(edited(model, edits)), **own_repairs(model, edits)}

        row_of = {row["key"]: i for i, row in enumerate(self.rows["bus"])}
        omitted = [
            Omitted(place, [row_of.get(bus, -1) for bus in buses], feeds) for place, buses, feeds in self._omitted
        ]
        return grid_file(grid, self.source, inputs, notes, problems, omitted, repairs, crs)

    def _complete(self) -> None:
        """Rated voltages spread from buses and windings that have one. With no source, the transformers are fed."""
        zones, buses, units = self.zones(), self.rows["bus"], self.rows["transformer"]
        known = [(unit[f"{side}_bus"], unit.get(f"vn_{side}_kv")) for unit in units[::-1] for side in ("hv", "lv")]
        known += [(bus["key"], bus.get("vn_kv")) for bus in buses]
        rated_kv = {zones[bus]: kv for bus, kv in known if bus in zones and number(kv) > 0}
        for bus in buses:
            if np.isnan(number(bus.get("vn_kv"))):
                bus["vn_kv"] = rated_kv.get(zones[bus["key"]], _USUAL_LV_KV)
                if zones[bus["key"]] not in rated_kv:
                    self.note(f"Where nothing gives a bus's rated voltage, {_USUAL_LV_KV} kV was assumed", bus["name"])
        of_bus = {bus["key"]: bus["vn_kv"] for bus in buses}
        for unit in units:
            for side in ("hv", "lv"):
                if np.isnan(number(unit.get(f"vn_{side}_kv"))):
                    unit[f"vn_{side}_kv"] = of_bus.get(unit[f"{side}_bus"])
        if not self.rows["source"]:
            fed = {zones[unit["lv_bus"]] for unit in units if unit["lv_bus"] in zones}
            for unit in units:
                if unit["hv_bus"] in zones and zones[unit["hv_bus"]] not in fed:
                    fed.add(zones[unit["hv_bus"]])
                    self.add("source", f"above {unit['name']}", bus=unit["hv_bus"])
                    self.note("The model has no source, so one was put above its transformers", unit["name"])

    def _table(self, table: str) -> Any:
        rows, empty = self.rows[table], _TABLES[table].empty()
        for key, count in Counter(row["key"] for row in rows).items():
            if count > 1:
                self.refuse(table, key, "the name is used more than once", "Give each element its own")
        uses = Counter(row["name"] for row in rows)
        taken = {name for name, count in uses.items() if name and count == 1}
        for row in rows:
            if not row["name"] or uses[row["name"]] > 1:
                row["name"] = unique_name(row["key"], table, taken)
                self.note("Where names are missing or repeat, the id stands in", row["name"])
        columns: dict[str, Any] = {}
        for field in fields(empty):
            cells: Any = [row.get(field.name, _DEFAULTS.get(field.name)) for row in rows]
            if field.type == Ints:
                cells = self._resolved(table, field.name)
            elif field.type == Floats:
                cells = [number(cell) for cell in cells]
                cells = np.nan_to_num(cells, nan=_DEFAULTS.get(field.name, np.nan)).tolist()
            columns[field.name] = np.array(cells, getattr(empty, field.name).dtype)
        return _TABLES[table](**columns)

    def _resolved(self, table: str, column: str) -> list[int]:
        kinds = ("bus", "line", "transformer") if column == "element" else ("bus",)
        row_of = {(kind, row["key"]): i for kind in kinds for i, row in enumerate(self.rows[kind])}
        targets = [(row["kind"] if column == "element" else "bus", row[column]) for row in self.rows[table]]
        dangling = [
            (row, target) for row, target in zip(self.rows[table], targets, strict=True) if target not in row_of
        ]
        missing = listing(dict.fromkeys(key for _, (_, key) in dangling))
        for row, (kind, _) in dangling:
            message = f"{column} refers to {kind} {missing}, which does not exist"
            self.refuse(table, row["name"], message, "Correct or remove it")
        return [row_of.get(target, -1) for target in targets]
