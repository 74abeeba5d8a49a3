"""Cases with known answers: a grid model, the readings from the true grid, and how the two differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from gridlens.grid.area import Area
from gridlens.grid.edits import edited
from gridlens.grid.geometry import geometry_of
from gridlens.grid.model import Grid
from gridlens.grid.readings import Readings
from gridlens.grid.topology import find_areas
from gridlens.simulate.answers import buses_beside, right_elements
from gridlens.simulate.demand import Sites, settle, with_phases
from gridlens.simulate.errors import plant_line_errors, random_reroute
from gridlens.simulate.flow import Field
from gridlens.simulate.meters import channels_of, measure, with_fault
from gridlens.simulate.planting import PlantedError, Planting
from gridlens.simulate.profiles import Times
from gridlens.simulate.records import Records, utc
from gridlens.simulate.rewiring import misplaced_branch, moved_open_point
from gridlens.simulate.scenario import Scenario
from gridlens.simulate.streets import Style, street_grid, with_rough_coordinates
from gridlens.simulate.towns import town_of, with_switches, with_ties
from gridlens.simulate.trace import Trace


@dataclass(frozen=True, eq=False)
class Case:
    """There can be fewer `errors` than were asked for, where the grid has no place for them.

    `true_grid` is what was measured, but for the scatter of its cables and any unmetered load.
    """

    model: Grid
    readings: Readings
    errors: tuple[PlantedError, ...]
    true_grid: Grid
    changed_at: np.datetime64 | None = None

    def truth(self) -> dict[str, Any]:
        """The errors by name, as in truth.json."""
        model, areas, errors = self.model, find_areas(self.model), []
        metered = np.union1d(model.customers.bus, self.readings.bus)
        for error in self.errors:
            entry = {"kind": error.kind, "elements": right_elements(model, areas, metered, error), **error.details}
            if "right_bus" in entry:
                entry["near"] = buses_beside(model, error.details["right_bus"])
            errors.append(entry | {"buses": list(model.buses.name[list(error.buses)])})
        truth: dict[str, Any] = {"format": 1, "errors": errors}
        if (unrecorded := model.customers.phases == "").any():
            phases = self.true_grid.customers.phases[unrecorded]
            truth["unrecorded_phases"] = dict(zip(model.customers.name[unrecorded], phases, strict=True))
        return truth if self.changed_at is None else truth | {"changed_at": utc(self.changed_at)}


def simulate_case(seed: int | Generator, scenario: Scenario, grid: Grid | None = None) -> Case:
    """A case on a generated grid or on `grid`. The same seed and scenario give the same case.

    Of a given grid, as many areas as the scenario has transformers are simulated, and the others have no readings.
    """
    rng, metering = np.random.default_rng(seed), scenario.metering
    grid = with_phases(rng, grid or odd_grid(rng, scenario), scenario.single_phase_share)
    areas = find_areas(grid)
    areas = [areas.pop(rng.integers(len(areas))) for _ in range(min(scenario.transformers, len(areas)))]
    minutes = scenario.step_minutes, metering.voltage_minutes or scenario.step_minutes
    time = _instants(rng, scenario, tick := math.gcd(*minutes), math.lcm(*minutes) if len(set(minutes)) > 1 else 15)
    sites = settle(rng, grid, areas, time, scenario)
    planting = Planting(rng, grid, scenario.signal_sd)
    trace = Trace(sites, scenario, areas[0].rated_volt)
    _miswire(planting, areas, trace, scenario)
    earlier = planting.model
    sites = _misrecord(planting, Records(planting, areas, sites, trace), time, scenario)

    field, change = Field(rng, grid, areas, time, scenario), round(len(time) * (scenario.change_at or 0))
    sites = field.bearable([planting.truth, earlier] if change else [planting.truth], sites)
    volt, feed_kva = field.solve(planting.truth, sites)
    if change:
        volt[..., :change], feed_kva[..., :change] = (part[..., :change] for part in field.solve(earlier, sites))
    channels = channels_of(sites, volt, feed_kva, metering)
    if metering.medium_voltage:
        for bus in np.unique(grid.transformers.hv_bus[np.isin(grid.transformers.lv_bus, sites.bus)]):
            channels = channels.with_voltage_meter(bus, field.supply_pu * grid.buses.vn_kv[bus] * 1000 / np.sqrt(3))
    model = with_rough_coordinates(rng, planting.model) if scenario.rough_coordinates else planting.model
    readings = measure(rng, channels, time, metering, areas[0].rated_volt, (minutes[0] // tick, minutes[1] // tick))
    for error in planting.errors:
        if error.kind == "meter_fault":
            readings = with_fault(readings, list(grid.buses.name).index(error.element), error.details)
    return Case(model, readings, tuple(planting.errors), planting.truth, time[change] if change else None)


def odd_grid(rng: Generator, scenario: Scenario) -> Grid:
    """Street grids with the scenario's odd but correct wiring, and with the places that its errors need."""
    style = Style.random(rng)
    if scenario.misplaced_loads:
        style = replace(style, houses_per_joint=0.0)
    town = town_of([_odd_area(rng, scenario, style) for _ in range(scenario.transformers)])
    return with_places_for_errors(rng, town, scenario)


def with_places_for_errors(rng: Generator, grid: Grid, scenario: Scenario) -> Grid:
    """A generated grid with the scenario's rings, and with ties and switches where it moves open points."""
    grid = with_ties(rng, grid, scenario.closed_rings, closed=True)
    if scenario.moved_open_points or scenario.transformers > 1:
        grid = with_switches(rng, with_ties(rng, grid, scenario.moved_open_points, closed=False))
    return grid


def _odd_area(rng: Generator, scenario: Scenario, style: Style) -> Grid:
    grid = street_grid(rng, scenario.buses, year=scenario.year, style=style)
    (area,) = find_areas(grid)
    geometry = geometry_of(grid, area)
    for _ in range(scenario.odd_lines):
        if edit := random_reroute(rng, grid, area, geometry):
            grid, area = edited(grid, [edit]), area.edited(edit)
    return grid


def _instants(rng: Generator, scenario: Scenario, tick_minutes: int, start_minutes: int) -> Times:
    """From a random time of the year, which is a multiple of `start_minutes`."""
    minute = 15 * rng.integers(96 * 365) // start_minutes * start_minutes
    minutes = minute + np.arange(0, scenario.steps * scenario.step_minutes, tick_minutes)
    return np.datetime64(f"{scenario.year}-01-01T00:00", "ns") + np.timedelta64(1, "m") * minutes


def _miswire(planting: Planting, areas: Sequence[Area], trace: Trace, scenario: Scenario) -> None:
    counts = np.array([[scenario.reroutes], [scenario.wrong_impedances]])
    if len(areas) > 1:
        counts = planting.rng.multinomial(counts[:, 0], np.full(len(areas), 1 / len(areas)))
    for area, (reroutes, wrong_impedances) in zip(areas, counts.T, strict=True):
        plant_line_errors(planting, area, reroutes, wrong_impedances, trace)
    planting.plant(scenario.moved_open_points, partial(moved_open_point, planting, areas, trace))
    planting.plant(scenario.misplaced_branches, partial(misplaced_branch, planting, areas, trace))


def _misrecord(planting: Planting, records: Records, time: Times, scenario: Scenario) -> Sites:
    if scenario.unrecorded_phase_share:
        model, customers = planting.model, planting.model.customers
        lost = (planting.rng.random(len(model.buses)) < scenario.unrecorded_phase_share)[customers.bus]
        phases = np.where(lost & (customers.phases != "ABC"), "", customers.phases)
        planting.model = replace(model, customers=replace(customers, phases=phases))
    planting.plant(scenario.misplaced_loads, records.misplaced_load)
    planting.plant(scenario.unmetered_loads, partial(records.unmetered_load, time))
    for fault in scenario.meter_faults:
        planting.plant(1, partial(records.meter_fault, fault, time))
    planting.plant(scenario.energised_buses, records.energised_bus)
    planting.plant(scenario.wrong_phases, records.wrong_phase)
    planting.plant(scenario.wrong_taps if scenario.metering.medium_voltage else 0, records.wrong_tap)
    return records.sites
