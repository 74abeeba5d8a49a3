"""Edits as a script that OpenDSS runs after the user's own."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import assert_never

from gridlens.grid.edits import Edit, MoveCustomer, Reconnect, ScaleResistance, SetPhase, SetSwitch, SetTap
from gridlens.io.draft import Draft, Row


def repair_script(draft: Draft, edits: Sequence[Edit]) -> str:
    rows = deepcopy(draft.rows)
    commands = [command for edit in edits for command in _commands(rows, edit)]
    return "\n".join(["! Repairs found by gridlens. Run after the model, with: Redirect repairs.dss", *commands, ""])


def _commands(rows: dict[str, list[Row]], edit: Edit) -> Iterator[str]:
    match edit:
        case Reconnect(row, old_bus, new_bus, length_km):
            line = rows["line"][row]
            end = "from_bus" if line["from_bus"] == rows["bus"][old_bus]["key"] else "to_bus"
            yield _moved(line, end, rows["bus"][new_bus])
            if "km_per_unit" in line:
                yield _edit(line, f"length={length_km / line['km_per_unit']:.9g}")
        case ScaleResistance(row, factor):
            line = rows["line"][row]
            if "matrices" not in line:
                line["r_ohm_per_km"] *= factor
                yield _edit(line, f"r={line['r_ohm_per_km'] * line['length_km']:.9g}")
                return
            line["matrices"]["r"] *= factor
            for name, matrix in line["matrices"].items():
                triangle = " | ".join(
                    " ".join(f"{cell:.9g}" for cell in cells[: i + 1]) for i, cells in enumerate(matrix)
                )
                yield _edit(line, f"{name}matrix=[{triangle}]")
        case SetSwitch(row, closed):
            switch = rows["switch"][row]
            if closed and switch["kind"] == "bus":
                yield _edit(switch, "enabled=yes")
            yield from (f'{"Close" if closed else "Open"} "{switch["element_key"]}" {end}' for end in switch["ends"])
        case SetTap(row, tap_pos):
            unit = rows["transformer"][row]
            yield _edit(unit, f"wdg={unit['winding']} tap={1 + tap_pos * unit['tap_step_percent'] / 100:.9g}")
        case MoveCustomer(row, bus):
            yield _moved(rows["customer"][row], "bus", rows["bus"][bus])
        case SetPhase(row, phase):
            customer = rows["customer"][row]
            if len(customer["phases"]) > 1:
                kv = next(bus["vn_kv"] for bus in rows["bus"] if bus["key"] == customer["bus"]) / 3**0.5
                yield _edit(customer, f"phases=1 conn=wye kv={kv:.6g}")
            for element in _on_spur(rows, customer):
                for i, terminal in enumerate(element["terminals"]):
                    bus_name, *nodes = terminal.split(".")
                    neutrals = [node for node in nodes if node not in ("1", "2", "3")]
                    yield _connected(element, i, ".".join([bus_name, str("ABC".index(phase) + 1), *neutrals]))
        case _:
            assert_never(edit)


def _on_spur(rows: dict[str, list[Row]], customer: Row) -> list[Row]:
    """The customer and, if single-phase lines alone feed it, these lines and their other customers."""
    lines = [line for line in rows["line"] if line["in_service"]]
    trunk = {line[end] for line in lines if not line.get("single_phase") for end in ("from_bus", "to_bus")}
    trunk |= {unit["lv_bus"] for unit in rows["transformer"]} | {source["bus"] for source in rows["source"]}
    spur, found = [customer["bus"]] if customer["bus"] not in trunk else [], {customer["key"]: customer}
    for bus in spur:
        for line in lines:
            if bus in (ends := (line["from_bus"], line["to_bus"])):
                found[line["key"]] = line
                spur += [end for end in ends if end not in trunk and end not in spur]
    others = [other for other in rows["customer"] if other["bus"] in spur and other is not customer]
    return [*found.values(), *others] if len(found) > 1 else [customer]


def _moved(element: Row, end: str, bus: Row) -> str:
    element[end], terminal = bus["key"], int(end == "to_bus")
    return _connected(element, terminal, ".".join([bus["key"], *element["terminals"][terminal].split(".")[1:]]))


def _connected(element: Row, terminal: int, nodes: str) -> str:
    element["terminals"][terminal] = nodes
    return _edit(element, f'bus{terminal + 1}="{nodes}"')


def _edit(element: Row, properties: str) -> str:
    return f'Edit "{element["element_key"]}" {properties}'
