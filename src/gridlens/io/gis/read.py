"""From tables of elements to a `Grid`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats
from gridlens.io.cells import folded
from gridlens.io.coordinates import Plane, to_lon_lat
from gridlens.io.draft import Draft, Row
from gridlens.io.gis.columns import header_of, read_rows
from gridlens.io.gis.layers import Layer
from gridlens.io.gis.repair import change_list
from gridlens.io.gridfile import GridFile
from gridlens.io.wording import quoted

SNAP_M = 0.5

_PER_KM = ("r_ohm_per_km", "x_ohm_per_km", "c_nf_per_km", "r0_ohm_per_km", "x0_ohm_per_km")
_OF_TYPE = (*_PER_KM, "rating_a")
_COLUMNS = {
    "bus": ("vn_kv", "x_m", "y_m", "in_service"),
    "line": ("from_bus", "to_bus", "length_km", *_OF_TYPE, "r_ohm", "x_ohm", "type", "parallel", "in_service"),
    "transformer": (
        "hv_bus",
        "lv_bus",
        "sn_kva",
        "vn_hv_kv",
        "vn_lv_kv",
        "vk_percent",
        "vkr_percent",
        "tap_pos",
        "tap_step_percent",
        "in_service",
    ),
    "customer": ("bus", "phases", "p_kw", "in_service"),
    "switch": ("bus", "line", "from_bus", "to_bus", "closed"),
    "source": ("bus", "vm_pu", "in_service"),
    "line_type": ("type", *_OF_TYPE),
}
_PLACED = {
    "line": {"from_bus": 0, "to_bus": -1},
    "transformer": {"lv_bus": 0},
    "customer": {"bus": 0},
    "source": {"bus": 0},
}
_USUAL_TRANSFORMER = {"vk_percent": 4.0, "vkr_percent": 1.0}
_USUAL_MV_KV = 20.0
_USUAL_X_OHM_PER_KM = 0.08


def read_layers(layers: Mapping[str, Layer], source: str, inputs: Sequence[Path], crs: str | None) -> GridFile:
    if not {"bus", "line"} <= layers.keys():
        remedy = "Give a pandapower, power-grid-model, OpenDSS or CGMES model, or tables named buses and lines"
        raise InputError(Problem(source, "there is no grid here", remedy))
    crs, draft = crs or layers["bus"].crs, Draft(source)
    rows = {kind: _named_rows(kind, layers[kind], draft) if kind in layers else [] for kind in _COLUMNS}
    _complete_from_shapes(rows, crs, draft)
    for bus in rows["bus"]:
        draft.add("bus", bus["name"], **bus)
    types = {(row.get("type") or row["name"]).casefold(): row for row in rows["line_type"]}
    for line in rows["line"]:
        _add_line(draft, line, types)
    for unit in rows["transformer"]:
        _add_transformer(draft, unit)
    for switch in rows["switch"]:
        ends = (
            {"kind": "line", "element": switch["line"]}
            if "line" in switch
            else {"kind": "bus", "element": switch.get("to_bus", "")}
        )
        draft.add("switch", switch["name"], **{"bus": switch.get("from_bus", "")} | switch | ends)
    for kind in ("customer", "source"):
        for row in rows[kind]:
            if row.get("in_service", True):
                draft.add(kind, row["name"], **row)
    for layer in layers.values():
        for note in layer.table.notes:
            draft.note(note.removesuffix("."))
    return draft.finish(inputs, lambda grid, edits: {"repairs.csv": change_list(layers, draft, grid, edits)}, crs)


def _named_rows(kind: str, layer: Layer, draft: Draft) -> list[Row]:
    table = layer.table
    if not layer.shapes and len(table):
        needed = [*_PLACED.get(kind, ()), *(["name"] if kind == "bus" and not header_of(table, "bus") else [])]
        table.require([column for column in needed if not header_of(table, column)])
    if kind == "line" and "length" in table and not header_of(table, "length_km") and not layer.shapes:
        raise InputError(
            Problem(table.source, "the unit of 'length' is not known", "Name the column length_m or length_km")
        )
    rows = read_rows(table, ("name", *_COLUMNS[kind], *(["bus"] if kind == "bus" else [])))
    for i, row in enumerate(rows):
        if kind == "bus" and "bus" in row:
            row["name"] = row.pop("bus")
        if "name" not in row and kind != "line_type":
            draft.note("Where names are missing, the row's number stands in", f"{kind} {i + 1}")
        row.setdefault("name", f"{kind} {i + 1}")
        row["shape"] = layer.shapes[i] if layer.shapes and np.isfinite(layer.shapes[i]).all() else np.empty((0, 2))
        if kind == "bus" and len(row["shape"]):
            row["x_m"], row["y_m"] = row["shape"][0]
    return rows


def _complete_from_shapes(rows: Mapping[str, list[Row]], crs: str | None, draft: Draft) -> None:
    """Give lines their drawn length, and elements that name no bus the one that they touch."""
    from scipy.spatial import KDTree  # Slow to import, and no other format needs it.

    placed = [bus for bus in rows["bus"] if "x_m" in bus and "y_m" in bus]
    points = np.array([[bus["x_m"], bus["y_m"]] for bus in placed]).reshape(-1, 2)
    drawn = [row for kind in _PLACED for row in rows[kind] if len(row["shape"])]
    if drawn:
        sizes = np.cumsum([len(points), *(len(row["shape"]) for row in drawn)])
        points, *shapes = np.split(_metres(np.vstack([points, *(row["shape"] for row in drawn)]), crs), sizes[:-1])
        for row, shape in zip(drawn, shapes, strict=True):
            row["shape"] = shape
    tree = KDTree(points)
    names = {folded(bus["name"]): bus["name"] for bus in rows["bus"]} | {
        bus["name"]: bus["name"] for bus in rows["bus"]
    }
    for kind, ends in _PLACED.items():
        for row in rows[kind]:
            for column, vertex in ends.items():
                if column not in row and len(row["shape"]):
                    near = tree.query_ball_point(row["shape"][vertex], SNAP_M)
                    near = [i for i in near if not placed[i].get("vn_kv", 0) > 1] or near
                    if len(near) == 1:
                        row[column] = placed[near[0]]["name"]
                    else:
                        message = f"it names no {column}, and {len(near)} buses lie within {SNAP_M} m"
                        draft.refuse(kind, row["name"], message, f"Fill in {column}")
                name = row.get(column, "")
                row[column] = names.get(name) or names.get(folded(name), name)
            if kind == "line" and len(row["shape"]) > 1:
                row.setdefault("length_km", np.hypot(*np.diff(row["shape"], axis=0).T).sum() / 1000)


def _metres(points: Floats, crs: str | None) -> Floats:
    """GeoJSON is in degrees unless it says otherwise, or cannot be."""
    if not crs and (np.abs(points) > (180, 90)).any():
        return points
    lon_deg, lat_deg = to_lon_lat(points[:, 0], points[:, 1], crs or "EPSG:4326")
    return np.column_stack(Plane(float(np.median(lon_deg)), float(np.median(lat_deg))).metres(lon_deg, lat_deg))


def _add_line(draft: Draft, line: Row, types: Mapping[str, Row]) -> None:
    line = types.get(line.get("type", "").casefold(), {}) | line
    if "r_ohm" in line and "r_ohm_per_km" not in line:
        z_ohm = complex(line["r_ohm"], line.get("x_ohm", 0))
        draft.add_line(line["name"], z_ohm, 0j, 0, line.pop("length_km", np.nan), **line)
        return
    if "r_ohm_per_km" not in line and "type" in line and line.get("in_service", True):
        draft.refuse(
            "line", line["name"], f"the type {quoted(line['type'])} has no impedance", "Add it to a table line_types"
        )
        line["r_ohm_per_km"] = 0
    if "x_ohm_per_km" not in line:
        line["x_ohm_per_km"] = _USUAL_X_OHM_PER_KM
        draft.note(f"Where a line has no reactance, {_USUAL_X_OHM_PER_KM} ohm per km was assumed", line["name"])
    parallel = np.float64(line.get("parallel", 1))
    together = {c: line[c] / parallel if "ohm" in c else line[c] * parallel for c in _OF_TYPE if c in line}
    draft.add("line", line["name"], **line | together)


def _add_transformer(draft: Draft, unit: Row) -> None:
    if missing := [column for column in _USUAL_TRANSFORMER if column not in unit]:
        draft.note("Assumed " + " and ".join(f"{c} = {_USUAL_TRANSFORMER[c]:g}" for c in missing), unit["name"])
    if "hv_bus" not in unit:
        unit["hv_bus"] = f"{unit['name']} MV"
        draft.add("bus", unit["hv_bus"], vn_kv=unit.get("vn_hv_kv", _USUAL_MV_KV))
    draft.add("transformer", unit["name"], **_USUAL_TRANSFORMER | unit)
