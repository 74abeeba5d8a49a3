"""`gridlens demo`."""

from pathlib import Path
from typing import Annotated

import typer

from gridlens.cli.app import app, examples
from gridlens.cli.check import print_findings
from gridlens.cli.community import print_alarms
from gridlens.cli.terminal import progress_on_stderr, publish, say


@app.command(epilog=examples("demo", "demo --out trial"))
def demo(
    out: Annotated[Path, typer.Option(help="The folder for the data and the reports.")] = Path("gridlens-demo"),
) -> None:
    """Run both jobs on generated data."""
    from gridlens.api.demo import demo

    with progress_on_stderr() as progress:
        result = demo(out, progress=progress)
    findings, alarms = result.check.to_dict(), result.monitor.to_dict()
    reports = {"grid_report": str(result.grid_report), "community_report": str(result.community_report)}
    publish({"check": findings, "community": alarms} | reports)
    say("A grid with three planted errors\n")
    print_findings(findings)
    say("\nA community with two planted faults\n")
    print_alarms(alarms)
    say(f"\nGrid report:      {result.grid_report}\nCommunity report: {result.community_report}")
