"""Readings from a true grid of any number of areas, for tests that plant their errors by hand."""

from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import gridlens
from gridlens.grid.model import Switches
from gridlens.grid.powerflow import power_flow
from gridlens.grid.readings import Readings
from gridlens.grid.topology import find_areas
from gridlens.io.meters import to_meter_table
from gridlens.io.pandapower import to_pandapower_json
from gridlens.simulate import profiles
from gridlens.simulate.meters import Metering, measure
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


def readings_of(truth, seed, *, metered_share=1.0, extra_kw=None):
    """Each load is on its own phases. `extra_kw` is drawn at some buses without a meter."""
    rng, parts, loads = np.random.default_rng(seed), [], truth.customers.kind == "load"
    homes, phases = truth.customers.bus[loads], truth.customers.phases[loads]
    kw = profiles.household_kw(rng, len(homes), TIME) + profiles.heat_pump_kw(rng, len(homes), TIME) * 0.5
    metered = rng.random(len(homes)) < metered_share
    for area in find_areas(truth):
        scatter = rng.lognormal(0, 0.08, len(area.line))
        area = replace(area, r_ohm_per_km=area.r_ohm_per_km * scatter, x_ohm_per_km=area.x_ohm_per_km * scatter)
        node, p_kw = area.node_of_bus[homes], np.zeros((3, area.size, len(TIME)))
        share = np.array([[(phase in on) / len(on) for on in phases] for phase in "ABC"])
        np.add.at(p_kw, (slice(None), node[node >= 0]), (share[:, :, None] * kw)[:, node >= 0])
        for bus, extra in (extra_kw or {}).items():
            p_kw[:, area.node_of_bus[bus]] += extra / 3
        volt = power_flow(area, p_kw, 0.2 * p_kw, 1.02 + 0.008 * profiles.wander(rng, 1, TIME, hours=5)[0])
        here = metered & (node >= 0)
        at_homes = (share[:, here, None] * volt[:, node[here]]).sum(axis=0)
        meters = replace(area, bus=homes[here])
        parts.append(measure(rng, meters, np.ones(here.sum(), bool), TIME, kw[here] * (1 + 0.2j), at_homes, Metering()))
    names = [field.name for field in fields(Readings)][1:-2]
    return Readings(TIME, **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})


def changed(readings, bus, **changes):
    arrays = {name: getattr(readings, name).copy() for name in changes}
    for name, change in changes.items():
        arrays[name][readings.bus == bus] = change(arrays[name][readings.bus == bus])
    return replace(readings, **arrays)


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
