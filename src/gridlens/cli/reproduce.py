"""`gridlens reproduce`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gridlens.cli.app import Commands, app, examples
from gridlens.cli.terminal import progress_on_stderr, publish, say, say_table

reproduce = Commands(
    "Repeat a source paper's experiments on generated data.", epilog=examples("reproduce vin --quick --out study")
)
app.add_typer(reproduce, name="reproduce")


@reproduce.command(epilog=examples("reproduce vin --quick --out study"))
def vin(
    out: Annotated[Path, Option(help="The folder for results.json and report.html.")],
    quick: Annotated[bool, typer.Option("--quick", help="Fewer, shorter runs: a minute or two.")] = False,
    seed: Annotated[int, Option(min=0, help="Draws the homes, the faults and the models.")] = 0,
) -> None:
    """Table 1 and figures 6, 9, 10 and 11 of the paper on variable interaction networks."""
    from gridlens.api.reproduce import reproduce_vin

    with progress_on_stderr() as progress:
        results = reproduce_vin(out, quick=quick, seed=seed, progress=progress)
    publish(results)
    figures = ("R, Spearman", "R, NDCG", "Right root")
    rows = (
        (name, f"{score['mean_spearman_r']:.2f}", f"{score['mean_ndcg_r']:.2f}", f"{score['root']:.0%}")
        for name, score in sorted(results["scores"]["rate"].items(), key=lambda item: -item[1]["mean_spearman_r"])
    )
    say("A battery's power limit falls")
    say_table(("Network", *figures), rows, right=figures)
    say(f"Report: {out / 'report.html'}")


@reproduce.command(epilog=examples("reproduce thesis --quick --out study"))
def thesis(
    out: Annotated[Path, Option(help="The folder for results.json and report.html.")],
    quick: Annotated[bool, Option("--quick", help="Fewer seeds, snapshots and epochs: under five minutes.")] = False,
    seed: Annotated[int, Option(min=0, help="Draws the snapshots and the networks.")] = 0,
) -> None:
    """The figures and tables of the thesis on calibrating, visualising and explaining the network."""
    from gridlens.api.reproduce import reproduce_thesis

    with progress_on_stderr() as progress:
        results = reproduce_thesis(out, quick=quick, seed=seed, progress=progress)
    publish(results)
    for experiment in results["experiments"]:
        say(experiment["title"])
        for claim in experiment["claims"]:
            say(f"  {'agrees ' if claim['agrees'] else 'differs'}  {claim['claim']}: {claim['measured']}")
    say(f"Report: {out / 'report.html'}")
