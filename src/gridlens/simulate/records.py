"""Errors in the records of customers, meters and transformers, where the wiring is as modelled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.edits import MoveCustomer, SetPhase, SetTap, edited
from gridlens.grid.model import Flags
from gridlens.simulate import profiles
from gridlens.simulate.demand import THREE_PHASE, Sites
from gridlens.simulate.planting import PlantedError, Planting
from gridlens.simulate.scenario import MeterFault
from gridlens.simulate.towns import joints, xy_m
from gridlens.simulate.trace import Trace

_NEAREST_TARGETS = 25


class Records:
    """Each method tries to plant one error. `sites` is where power is truly drawn."""

    def __init__(self, planting: Planting, areas: Sequence[Area], sites: Sites, trace: Trace) -> None:
        self.sites, self._planting, self._areas, self._trace, self._recorded = sites, planting, areas, trace, sites
        self._metered = sites.has_customer & sites.reads_power & sites.reads_voltage & ~sites.is_busbar
        self._joints = np.concatenate([area.bus[joints(area)] for area in areas])

    def misplaced_load(self) -> PlantedError | None:
        """At a joint only: a customer at the end of a line is a misconnected line."""
        planting, grid = self._planting, self._planting.grid
        if (site := self._pick(self._metered & np.isin(self.sites.bus, self._joints))) is None:
            return None
        bus, others = int(self.sites.bus[site]), self._joints[~planting.taken[self._joints]]
        nearest = np.argsort(np.hypot(*(xy_m(grid)[others] - xy_m(grid)[bus]).T))[:_NEAREST_TARGETS]
        target = int(planting.rng.choice(others[nearest]))
        signal_sd = self._signal_sd(self._recorded.moved(site, target))
        if target == bus or not (planting.shows(signal_sd) and planting.claim([bus, target])):
            return None
        edits = tuple(MoveCustomer(row, target) for row in np.flatnonzero(grid.customers.bus == bus).tolist())
        self.sites, planting.truth = self.sites.moved(site, target), edited(planting.truth, edits)
        details = {"right_bus": grid.buses.name[target]}
        return PlantedError("misplaced_load", self._customer(bus), edits, (), signal_sd, details)

    def wrong_phase(self) -> PlantedError | None:
        planting, customers = self._planting, self._planting.model.customers
        recorded = np.isin(self.sites.bus, customers.bus[customers.phases != ""]) & (self.sites.phase != THREE_PHASE)
        if (site := self._pick(self._metered & recorded)) is None:
            return None
        bus, true = int(self.sites.bus[site]), self.sites.phase[site]
        right, wrong = "ABC"[true], "ABC"[(true + planting.rng.integers(1, 3)) % 3]
        rows = np.flatnonzero(customers.bus == bus).tolist()
        planting.model, planting.taken[bus] = edited(planting.model, [SetPhase(row, wrong) for row in rows]), True
        edits = tuple(SetPhase(row, right) for row in rows)
        return PlantedError("wrong_phase", self._customer(bus), edits, details={"right_phase": right})

    def wrong_tap(self) -> PlantedError | None:
        planting, units = self._planting, self._planting.model.transformers
        intact = (units.tap_pos == planting.truth.transformers.tap_pos) & (units.tap_step_percent != 0)
        if (unit := planting.pick(np.flatnonzero(intact & np.isin(units.lv_bus, self.sites.bus)))) is None:
            return None
        right = float(units.tap_pos[unit])
        planting.model = edited(planting.model, [SetTap(unit, right + planting.rng.choice([-2, -1, 1, 2]))])
        return PlantedError("transformer_tap", units.name[unit], (SetTap(unit, right),), details={"tap_pos": right})

    def energised_bus(self) -> PlantedError | None:
        """The line to a house is recorded as out of service."""
        planting, lines = self._planting, self._planting.model.lines
        ends = np.bincount(np.append(lines.from_bus, lines.to_bus), minlength=len(planting.grid.buses))
        if (site := self._pick(self._metered & (ends[self.sites.bus] == 1))) is None:
            return None
        bus = self.sites.bus[site]
        (line,) = np.flatnonzero((lines.from_bus == bus) | (lines.to_bus == bus)).tolist()
        planting.model = replace(planting.model, lines=lines.with_row(line, in_service=False))
        planting.taken[bus] = True
        return PlantedError("energised_bus", planting.grid.buses.name[bus], details={"line": lines.name[line]})

    def unmetered_load(self, time: profiles.Times) -> PlantedError | None:
        """A workshop, a heat pump or a charger at a bus with no customer."""
        planting, rng, sites = self._planting, self._planting.rng, self.sites
        if (site := self._pick(~sites.has_customer & ~sites.is_busbar & ~sites.reads_power)) is None:
            return None
        profile = (profiles.business_kw, profiles.heat_pump_kw, profiles.car_kw)[rng.integers(3)]
        p_kw = rng.uniform(1, 3) * profile(rng, 1, time)[0]
        kva = p_kw * (1 + 0.2j) / len(sites.kva)
        if not planting.shows(signal_sd := self._signal_sd(self._recorded.drawing(site, kva))):
            return None
        self.sites, planting.taken[sites.bus[site]] = sites.drawing(site, kva), True
        name, details = planting.grid.buses.name[sites.bus[site]], {"mean_kw": round(float(p_kw.mean()), 3)}
        return PlantedError("unmetered_load", name, (), (), signal_sd, details)

    def meter_fault(self, fault: MeterFault, time: profiles.Times) -> PlantedError | None:
        """Chooses the meter and the size of its fault; `meters.with_fault` then changes the readings."""
        planting, rng, signal_sd = self._planting, self._planting.rng, np.nan
        if (site := self._pick(self._metered)) is None:
            return None
        details: dict[str, object]
        if fault in ("sign", "scale"):
            details = {"factor": (factor := -1.0 if fault == "sign" else float(rng.choice([0.1, 1 / 3, 3.0, 10.0])))}
            signal_sd = self._signal_sd(self._recorded.drawing(site, factor * self._recorded.kva[:, site]))
        elif fault == "clock":
            details = {"minutes_ahead": int(rng.choice([-120, -60, 60, 120]))}
        else:
            details = {"since": utc(time[rng.integers(len(time) // 2 + 1)])}
        if not planting.shows(signal_sd):
            return None
        planting.taken[self.sites.bus[site]] = True
        name = planting.grid.buses.name[self.sites.bus[site]]
        return PlantedError("meter_fault", name, (), (), signal_sd, {"fault": fault} | details)

    def _pick(self, sites: Flags) -> int | None:
        return self._planting.pick(np.flatnonzero(sites & ~self._planting.taken[self.sites.bus]))

    def _signal_sd(self, changed: Sites) -> float:
        return self._trace.signal_sd(self._areas, self._areas, changed)

    def _customer(self, bus: int) -> str:
        customers = self._planting.grid.customers
        return str(customers.name[np.argmax((customers.bus == bus) * (1 + (customers.kind == "load")))])


def utc(time: np.datetime64) -> str:
    return f"{np.datetime_as_string(time, 's')}+00:00"
