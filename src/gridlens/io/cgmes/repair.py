"""Edits as a difference model after IEC 61970-552, which CIM tools apply to the model that they hold."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import assert_never
from uuid import NAMESPACE_URL, uuid5

from gridlens.grid.edits import Edit, MoveCustomer, Reconnect, ScaleResistance, SetPhase, SetSwitch, SetTap
from gridlens.io.cgmes.impedances import CATALOGUE, is_catalogued, totals
from gridlens.io.cgmes.objects import RDF, Model, Object
from gridlens.io.draft import Draft, number

_DIFFERENCE = "http://iec.ch/TC57/61970-552/DifferenceModel/1#"
_WITH_LENGTH = ("r", "x", "r0", "x0", "bch", "b0ch", "gch", "g0ch")

Changes = dict[tuple[str, str], str]
"""The new value of an object's property, which is empty if it is removed."""


def difference_model(model: Model, draft: Draft, edits: Sequence[Edit]) -> str:
    changes: Changes = {}
    for edit in edits:
        changes |= {(each.id, name): value for each, name, value in _changes(model, draft, edit, changes)}
    before = {(key, name): model[key][name] for key, name in changes if model[key][name]}
    cim = model.of_kind("ACLineSegment", "PowerTransformer")[0].namespace
    body = ""
    for direction, values in (("reverse", before), ("forward", {cell: new for cell, new in changes.items() if new})):
        statements = "".join(_statement(model, cim, key, name, value) for (key, name), value in values.items())
        body += (
            f'  <dm:{direction}Differences rdf:parseType="Statements">\n{statements}  </dm:{direction}Differences>\n'
        )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<rdf:RDF xmlns:rdf="{RDF}" xmlns:dm="{_DIFFERENCE}" xmlns:cim="{escape(cim)}">\n'
        f' <dm:DifferenceModel rdf:about="{uuid5(NAMESPACE_URL, body).urn}">\n{body} </dm:DifferenceModel>\n'
        "</rdf:RDF>\n"
    )


def _statement(model: Model, cim: str, key: str, name: str, value: str) -> str:
    if name.endswith(("Node", CATALOGUE, "phase", "phases")):
        resource = model[value].about if name.endswith(("Node", CATALOGUE)) else cim + value
        content = f'<cim:{name} rdf:resource="{escape(resource)}"/>'
    else:
        content = f"<cim:{name}>{escape(value)}</cim:{name}>"
    return f'   <rdf:Description rdf:about="{escape(model[key].about)}">{content}</rdf:Description>\n'


def _changes(model: Model, draft: Draft, edit: Edit, earlier: Changes) -> Iterator[tuple[Object, str, str]]:
    rows = draft.rows

    def now(each: Object, name: str) -> str:
        return earlier.get((each.id, name), each[name])

    def scaled(each: Object, names: Sequence[str], factor: float) -> Iterator[tuple[Object, str, str]]:
        for name in names:
            if number(now(each, name)) > 0:
                yield each, name, f"{float(now(each, name)) * factor:.9g}"

    def moved(terminal: Object, bus: int) -> Iterator[tuple[Object, str, str]]:
        node = model[rows["bus"][bus]["key"]]
        yield terminal, f"Terminal.{node.kind}", node.id
        if terminal["Terminal.TopologicalNode"] and node["ConnectivityNode.TopologicalNode"]:
            yield terminal, "Terminal.TopologicalNode", node["ConnectivityNode.TopologicalNode"]

    match edit:
        case Reconnect(row, old_bus, new_bus, length_km):
            line, old = model[rows["line"][row]["key"]], model[rows["bus"][old_bus]["key"]]
            first, second = rows["line"][row]["terminals"]
            yield from moved(first if now(first, f"Terminal.{old.kind}") == old.id else second, new_bus)
            km_per_unit, changed = rows["line"][row]["km_per_unit"], earlier.get((line.id, "Conductor.length"))
            old_km = float(changed) * km_per_unit if changed else rows["line"][row]["length_km"]
            yield from scaled(line, [f"ACLineSegment.{name}" for name in _WITH_LENGTH], length_km / max(old_km, 1e-9))
            yield line, "Conductor.length", f"{length_km / km_per_unit:.9g}"
        case ScaleResistance(row, factor):
            line = model[rows["line"][row]["key"]]
            if not is_catalogued(line) or not now(line, CATALOGUE):
                yield from scaled(line, ["ACLineSegment.r"], factor)
                return
            # Other lines share the catalogue's entry, so this one gets values of its own.
            yield line, CATALOGUE, ""
            length_km = float(number(now(line, "Conductor.length"))) * rows["line"][row]["km_per_unit"]
            for part, value in totals(model, line, length_km).items():
                if number(value) >= 0:
                    yield line, f"ACLineSegment.{part}", f"{value * (factor if part == 'r' else 1):.9g}"
        case SetSwitch(row, closed):
            switch = model[rows["switch"][row]["key"]]
            if switch.kind == "Terminal":
                yield switch, "ACDCTerminal.connected", str(closed).lower()
            else:
                yield switch, "Switch.open", str(not closed).lower()
        case SetTap(row, tap_pos):
            if tap := rows["transformer"][row]["tap"]:
                yield tap, "TapChanger.step", f"{tap.number('TapChanger.neutralStep') + tap_pos:g}"
        case MoveCustomer(row, bus):
            yield from moved(rows["customer"][row]["terminals"][0], bus)
        case SetPhase(row, phase):
            yield rows["customer"][row]["terminals"][0], "Terminal.phases", f"PhaseCode.{phase}N"
            for part in rows["customer"][row]["parts"]:
                yield part, "EnergyConsumerPhase.phase", f"SinglePhaseKind.{phase}"
        case _:
            assert_never(edit)
