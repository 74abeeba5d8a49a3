"""`gridlens check`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gridlens.cli.app import app, examples
from gridlens.cli.options import Columns, Crs, MeterMap, Method, ModelOption, Timezone
from gridlens.cli.status import FailOnFindings, FailProbability, exit_on
from gridlens.cli.terminal import progress_on_stderr, publish, say, say_table

_MOST_ROWS = 20


@app.command(
    epilog=examples(
        "check grid.json meters.csv --out results",
        "check Master.dss export.csv --columns columns.toml --out results",
        "check grid.json meters.csv --verdicts crew.csv --out results",
        "check grid.json meters.csv --out results --quiet --fail-on-findings",
    )
)
def check(
    grid: Annotated[Path, Argument(help="The grid model.")],
    meters: Annotated[Path, Argument(help="The meter table: time, bus, p_kw and v_volt.")],
    out: Annotated[Path, Option(help="The folder for the findings, the repaired model and the report.")],
    model: ModelOption = None,
    method: Method = "both",
    timezone: Timezone = None,
    columns: Columns = None,
    meter_map: MeterMap = None,
    crs: Crs = None,
    verdicts: Annotated[
        list[Path] | None,
        Option(help="A findings.csv with crews' verdicts, besides the one in --out. Can be repeated."),
    ] = None,
    fail_on_findings: FailOnFindings = False,
    fail_probability: FailProbability = 0.5,
) -> None:
    """Find and repair the errors in a grid model, from meter readings."""
    from gridlens.api.check import check
    from gridlens.api.check_result import SHEET

    options: dict[str, Any] = {"timezone": timezone, "columns": columns, "meter_map": meter_map, "crs": crs}
    options["verdicts"] = [*filter(Path.is_file, [out / SHEET]), *(verdicts or [])]
    with progress_on_stderr("Checking") as progress:
        result = check(grid, meters, model=model, method=method, progress=progress, **options)
        result.save(out)
    publish(document := result.to_dict())
    print_findings(document)
    say(f"Report: {out / 'report.html'}")
    if fail_on_findings:
        exit_on(
            found=any(finding["probability"] >= fail_probability for finding in document["findings"]),
            unchecked=not all(area["checked"] for area in document["areas"]),
        )


def print_findings(document: dict[str, Any]) -> None:
    from gridlens.report.text import percent

    if findings := document["findings"]:
        rows = (
            (percent(row["probability"]), row["kind"], row["element"], row["summary"]) for row in findings[:_MOST_ROWS]
        )
        say_table(("Sure", "Kind", "Element", "What to do"), rows, right=["Sure"])
    else:
        say("No findings.")
    if len(findings) > _MOST_ROWS:
        say(f"{len(findings) - _MOST_ROWS} more are in findings.csv.")
    if rejected := document["rejected"]:
        say(f"Rejected by crews, and not raised again: {len(rejected)}.")
    reroutes, resistances = (percent(document["coverage"][f"{kind}_visibility"]) for kind in ("reroute", "impedance"))
    say(f"These readings would show {reroutes} of short reroutes and {resistances} of tripled resistances.")
    if places := document["next_meters"]:
        bus, points = places[0]["bus"], 100 * places[0]["gain"]
        say(f"One more voltage meter would reveal most at {bus}: {points:.1f} points of its area's visibility.")
    print_unchecked(document["areas"])
    say(*(f"Note: {note}" for note in document["notes"]))


def print_unchecked(areas: list[dict[str, Any]]) -> None:
    for area in areas:
        if not area["checked"]:
            say(f"Not checked: the area of {', '.join(area['busbars'])}. {area['reason']}")
