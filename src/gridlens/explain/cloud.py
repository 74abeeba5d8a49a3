"""The points that an embedding shows: every bus, at several instants or over several stretches of the readings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from gridlens.detect.evidence import gather_evidence
from gridlens.detect.features import EVIDENCE, THESIS
from gridlens.detect.graph import Graph, evidence_arrays, thesis_arrays
from gridlens.detect.network import Network, Preset
from gridlens.detect.signals import signals_of
from gridlens.detect.snapshot import unscanned_evidence
from gridlens.explain.embeddings import layer_states
from gridlens.grid.area import Area
from gridlens.grid.geometry import geometry_of
from gridlens.grid.model import Floats, Grid, Ints
from gridlens.grid.readings import Readings


@dataclass(frozen=True, eq=False)
class Cloud:
    """A graph of `area` for each sample. A point is a bus in one graph; the supply is no bus."""

    grid: Grid
    area: Area
    preset: Preset
    graphs: Sequence[Graph]

    @property
    def node(self) -> Ints:
        return np.tile(np.arange(1, self.area.size), len(self.graphs))

    @property
    def features(self) -> dict[str, Floats]:
        values = np.concatenate([graph.x[1:].double().numpy() for graph in self.graphs])
        return dict(zip(THESIS if self.preset == "thesis" else EVIDENCE, values.T, strict=True))

    def states(self, network: Network, layer: int = -1) -> Floats:
        return layer_states(network, self.graphs, layer)[np.tile(np.arange(self.area.size) > 0, len(self.graphs))]

    def describe(self, labels: np.ndarray) -> dict[str, Any]:
        """The points and the area, for drawing. Colour `bus` counts along the cables, so neighbours look alike."""
        area, buses = self.area, self.grid.buses
        along_cables = np.argsort(np.lexsort(area.below[::-1]))
        colours = {"bus": along_cables[self.node], "label": labels.astype(int)} | self.features
        return {
            "names": buses.name[area.bus[1:]].tolist(),
            "rows": area.bus[1:].tolist(),
            "lines": (np.column_stack([area.up, area.down])[area.line >= 0] - 1).tolist(),
            "colours": {name: values.round(3).tolist() for name, values in colours.items()},
        }


def cloud_of(grid: Grid, area: Area, readings: Readings, preset: Preset, samples: int) -> Cloud:
    """The thesis's network reads instants, and the shipped one equal stretches. Those with too little are left out."""
    geometry, instants, graphs = geometry_of(grid, area), signals_of(grid, area, readings).instants, []
    for stretch in np.array_split(instants, min(samples, max(len(instants), 1))):
        signals = signals_of(grid, area, _during(readings, stretch[-1:] if preset == "thesis" else stretch))
        if signals.enough and preset == "thesis":
            graphs.append(Graph.of(**thesis_arrays(unscanned_evidence(area, geometry, signals))))
        elif signals.enough:
            graphs.append(Graph.of(**evidence_arrays(gather_evidence(area, geometry, signals))))
    return Cloud(grid, area, preset, graphs)


def _during(readings: Readings, instants: Ints) -> Readings:
    tables = {field.name: getattr(readings, field.name) for field in fields(readings)}
    cut = {name: table[:, instants] for name, table in tables.items() if getattr(table, "ndim", 0) == 2}
    return replace(readings, time=readings.time[instants], **cut)
