"""How faithful each explainer is to a network, on grids with known answers."""

from collections.abc import Iterable, Sequence
from typing import Any

from gridlens.api.devices import on_device
from gridlens.api.study_results import ExplainerEvaluation
from gridlens.detect.graph import Graph
from gridlens.detect.model import Model, load_model
from gridlens.errors import check_ranges
from gridlens.explain.assessment import assess
from gridlens.explain.methods import explainer_for, methods_for
from gridlens.io.grids import read_grid
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.progress import Progress, silent
from gridlens.train.samples import sample


def evaluate_explainers(
    model: Model | PathArg | None = None,
    *,
    methods: Sequence[str] = (),
    cases: int = 60,
    plus_weight: float = 0.5,
    seed: int = 0,
    grids: Iterable[Any] = (),
    device: str = "cpu",
    out: PathArg | None = None,
    progress: Progress = silent,
) -> ExplainerEvaluation:
    """Score `methods`, by default all that suit the model, beside the random control, on `cases` new cases.

    Half of the cases are simulated on `grids`, if any are given. Returns fidelity by method and outcome, the categories
    of the mistakes and the worth of the caution notice, and writes them to `out`/explainers.json if `out` is given.
    """
    check_ranges(cases=(cases, 1, 10**6), plus_weight=(plus_weight, 0, 1), seed=(seed, 0, 2**32))
    network = on_device(load_model(model).network, device)
    own_grids, graphs = [read_grid(source).grid for source in grids], []
    for method in methods:
        explainer_for(network, method)
    for index in range(cases):
        graphs.append(Graph.of(**sample(seed, "test", network.architecture.preset, index, own_grids)))
        progress("Generating test grids", index + 1, cases)
    figures = assess(network, graphs, methods or methods_for(network), plus_weight, progress)
    result = ExplainerEvaluation(format=1, cases=cases, seed=seed, plus_weight=plus_weight, **figures)
    if out is not None:
        write_files(out, {"explainers.json": to_json(result)})
    return result
