"""Writes a generated grid, its meter readings and the errors planted in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from gridlens.errors import InputError, Problem, check_ranges
from gridlens.grid.model import Grid
from gridlens.grid.statistics import topology_statistics
from gridlens.grid.topology import find_areas
from gridlens.io.meters import to_meter_table
from gridlens.io.osm import read_street_map
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.io.pandapower import to_pandapower_json
from gridlens.simulate.cases import Case, simulate_case, with_places_for_errors
from gridlens.simulate.mapped import mapped_grid
from gridlens.simulate.profiles import UPTAKE
from gridlens.simulate.scenario import PERFECT, MeterFault, Metering, Scenario

_MOST_READINGS = 100_000_000
_COUNTS = (
    *("reroutes", "wrong_impedances", "closed_rings", "moved_open_points", "misplaced_branches", "misplaced_loads"),
    *("wrong_phases", "wrong_taps", "energised_buses", "unmetered_loads"),
)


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
    transformers: int = 1,
    closed_rings: int = 0,
    single_phase_share: float = 0.0,
    unrecorded_phase_share: float = 0.0,
    per_phase: bool = False,
    feed: bool = False,
    reactive: bool = True,
    power_only_share: float = 0.0,
    voltage_only_share: float = 0.0,
    voltage_minutes: int = 15,
    moved_open_points: int = 0,
    misplaced_branches: int = 0,
    misplaced_loads: int = 0,
    wrong_phases: int = 0,
    wrong_taps: int = 0,
    energised_buses: int = 0,
    unmetered_loads: int = 0,
    meter_faults: Sequence[MeterFault] = (),
    change_at: float | None = None,
) -> Path:
    """Write grid.json, meters.parquet, truth.json and statistics.json to `out`. See docs/simulation.md.

    Only errors that the readings can show are planted. Each transformer feeds `buses` buses, by default 120. With
    `osm`, an OpenStreetMap extract, the grid follows the streets there and has at most `buses`, by default 400.
    A `snapshot` is the thesis's setting: one instant, with exact voltages and angles at every bus.
    """
    check_ranges(days=(days, 0, 3660), seed=(seed, 0, np.inf))
    metering = Metering(
        noise_volt=noise_volt,
        customer_share=metered_share,
        reactive=reactive,
        feed=feed,
        medium_voltage=wrong_taps > 0,
        per_phase=per_phase,
        power_only_share=power_only_share,
        voltage_only_share=voltage_only_share,
        voltage_minutes=voltage_minutes,
    )
    scenario = Scenario(
        buses=(400 if osm else 120) if buses is None else buses,
        year=year,
        steps=round(days * 96),
        reroutes=reroutes,
        wrong_impedances=wrong_impedances,
        metering=metering,
        transformers=transformers,
        closed_rings=closed_rings,
        single_phase_share=single_phase_share,
        unrecorded_phase_share=unrecorded_phase_share,
        moved_open_points=moved_open_points,
        misplaced_branches=misplaced_branches,
        misplaced_loads=misplaced_loads,
        wrong_phases=wrong_phases,
        wrong_taps=wrong_taps,
        energised_buses=energised_buses,
        unmetered_loads=unmetered_loads,
        meter_faults=tuple(meter_faults),
        change_at=change_at,
    )
    if snapshot:
        exact = replace(PERFECT, medium_voltage=metering.medium_voltage, feed=feed, per_phase=per_phase)
        scenario = replace(scenario, steps=1, scatter=0.0, metering=exact)
    _require_possible(scenario, on_map=osm is not None)
    rng, grid, about_map = np.random.default_rng(seed), None, dict[str, Any]()
    if osm is not None:
        grid, about_map = _on_map(rng, Path(osm), scenario.buses, year)
        grid = with_places_for_errors(rng, grid, scenario)
    case = simulate_case(rng, scenario, grid)
    _require_planted(case, scenario)
    files: dict[str, str | bytes] = {
        "grid.json": to_pandapower_json(case.model),
        "meters.parquet": to_meter_table(case.readings, case.model).to_parquet(index=False),
        "truth.json": to_json(case.truth()),
        "statistics.json": to_json({"format": 1} | topology_statistics(find_areas(case.model)[0]) | about_map),
    }
    return write_files(out, files, inputs=[osm] if osm else ())


def _require_possible(scenario: Scenario, *, on_map: bool) -> None:
    s, metering, faults = scenario, scenario.metering, get_args(MeterFault)
    shares = {name: getattr(s, name) for name in ("single_phase_share", "unrecorded_phase_share")}
    shares |= {name: getattr(metering, name) for name in ("power_only_share", "voltage_only_share")}
    check_ranges(
        **{name: (share, 0, 1) for name, share in (shares | {"metered_share": metering.customer_share}).items()},
        **{name: (getattr(s, name), 0, 100) for name in _COUNTS},
        transformers=(s.transformers, 1, 50),
        noise_volt=(metering.noise_volt, 0, 10),
        change_at=(0.5 if s.change_at is None else s.change_at, 0.05, 0.95),
    )
    phases = 3 if s.single_phase_share or metering.per_phase else 1
    values = s.transformers * s.buses * phases * s.steps * (3 if metering.voltage_minutes in (5, 10) else 1)
    rules = (
        (s.year in UPTAKE, f"there are no profiles for {s.year}", f"Choose from {', '.join(map(str, UPTAKE))}"),
        (5 <= s.buses <= 4000, f"{s.buses} buses are out of range", "Choose 5 to 4000"),
        (s.steps > 0, "there is no reading in so short a time", "Choose more days, or a snapshot"),
        (values <= _MOST_READINGS, f"this is over {_MOST_READINGS:,} readings", "Choose fewer days or buses"),
        (set(s.meter_faults) <= set(faults), "there is no such meter fault", f"Choose from {', '.join(faults)}"),
        (
            metering.voltage_minutes in (None, 5, 10, 15, 30, 60),
            "meters do not read the voltage at this interval",
            "Choose 5, 10, 15, 30 or 60 minutes",
        ),
        (
            metering.power_only_share + metering.voltage_only_share <= 1,
            "the shares of meters with only power and only voltage add up to over 1",
            "Lower one",
        ),
        (
            s.single_phase_share or not (s.wrong_phases or s.unrecorded_phase_share),
            "wrong and unrecorded phases need single-phase customers",
            "Give a single-phase share",
        ),
        (s.transformers > 1 or not s.misplaced_branches, "a misplaced branch needs two transformers", "Ask for more"),
        (s.transformers == 1 or not on_map, "a grid on a map has one transformer", "Leave out one of the two options"),
        (
            s.steps > 1 or not (s.change_at or {"clock", "stuck"} & set(s.meter_faults)),
            "one instant cannot show a change, a shifted clock or a stuck meter",
            "Simulate some days",
        ),
    )
    if problems := [Problem("simulate grid", message, remedy) for holds, message, remedy in rules if not holds]:
        raise InputError(*problems)


def _require_planted(case: Case, scenario: Scenario) -> None:
    planted, remedy = Counter(error.kind for error in case.errors), "Ask for fewer, more days, more buses or less noise"
    problems = [
        Problem("simulate grid", f"only {planted[kind]} of {count} errors of the kind {kind} would show", remedy)
        for kind, count in scenario.errors.items()
        if planted[kind] < count
    ]
    if problems:
        raise InputError(*problems)


def _on_map(rng: np.random.Generator, path: Path, buses: int, year: int) -> tuple[Grid, dict[str, Any]]:
    street_map = read_street_map(path)
    grid = mapped_grid(rng, street_map, buses, year=year)
    return grid, {
        "buildings_on_map": len(street_map.buildings_m),
        "buildings_connected": int(np.sum(grid.customers.kind == "load")),
        "origin": asdict(street_map.plane),
        "attribution": "Map data © OpenStreetMap contributors, under the Open Database License",
    }
