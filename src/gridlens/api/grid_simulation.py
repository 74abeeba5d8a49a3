"""Writes a generated grid, its meter readings and the errors planted in it."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Grid
from gridlens.grid.statistics import topology_statistics
from gridlens.grid.topology import find_areas
from gridlens.io.meters import to_meter_table
from gridlens.io.osm import read_street_map
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.io.pandapower import to_pandapower_json
from gridlens.simulate.cases import Scenario, simulate_case
from gridlens.simulate.mapped import mapped_grid
from gridlens.simulate.meters import PERFECT, Metering
from gridlens.simulate.profiles import UPTAKE

_MOST_READINGS = 100_000_000


def simulate_grid(
    out: PathArg,
    *,
    osm: PathArg | None = None,
    buses: int | None = None,
    year: int = 2030,
    days: float = 7,
    reroutes: int = 1,
    wrong_impedances: int = 0,
    noise_volt: float = 0.23,
    metered_share: float = 1.0,
    snapshot: bool = False,
    seed: int = 0,
) -> Path:
    """Write grid.json, meters.parquet, truth.json and statistics.json to `out`.

    Only errors that the readings can show are planted. The grid has `buses` buses, by default 120. With `osm`, an
    OpenStreetMap extract, it follows the streets there and has at most `buses`, by default 400.
    A `snapshot` is the thesis's setting: one instant, with exact voltages and angles at every bus.
    """
    steps, buses = max(1, round(days * 96)), (400 if osm else 120) if buses is None else buses
    for holds, message, remedy in (
        (year in UPTAKE, f"there are no profiles for {year}", f"Choose from {', '.join(map(str, UPTAKE))}"),
        (5 <= buses <= 4000, f"{buses} buses are out of range", "Choose 5 to 4000"),
        (buses * steps <= _MOST_READINGS, f"this is over {_MOST_READINGS:,} readings", "Choose fewer days or buses"),
    ):
        if not holds:
            raise InputError(Problem("simulate grid", message, remedy))
    metering = Metering(noise_volt=noise_volt, customer_share=metered_share)
    scenario = Scenario(buses, year, steps, reroutes=reroutes, wrong_impedances=wrong_impedances, metering=metering)
    rng = np.random.default_rng(seed)
    grid, about_map = (None, {}) if osm is None else _on_map(rng, Path(osm), buses, year)
    case = simulate_case(rng, replace(scenario, steps=1, scatter=0.0, metering=PERFECT) if snapshot else scenario, grid)
    if len(case.errors) < reroutes + wrong_impedances:
        message = f"only {len(case.errors)} of {reroutes} reroutes and {wrong_impedances} wrong impedances would show"
        raise InputError(Problem("simulate grid", message, "Ask for fewer, or for more days, more buses or less noise"))
    files: dict[str, str | bytes] = {
        "grid.json": to_pandapower_json(case.model),
        "meters.parquet": to_meter_table(case.readings, case.model).to_parquet(index=False),
        "truth.json": to_json(case.truth()),
        "statistics.json": to_json({"format": 1} | topology_statistics(find_areas(case.model)[0]) | about_map),
    }
    return write_files(out, files, inputs=[osm] if osm else ())


def _on_map(rng: np.random.Generator, path: Path, buses: int, year: int) -> tuple[Grid, dict[str, Any]]:
    street_map = read_street_map(path)
    grid = mapped_grid(rng, street_map, buses, year=year)
    return grid, {
        "buildings_on_map": len(street_map.buildings_m),
        "buildings_connected": int(np.sum(grid.customers.kind == "load")),
        "origin": asdict(street_map.plane),
        "attribution": "Map data © OpenStreetMap contributors, under the Open Database License",
    }
