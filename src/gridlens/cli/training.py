"""`gridlens train`, `gridlens evaluate` and `gridlens simulate grid`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from gridlens.cli.app import NETWORK_PANEL, app, examples, simulate
from gridlens.cli.options import ModelOption
from gridlens.cli.terminal import progress_on_stderr, publish, say, say_table

Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
OwnGrids = Annotated[
    list[Path] | None, Option("--grid", help="A grid of your own to plant errors in. Can be repeated.")
]


def _explaining(text: str) -> Any:
    return Option(help=text, rich_help_panel="Training for explainability")


@app.command(
    rich_help_panel=NETWORK_PANEL,
    epilog=examples("train --out network", "train --grid north.json --grid south.json --cases 500 --out network"),
)
def train(
    out: Annotated[Path, Option(help="The folder for the samples, the checkpoint and model.safetensors.")],
    preset: Annotated[
        Literal["evidence", "thesis"] | None,
        Option(help="The shipped network, or the thesis's.", show_default="evidence"),
    ] = None,
    layers: Annotated[int | None, Option(help="Attention layers.", show_default="3")] = None,
    activation: Annotated[str | None, Option(help="relu, leaky_relu, elu or tanh.", show_default="relu")] = None,
    start: Annotated[Path | None, Option(help="A trained model to fine-tune.")] = None,
    only_feature: Annotated[str | None, Option(help="With the thesis's preset: the one feature to train on.")] = None,
    cases: Annotated[int, Option(min=1, help="How many grids to train on.")] = 5000,
    epochs: Annotated[int, Option(min=1)] = 10,
    seed: Seed = 0,
    grids: OwnGrids = None,
    device: Annotated[str | None, Option(help="cpu or cuda.", show_default="a GPU if there is one")] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Processes that generate grids.", show_default="all cores")
    ] = None,
    alpha: Annotated[float, _explaining("The weight of one less the characterization, such as 0.02.")] = 0.0,
    plus_weight: Annotated[float, _explaining("The share of fidelity+ in the characterization.")] = 0.5,
    learn_weights: Annotated[bool, _explaining("Train those two weights too.")] = False,
    form: Annotated[
        Literal["smooth", "indicator"], _explaining("The thesis's indicator form gives the network no gradient.")
    ] = "smooth",
    sparsity: Annotated[float, _explaining("The weight of the explanations' size.")] = 0.0,
    consistency: Annotated[float, _explaining("The weight of their change under small changes of input.")] = 0.0,
) -> None:
    """Train and calibrate the network on generated grids. Run it again to resume."""
    from gridlens.api.training import train_network
    from gridlens.train.explanation_loss import ExplanationTerms

    terms = ExplanationTerms(alpha, plus_weight, learn_weights, form, sparsity, consistency)
    with progress_on_stderr() as progress:
        model = train_network(
            out,
            preset=preset,
            layers=layers,
            activation=activation,
            start=start,
            explanation=terms if alpha or learn_weights or sparsity or consistency else None,
            only_feature=only_feature,
            cases=cases,
            epochs=epochs,
            seed=seed,
            grids=grids or (),
            device=device,
            workers=workers,
            progress=progress,
        )
    best = min(model.card["history"], key=lambda row: row["validation_loss"])
    publish({"model": str(out / "model.safetensors"), "card": model.card})
    say(f"Kept epoch {best['epoch']}: bus F1 {best['validation_f1']:.3f} on validation grids.")
    say(f"Model: {out / 'model.safetensors'}")


@app.command(
    rich_help_panel=NETWORK_PANEL,
    epilog=examples("evaluate --cases 20", "evaluate --model network/model.safetensors --setting faint"),
)
def evaluate(
    model: ModelOption = None,
    settings: Annotated[
        list[str] | None, Option("--setting", help="snapshot, week, faint or mixed.", show_default="the first three")
    ] = None,
    cases: Annotated[int, Option(min=1, help="Cases per setting.")] = 100,
    seed: Seed = 0,
    grids: OwnGrids = None,
    out: Annotated[Path | None, Option(help="A folder for evaluation.json.")] = None,
) -> None:
    """Score the network alone, physics alone and both, on grids that were not trained on."""
    from gridlens.api.training import evaluate_network

    with progress_on_stderr() as progress:
        result = evaluate_network(
            model, settings=settings, cases=cases, seed=seed, grids=grids or (), out=out, progress=progress
        )
    publish(result)
    for setting, by_method in result["settings"].items():
        rows = ((name, *(f"{figures[name]:.3g}" for figures in by_method.values())) for name in by_method["both"])
        say_table((setting, *by_method), rows)
        say("")


@simulate.command(
    "grid",
    epilog=examples(
        "simulate grid --out area", "simulate grid --buses 300 --reroutes 3 --metered-share 0.6 --out area"
    ),
)
def simulate_grid(
    out: Annotated[Path, Option(help="The folder for the grid, its readings and the truth.")],
    osm: Annotated[Path | None, Option(help="An OpenStreetMap extract: lay the cables along its streets.")] = None,
    buses: Annotated[int | None, Option(help="With --osm, the most.", show_default="120, or 400 with --osm")] = None,
    year: Annotated[int, Option(help="2022, 2030 or 2040: how common PV, heat pumps and cars are.")] = 2030,
    days: Annotated[float, Option(min=0, max=3660)] = 7,
    reroutes: Annotated[int, Option(min=0, max=100, help="Lines modelled at the wrong bus.")] = 1,
    wrong_impedances: Annotated[int, Option(min=0, max=100, help="Lines with a wrong resistance.")] = 0,
    noise_volt: Annotated[float, Option(min=0, max=10, help="The voltage meters' standard deviation.")] = 0.23,
    metered_share: Annotated[float, Option(min=0, max=1, help="The share of customers with a meter.")] = 1.0,
    snapshot: Annotated[bool, Option("--snapshot", help="One exact instant with angles, at every bus.")] = False,
    seed: Seed = 0,
) -> None:
    """Generate a street grid with planted errors, and its meter readings."""
    from gridlens.api.grid_simulation import simulate_grid

    with progress_on_stderr():
        simulate_grid(
            out,
            osm=osm,
            buses=buses,
            year=year,
            days=days,
            reroutes=reroutes,
            wrong_impedances=wrong_impedances,
            noise_volt=noise_volt,
            metered_share=metered_share,
            snapshot=snapshot,
            seed=seed,
        )
    statistics = json.loads((out / "statistics.json").read_text(encoding="utf-8"))
    publish({"folder": str(out), "statistics": statistics})
    shape = "{buses} buses, {lines} lines, mean degree {mean_degree}, diameter {diameter}, mean path {mean_path}."
    on_map = " {buildings_connected} of {buildings_on_map} buildings are connected. {attribution}."
    say((shape + on_map if osm else shape).format(**statistics))
    say(f"Wrote grid.json, meters.parquet, truth.json and statistics.json to {out}")
