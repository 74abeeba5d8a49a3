"""`gridlens fleet`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from gridlens.cli.app import app, examples
from gridlens.cli.options import Columns, Crs, MeterMap, Method, ModelOption, Timezone
from gridlens.cli.status import FailOnAlarms, FailOnFindings, FailProbability, Status, exit_on
from gridlens.cli.terminal import complain, progress_on_stderr, publish, say, say_table

_MOST_ROWS = 10
_MOST_BROKEN = 100


@app.command(
    epilog=examples(
        "fleet areas --out results",
        "fleet areas --out results --workers 4 --quiet --fail-on-findings",
        "fleet s3://bucket/areas --out results --scheduler tcp://127.0.0.1:8786",
    )
)
def fleet(
    folder: Annotated[
        str, Argument(help="A folder or fsspec URL, with a subfolder per area (grid.*, meters.*) or community.")
    ],
    out: Annotated[Path, Option(help="The folder for each one's results and the report on all.")],
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address.", show_default="a local cluster")] = None,
    workers: Annotated[int | None, Option(min=1, help="Local processes.", show_default="one per core")] = None,
    model: ModelOption = None,
    method: Method = "both",
    timezone: Timezone = None,
    columns: Columns = None,
    meter_map: MeterMap = None,
    crs: Crs = None,
    fail_on_findings: FailOnFindings = False,
    fail_probability: FailProbability = 0.5,
    fail_on_alarms: FailOnAlarms = False,
) -> None:
    """Check many areas or communities, and rank all findings. A rerun does only what is missing or changed."""
    from gridlens.fleets.run import fleet

    options: dict[str, Any] = {"timezone": timezone, "columns": columns, "meter_map": meter_map, "crs": crs}
    options |= {"scheduler": scheduler, "workers": workers, "model": model, "method": method}
    with progress_on_stderr() as progress:
        result = fleet(folder, out, progress=progress, **options)
    publish(document := result.to_dict())
    _print_fleet(document)
    say(f"Report: {out / 'report.html'}")
    if broken := result.broken:
        for name, problems in list(broken.items())[:_MOST_BROKEN]:
            complain("\n  ".join([f"{name} is broken:", *problems]))
        complain(f"{len(broken)} of {len(result.members)} have no result. All are listed in {out / 'members.csv'}.")
        raise typer.Exit(Status.BAD_INPUT)
    asked = {"area": fail_on_findings, "community": fail_on_alarms}
    exit_on(
        found=(fail_on_findings and any(finding["probability"] >= fail_probability for finding in result.findings))
        or (fail_on_alarms and any(member["open_alarms"] for member in result.members)),
        unchecked=any(asked[member["kind"]] and member["not_checked"] for member in result.members),
    )


def _print_fleet(document: dict[str, Any]) -> None:
    from gridlens.report.text import percent

    members, findings, alarms = (document[key] for key in ("members", "findings", "alarms"))
    if findings:
        rows = ((percent(row["probability"]), row["member"], row["summary"]) for row in findings[:_MOST_ROWS])
        say_table(("Sure", "Area", "What to do"), rows, right=["Sure"])
    if alarms:
        say_table(
            ("Community", "Kind", "Home", "What"),
            (
                (
                    row["member"],
                    row["kind"],
                    row["system"] or "all",
                    row["summary"] + bool(row["cleared"]) * " (cleared)",
                )
                for row in alarms[:_MOST_ROWS]
            ),
        )
    kinds, statuses = (Counter(member[key] for member in members) for key in ("kind", "status"))
    if kinds["area"]:
        say(f"Areas: {kinds['area']:,}. Findings: {len(findings):,}.")
    if kinds["community"]:
        say(f"Communities: {kinds['community']:,}. Alarms: {len(alarms):,}.")
    say(f"{statuses['done']:,} done now, {statuses['unchanged']:,} unchanged, {statuses['broken']:,} broken.")
    if partly := sum(bool(member["not_checked"]) for member in members):
        say(f"{partly:,} could not be checked in full. The report says why.")
