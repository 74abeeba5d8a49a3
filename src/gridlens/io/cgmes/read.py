"""From CIM objects to a `Grid`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import LOW_VOLTAGE_KV
from gridlens.io.cgmes.impedances import is_catalogued, lengths_are_metres, totals
from gridlens.io.cgmes.objects import Model, Object
from gridlens.io.cgmes.repair import difference_model
from gridlens.io.draft import Draft, Row
from gridlens.io.gridfile import GridFile

_SWITCHES = (
    "Switch",
    "Breaker",
    "Disconnector",
    "Fuse",
    "LoadBreakSwitch",
    "Jumper",
    "Recloser",
    "Sectionaliser",
    "DisconnectingCircuitBreaker",
)
_CUSTOMERS = {
    **dict.fromkeys(
        ("EnergyConsumer", "ConformLoad", "NonConformLoad", "StationSupply", "AsynchronousMachine"), "load"
    ),
    **dict.fromkeys(("LinearShuntCompensator", "NonlinearShuntCompensator"), "load"),
    "PowerElectronicsConnection": "generator",
}
_MAY_FEED = {
    "ExternalNetworkInjection": "load",
    "EquivalentInjection": "load",
    "EnergySource": "generator",
    "SynchronousMachine": "generator",
}
_POWER = (
    "EnergyConsumer.p",
    "RotatingMachine.p",
    "PowerElectronicsConnection.p",
    "EquivalentInjection.p",
    "EnergySource.activePower",
    "EnergyConsumer.pfixed",
)
_PARENTS = (
    "ConnectivityNode.ConnectivityNodeContainer",
    "TopologicalNode.ConnectivityNodeContainer",
    "Bay.VoltageLevel",
    "VoltageLevel.Substation",
)
_ALL_PHASES = ("", "ABC", "ABCN")
_MOST_VK_PU, _USUAL_VK_PU = 0.5, 0.04
_RADIANS_PER_S = 2 * np.pi * 50


def read_cgmes(paths: Sequence[Path], source: str, crs: str | None) -> GridFile:
    """XML files and zip archives of them, which together are one model."""
    model, draft = Model(paths), Draft(source)
    if not model.of_kind("ACLineSegment", "PowerTransformer"):
        raise InputError(
            Problem(source, "there is no CIM line or transformer here", "Give the folder or archive with all profiles")
        )
    for note in model.unread:
        draft.note(note)
    _Equipment(model, draft).read()
    systems = {each["CoordinateSystem.crsUrn"] for each in model.of_kind("CoordinateSystem")}
    if not crs and len(systems) == 1 and (urn := systems.pop()).startswith("urn:ogc:def:crs:EPSG:"):
        crs = f"EPSG:{urn.rpartition(':')[2]}"
    return draft.finish(paths, lambda _, edits: {"repairs.xml": difference_model(model, draft, edits)}, crs)


class _Equipment:
    def __init__(self, model: Model, draft: Draft) -> None:
        self.model, self.draft = model, draft
        self.buses: dict[str, Row] = {}

    def read(self) -> None:
        model, draft = self.model, self.draft
        used = {_node_of(terminal) for terminal in model.of_kind("Terminal")}
        for node in model.of_kind("ConnectivityNode", "TopologicalNode"):
            if node.id in used:
                self._bus(node)
        self._lines()
        for switch in model.of_kind(*_SWITCHES):
            if terminals := self._terminals(switch, 2):
                closed = not switch.flag("Switch.open", "Switch.normalOpen", default=False) and _in_service(
                    switch, terminals
                )
                one, other = map(_node_of, terminals)
                draft.add("switch", switch.id, name=switch.name, kind="bus", bus=one, element=other, closed=closed)
        for unit in model.of_kind("PowerTransformer"):
            self._transformer(unit)
        for branch in model.of_kind("SeriesCompensator", "EquivalentBranch"):
            if _in_service(branch, []):
                self._omit(branch, self._terminals(branch, 2))
        self._injections()

    def _bus(self, node: Object) -> None:
        """A node has its voltage and its place from what contains it."""
        chain = [node]
        for parent in _PARENTS:
            chain += [self.model[chain[-1][parent]]] if chain[-1][parent] else []
        chain.append(self.model[node["ConnectivityNode.TopologicalNode"]])
        bases = (self.model[each["VoltageLevel.BaseVoltage"] or each["TopologicalNode.BaseVoltage"]] for each in chain)
        vn_kv = next(filter(None, bases), Object()).number("BaseVoltage.nominalVoltage")
        point = next((points[0] for each in chain if (points := self._points(each))), {})
        self.buses[node.id] = self.draft.add("bus", node.id, name=node.name, vn_kv=vn_kv, **point)

    def _points(self, each: Object) -> list[Row]:
        return [
            {"x_m": point["PositionPoint.xPosition"], "y_m": point["PositionPoint.yPosition"]}
            for location in self.model.referring("Location.PowerSystemResources", each)
            or [self.model[each["PowerSystemResource.Location"]]]
            for point in self.model.referring("PositionPoint.Location", location, "PositionPoint.sequenceNumber")
        ]

    def _terminals(self, each: Object, count: int) -> list[Object]:
        """Also gives their nodes the equipment's voltage and place, where they have none."""
        terminals = self.model.referring("Terminal.ConductingEquipment", each, "ACDCTerminal.sequenceNumber")
        if len(terminals) != count:
            self.draft.refuse(each.kind, each.name or each.id, f"it needs {count} terminals, but has {len(terminals)}")
            return []
        vn_kv = self.model[each["ConductingEquipment.BaseVoltage"]].number("BaseVoltage.nominalVoltage")
        points = self._points(each) or [{}]
        for terminal, point in zip(terminals, (points[0], points[-1]), strict=False):
            bus = self.buses.get(_node_of(terminal), {"vn_kv": vn_kv})
            bus |= ({} if "x_m" in bus else point) | ({"vn_kv": vn_kv} if np.isnan(bus["vn_kv"]) else {})
        return terminals

    def _open_ends(self, kind: str, each: Object, terminals: list[Object]) -> None:
        for terminal in terminals:
            if not terminal.flag("ACDCTerminal.connected", default=True):
                self.draft.add(
                    "switch",
                    terminal.id,
                    name=terminal.name,
                    kind=kind,
                    bus=_node_of(terminal),
                    element=each.id,
                    closed=False,
                )

    def _lines(self) -> None:
        lines = self.model.of_kind("ACLineSegment")
        connected = [(line, terminals) for line in lines if (terminals := self._terminals(line, 2))]
        low_voltage = [
            line for line, terminals in connected if not self._vn_kv(_node_of(terminals[0])) > LOW_VOLTAGE_KV
        ]
        if in_metres := lengths_are_metres(lines, low_voltage):
            self.draft.note(
                "Lengths were taken as metres, not as the standard's km, because only so are they plausible"
            )
        km_per_unit = 1e-3 if in_metres else 1.0
        for line, terminals in connected:
            length_km = km_per_unit * line.number("Conductor.length")
            whole = totals(self.model, line, length_km)
            if is_catalogued(line) and np.isnan(whole["r"] + whole["x"]) and _in_service(line, []):
                message = "it takes its impedance from a catalogue, but its length or the catalogue's entry is missing"
                self.draft.refuse("line", line.name or line.id, message, "Add the length, or the catalogue's file")
                whole |= {"r": 0.0, "x": 0.0}
            self.draft.add_line(
                line.id,
                complex(whole["r"], whole["x"]),
                complex(whole["r0"], whole["x0"]),
                1e9 * whole["bch"] / _RADIANS_PER_S,
                length_km,
                name=line.name,
                from_bus=_node_of(terminals[0]),
                to_bus=_node_of(terminals[1]),
                in_service=_in_service(line, []),
                terminals=terminals,
                km_per_unit=km_per_unit,
                rating_a=self._rating_a(terminals),
            )
            self._open_ends("line", line, terminals)

    def _rating_a(self, terminals: list[Object]) -> float:
        """The lowest current limit at either end: the others hold for a short time only."""
        limits = [
            limit.number("CurrentLimit.value", "CurrentLimit.normalValue")
            for terminal in terminals
            for limit_set in self.model.referring("OperationalLimitSet.Terminal", terminal)
            for limit in self.model.referring("OperationalLimit.OperationalLimitSet", limit_set)
        ]
        return min((float(limit) for limit in limits if limit > 0), default=np.nan)

    def _transformer(self, unit: Object) -> None:
        ends = self.model.referring("PowerTransformerEnd.PowerTransformer", unit, "PowerTransformerEnd.ratedU")[::-1]
        terminals = [self.model[end["TransformerEnd.Terminal"]] for end in ends]
        three_phase = all(terminal["Terminal.phases"].rpartition(".")[2] in _ALL_PHASES for terminal in terminals)
        if len(ends) != 2 or not three_phase:
            # One that is built of tanks has no ends of its own.
            terminals = terminals or self.model.referring("Terminal.ConductingEquipment", unit)
            for terminal, end in zip(terminals, ends, strict=False):
                if np.isnan(self._vn_kv(node := _node_of(terminal))) and node in self.buses:
                    self.buses[node]["vn_kv"] = end.number("PowerTransformerEnd.ratedU")
            if _in_service(unit, []):
                self._omit(unit, terminals, supported=three_phase and len(ends) > 2)
            return

        def both(name: str, default: float = 0) -> np.ndarray:
            return np.array([end.number(f"PowerTransformerEnd.{name}", default=default) for end in ends])

        rated_kv, mva = both("ratedU", np.nan), np.fmax(*both("ratedS", np.nan))
        ohm_per_kv2 = np.hypot((both("r") / rated_kv**2).sum(), (both("x") / rated_kv**2).sum())
        if ohm_per_kv2 * mva > _MOST_VK_PU:
            mva = _USUAL_VK_PU / ohm_per_kv2
            self.draft.note("Where ratedS is far too high for the impedance, the rating was estimated", unit.name)
        base_ohm = rated_kv**2 / mva
        r, x = 100 * (both("r") / base_ohm).sum(), 100 * (both("x") / base_ohm).sum()
        g, b = (both("g") * base_ohm).sum(), (both("b") * base_ohm).sum()
        taps = [(tap, end) for end in ends for tap in self.model.referring("RatioTapChanger.TransformerEnd", end)]
        tap, tapped = taps[0] if taps else (Object(), ends[0])
        self.draft.add(
            "transformer",
            unit.id,
            name=unit.name,
            hv_bus=_node_of(terminals[0]),
            lv_bus=_node_of(terminals[1]),
            sn_kva=1000 * mva,
            vn_hv_kv=rated_kv[0],
            vn_lv_kv=rated_kv[1],
            vk_percent=np.hypot(r, x),
            vkr_percent=r,
            pfe_kw=1000 * mva * g,
            i0_percent=100 * np.hypot(g, b),
            shift_deg=30 * both("phaseAngleClock")[1],
            tap_pos=tap.number("TapChanger.step", "TapChanger.normalStep") - tap.number("TapChanger.neutralStep"),
            tap_step_percent=tap.number("RatioTapChanger.stepVoltageIncrement"),
            tap_on_hv=tapped is ends[0],
            tap=tap,
            in_service=_in_service(unit, []),
        )
        self._open_ends("transformer", unit, terminals)

    def _omit(self, each: Object, terminals: list[Object], *, supported: bool = True) -> None:
        rated_kv = {_node_of(terminal): np.nan_to_num(self._vn_kv(_node_of(terminal))) for terminal in terminals}
        cut = {
            _node_of(terminal) for terminal in terminals if not terminal.flag("ACDCTerminal.connected", default=True)
        }
        self.draft.omit(each.kind, each.name or each.id, rated_kv, cut, supported=supported)

    def _vn_kv(self, node: str) -> float:
        return self.buses[node]["vn_kv"] if node in self.buses else np.nan

    def _injections(self) -> None:
        """What may feed is a source where nothing else does. At a boundary it stands for the other side's model."""
        zones = self.draft.zones()
        feeding = [unit["lv_bus"] for unit in self.draft.rows["transformer"]] + [
            source["bus"] for source in self.draft.rows["source"]
        ]
        fed = {zones[bus] for bus in feeding if bus in zones}
        boundary = {point["BoundaryPoint.ConnectivityNode"] for point in self.model.of_kind("BoundaryPoint")}
        for kind, role in (_MAY_FEED | _CUSTOMERS).items():
            for each in self.model.of_kind(kind):
                if not (terminals := self._terminals(each, 1)) or not _in_service(each, terminals):
                    continue
                bus = _node_of(terminals[0])
                may_feed = kind in _MAY_FEED and (role == "load" or self._vn_kv(bus) > LOW_VOLTAGE_KV or not fed)
                if may_feed and bus in zones and zones[bus] not in fed:
                    fed.add(zones[bus])
                    target_kv = self.model[each["RegulatingCondEq.RegulatingControl"]].number(
                        "RegulatingControl.targetValue"
                    )
                    vm_pu = target_kv / self._vn_kv(bus)
                    self.draft.add("source", each.id, name=each.name, bus=bus, vm_pu=vm_pu if 0.8 < vm_pu < 1.2 else 1)
                elif kind != "EquivalentInjection" or bus not in boundary:
                    parts = self.model.referring("EnergyConsumerPhase.EnergyConsumer", each)
                    codes = [part["EnergyConsumerPhase.phase"] for part in parts] or [terminals[0]["Terminal.phases"]]
                    p_kw = 1000 * each.number(*_POWER)
                    self.draft.add(
                        "customer",
                        each.id,
                        name=each.name,
                        bus=bus,
                        kind=role,
                        phases=_phases_of(*codes),
                        p_kw=p_kw,
                        terminals=terminals,
                        parts=parts,
                    )


def _phases_of(*codes: str) -> str:
    """From codes such as PhaseCode.AN. With none of A, B and C, all three."""
    letters = "".join(code.rpartition(".")[2] for code in codes)
    return "".join(phase for phase in "ABC" if phase in letters) or "ABC"


def _node_of(terminal: Object) -> str:
    return terminal["Terminal.ConnectivityNode"] or terminal["Terminal.TopologicalNode"]


def _in_service(each: Object, terminals: list[Object]) -> bool:
    connected = all(terminal.flag("ACDCTerminal.connected", default=True) for terminal in terminals)
    return connected and each.flag("Equipment.inService", "Equipment.normallyInService", default=True)
