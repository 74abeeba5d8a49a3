"""`gridlens train` and `gridlens evaluate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from gridlens.cli.app import NETWORK_PANEL, app, examples
from gridlens.cli.options import ModelOption, OwnGrids, Seed
from gridlens.cli.terminal import progress_on_stderr, publish, say, say_table

_SETTINGS = (
    "By method: snapshot, week, faint or mixed. "
    "By kind of finding: sparse, phases, partial, rings, town, meters, records or change."
)
_BY_KIND = ("errors", "f1", "repair", "false_findings", "false_alarms", "finding_ece")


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
        Option(help="The shipped network's design, or the thesis's.", show_default="evidence"),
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
