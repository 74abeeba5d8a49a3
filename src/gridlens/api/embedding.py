"""Pictures of what a layer of the network makes of each bus."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gridlens.api.display import Displayed
from gridlens.detect.evidence import MOST_NODES
from gridlens.detect.findings import REPAIRED
from gridlens.detect.model import Model, load_model
from gridlens.detect.network import Network, Preset
from gridlens.errors import InputError, Problem, check_choice, check_ranges
from gridlens.explain.cloud import Cloud, cloud_of
from gridlens.explain.embeddings import METHODS, PERPLEXITY, Method, installed_methods, view
from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Grid
from gridlens.grid.powerflow import NoPowerFlowError
from gridlens.grid.readings import Readings
from gridlens.grid.topology import find_areas
from gridlens.io.files import read_text
from gridlens.io.inputs import read_inputs
from gridlens.io.output import PathArg, paths_among, to_json, write_files
from gridlens.io.table import TableSource
from gridlens.io.wording import quoted
from gridlens.progress import Progress, silent

FORMAT = 1

_MOST_SAMPLES = 30
_USUAL_POINTS = 1500
_MOST_POINTS = 10_000
_STEPS_PER_STRETCH = 96


@dataclass(frozen=True, eq=False, repr=False)
class EmbeddingResult(Displayed):
    _grid: Grid
    _document: dict[str, Any]
    _inputs: tuple[Path, ...]

    def to_dict(self) -> dict[str, Any]:
        """The content of embeddings.json. Points go through `names` once for each sample."""
        return {"format": FORMAT} | self._document

    def save(self, folder: PathArg) -> Path:
        """Write embeddings.json and report.html, both or neither."""
        files = {"embeddings.json": to_json(self.to_dict()), "report.html": self._page()}
        return write_files(folder, files, inputs=self._inputs)

    def _page(self) -> str:
        from gridlens.report.embeddings import embedding_page

        return embedding_page(self._document, self._grid)

    def _tables(self) -> dict[str, Any]:
        views, names, labels = self._document["views"], self._document["names"], self._document["colours"]["label"]
        points = [
            {key: view[key] for key in ("network", "method", "perplexity")}
            | {"bus": names[row % len(names)], "sample": row // len(names), "label": bool(label), "x": x, "y": y}
            for view in views
            for row, (label, x, y) in enumerate(zip(labels, view["x"], view["y"], strict=True))
        ]
        return {
            "views": [{key: view[key] for key in view if key not in ("x", "y")} for view in views],
            "points": points,
        }

    def _figures(self) -> dict[str, Any]:
        from gridlens.report.embeddings import embedding_figures

        return embedding_figures(self._document, self._grid)


def embed(
    grid: Any,
    meters: TableSource,
    *,
    model: Model | PathArg | None = None,
    layer: int | None = None,
    methods: Sequence[Method] = (),
    perplexities: Sequence[int] = (PERPLEXITY,),
    untrained: bool = False,
    bus: str | None = None,
    truth: PathArg | None = None,
    samples: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    **reading: Any,
) -> EmbeddingResult:
    """Project a layer, by default the last, for the area of `bus`, by default the area with the most meters.

    `untrained` adds the same network with random weights. Buses are labelled by a `truth` file from `simulate_grid`,
    or else by the network's own answer. `reading` takes `check`'s `timezone`, `columns`, `meter_map` and `crs`.
    """
    loaded = load_model(model)
    architecture = loaded.network.architecture
    layer = architecture.layers if layer is None else layer
    for method in methods:
        check_choice("method", method, METHODS)
    if not 0 <= layer <= architecture.layers:
        raise InputError(Problem(f"layer {layer}", "there is no such layer", f"Choose 0 to {architecture.layers}"))
    check_ranges(perplexity=(min(perplexities, default=0), 2, _MOST_POINTS), seed=(seed, 0, 2**32 - 1))
    grid_file, readings = read_inputs(grid, meters, **reading)
    cloud = _cloud(grid_file.grid, readings, architecture.preset, bus, samples)
    with torch.no_grad():
        answers = [loaded.node_probability(loaded.network(*graph.inputs), graph)[1:] for graph in cloud.graphs]
    labels = np.concatenate(answers) >= REPAIRED if truth is None else _true_labels(Path(truth), cloud)

    states = {"trained": cloud.states(loaded.network, layer)}
    if untrained:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            states["untrained"] = cloud.states(Network(architecture), layer)
    wanted = [
        (name, method, perplexity)
        for name, perplexity, method in product(states, perplexities, methods or installed_methods())
        if method != "pca" or perplexity == perplexities[0]
    ]
    views = []
    for done, (name, method, perplexity) in enumerate(wanted, 1):
        views.append({"network": name} | view(states[name], cloud.node, labels, method, perplexity, seed))
        progress("Projecting", done, len(wanted))
    document: dict[str, Any] = {"preset": architecture.preset, "layer": layer, "samples": len(cloud.graphs)}
    document |= {"labels": "network" if truth is None else "truth", **cloud.describe(labels), "views": views}
    paths = paths_among(meters, model, truth, *reading.values())
    return EmbeddingResult(grid_file.grid, document, (*grid_file.inputs, *paths))


def _cloud(grid: Grid, readings: Readings, preset: Preset, bus: str | None, samples: int | None) -> Cloud:
    area = _area(grid, readings, bus)
    if samples is None:
        stretches = len(readings.time) // (1 if preset == "thesis" else _STEPS_PER_STRETCH)
        samples = max(1, min(_MOST_SAMPLES, stretches, _USUAL_POINTS // area.size))
    check_ranges(samples=(samples, 1, _MOST_POINTS // area.size))
    try:
        cloud = cloud_of(grid, area, readings, preset, samples)
    except NoPowerFlowError as error:
        raise InputError(Problem(readings.source, str(error), "Check the units of power and length")) from error
    if len(cloud.node) < 8:
        message = "there is too little data to embed: too few instants have power and voltage from several meters"
        raise InputError(Problem(readings.source, message, "Give more readings, or ask for fewer samples"))
    return cloud


def _area(grid: Grid, readings: Readings, bus: str | None) -> Area:
    rows = readings.bus if bus is None else np.flatnonzero(grid.buses.name == bus)
    areas = [area for area in find_areas(grid) if area.size <= MOST_NODES and (area.node_of_bus[rows] >= 0).any()]
    if not areas:
        source = "the meters" if bus is None else f"bus {quoted(bus)}"
        message = f"not in any supplied low-voltage area of up to {MOST_NODES:,} buses"
        raise InputError(Problem(source, message, "Name a bus as `gridlens check` lists it"))
    return max(areas, key=lambda area: np.sum(area.node_of_bus[rows] >= 0))


def _true_labels(path: Path, cloud: Cloud) -> Flags:
    text = read_text(path, 2**24)
    try:
        names = {str(name) for error in json.loads(text)["errors"] for name in error.get("buses", ())}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        remedy = "Give the truth.json that `gridlens simulate grid` wrote"
        raise InputError(Problem(str(path), "this is not a list of planted errors", remedy)) from error
    for name in sorted(names - set(cloud.grid.buses.name)):
        raise InputError(Problem(str(path), f"the grid has no bus {quoted(name)}", "Give the truth of this grid"))
    return np.isin(cloud.node, cloud.area.node_of_bus[np.isin(cloud.grid.buses.name, list(names))])
