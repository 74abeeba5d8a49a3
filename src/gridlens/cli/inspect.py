"""`gridlens inspect`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from gridlens.cli.app import app, examples
from gridlens.cli.terminal import progress_on_stderr, publish, say
from gridlens.errors import InputError

_DAYS_SHOWN = 14


@app.command(epilog=examples("inspect grid.json", "inspect export.csv --timezone Europe/Berlin --out columns.toml"))
def inspect(
    file: Annotated[Path, typer.Argument(help="A table of readings, a folder of them, or a grid.")],
    columns: Annotated[Path | None, typer.Option(help="Read by this columns file instead of drafting one.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="The zone of times with no offset, such as Europe/Berlin.")
    ] = None,
    crs: Annotated[str | None, typer.Option(help="A grid's coordinate system, such as EPSG:25832.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the drafted columns file here.")] = None,
) -> None:
    """Show how a file is read, and draft the mapping for --columns."""
    from gridlens.api.inspect import inspect as inspect_file

    with progress_on_stderr("Reading"):
        found = inspect_file(file, columns=columns, timezone=timezone, crs=crs)
    publish(asdict(found))
    say(found.source)
    for label, fact in found.facts.items():
        say(f"  {label:<18} {fact}")
    if found.daily_kwh:
        say("\nNet consumption of all meters")
        for day, kwh in list(found.daily_kwh.items())[:_DAYS_SHOWN]:
            say(f"  {day} {kwh:>14,.3f} kWh")
        if len(found.daily_kwh) > _DAYS_SHOWN:
            say(f"  {f'{len(found.daily_kwh)} days':<10} {sum(found.daily_kwh.values()):>14,.3f} kWh")
    if found.notes:
        say("\nNotes", *(f"  {note}" for note in found.notes))
    if found.columns.keys() - {"timezone"} and not columns:
        say("\n# A draft for the --columns of `check`, guessed from the headers. Consumption must be positive.")
        say(found.columns_toml.removesuffix("\n"))
    if found.open_units:
        say(f'# The file states no unit for {" and ".join(found.open_units)}. Replace "?", as with "kW" or "kWh".')
    if out:
        found.save_columns(out)
    if found.problems:
        raise InputError(*found.problems)
