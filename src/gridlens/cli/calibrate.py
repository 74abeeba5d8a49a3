"""`gridlens calibrate`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from gridlens.cli.app import app, progress_on_stderr
from gridlens.cli.options import ModelOption
from gridlens.cli.training import OwnGrids, Seed
from gridlens.errors import InputError, Problem

_METHODS = "temperature, platt, histogram, scaling-binning, class-wise or ratio-binned."


@app.command()
def calibrate(
    out: Annotated[Path, Option(help="The folder for model.safetensors, calibration.json and report.html.")],
    findings: Annotated[
        list[Path] | None, Argument(help="findings.csv files with a verdict column: confirmed or rejected.")
    ] = None,
    model: ModelOption = None,
    method: Annotated[str | None, Option(help=_METHODS, show_default="platt for findings, else the best")] = None,
    cases: Annotated[int, Option(min=1, help="Simulated cases to fit on. As many more are for the report.")] = 500,
    grids: OwnGrids = None,
    seed: Seed = 0,
) -> None:
    """Calibrate the findings on your crews' verdicts or, with no files, the network on simulated errors."""
    from rich.console import Console
    from rich.table import Column, Table

    from gridlens.api.calibration import calibrate_findings, calibrate_network

    chosen: dict[str, Any] = {"method": method} if method else {}
    if findings and grids:
        raise InputError(Problem("--grid", "nothing is simulated when findings are given", "Leave one of them out"))
    with progress_on_stderr() as progress:
        result = (
            calibrate_findings(findings, model, **chosen)
            if findings
            else calibrate_network(model, cases=cases, grids=grids or (), seed=seed, progress=progress, **chosen)
        )
    result.save(out)
    document = result.to_dict()
    figures = (Column(name, justify="right") for name in ("ECE", "ECE from 0.1", "F1", "Log loss"))
    table = Table("Method", *figures, box=None, pad_edge=False)
    for name, row in document["reliability"].items():
        table.add_row(
            name, f"{row['ece']:.2%}", f"{row['flagged_ece']:.1%}", f"{row['f1']:.3f}", f"{row['log_loss']:.4f}"
        )
    Console().print(table)
    typer.echo(f"Kept {document['method']}. Use it with: gridlens check --model {out / 'model.safetensors'}")
    typer.echo(f"Report: {out / 'report.html'}")
