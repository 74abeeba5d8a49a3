"""`gridlens demo`."""

from pathlib import Path
from typing import Annotated

import typer

from gridlens.cli.app import app, progress_on_stderr
from gridlens.cli.check import print_findings


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder for the data and the reports.")] = Path("gridlens-demo"),
) -> None:
    """Run both jobs on generated data."""
    from gridlens.api.demo import demo

    with progress_on_stderr() as progress:
        result = demo(out, progress=progress)
    typer.echo("A grid with three planted errors\n")
    print_findings(result.check.to_dict())
    typer.echo("\nA community with two planted faults\n")
    for alarm in result.monitor.to_dict()["alarms"]:
        typer.echo(f"{alarm['time'][:10]}  {alarm['kind']:7} {alarm['system']}  {alarm['summary']}")
    typer.echo(f"\nGrid report:      {result.grid_report}\nCommunity report: {result.community_report}")
