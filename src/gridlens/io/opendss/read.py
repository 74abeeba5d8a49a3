"""From the elements of an OpenDSS circuit to a `Grid`."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem, import_extra
from gridlens.io.draft import Draft, number
from gridlens.io.gridfile import GridFile
from gridlens.io.impedances import sequence_values
from gridlens.io.opendss.repair import repair_script
from gridlens.io.opendss.script import Script, read_script

_KM_PER_UNIT = (None, 1.609344, 0.3048, 1.0, 1e-3, 0.3048e-3, 0.0254e-3, 1e-5, 1e-6)
_CUSTOMERS = {
    "load": "load",
    "generator": "generator",
    "pvsystem": "generator",
    "storage": "storage",
    "capacitor": "load",
}
_POWER = {"load": ("kw", 1), "generator": ("kw", -1), "pvsystem": ("pmpp", -1), "storage": ("kw", -1)}
_PHASE_OF = {1: "A", 2: "B", 3: "C"}


def read_opendss(path: Path, crs: str | None) -> GridFile:
    script, draft = read_script(path), Draft(str(path))
    library = import_extra("opendssdirect", "opendss")
    engine = library.NewContext()
    engine.Basic.AllowEditor(False)
    engine.Basic.AllowDOScmd(False)
    where = path, ""
    try:
        for command, file, line in script.commands:
            where = file, f"line {line}"
            engine.Text.Command(command)
        where = path, ""
        _Circuit(engine, script, draft).read()
    except library.DSSException as error:
        detail = " ".join(re.sub(r"^\(#\d+\)", "", str(error)).split())[:200].rstrip(". ")
        raise InputError(Problem(str(where[0]), f"OpenDSS reports: {detail}", "Correct the model", where[1])) from error
    finally:
        engine.Basic.ClearAll()
    if script.skipped:
        draft.note("Skipped commands and classes that do not describe the grid", *script.skipped)
    return draft.finish(dict.fromkeys(script.files), lambda _, edits: {"repairs.dss": repair_script(draft, edits)}, crs)


class _Circuit:
    """Adds the engine's elements to a draft, under keys such as "line.l1". Methods read the active element."""

    def __init__(self, engine: Any, script: Script, draft: Draft) -> None:
        self.engine, self.element, self.script, self.draft = engine, engine.CktElement, script, draft
        self.rated_kv: dict[str, float] = {}

    def read(self) -> None:
        circuit, enabled = self.engine.Circuit, {}
        for key in circuit.AllElementNames():
            circuit.SetActiveElement(key)
            enabled[key.lower()] = self.element.Enabled()
            self.element.Enabled(True)  # Or the engine would number neither its buses nor its nodes.
        self.engine.Text.Command("makebuslist")
        self.engine.Solution.BuildYMatrix(2, False)
        self.earthed = sum(key.startswith("reactor.") for key in enabled) > 1
        for key, in_service in enabled.items():
            circuit.SetActiveElement(key)
            kind, _, name = key.partition(".")
            terminals = self.element.BusNames()
            buses = [terminal.partition(".")[0].lower() for terminal in terminals]
            common = {"name": self.script.spelled.get(key, name), "terminals": terminals, "element_key": key}
            if kind == "line":
                self._line(key, buses, in_service, common)
            elif kind == "transformer":
                self._transformer(key, buses, in_service, common)
            elif kind == "vsource" and in_service:
                self.draft.add("source", key, bus=buses[0], vm_pu=self._property("pu"), **common)
                self.rated_kv[buses[0]] = self._property("basekv")
            elif kind in ("reactor", "capacitor") and len(set(buses)) > 1:
                z_ohm = complex(self._property("r"), self._property("x")) if kind == "reactor" else 0j
                self.draft.add_line(
                    key, z_ohm, z_ohm, 0, 1e-3, from_bus=buses[0], to_bus=buses[1], in_service=in_service, **common
                )
            elif kind in _CUSTOMERS and in_service:
                self._customer(key, kind, buses[0], common)
        for bus in circuit.AllBusNames():
            x, y = self.script.points.get(bus, (None, None))
            self.draft.add(
                "bus", bus, name=self.script.spelled.get(f"bus.{bus}", bus), vn_kv=self.rated_kv.get(bus), x_m=x, y_m=y
            )
        if self.engine.Solution.Frequency() != 50:
            self.draft.note("The model is not set to 50 Hz. Its reactances were taken as they are written")

    def _property(self, name: str) -> np.float64:
        return number(self.engine.Properties.Value(name))

    def _is_open(self, terminal: int) -> bool:
        return all(self.element.IsOpen(terminal + 1, phase + 1) for phase in range(self.element.NumPhases()))

    def _open_ends(self, kind: str, key: str, buses: list[str], common: dict[str, Any]) -> None:
        for terminal in filter(self._is_open, range(2)):
            switch = common | {"name": f"{common['name']}.{terminal + 1}", "ends": [terminal + 1], "closed": False}
            self.draft.add("switch", f"{key}.{terminal}", kind=kind, bus=buses[terminal], element=key, **switch)

    def _line(self, key: str, buses: list[str], in_service: bool, common: dict[str, Any]) -> None:
        lines = self.engine.Lines
        lines.Name(key.partition(".")[2])
        if lines.IsSwitch():
            closed = in_service and not self._is_open(0) and not self._is_open(1)
            self.draft.add(
                "switch", key, kind="bus", bus=buses[0], element=buses[1], closed=closed, ends=[1, 2], **common
            )
            return
        self._open_ends("line", key, buses, common)
        count, length, unit = self.element.NumConductors(), lines.Length(), lines.Units()
        nodes = np.reshape(self.element.NodeOrder(), (2, count))
        matrices = {
            name: np.reshape(read(), (count, count))
            for name, read in (("r", lines.RMatrix), ("x", lines.XMatrix), ("c", lines.CMatrix))
        }
        neutral = (nodes[0] < 1) | (nodes[0] > 3)
        if neutral.all():
            self.draft.note("Left out lines that carry no phase", common["name"])
            return
        z_ohm, z0_ohm = sequence_values(
            length * (matrices["r"] + 1j * matrices["x"]), neutral, earthed=self.earthed or not nodes[:, neutral].any()
        )
        c_nf = sequence_values(length * matrices["c"][~neutral][:, ~neutral], neutral[~neutral])[0].real
        if not unit and lines.LineCode():
            self.engine.LineCodes.Name(lines.LineCode())
            unit = self.engine.LineCodes.Units()
        if not unit:
            self.draft.note("Lengths with no unit were taken as km", common["name"])
        km_per_unit = _KM_PER_UNIT[unit] or 1.0
        common |= {"matrices": matrices, "km_per_unit": km_per_unit, "single_phase": np.count_nonzero(~neutral) == 1}
        if lines.NormAmps() != 400:  # OpenDSS's default, which says nothing about the cable
            common["rating_a"] = lines.NormAmps()
        self.draft.add_line(
            key,
            z_ohm,
            z0_ohm,
            c_nf,
            length * km_per_unit,
            from_bus=buses[0],
            to_bus=buses[1],
            in_service=in_service,
            **common,
        )

    def _transformer(self, key: str, buses: list[str], in_service: bool, common: dict[str, Any]) -> None:
        units, windings = self.engine.Transformers, []
        units.Name(key.partition(".")[2])
        for winding in range(len(buses)):
            units.Wdg(winding + 1)
            step = (units.MaxTap() - units.MinTap()) / max(units.NumTaps(), 1)
            windings.append(
                {
                    "kv": units.kV(),
                    "kva": units.kVA(),
                    "r": units.R(),
                    "tap": units.Tap(),
                    "step": step,
                    "delta": units.IsDelta(),
                }
            )
        if len(buses) != 2 or self.element.NumPhases() != 3:
            if in_service:
                self._other_transformer(common["name"], buses, [winding["kv"] for winding in windings])
            return
        self._open_ends("transformer", key, buses, common)
        hv = int(windings[1]["kv"] > windings[0]["kv"])
        tapped = 1 - hv if windings[hv]["tap"] == 1 != windings[1 - hv]["tap"] else hv
        # A Grid has one tap changer, so a tap on the other winding becomes part of its rating.
        rated_kv = [w["kv"] * (1 if i == tapped else w["tap"]) for i, w in enumerate(windings)]
        step, vkr_percent = number(windings[tapped]["step"] or 0.00625), windings[0]["r"] + windings[1]["r"]
        self.draft.add(
            "transformer",
            key,
            hv_bus=buses[hv],
            lv_bus=buses[1 - hv],
            vn_hv_kv=rated_kv[hv],
            vn_lv_kv=rated_kv[1 - hv],
            sn_kva=windings[0]["kva"],
            vk_percent=np.hypot(vkr_percent, units.Xhl()),
            vkr_percent=vkr_percent,
            pfe_kw=windings[0]["kva"] * self._property("%noloadloss") / 100,
            i0_percent=np.hypot(self._property("%noloadloss"), self._property("%imag")),
            shift_deg=30 * (windings[0]["delta"] != windings[1]["delta"]),
            tap_pos=np.round((windings[tapped]["tap"] - 1) / step, 9),
            tap_step_percent=100 * step,
            tap_on_hv=tapped == hv,
            winding=tapped + 1,
            in_service=in_service,
            **common,
        )

    def _other_transformer(self, name: str, buses: list[str], kv: list[float]) -> None:
        """A source can stand in if it is three-phase, or has one lower winding, from a phase to the neutral."""
        top, phases = kv.index(max(kv)), self.element.NumPhases()
        nodes = np.reshape(self.element.NodeOrder(), (len(buses), -1))
        to_neutral = (phases == 1) & (np.isin(nodes, list(_PHASE_OF)).sum(axis=1) == 1)
        for bus, winding_kv, is_to_neutral in zip(buses, kv, to_neutral, strict=True):
            if bus != buses[top]:
                self.rated_kv.setdefault(bus, winding_kv * (3**0.5 if is_to_neutral else 1))
        self.draft.omit(
            f"{phases}-phase, {len(buses)}-winding transformer",
            name,
            dict(zip(buses, kv, strict=True)),
            [bus for i, bus in enumerate(buses) if self._is_open(i)],
            supported=phases == 3 or (len(buses) == 2 and bool(to_neutral[1 - top])),
        )

    def _customer(self, key: str, kind: str, bus: str, common: dict[str, Any]) -> None:
        phases = "".join(sorted({_PHASE_OF.get(node, "") for node in self.element.NodeOrder()}))
        if kind not in _POWER:
            self.draft.note("Treated as a customer, whose power is known only where it is metered", common["name"])
        p_kw = self._property(_POWER[kind][0]) * _POWER[kind][1] if kind in _POWER else 0
        self.draft.add("customer", key, bus=bus, kind=_CUSTOMERS[kind], phases=phases, p_kw=p_kw, **common)
