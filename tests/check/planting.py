"""Plain villages, and the simulator's readings of a grid that a test has wired in a particular way."""

from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import gridlens
from gridlens.detect.model import load_model
from gridlens.detect.survey import survey
from gridlens.grid.model import Switches
from gridlens.grid.topology import find_areas
from gridlens.io.meters import to_meter_table
from gridlens.io.pandapower import to_pandapower_json
from gridlens.progress import silent
from gridlens.simulate.cases import simulate_case
from gridlens.simulate.demand import settle
from gridlens.simulate.flow import Field
from gridlens.simulate.meters import channels_of, measure
from gridlens.simulate.scenario import Metering, Scenario
from gridlens.simulate.streets import Style, street_grid

TIME = np.datetime64("2030-02-04", "ns") + np.timedelta64(15, "m") * np.arange(384)


def village(seed, buses=70, houses_per_joint=1.0):
    style = Style(110, 22, houses_per_joint, 0.05, 0.0, 0.0, 0.0, 0.5, 0.05, 0.4)
    return street_grid(np.random.default_rng(seed), buses, year=2022, style=style)


def with_open_tie(grid, second_transformer):
    """Switches on every main, and an open line between the ends of two feeders, or to a second transformer's area."""
    (area,) = find_areas(grid)
    depth = np.where(np.isin(np.arange(area.size), area.up), area.below.sum(axis=0), 0)
    one = int(np.argmax(depth))
    feeder = area.below[np.flatnonzero(area.below[:, one])[1]]
    other = int(np.argmax(depth * ~feeder))
    row = {field.name: getattr(grid.lines, field.name)[0] for field in fields(grid.lines)}
    ends = {"from_bus": area.bus[one], "to_bus": area.bus[other]}
    lines = grid.lines.with_new_row(**row | ends | {"name": "tie", "length_km": 0.04})
    path = area.line[area.below[:, one]][1:]
    switched = np.append(path, len(lines) - 1)
    switches = Switches(
        name=np.array([f"S-{name}" for name in lines.name[switched]], object),
        bus=lines.to_bus[switched],
        kind=np.full(len(switched), "line", object),
        element=switched,
        closed=switched != len(lines) - 1,
    )
    grid = replace(grid, lines=lines, switches=switches)
    if second_transformer:
        row = {field.name: getattr(grid.transformers, field.name)[0] for field in fields(grid.transformers)}
        transformers = grid.transformers.with_new_row(**row | {"name": "T1", "lv_bus": lines.to_bus[path[0]]})
        grid = replace(grid, transformers=transformers, lines=lines.with_row(path[0], in_service=False))
    return grid


def readings_of(truth, seed, *, metered_share=1.0, extra_kw=None, moved=None):
    """`extra_kw` is drawn at some buses without a meter, and the customers of the `moved` buses are at others."""
    rng, areas = np.random.default_rng(seed), find_areas(truth)
    scenario = Scenario(steps=len(TIME), scatter=0.08, metering=Metering(customer_share=metered_share, busbar=False))
    sites = settle(rng, truth, areas, TIME, scenario)
    for bus, p_kw in (extra_kw or {}).items():
        sites = sites.drawing(list(sites.bus).index(bus), p_kw / len(sites.kva))
    for bus, true_bus in (moved or {}).items():
        sites = sites.moved(list(sites.bus).index(bus), true_bus)
    true = channels_of(sites, *Field(rng, truth, areas, TIME, scenario).solve(truth, sites), scenario.metering)
    return measure(rng, true, TIME, scenario.metering, areas[0].rated_volt)


def planted(seed, grid=None, **errors):
    """A case on a village with errors that show plainly, and what `check` should find in it."""
    scenario = Scenario(steps=len(TIME), scatter=0.08, reroutes=0, signal_sd=(60.0, np.inf))
    case = simulate_case(seed, replace(scenario, **errors), grid or village(seed))
    assert len(case.errors) == sum(replace(scenario, **errors).errors.values())
    return case, {(error.kind, error.element): error.details for error in case.errors}


def changed(readings, bus, **changes):
    arrays = {name: getattr(readings, name).copy() for name in changes}
    for name, change in changes.items():
        arrays[name][readings.bus == bus] = change(arrays[name][readings.bus == bus])
    return replace(readings, **arrays)


def surveyed(model, readings):
    return survey(model, readings, load_model(), "both", silent)


def checked(model, readings):
    """Through files and back, and into a report."""
    with TemporaryDirectory() as folder:
        Path(folder, "grid.json").write_text(to_pandapower_json(model))
        result = gridlens.check(Path(folder, "grid.json"), to_meter_table(readings, model))
        result.save(Path(folder, "out"))
    return result


def findings_of(model, readings):
    found = checked(model, readings).findings
    return {(finding.kind, finding.element): finding for finding in found if finding.probability >= 0.5}
