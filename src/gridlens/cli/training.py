"""`gridlens train`, `gridlens evaluate` and `gridlens simulate grid`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from typer import Option

from gridlens.cli.app import NETWORK_PANEL, app, examples, simulate
from gridlens.cli.options import ModelOption
from gridlens.cli.terminal import progress_on_stderr, publish, say, say_table

Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
OwnGrids = Annotated[
    list[Path] | None, Option("--grid", help="A grid of your own to plant errors in. Can be repeated.")
]

_SETTINGS = (
    "By method: snapshot, week, faint or mixed. "
    "By kind of finding: sparse, phases, partial, rings, town, meters, records or change."
)
_BY_KIND = ("errors", "f1", "repair", "false_findings", "false_alarms", "finding_ece")


def _of(panel: str, text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel=panel)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 4):.3g}" if isinstance(value, float) else str(value)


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
    """Train and calibrate the network on generated grids. Run it again to resume, or with more epochs to go on."""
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
    epilog=examples("evaluate --cases 20", "evaluate --model network/model.safetensors --setting town"),
)
def evaluate(
    model: ModelOption = None,
    settings: Annotated[list[str] | None, Option("--setting", help=_SETTINGS, show_default="the first three")] = None,
    cases: Annotated[int, Option(min=1, help="Cases per setting.")] = 100,
    seed: Seed = 0,
    grids: OwnGrids = None,
    out: Annotated[Path | None, Option(help="A folder for evaluation.json.")] = None,
) -> None:
    """Score the network, physics and the whole check on errors planted in grids that were not trained on."""
    from gridlens.api.training import evaluate_network

    with progress_on_stderr() as progress:
        result = evaluate_network(
            model, settings=settings, cases=cases, seed=seed, grids=grids or (), out=out, progress=progress
        )
    publish(result)
    for setting, figures in result["settings"].items():
        if "both" in figures:
            rows = [(name, *(_figure(of[name]) for of in figures.values())) for name in figures["both"]]
            say_table((setting, *figures), rows)
        else:
            rows = [(kind, *(_figure(of[name]) for name in _BY_KIND)) for kind, of in figures.items()]
            say_table((setting, *_BY_KIND), rows)
            say(
                "Of {cases} cases, {healthy} had no error and {refused} were refused.".format(
                    cases=cases, **figures["all"]
                )
            )
        say("")


@simulate.command(
    "grid",
    epilog=examples(
        "simulate grid --out area",
        "simulate grid --buses 300 --reroutes 3 --metered-share 0.6 --out area",
        "simulate grid --transformers 4 --moved-open-points 2 --meter-fault sign --out town",
    ),
)
def simulate_grid(
    out: Annotated[Path, Option(help="The folder for the grid, its readings and the truth.")],
    osm: Annotated[Path | None, Option(help="An OpenStreetMap extract: lay the cables along its streets.")] = None,
    buses: Annotated[
        int | None, Option(help="Per transformer. With --osm, the most.", show_default="120, or 400 with --osm")
    ] = None,
    year: Annotated[int, Option(help="2022, 2030 or 2040: how common PV, heat pumps and cars are.")] = 2030,
    days: Annotated[float, Option(min=0, max=3660)] = 7,
    reroutes: Annotated[int, _of("Errors", "Lines modelled at the wrong bus.")] = 1,
    wrong_impedances: Annotated[int, _of("Errors", "Lines with a wrong resistance.")] = 0,
    noise_volt: Annotated[float, _of("Meters", "The voltage meters' standard deviation.")] = 0.23,
    metered_share: Annotated[float, _of("Meters", "The share of customers with a meter.")] = 1.0,
    snapshot: Annotated[bool, Option("--snapshot", help="One exact instant with angles, at every bus.")] = False,
    seed: Seed = 0,
    transformers: Annotated[int, Option(help="Neighbouring areas, with open ties between them.")] = 1,
    closed_rings: Annotated[int, Option(help="Rings that are closed, and modelled so.")] = 0,
    single_phase_share: Annotated[float, Option(help="The share of customers on one phase.")] = 0.0,
    unrecorded_phase_share: Annotated[float, Option(help="The share of those whose phase the model lacks.")] = 0.0,
    per_phase: Annotated[bool, _of("Meters", "Three-phase meters read each phase.", "--per-phase")] = False,
    feed: Annotated[bool, _of("Meters", "The busbar's meter reads what the transformer delivers.", "--feed")] = False,
    reactive: Annotated[bool, _of("Meters", "Meters read reactive power.")] = True,
    power_only_share: Annotated[float, _of("Meters", "The share of meters that read no voltage.")] = 0.0,
    voltage_only_share: Annotated[float, _of("Meters", "The share of meters that read no power.")] = 0.0,
    voltage_minutes: Annotated[int, _of("Meters", "The voltage's interval: 5, 10, 15, 30 or 60.")] = 15,
    moved_open_points: Annotated[int, _of("Errors", "Pairs of switches in the other position.")] = 0,
    misplaced_branches: Annotated[int, _of("Errors", "Lines modelled under the wrong transformer.")] = 0,
    misplaced_loads: Annotated[int, _of("Errors", "Customers at the wrong bus, with no service lines.")] = 0,
    wrong_phases: Annotated[int, _of("Errors", "Customers recorded on the wrong phase.")] = 0,
    wrong_taps: Annotated[int, _of("Errors", "Wrong taps. Adds a meter above the transformers.")] = 0,
    energised_buses: Annotated[int, _of("Errors", "Live houses that are dead in the model.")] = 0,
    unmetered_loads: Annotated[int, _of("Errors", "Loads where the model has no customer.")] = 0,
    meter_faults: Annotated[
        list[str] | None, _of("Errors", "sign, scale, clock or stuck. Can be repeated.", "--meter-fault")
    ] = None,
    change_at: Annotated[float | None, _of("Errors", "The share of the days before the wiring changes.")] = None,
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
            transformers=transformers,
            closed_rings=closed_rings,
            single_phase_share=single_phase_share,
            unrecorded_phase_share=unrecorded_phase_share,
            per_phase=per_phase,
            feed=feed,
            reactive=reactive,
            power_only_share=power_only_share,
            voltage_only_share=voltage_only_share,
            voltage_minutes=voltage_minutes,
            moved_open_points=moved_open_points,
            misplaced_branches=misplaced_branches,
            misplaced_loads=misplaced_loads,
            wrong_phases=wrong_phases,
            wrong_taps=wrong_taps,
            energised_buses=energised_buses,
            unmetered_loads=unmetered_loads,
            change_at=change_at,
            meter_faults=cast("Any", meter_faults or ()),
        )
    statistics = json.loads((out / "statistics.json").read_text(encoding="utf-8"))
    publish({"folder": str(out), "statistics": statistics})
    shape = "{buses} buses, {lines} lines, mean degree {mean_degree}, diameter {diameter}, mean path {mean_path}."
    on_map = " {buildings_connected} of {buildings_on_map} buildings are connected. {attribution}."
    say((shape + on_map if osm else "The first area has " * (transformers > 1) + shape).format(**statistics))
    say(f"Wrote grid.json, meters.parquet, truth.json and statistics.json to {out}")
