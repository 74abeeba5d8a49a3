"""`gridlens reproduce`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gridlens.cli.app import app, progress_on_stderr

reproduce = typer.Typer(help="Repeat a source paper's experiments on generated data.", no_args_is_help=True)
app.add_typer(reproduce, name="reproduce")


@reproduce.command()
def vin(
    out: Annotated[Path, Option(help="The folder for results.json and report.html.")],
    quick: Annotated[bool, typer.Option("--quick", help="Fewer, shorter runs: a minute or two.")] = False,
    seed: Annotated[int, Option(min=0, help="Draws the homes, the faults and the models.")] = 0,
) -> None:
    """Table 1 and figures 6, 9, 10 and 11 of the paper on variable interaction networks."""
    from rich.console import Console
    from rich.table import Column, Table

    from gridlens.api.reproduce import reproduce_vin

    with progress_on_stderr() as progress:
        scores = reproduce_vin(out, quick=quick, seed=seed, progress=progress)["scores"]["rate"]
    figures = (Column(name, justify="right") for name in ("R, Spearman", "R, NDCG", "Right root"))
    table = Table("Network", *figures, title="A battery's power limit falls", box=None, pad_edge=False)
    for name, score in sorted(scores.items(), key=lambda item: -item[1]["mean_spearman_r"]):
        table.add_row(name, f"{score['mean_spearman_r']:.2f}", f"{score['mean_ndcg_r']:.2f}", f"{score['root']:.0%}")
    Console().print(table)
    typer.echo(f"Report: {out / 'report.html'}")


@reproduce.command()
def thesis(
    out: Annotated[Path, Option(help="The folder for results.json and report.html.")],
    quick: Annotated[bool, Option("--quick", help="Fewer seeds, snapshots and epochs: under five minutes.")] = False,
    seed: Annotated[int, Option(min=0, help="Draws the snapshots and the networks.")] = 0,
) -> None:
    """The figures and tables of the thesis on calibrating, visualising and explaining the network."""
    from gridlens.api.reproduce import reproduce_thesis

    with progress_on_stderr() as progress:
        results = reproduce_thesis(out, quick=quick, seed=seed, progress=progress)
    for experiment in results["experiments"]:
        typer.echo(experiment["title"])
        for claim in experiment["claims"]:
            typer.echo(f"  {'agrees ' if claim['agrees'] else 'differs'}  {claim['claim']}: {claim['measured']}")
    typer.echo(f"Report: {out / 'report.html'}")
