"""`gridlens community`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from gridlens.cli.app import Commands, app, examples
from gridlens.cli.status import FailOnAlarms, exit_on
from gridlens.cli.terminal import progress_on_stderr, publish, say, say_table
from gridlens.community.urgency import needs_action

_FIT = "community fit history.csv --config community.toml --out model"
_MONITOR = "community monitor model live.csv --out results"

community = Commands("Watch homes with PV and batteries for failing parts.", epilog=examples(_FIT, _MONITOR))
app.add_typer(community, name="community")

Model = Annotated[Path, Argument(help="A model from `gridlens community fit`.")]
ModelOut = Annotated[Path, Option(help="The model file to write.")]
Config = Annotated[Path | None, Option(help="community.toml, which names each home's columns.")]
Home = Annotated[str, Option(help="The home's name.")]


@community.command(epilog=examples(_FIT))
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


@community.command(epilog=examples(_MONITOR, f"{_MONITOR} -q --fail-on-alarms"))
def monitor(
    model: Model,
    live: Annotated[Path, Argument(help="The telemetry to check, with the history's columns.")],
    out: Annotated[Path, Option(help="The folder for alarms.json and report.html.")],
    fail_on_alarms: FailOnAlarms = False,
) -> None:
    """Raise alarms that name the failing home and part."""
    from gridlens.api.community import load_community

    with progress_on_stderr("Monitoring"):
        result = load_community(model).monitor(live)
        result.save(out)
    publish(document := result.to_dict())
    print_alarms(document)
    say(f"Report: {out / 'report.html'}")
    if fail_on_alarms:
        exit_on(
            found=any(map(needs_action, document["alarms"])),
            unchecked=not any(check["state"] == "watching" for check in document["checks"]),
        )


@community.command(epilog=examples("community accept model since.csv --system B --component pv --out revised"))
def accept(
    model: Model,
    rows: Annotated[Path, Argument(help="A week or more of telemetry since the change.")],
    component: Annotated[Literal["pv", "battery", "meter", "load"], Option(help="The part that changed.")],
    out: ModelOut,
    system: Annotated[str | None, Option(help="The home's name.", show_default="the community's own meter")] = None,
) -> None:
    """Take a harmless change or a repair as the new normal."""
    from gridlens.api.community import load_community

    with progress_on_stderr():
        revised = load_community(model).accept(rows, system, component)
    _save(revised, out)


@community.command(epilog=examples("community join model all.csv --config new.toml --system D --out revised"))
def join(
    model: Model,
    history: Annotated[Path, Argument(help="Healthy telemetry of all homes, the new one included.")],
    config: Annotated[Path, Option(help="A community.toml that has the new home.")],
    system: Home,
    out: ModelOut,
) -> None:
    """Add a home, and keep what was learned about the others."""
    from gridlens.api.community import load_community

    with progress_on_stderr():
        revised = load_community(model).join(system, config, history)
    _save(revised, out)


@community.command(epilog=examples("community leave model --system B --out revised"))
def leave(model: Model, system: Home, out: ModelOut) -> None:
    """Stop watching a home."""
    from gridlens.api.community import load_community

    _save(load_community(model).leave(system), out)


def print_alarms(document: dict[str, Any]) -> None:
    rows = [
        (
            alarm["time"][:16].replace("T", " "),
            alarm["kind"],
            alarm["system"] or "all",
            alarm["component"],
            alarm["summary"] + (f" (cleared {alarm['cleared'][:10]})" if alarm["cleared"] else ""),
        )
        for alarm in document["alarms"]
    ]
    if rows:
        say_table(("Raised (UTC)", "Kind", "Home", "Part", "What"), rows)
    elif document["systems"]:
        say("No alarms.")
    elif path := document["vin"]["hot_path"]:
        say(f"The network changed most along: {' -> '.join(path)}")
    if checks := document["checks"]:
        blind = sum(check["state"] != "watching" for check in checks)
        say(
            f"{len(checks) - blind} of {len(checks)} checks could look." + bool(blind) * " The report says why not all."
        )
    say(*(f"Note: {note}" for note in document["notes"]))


def _save(model: Any, out: Path) -> None:
    path = model.save(out)
    publish({"model": str(path), "systems": list(model.config.systems), "notes": model.notes})
    say(*(f"Note: {note}" for note in model.notes), f"Model: {path}")
