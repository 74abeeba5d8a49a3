"""`gridlens calibrate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gridlens.cli.app import NETWORK_PANEL, app, examples
from gridlens.cli.options import ModelOption, OwnGrids, Seed
from gridlens.cli.terminal import progress_on_stderr, publish, say, say_table
from gridlens.errors import InputError, Problem

_METHODS = "temperature, platt, histogram, scaling-binning, class-wise or ratio-binned."


@app.command(
    rich_help_panel=NETWORK_PANEL,
    epilog=examples(
        "calibrate north/findings.csv south/findings.csv --out calibrated",
        "calibrate --grid grid.json --method temperature --out calibrated",
    ),
)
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
    publish(document)
    figures = ("ECE", "ECE from 0.1", "F1", "Log loss")
    rows = (
        (name, f"{row['ece']:.2%}", f"{row['flagged_ece']:.1%}", f"{row['f1']:.3f}", f"{row['log_loss']:.4f}")
        for name, row in document["reliability"].items()
    )
    say_table(("Method", *figures), rows, right=figures)
    say(f"Kept {document['method']}. Use it with: gridlens check --model {out / 'model.safetensors'}")
    say(f"Report: {out / 'report.html'}")
