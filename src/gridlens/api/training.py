"""Training and evaluating the graph network."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args, get_type_hints

from threadpoolctl import threadpool_limits

from gridlens.api.devices import device_named
from gridlens.api.study_results import Evaluation
from gridlens.detect.model import Model, load_model
from gridlens.detect.network import Architecture, Preset
from gridlens.errors import InputError, Problem, check_choice, check_ranges
from gridlens.grid.model import Grid
from gridlens.io.grids import read_grid
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.progress import Progress, silent
from gridlens.train.evaluation import compare_methods
from gridlens.train.explanation_loss import ExplanationTerms
from gridlens.train.recipe import Recipe, make_model
from gridlens.train.scenarios import LINE_SETTINGS, SURVEY_SETTINGS
from gridlens.train.surveys import score_surveys


def train_network(
    out: PathArg,
    *,
    preset: Preset | None = None,
    layers: int | None = None,
    activation: str | None = None,
    start: Model | PathArg | None = None,
    explanation: ExplanationTerms | None = None,
    only_feature: str | None = None,
    cases: int = 5000,
    epochs: int = 10,
    seed: int = 0,
    grids: Iterable[Any] = (),
    device: str | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Model:
    """Train and calibrate a network, and write it to `out`/model.safetensors.

    A run that was stopped resumes when it is started again with the same `out`, and one that ended goes on if
    it is given more `epochs`. Half of the training cases are simulated on `grids`, if any are given.
    `device` defaults to a GPU where there is one.

    The network is the `evidence` preset with 3 layers and `relu`, unless told otherwise, or else that of `start`,
    whose weights are then fine-tuned. `explanation` adds terms for explainability to the loss.
    """
    trained, target = None if start is None else load_model(start), Path(out, "model.safetensors").resolve()
    if isinstance(start, str | os.PathLike) and Path(start).resolve() in (target.parent, target):
        raise InputError(Problem(str(out), "this would replace the model to start from", "Choose another folder"))
    architecture = _architecture(trained, preset=preset, layers=layers, activation=activation)
    digest = hashlib.sha256(trained.to_bytes()).hexdigest() if trained else None
    recipe, own_grids = Recipe(architecture, cases, epochs, seed, only_feature, explanation, digest), _grids(grids)
    workers = workers or os.cpu_count() or 1
    model = make_model(
        recipe,
        Path(out),
        own_grids=own_grids,
        device=device_named(device),
        workers=workers,
        progress=progress,
        start=trained,
    )
    write_files(out, {"model.safetensors": model.to_bytes()})
    return model


def evaluate_network(
    model: Model | PathArg | None = None,
    *,
    settings: Sequence[str] | None = None,
    cases: int = 100,
    seed: int = 0,
    grids: Iterable[Any] = (),
    out: PathArg | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score a model, by default the shipped one, on errors planted in new generated grids or in `grids`.

    Returns the figures by setting, and within it by method or by kind of finding; a share of nothing is None.
    They are written to `out`/evaluation.json if `out` is given.
    """
    settings, known = settings or ("snapshot", "week", "faint"), [*LINE_SETTINGS, *SURVEY_SETTINGS]
    for setting in settings:
        check_choice("setting", setting, known)
    check_ranges(cases=(cases, 1, 100_000), seed=(seed, 0, 2**32 - 1))
    loaded, own_grids = load_model(model), _grids(grids)
    result = Evaluation(format=1, cases=cases, seed=seed, settings={}, mistakes={})
    options: dict[str, Any] = {"seed": seed, "own_grids": own_grids, "progress": progress}
    with threadpool_limits(1):
        for setting in settings:
            if setting in LINE_SETTINGS:
                figures = compare_methods(loaded, setting, cases, **options)
            else:
                figures, result["mistakes"][setting] = score_surveys(loaded, setting, cases, **options)
            result["settings"][setting] = figures
    if own_grids and not any(row["errors"] for figures in result["settings"].values() for row in figures.values()):
        remedy = "Give a larger grid, or choose more cases or another setting"
        raise InputError(Problem("the grid", "no error could be planted that its readings would show", remedy))
    if out is not None:
        write_files(out, {"evaluation.json": to_json(result)})
    return result


def _architecture(start: Model | None, **options: Any) -> Architecture:
    given = {name: value for name, value in options.items() if value is not None}
    architecture = replace(start.network.architecture if start else Architecture(), **given)
    if start and architecture != start.network.architecture:
        raise InputError(Problem(", ".join(given), "the model to start from has another shape", "Leave this out"))
    check_ranges(layers=(architecture.layers, 1, 8))
    for name in ("preset", "activation"):
        check_choice(name, getattr(architecture, name), get_args(get_type_hints(Architecture)[name]))
    return architecture


def _grids(sources: Iterable[Any]) -> list[Grid]:
    return [read_grid(source).grid for source in sources]
