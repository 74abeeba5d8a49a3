"""Makes a model from nothing: generate grids, train, then calibrate on grids of their own."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from gridlens.detect.graph import Graph
from gridlens.detect.model import Model
from gridlens.detect.network import Architecture, Network
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Grid
from gridlens.io.output import to_json, write_files
from gridlens.progress import Progress
from gridlens.train.calibration import fit_rescaling
from gridlens.train.dataset import graphs
from gridlens.train.evaluation import calibrate_repairs
from gridlens.train.explanation_loss import ExplanationLoss, ExplanationTerms
from gridlens.train.loop import Loss, Schedule, batch_loss, fit_network
from gridlens.train.one_feature import blind_to_all_but
from gridlens.train.samples import Split
from gridlens.train.scores import bus_scores

_FORMAT = 1
_UNSEEN: tuple[Split, ...] = ("calibration", "validation")


@dataclass(frozen=True, slots=True)
class Recipe:
    """`cases` grids are trained on; validation and calibration each take a tenth as many more.

    `start` is the digest of the trained model that is fine-tuned, if there is one.
    """

    architecture: Architecture
    cases: int
    epochs: int
    seed: int
    only_feature: str | None = None
    explanation: ExplanationTerms | None = None
    start: str | None = None

    @property
    def schedule(self) -> Schedule:
        if self.start is not None:
            rate = 0.004 if self.architecture.preset == "thesis" else 0.0005
            return Schedule(self.epochs, batch_size=4, learning_rate=rate, seed=self.seed)
        if self.architecture.preset == "thesis":
            # The thesis's batches of 200 need its 1000 epochs; with batches of 4, a few epochs are enough.
            return Schedule(self.epochs, batch_size=4, learning_rate=0.0026, rmsprop=True, seed=self.seed)
        return Schedule(self.epochs, batch_size=8, learning_rate=0.004, seed=self.seed)


def make_model(
    recipe: Recipe,
    folder: Path,
    *,
    own_grids: Sequence[Grid],
    device: torch.device,
    workers: int,
    progress: Progress,
    start: Model | None = None,
) -> Model:
    """Work in `folder`, and take up whatever an earlier run of the same recipe left there."""
    torch.manual_seed(recipe.seed)
    network = Network(recipe.architecture).to(device)
    if start is not None:
        network.load_state_dict(start.network.state_dict())
    if recipe.only_feature is not None:
        blind_to_all_but(network, recipe.only_feature)
    _claim(folder, recipe, own_grids)
    preset, held_out = recipe.architecture.preset, max(recipe.cases // 10, 1)
    draw = partial(graphs, folder / "data", seed=recipe.seed, workers=workers, progress=progress)

    def split(name: Split, count: int, grids: Sequence[Grid] = ()) -> list[Graph]:
        layouts = draw(name, "layout", count // 2, own_grids=()) if preset == "evidence" else []
        return draw(name, preset, count, own_grids=grids) + layouts

    training, validation = split("training", recipe.cases, own_grids), split("validation", held_out)
    loss: Loss = ExplanationLoss(recipe.explanation).to(device) if recipe.explanation else batch_loss
    history = fit_network(network, training, validation, recipe.schedule, folder=folder, progress=progress, loss=loss)
    # The validation grids only chose an epoch, and two parameters need every label that they can get.
    unseen = [graph for name in _UNSEEN for graph in draw(name, preset, held_out, own_grids=())]
    buses = fit_rescaling("platt", bus_scores(network, unseen))
    card = {"cases": recipe.cases, "own_grids": len(own_grids), **asdict(recipe.schedule), "history": history}
    if isinstance(loss, ExplanationLoss):
        card["explanation"] = asdict(loss.terms) | loss.weights()
    if recipe.start is not None:
        card["start"] = recipe.start
    model = Model(network.cpu(), card=card, buses=buses)
    return replace(model, repairs=calibrate_repairs(model, -(-held_out // 2), seed=recipe.seed, progress=progress))


def _claim(folder: Path, recipe: Recipe, own_grids: Sequence[Grid]) -> None:
    """Refuse to mix this run's samples and checkpoints with those of another recipe. Only the epochs may grow."""
    tables = (table for grid in own_grids for table in (grid.lines.from_bus, grid.lines.to_bus, grid.lines.length_km))
    grids = hashlib.sha256(b"".join(table.tobytes() for table in tables)).hexdigest()
    options = {name: value for name, value in asdict(recipe).items() if value is not None}
    text, path = to_json({"format": _FORMAT, **options, "own_grids": grids}), folder / "recipe.json"
    if path.is_file() and not _continues(json.loads(text), path):
        remedy = "Resume with the options in recipe.json or with more epochs, or choose another folder"
        raise InputError(Problem(str(folder), "this folder holds a run with other options", remedy))
    write_files(folder, {path.name: text})


def _continues(options: dict[str, Any], path: Path) -> bool:
    try:
        earlier = json.loads(path.read_bytes())
        return bool(earlier["epochs"] <= options["epochs"] and earlier | {"epochs": options["epochs"]} == options)
    except (ValueError, KeyError, TypeError):
        return False
