"""`gridlens explain` and `gridlens evaluate-explainers`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gridlens.cli.app import NETWORK_PANEL, app, examples
from gridlens.cli.check import print_unchecked
from gridlens.cli.options import Columns, Crs, MeterMap, ModelOption, OwnGrids, Seed, Timezone
from gridlens.cli.terminal import progress_on_stderr, publish, say, say_table

PlusWeight = Annotated[float, Option(min=0, max=1, help="The share of fidelity+ in the characterization.")]
Device = Annotated[str, Option(help="Where the explainers run: cpu or cuda.")]

_METHODS = (
    "saliency, input-x-gradient, integrated-gradients, deconvolution, guided-backprop, gnn-explainer, attention, "
    "or dummy, the random control."
)
_MOST_ROWS = 20


@app.command(
    rich_help_panel=NETWORK_PANEL,
    epilog=examples(
        "explain grid.json meters.csv --out why", "explain grid.json meters.csv --bus B24 --method saliency --out why"
    ),
)
def explain(
    grid: Annotated[Path, Argument(help="The grid model.")],
    meters: Annotated[Path, Argument(help="The meter table: time, bus, p_kw and v_volt.")],
    out: Annotated[Path, Option(help="The folder for explanations.json and the report.")],
    method: Annotated[str, Option(help=_METHODS)] = "input-x-gradient",
    buses: Annotated[
        list[str] | None, Option("--bus", help="A bus to explain. Can be repeated.", show_default="the flagged ones")
    ] = None,
    every_bus: Annotated[bool, Option("--all", help="Explain every bus, flagged or not.")] = False,
    model: ModelOption = None,
    size: Annotated[int, Option(min=1, help="The most buses, and lines, that an explanation names.")] = 5,
    plus_weight: PlusWeight = 0.5,
    seed: Seed = 0,
    device: Device = "cpu",
    timezone: Timezone = None,
    columns: Columns = None,
    meter_map: MeterMap = None,
    crs: Crs = None,
) -> None:
    """Show which buses and lines the network's answer for a bus rests on."""
    from gridlens.api.explain import explain_grid

    options: dict[str, Any] = {"timezone": timezone, "columns": columns, "meter_map": meter_map, "crs": crs}
    options |= {"every_bus": every_bus, "model": model, "size": size, "plus_weight": plus_weight, "seed": seed}
    with progress_on_stderr() as progress:
        result = explain_grid(
            grid, meters, method=method, buses=buses or (), device=device, progress=progress, **options
        )
    result.save(out)
    publish(document := result.to_dict())
    _print_explanations(document, result.seconds[0])
    say(f"Report: {out / 'report.html'}")


@app.command(
    rich_help_panel=NETWORK_PANEL,
    epilog=examples("evaluate-explainers --method saliency --method attention --cases 20"),
)
def evaluate_explainers(
    model: ModelOption = None,
    methods: Annotated[
        list[str] | None, Option("--method", help=f"{_METHODS} Can be repeated.", show_default="all")
    ] = None,
    cases: Annotated[int, Option(min=1, help="How many grids to plant errors in.")] = 60,
    plus_weight: PlusWeight = 0.5,
    seed: Seed = 0,
    device: Device = "cpu",
    grids: OwnGrids = None,
    out: Annotated[Path | None, Option(help="A folder for explainers.json, which has every figure.")] = None,
) -> None:
    """Score how faithful each explainer is to the network, beside a random control."""
    from gridlens.api.explainer_evaluation import evaluate_explainers
    from gridlens.explain.assessment import GROUPS
    from gridlens.explain.categories import CATEGORIES

    options: dict[str, Any] = {"cases": cases, "plus_weight": plus_weight, "seed": seed, "device": device, "out": out}
    with progress_on_stderr() as progress:
        result = evaluate_explainers(model, methods=methods or (), grids=grids or (), progress=progress, **options)
    publish(result)
    rows = [
        [name, *(f"{by[key]['characterization']:.2f}" if by[key] else "" for key in GROUPS), f"{by['ms_per_bus']:.2f}"]
        for name, by in result["methods"].items()
    ]
    say_table(["Characterization", *GROUPS, "ms/bus"], rows)
    counts = [[name, str(count), CATEGORIES[name]] for name, count in result["categories"].items()]
    say_table(["Mistake", "Buses", f"By {result['categories_by']}"], counts)


def _print_explanations(document: dict[str, Any], seconds: float) -> None:
    from gridlens.report.text import percent

    entries = document["explanations"]
    print_unchecked(document["areas_not_checked"])
    if not entries:
        say("The network flags no bus. Name one with --bus to see why it passes.")
        return
    rows = [
        [
            entry["bus"],
            percent(entry["gnn_probability"]),
            next(iter(entry["lines"]), ""),
            " ".join(entry["buses"]),
            entry["caution"] or "",
        ]
        for entry in entries[:_MOST_ROWS]
    ]
    say_table(["Bus", "Network", "Top line", "Buses that matter", "Caution"], rows)
    if len(entries) > _MOST_ROWS:
        say(f"{len(entries) - _MOST_ROWS} more are in explanations.json.")
    own, control = (document[key]["characterization"] for key in ("overall", "random_control"))
    say(f"Characterization {own:.2f}, against {control:.2f} for random masks, in {seconds:.2f} CPU seconds.")
