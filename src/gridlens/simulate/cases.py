"""Cases with known answers: a grid model, the readings from the true grid, and how the two differ."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from gridlens.grid.area import Area
from gridlens.grid.edits import LineEdit, Reconnect, edited
from gridlens.grid.geometry import geometry_of
from gridlens.grid.model import Flags, Grid
from gridlens.grid.powerflow import Phasors, power_flow
from gridlens.grid.readings import Readings
from gridlens.grid.topology import find_areas
from gridlens.simulate import profiles
from gridlens.simulate.errors import PlantedError, inverse, random_reroute, random_resistance
from gridlens.simulate.meters import Metering, measure, place_meters
from gridlens.simulate.streets import street_grid, with_rough_coordinates

_LARGEST_DROP_PU = 0.08
_TRIES_PER_ERROR = 40


@dataclass(frozen=True, slots=True)
class Scenario:
    """What to simulate. An error is planted only where its trace, in noise deviations, is within `signal_sd`.

    `scatter` is the relative error of every cable's impedance, and `odd_lines` the number of lines that are wired
    oddly but modelled correctly.
    """

    buses: int = 120
    year: int = 2030
    steps: int = 672
    step_minutes: int = 15
    reroutes: int = 1
    wrong_impedances: int = 0
    signal_sd: tuple[float, float] = (15.0, np.inf)
    scatter: float = 0.1
    odd_lines: int = 2
    load_scale: float = 1.0
    rough_coordinates: bool = False
    metering: Metering = field(default_factory=Metering)


@dataclass(frozen=True, eq=False)
class Case:
    """There can be fewer `errors` than were asked for, where the grid has no place for them."""

    model: Grid
    readings: Readings
    errors: tuple[PlantedError, ...]

    def truth(self) -> dict[str, Any]:
        """The errors by name, as in truth.json."""
        bus_name, errors = self.model.buses.name, []
        for error in self.errors:
            repair = error.repair
            entry: dict[str, Any] = (
                {"kind": "misconnected_line", "right_bus": bus_name[repair.new_bus], "length_km": repair.length_km}
                if isinstance(repair, Reconnect)
                else {"kind": "wrong_impedance", "factor": repair.factor}
            )
            errors.append(
                entry | {"line": self.model.lines.name[repair.line], "buses": list(bus_name[list(error.buses)])}
            )
        return {"format": 1, "errors": errors}


def simulate_case(seed: int | Generator, scenario: Scenario, grid: Grid | None = None) -> Case:
    """A case on a generated grid, or on one area of `grid`. The same seed and scenario give the same case."""
    rng = np.random.default_rng(seed)
    grid = grid or odd_grid(rng, scenario)
    areas = find_areas(grid)
    area = areas[rng.integers(len(areas))]
    start = np.datetime64(f"{scenario.year}-01-01T00:00", "ns") + np.timedelta64(15, "m") * rng.integers(96 * 365)
    time = start + np.timedelta64(scenario.step_minutes, "m") * np.arange(scenario.steps)
    kva = _demand_kva(rng, grid, area, time, scenario)
    metered = place_meters(rng, grid, area, scenario.metering)
    model, truth, errors = plant_errors(rng, grid, area, scenario, _Trace(area, kva, metered, scenario))
    scatter = rng.lognormal(0, scenario.scatter, len(truth.line)) * np.ones((2, 1))
    scatter[1] *= rng.lognormal(0, scenario.scatter * rng.choice([0, 1]), len(truth.line))
    truth = replace(truth, r_ohm_per_km=truth.r_ohm_per_km * scatter[0], x_ohm_per_km=truth.x_ohm_per_km * scatter[1])
    supply_pu = rng.uniform(0.99, 1.04) + 0.008 * profiles.wander(rng, 1, time, hours=5)[0]
    kva *= min(1.0, 2 * _headroom(truth, kva))
    volt = power_flow(truth, kva.real, kva.imag, supply_pu, tolerance_pu=1e-6 if scenario.metering.noise_volt else 1e-9)
    if scenario.rough_coordinates:
        model = with_rough_coordinates(rng, model)
    return Case(model, measure(rng, truth, metered, time, kva, volt, scenario.metering), errors)


def odd_grid(rng: Generator, scenario: Scenario) -> Grid:
    """A street grid with the scenario's odd but correct wiring."""
    grid = street_grid(rng, scenario.buses, year=scenario.year)
    (area,) = find_areas(grid)
    geometry = geometry_of(grid, area)
    for _ in range(scenario.odd_lines):
        if edit := random_reroute(rng, grid, area, geometry):
            grid, area = edited(grid, [edit]), area.edited(edit)
    return grid


class _Trace:
    """Measures how strongly a change to an area shows in its voltage readings, on a sample of the instants."""

    def __init__(self, area: Area, kva: Phasors, metered: Flags, scenario: Scenario) -> None:
        sample = kva[:, :: max(1, scenario.steps // 48) | 1]
        self._amps = sample * 1000 / (3 * area.rated_volt)
        self._metered = metered
        metering = scenario.metering
        noise_volt = max(np.hypot(metering.noise_volt, metering.step_volt / np.sqrt(12)), 1e-6 * area.rated_volt)
        self._per_volt = np.sqrt(scenario.steps / sample.shape[1]) / noise_volt

    def signal_sd(self, before: Area, after: Area) -> float:
        drops = [area.drop_volt(self._amps.real, self._amps.imag)[self._metered] for area in (before, after)]
        trace = drops[1] - drops[0]
        trace -= trace.mean(axis=0) if len(trace) else 0
        if trace.shape[1] > 1:
            trace -= trace.mean(axis=1, keepdims=True)
        return float(np.linalg.norm(trace) * self._per_volt)


def plant_errors(
    rng: Generator, grid: Grid, area: Area, scenario: Scenario, trace: _Trace | None = None
) -> tuple[Grid, Area, tuple[PlantedError, ...]]:
    """The model, the true area and their differences. Each error goes into the truth as often as into the model.

    With no `trace`, errors are planted whether or not they show.
    """
    geometry = geometry_of(grid, area)
    model, modelled, truth = grid, area, area
    errors: list[PlantedError] = []
    for reroute in [True] * scenario.reroutes + [False] * scenario.wrong_impedances:
        for _ in range(_TRIES_PER_ERROR):
            edit = random_reroute(rng, grid, area, geometry) if reroute else random_resistance(rng, area)
            if edit is None or any(error.repair.line == edit.line for error in errors):
                continue
            if not (_fits(modelled, edit) and _fits(truth, edit)):
                continue
            signal_sd = trace.signal_sd(area, area.edited(edit)) if trace else np.nan
            if trace and not scenario.signal_sd[0] <= signal_sd <= scenario.signal_sd[1]:
                continue
            if rng.random() < 0.5:
                truth, repair = truth.edited(edit), edit
            else:
                model, modelled, repair = edited(model, [edit]), modelled.edited(edit), inverse(grid, edit)
            moved = area.end_buses(grid, area.branch_of(edit.line))[1]
            buses = (moved, repair.old_bus, repair.new_bus) if isinstance(repair, Reconnect) else ()
            errors.append(PlantedError(repair, buses, signal_sd))
            break
    return model, truth, tuple(errors)


def _fits(area: Area, edit: LineEdit) -> bool:
    """Whether the area stays connected after the edit."""
    return not (isinstance(edit, Reconnect) and area.below[area.branch_of(edit.line), area.node_of_bus[edit.new_bus]])


def _demand_kva(rng: Generator, grid: Grid, area: Area, time: profiles.Times, scenario: Scenario) -> Phasors:
    customers, uptake = grid.customers, profiles.UPTAKE[scenario.year]
    node = area.node_of_bus[customers.bus]
    is_home, is_roof = ((node >= 0) & (customers.kind == kind) for kind in ("load", "generator"))
    homes, roofs = np.unique(node[is_home]), node[is_roof]
    kva = np.zeros((area.size, len(time)), complex)
    devices = [
        (profiles.household_kw, 1.0, 0.4),
        (profiles.business_kw, rng.choice([0.0, 0.03, 0.15]), 0.5),
        (profiles.heat_pump_kw, uptake.heat_pump, 0.35),
        (profiles.car_kw, uptake.car, 0.05),
    ]
    for profile, share, most_tan_phi in devices:
        owners = homes[rng.random(len(homes)) < share]
        p_kw = profile(rng, len(owners), time)
        tan_phi = most_tan_phi * (rng.random((len(owners), 1)) + rng.normal(0, 0.25, p_kw.shape))
        kva[owners] += p_kw * (1 + 1j * tan_phi)
    kva *= scenario.load_scale
    np.add.at(kva, roofs, customers.p_kw[is_roof, None] * profiles.pv_share(rng, len(roofs), time))
    kva *= min(1.0, _headroom(area, kva))
    return kva


def _headroom(area: Area, kva: Phasors) -> float:
    """By how much the power could grow before the voltage leaves the range that an operator would accept."""
    amps = kva * 1000 / (3 * area.rated_volt)
    return float(_LARGEST_DROP_PU * area.rated_volt / (np.abs(area.drop_volt(amps.real, amps.imag)).max() + 1e-9))
