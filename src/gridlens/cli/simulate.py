"""`gridlens simulate`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from gridlens.cli.app import Commands, app, examples
from gridlens.cli.options import Seed
from gridlens.cli.terminal import progress_on_stderr, publish, say

simulate = Commands("Generate data with known answers.", epilog=examples("simulate grid --out area"))
app.add_typer(simulate, name="simulate")


def _of(panel: str, text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel=panel)


@simulate.command(
    "grid",
    epilog=examples(
        "simulate grid --out area",
        "simulate grid --buses 300 --reroutes 3 --metered-share 0.6 --out area",
        "simulate grid --transformers 4 --moved-open-points 2 --meter-fault sign --out town",
    ),
)
def simulate_grid(
    out: Annotated[Path, Option(help="The folder for the grid, its readings and the truth.")],
    osm: Annotated[Path | None, Option(help="An OpenStreetMap extract: lay the cables along its streets.")] = None,
    buses: Annotated[
        int | None, Option(help="Per transformer. With --osm, the most.", show_default="120, or 400 with --osm")
    ] = None,
    year: Annotated[int, Option(help="2022, 2030 or 2040: how common PV, heat pumps and cars are.")] = 2030,
    days: Annotated[float, Option(min=0, max=3660)] = 7,
    reroutes: Annotated[int, _of("Errors", "Lines modelled at the wrong bus.")] = 1,
    wrong_impedances: Annotated[int, _of("Errors", "Lines with a wrong resistance.")] = 0,
    noise_volt: Annotated[float, _of("Meters", "The voltage meters' standard deviation.")] = 0.23,
    metered_share: Annotated[float, _of("Meters", "The share of customers with a meter.")] = 1.0,
    snapshot: Annotated[bool, Option("--snapshot", help="One exact instant with angles, at every bus.")] = False,
    seed: Seed = 0,
    transformers: Annotated[int, Option(help="Neighbouring areas, with open ties between them.")] = 1,
    closed_rings: Annotated[int, Option(help="Rings that are closed, and modelled so.")] = 0,
    single_phase_share: Annotated[float, Option(help="The share of customers on one phase.")] = 0.0,
    unrecorded_phase_share: Annotated[float, Option(help="The share of those whose phase the model lacks.")] = 0.0,
    per_phase: Annotated[bool, _of("Meters", "Three-phase meters read each phase.", "--per-phase")] = False,
    feed: Annotated[bool, _of("Meters", "The busbar's meter reads what the transformer delivers.", "--feed")] = False,
    reactive: Annotated[bool, _of("Meters", "Meters read reactive power.")] = True,
    power_only_share: Annotated[float, _of("Meters", "The share of meters that read no voltage.")] = 0.0,
    voltage_only_share: Annotated[float, _of("Meters", "The share of meters that read no power.")] = 0.0,
    voltage_minutes: Annotated[int, _of("Meters", "The voltage's interval: 5, 10, 15, 30 or 60.")] = 15,
    moved_open_points: Annotated[int, _of("Errors", "Pairs of switches in the other position.")] = 0,
    misplaced_branches: Annotated[int, _of("Errors", "Lines modelled under the wrong transformer.")] = 0,
    misplaced_loads: Annotated[int, _of("Errors", "Customers at the wrong bus, with no service lines.")] = 0,
    wrong_phases: Annotated[int, _of("Errors", "Customers recorded on the wrong phase.")] = 0,
    wrong_taps: Annotated[int, _of("Errors", "Wrong taps. Adds a meter above the transformers.")] = 0,
    energised_buses: Annotated[int, _of("Errors", "Live houses that are dead in the model.")] = 0,
    unmetered_loads: Annotated[int, _of("Errors", "Loads where the model has no customer.")] = 0,
    meter_faults: Annotated[
        list[str] | None, _of("Errors", "sign, scale, clock or stuck. Can be repeated.", "--meter-fault")
    ] = None,
    change_at: Annotated[float | None, _of("Errors", "The share of the days before the wiring changes.")] = None,
) -> None:
    """Generate a street grid with planted errors, and its meter readings."""
    options: dict[str, Any] = locals() | {"meter_faults": meter_faults or ()}
    from gridlens.api.grid_simulation import simulate_grid

    with progress_on_stderr():
        simulate_grid(**options)
    statistics = json.loads((out / "statistics.json").read_text(encoding="utf-8"))
    publish({"folder": str(out), "statistics": statistics})
    shape = "{buses} buses, {lines} lines, mean degree {mean_degree}, diameter {diameter}, mean path {mean_path}."
    on_map = " {buildings_connected} of {buildings_on_map} buildings are connected. {attribution}."
    say((shape + on_map if osm else "The first area has " * (transformers > 1) + shape).format(**statistics))
    say(f"Wrote grid.json, meters.parquet, truth.json and statistics.json to {out}")


@simulate.command(
    "community",
    epilog=examples("simulate community --out homes", "simulate community --homes 5 --fault pv --system B --out homes"),
)
def simulate_community(
    out: Annotated[Path, Option(help="The folder for community.toml, the two tables and truth.json.")],
    homes: Annotated[int, Option(min=1)] = 3,
    history_days: Annotated[int, Option(min=1)] = 365,
    live_days: Annotated[int, Option(min=1)] = 90,
    interval_min: Annotated[int, Option(min=1, help="Minutes between rows.")] = 60,
    fault: Annotated[
        Literal["rate", "flow", "capacity", "pv", "meter", "habit"] | None,
        Option(help="Battery power limit, all battery flow, capacity or PV down; grid meter or consumption up."),
    ] = None,
    system: Annotated[str, Option(help="The home with the fault: A, B, C and so on.")] = "A",
    level: Annotated[float, Option(help="The fault's relative size.")] = 0.3,
    shares_surplus: Annotated[bool, Option(help="Batteries take the neighbours' surplus.")] = True,
    weather: Annotated[bool, Option(help="Log irradiance and temperature.")] = True,
    battery_power: Annotated[bool, Option(help="Log each battery's power.")] = False,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Generate homes with PV and batteries: a healthy history, and live data with a known fault."""
    options = dict(locals())
    from gridlens.api.community_simulation import simulate_community

    with progress_on_stderr():
        simulate_community(**options)
    publish({"folder": str(out)})
    say(f"Wrote {out}")


@simulate.command(epilog=examples("simulate vessels --clog 0.3 --out vessels"))
def vessels(
    out: Annotated[Path, Option(help="The folder for community.toml, the two tables and truth.json.")],
    history_rows: Annotated[int, Option(min=1, help="Healthy readings, one a minute.")] = 5000,
    live_rows: Annotated[int, Option(min=1, help="Readings during which the pipe clogs.")] = 2000,
    clog: Annotated[float, Option(min=0, max=1, help="The share of the pipe that closes.")] = 0.5,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Generate two vessels joined by a pipe that clogs: an example that is not about energy."""
    from gridlens.api.vessels import simulate_vessels

    simulate_vessels(out, history_rows=history_rows, live_rows=live_rows, clog=clog, seed=seed)
    publish({"folder": str(out)})
    say(f"Wrote {out}")
