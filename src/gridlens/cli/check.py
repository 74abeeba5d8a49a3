"""`gridlens check`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from gridlens.cli.app import app, progress_on_stderr
from gridlens.cli.options import Columns, Crs, MeterMap, ModelOption, Timezone

_MOST_ROWS = 20


@app.command()
def check(
    grid: Annotated[Path, Argument(help="The grid model.")],
    meters: Annotated[Path, Argument(help="The meter table: time, bus, p_kw and v_volt.")],
    out: Annotated[Path, Option(help="The folder for the findings, the repaired model and the report.")],
    model: ModelOption = None,
    method: Annotated[Literal["both", "physics", "network"], Option(help="What judges the model.")] = "both",
    timezone: Timezone = None,
    columns: Columns = None,
    meter_map: MeterMap = None,
    crs: Crs = None,
) -> None:
    """Find and repair the errors in a grid model, from meter readings."""
    from gridlens.api.check import check

    with progress_on_stderr() as progress:
        reading = {"timezone": timezone, "columns": columns, "meter_map": meter_map, "crs": crs}
        result = check(grid, meters, model=model, method=method, progress=progress, **reading)  # type: ignore[arg-type]
    result.save(out)
    print_findings(result.to_dict())
    typer.echo(f"Report: {out / 'report.html'}")


def print_findings(document: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from gridlens.report.page import percent

    console, findings = Console(markup=False, highlight=False, emoji=False), document["findings"]
    table = Table(Column("Sure", justify="right"), "Kind", "Element", "What to do", box=None, pad_edge=False)
    for finding in findings[:_MOST_ROWS]:
        table.add_row(percent(finding["probability"]), *(Text(finding[key]) for key in ("kind", "element", "summary")))
    console.print(table if findings else "No findings.")
    if len(findings) > _MOST_ROWS:
        console.print(f"{len(findings) - _MOST_ROWS} more are in findings.csv.")
    reroutes, resistances = (percent(document["coverage"][f"{kind}_visibility"]) for kind in ("reroute", "impedance"))
    console.print(f"These readings would show {reroutes} of short reroutes and {resistances} of tripled resistances.")
    for area in document["areas"]:
        if not area["checked"]:
            console.print(f"Not checked: the area of {', '.join(area['busbars'])}. {area['reason']}")
    for note in document["notes"]:
        console.print(f"Note: {note}", style="dim")
