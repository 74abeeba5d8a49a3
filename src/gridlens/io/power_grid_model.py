"""power-grid-model's JSON, as `json_serialize` writes an input data set."""

import json
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, assert_never

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.edits import Edit, MoveCustomer, Reconnect, ScaleResistance, SetPhase, SetSwitch, SetTap
from gridlens.grid.model import Grid
from gridlens.io.cells import as_name
from gridlens.io.draft import Draft, Row, number
from gridlens.io.gridfile import GridFile
from gridlens.io.impedances import sequence_values

_CUSTOMERS = {"sym_load": "load", "asym_load": "load", "sym_gen": "generator", "asym_gen": "generator", "shunt": "load"}
_OMITTED = {"three_winding_transformer": ("node_1", "node_2", "node_3"), "generic_branch": ("from_node", "to_node")}
_REMEDY = "Save the input data set with power_grid_model.utils.json_serialize_to_file"


def read_power_grid_model(document: dict[str, Any], path: Path, crs: str | None) -> GridFile:
    """Elements go by an extra attribute `name`, or else by their id. Nodes may have extra attributes `x` and `y`."""
    data, draft = _components(document, str(path)), Draft(str(path))
    rated_kv = {}
    for node in data.get("node", ()):
        key, name = _identity(node)
        rated_kv[key] = number(node.get("u_rated")) / 1000
        draft.add("bus", key, name=name, vn_kv=rated_kv[key], x_m=node.get("x"), y_m=node.get("y"))
    for component, elements in data.items():
        for index, element in enumerate(elements):
            key, name = _identity(element)
            common: Row = {"name": name, "origin": (component, index)}
            if component in ("line", "asym_line", "link", "transformer"):
                _add_branch(draft, component, key, element, common)
            elif component in _OMITTED:
                nodes = {end: as_name(element.get(end)) for end in _OMITTED[component]}
                cut = [node for end, node in nodes.items() if number(element.get(end.replace("node", "status"))) == 0]
                draft.omit(component, name, {node: rated_kv.get(node, 0) for node in nodes.values()}, cut)
            elif component == "source" and number(element.get("status")) != 0:
                draft.add("source", key, bus=as_name(element.get("node")), vm_pu=element.get("u_ref"), **common)
            elif component in _CUSTOMERS and number(element.get("status")) != 0:
                p_w, q_var = _per_phase(element, "p_specified"), _per_phase(element, "q_specified")
                carrying = "".join(phase for phase, p, q in zip("ABC", p_w, q_var, strict=True) if p or q)
                common |= {"kind": _CUSTOMERS[component], "phases": carrying if component.startswith("asym") else "ABC"}
                p_kw = sum(p_w) / (-1000 if component.endswith("gen") else 1000)
                draft.add("customer", key, bus=as_name(element.get("node")), p_kw=p_kw, **common)

    def repairs(_: Grid, edits: Sequence[Edit]) -> dict[str, str]:
        repaired = document | {"attributes": {}, "data": _repaired(data, draft, edits)}
        return {"repaired.pgm.json": json.dumps(repaired, indent=1)}

    return draft.finish([path], repairs, crs)


def _components(document: dict[str, Any], source: str) -> dict[str, list[Row]]:
    if document.get("type") != "input" or document.get("is_batch") or document.get("version") != "1.0":
        raise InputError(
            Problem(source, "this is not a single power-grid-model input data set of version 1.0", _REMEDY)
        )
    try:
        return {
            component: [
                row if isinstance(row, dict) else dict(zip(document["attributes"][component], row, strict=True))
                for row in rows
            ]
            for component, rows in document["data"].items()
        }
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(Problem(source, "the data do not match their attributes", _REMEDY)) from error


def _identity(element: Row) -> tuple[str, str]:
    return as_name(element.get("id")), as_name(element.get("name", element.get("id")))


def _per_phase(element: Row, attribute: str) -> list[float]:
    value = element.get(attribute)
    parts = value if isinstance(value, list) and len(value) == 3 else [number(value) / 3] * 3
    return np.nan_to_num([number(part) for part in parts]).tolist()


def _add_branch(draft: Draft, component: str, key: str, element: Row, common: Row) -> None:
    def value(attribute: str, default: float = np.nan) -> np.float64:
        return number(element.get(attribute), default)

    ends = {end: as_name(element.get(f"{end}_node")) for end in ("from", "to")}
    closed = {end: bool(value(f"{end}_status") != 0) for end in ends}
    if component == "link":
        common |= {"statuses": ["from_status", "to_status"], "closed": all(closed.values())}
        draft.add("switch", key, kind="bus", bus=ends["from"], element=ends["to"], **common)
        return
    kind = "transformer" if component == "transformer" else "line"
    for end, bus in ends.items():
        switch = common | {"name": f"{common['name']} {end}", "statuses": [f"{end}_status"], "closed": closed[end]}
        draft.add("switch", f"{key} {end}", kind=kind, bus=bus, element=key, **switch)
    if component == "transformer":
        hv, lv = ("to", "from") if value("u2") > value("u1") else ("from", "to")
        rated_v = {"from": value("u1"), "to": value("u2")}
        tapped, neutral = "to" if value("tap_side") == 1 else "from", value("tap_nom", 0)
        direction = -1 if value("tap_max") < value("tap_min") else 1
        draft.add(
            "transformer",
            key,
            hv_bus=ends[hv],
            lv_bus=ends[lv],
            vn_hv_kv=rated_v[hv] / 1000,
            vn_lv_kv=rated_v[lv] / 1000,
            sn_kva=value("sn") / 1000,
            vk_percent=100 * value("uk"),
            vkr_percent=100 * value("pk") / value("sn"),
            pfe_kw=value("p0") / 1000,
            i0_percent=100 * value("i0"),
            shift_deg=30 * value("clock") * (1 if hv == "from" else -1),
            tap_pos=value("tap_pos") - neutral,
            tap_step_percent=100 * direction * value("tap_size") / rated_v[tapped],
            tap_on_hv=tapped == hv,
            neutral=neutral,
            **common,
        )
        return
    z_ohm, z0_ohm = complex(value("r1"), value("x1")), complex(value("r0"), value("x0"))
    if component == "asym_line":
        wires = "abc" if np.isnan(value("r_nn")) else "abcn"
        pairs = [[max(one, other) + min(one, other) for other in wires] for one in wires]
        matrix = np.array([[complex(value(f"r_{pair}"), value(f"x_{pair}")) for pair in row] for row in pairs])
        z_ohm, z0_ohm = sequence_values(matrix, np.arange(len(wires)) == 3)
    common["rating_a"] = value("i_n")
    draft.add_line(
        key, z_ohm, z0_ohm, 1e9 * value("c1"), value("length_km"), from_bus=ends["from"], to_bus=ends["to"], **common
    )


def _repaired(data: dict[str, list[Row]], draft: Draft, edits: Sequence[Edit]) -> dict[str, list[Row]]:
    data, length_km = deepcopy(data), [row["length_km"] for row in draft.rows["line"]]
    node_id = [node["id"] for node in data["node"]]

    def element(table: str, row: int) -> Row:
        component, index = draft.rows[table][row]["origin"]
        return data[component][index]

    def scale(line: Row, prefixes: tuple[str, ...], factor: float) -> None:
        line |= {
            name: value * factor
            for name, value in line.items()
            if name.startswith(prefixes) and isinstance(value, int | float)
        }

    for edit in edits:
        match edit:
            case Reconnect(row, old_bus, new_bus, new_km):
                line = element("line", row)
                line["from_node" if as_name(line["from_node"]) == as_name(node_id[old_bus]) else "to_node"] = node_id[
                    new_bus
                ]
                scale(line, (*(part + end for part in "rxc" for end in "01_"), "length_km"), new_km / length_km[row])
                length_km[row] = max(new_km, 1e-9)
            case ScaleResistance(row, factor):
                scale(element("line", row), ("r1", "r_"), factor)
            case SetSwitch(row, closed):
                element("switch", row).update(dict.fromkeys(draft.rows["switch"][row]["statuses"], int(closed)))
            case SetTap(row, tap_pos):
                element("transformer", row)["tap_pos"] = round(
                    float(draft.rows["transformer"][row]["neutral"] + tap_pos)
                )
            case MoveCustomer(row, bus):
                element("customer", row)["node"] = node_id[bus]
            case SetPhase(row, phase):
                customer = element("customer", row)
                for attribute, resting in (("p_specified", 1e-3), ("q_specified", 0.0)):
                    total = sum(_per_phase(customer, attribute)) or resting
                    customer[attribute] = [total * (each == phase) for each in "ABC"]
            case _:
                assert_never(edit)
    for balanced in {"sym_load", "sym_gen"} & data.keys():
        if moved := [row for row in data[balanced] if isinstance(row.get("p_specified"), list)]:
            data[balanced] = [row for row in data[balanced] if row not in moved]
            data[f"a{balanced}"] = data.get(f"a{balanced}", []) + moved
    return data
