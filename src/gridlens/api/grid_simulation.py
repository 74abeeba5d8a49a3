"""Writes a generated grid, its meter readings and the errors planted in it."""

from dataclasses import replace
from pathlib import Path

from gridlens.errors import InputError, Problem
from gridlens.io.meters import to_meter_table
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.io.pandapower import to_pandapower_json
from gridlens.simulate.cases import Scenario, simulate_case
from gridlens.simulate.meters import PERFECT, Metering
from gridlens.simulate.profiles import UPTAKE

_MOST_READINGS = 100_000_000


def simulate_grid(
    out: PathArg,
    *,
    buses: int = 120,
    year: int = 2030,
    days: float = 7,
    reroutes: int = 1,
    wrong_impedances: int = 0,
    noise_volt: float = 0.23,
    metered_share: float = 1.0,
    snapshot: bool = False,
    seed: int = 0,
) -> Path:
    """Write grid.json, meters.parquet and truth.json to `out`. Only errors that the readings can show are planted.

    A `snapshot` is the thesis's setting: one instant, with exact voltages and angles at every bus.
    """
    steps = max(1, round(days * 96))
    for holds, message, remedy in (
        (year in UPTAKE, f"there are no profiles for {year}", f"Choose from {', '.join(map(str, UPTAKE))}"),
        (5 <= buses <= 4000, f"{buses} buses are out of range", "Choose 5 to 4000"),
        (buses * steps <= _MOST_READINGS, f"this is over {_MOST_READINGS:,} readings", "Choose fewer days or buses"),
    ):
        if not holds:
            raise InputError(Problem("simulate grid", message, remedy))
    metering = Metering(noise_volt=noise_volt, customer_share=metered_share)
    scenario = Scenario(buses, year, steps, reroutes=reroutes, wrong_impedances=wrong_impedances, metering=metering)
    case = simulate_case(seed, replace(scenario, steps=1, scatter=0.0, metering=PERFECT) if snapshot else scenario)
    if len(case.errors) < reroutes + wrong_impedances:
        message = f"the readings could show only {len(case.errors)} of the errors asked for"
        raise InputError(Problem("simulate grid", message, "Ask for fewer, or for more days, more buses or less noise"))
    files: dict[str, str | bytes] = {
        "grid.json": to_pandapower_json(case.model),
        "meters.parquet": to_meter_table(case.readings, case.model).to_parquet(index=False),
        "truth.json": to_json(case.truth()),
    }
    return write_files(out, files)
