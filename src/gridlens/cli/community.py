"""`gridlens community` and `gridlens simulate community`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from gridlens.cli.app import app, progress_on_stderr, simulate

community = typer.Typer(help="Watch homes with PV and batteries for failing parts.", no_args_is_help=True)
app.add_typer(community, name="community")

Model = Annotated[Path, Argument(help="A model from `gridlens community fit`.")]
ModelOut = Annotated[Path, Option(help="The model file to write.")]
Config = Annotated[Path | None, Option(help="community.toml, which names each home's columns.")]
Home = Annotated[str, Option(help="The home's name.")]


@community.command()
def fit(
    history: Annotated[Path, Argument(help="Healthy telemetry, 60 days or more: CSV, Parquet or xlsx.")],
    out: ModelOut,
    config: Config = None,
    seed: Annotated[int, Option(min=0, help="For the network's forests.")] = 0,
) -> None:
    """Learn how a healthy community behaves."""
    from gridlens.api.community import fit_community

    with progress_on_stderr() as progress:
        model = fit_community(history, config, seed=seed, progress=progress)
    _save(model, out)


@community.command()
def monitor(
    model: Model,
    live: Annotated[Path, Argument(help="The telemetry to check, with the history's columns.")],
    out: Annotated[Path, Option(help="The folder for alarms.json and report.html.")],
) -> None:
    """Raise alarms that name the failing home and part."""
    from gridlens.api.community import load_community

    result = load_community(model).monitor(live)
    result.save(out)
    print_alarms(result.to_dict())
    typer.echo(f"Report: {out / 'report.html'}")


@community.command()
def accept(
    model: Model,
    rows: Annotated[Path, Argument(help="A week or more of telemetry since the change.")],
    component: Annotated[Literal["pv", "battery", "meter", "load"], Option(help="The part that changed.")],
    out: ModelOut,
    system: Annotated[str | None, Option(help="The home's name.", show_default="the community's own meter")] = None,
) -> None:
    """Take a harmless change or a repair as the new normal."""
    from gridlens.api.community import load_community

    _save(load_community(model).accept(rows, system, component), out)


@community.command()
def join(
    model: Model,
    history: Annotated[Path, Argument(help="Healthy telemetry of all homes, the new one included.")],
    config: Annotated[Path, Option(help="A community.toml that has the new home.")],
    system: Home,
    out: ModelOut,
) -> None:
    """Add a home, and keep what was learned about the others."""
    from gridlens.api.community import load_community

    _save(load_community(model).join(system, config, history), out)


@community.command()
def leave(model: Model, system: Home, out: ModelOut) -> None:
    """Stop watching a home."""
    from gridlens.api.community import load_community

    _save(load_community(model).leave(system), out)


@simulate.command("community")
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

    typer.echo(f"Wrote {simulate_community(**options)}")


def print_alarms(document: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(markup=False, highlight=False, emoji=False)
    table = Table("Raised (UTC)", "Kind", "Home", "Part", "What", box=None, pad_edge=False)
    for alarm in document["alarms"]:
        summary = alarm["summary"] + (f" (cleared {alarm['cleared'][:10]})" if alarm["cleared"] else "")
        cells = (
            alarm["time"][:16].replace("T", " "),
            alarm["kind"],
            alarm["system"] or "all",
            alarm["component"],
            summary,
        )
        table.add_row(*map(Text, cells))
    if document["systems"]:
        console.print(table if document["alarms"] else "No alarms.")
    elif path := document["vin"]["hot_path"]:
        console.print(f"The network changed most along: {' -> '.join(path)}")
    if checks := document["checks"]:
        blind = sum(check["state"] != "watching" for check in checks)
        console.print(
            f"{len(checks) - blind} of {len(checks)} checks could look." + bool(blind) * " The report says why not all."
        )
    for note in document["notes"]:
        console.print(f"Note: {note}", style="dim")


def _save(model: Any, out: Path) -> None:
    path = model.save(out)
    for note in model.notes:
        typer.echo(f"Note: {note}")
    typer.echo(f"Model: {path}")
