"""`gridlens demo`."""

from pathlib import Path
from typing import Annotated

import typer

from gridlens.cli.app import app, progress_on_stderr
from gridlens.cli.check import print_findings
from gridlens.cli.community import print_alarms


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
    print_alarms(result.monitor.to_dict())
    typer.echo(f"\nGrid report:      {result.grid_report}\nCommunity report: {result.community_report}")
