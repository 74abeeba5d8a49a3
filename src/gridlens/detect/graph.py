"""An area as the network's input: buses, the lines between them, and edges to where a line might belong."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from gridlens.detect import features
from gridlens.detect.evidence import Evidence
from gridlens.detect.features import SUPPORT
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.area import Area
from gridlens.grid.geometry import Geometry
from gridlens.grid.model import Flags, Floats, Ints

EDGE = ("from_parent", "from_child", "from_mover", "from_target", "distance", *(f"share_{name}" for name in SUPPORT))
NO_BRANCH = -1

_SPATIAL_NEIGHBOURS = 2
_LEAST_CHANCE = 0.004


class Graph(Data):
    """Nodes are those of the area. `x` is what the readings say and `layout` what the model says, node by feature.

    `edge_branch` is the branch that an edge stands for, or `NO_BRANCH` for a spatial edge or a self-loop. Each
    candidate repair has a column in `pair_index` (moved node, its parent, its target), a row in `pair_attr`, and its
    `pair_branch`, `pair_target` and plain log prior `pair_offset`.
    """

    @property
    def inputs(self) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
        """The arguments of the network."""
        return self.x, self.edge_index, self.edge_attr, self.get("layout")

    @classmethod
    def of(cls, **arrays: Any) -> "Graph":
        dtypes = {"f": torch.float32, "b": torch.float32, "i": torch.int64}
        return cls(**{name: torch.tensor(array, dtype=dtypes[array.dtype.kind]) for name, array in arrays.items()})


def evidence_arrays(evidence: Evidence) -> dict[str, np.ndarray]:
    """The arrays of the `Graph` with all that the readings say. Its candidates are the repairs with some support."""
    area, geometry = evidence.area, evidence.geometry
    branch, target, support = features.support_features(evidence)
    x = features.evidence_features(evidence, branch, target, support)
    likely = support[:, [0, 1, 4, 5]].max(axis=1, initial=0) >= _LEAST_CHANCE
    near_branch, near_target = _nearest(area, geometry)
    spatial = np.isin(branch * (area.size + 1) + target, near_branch * (area.size + 1) + near_target)
    edges = (likely | spatial) & (target != IN_PLACE)
    share = support[edges] / np.maximum(x[area.down[branch[edges]], : len(SUPPORT)], 1e-9)
    arrays = _structure(area, geometry, evidence.signals.has_customer, branch[edges], target[edges], share)
    branch, target = branch[likely], target[likely]
    return (
        arrays | {"x": x} | pairs(area, geometry, branch, target, evidence.plain_prior(branch, target), support[likely])
    )


def layout_arrays(area: Area, geometry: Geometry, has_customer: Flags) -> dict[str, np.ndarray]:
    """The arrays of the `Graph` with no readings and no candidates, from which the network gives its prior."""
    branch, target = _nearest(area, geometry)
    arrays = _structure(area, geometry, has_customer, branch, target, np.zeros((len(branch), len(SUPPORT))))
    return arrays | {"x": np.zeros((area.size, len(features.EVIDENCE)))}


def thesis_arrays(evidence: Evidence) -> dict[str, np.ndarray]:
    """The thesis's input: four features of one snapshot, and only lines and self-loops as edges."""
    area, nodes = evidence.area, np.arange(evidence.area.size)
    lines = np.flatnonzero(area.line >= 0)
    return {
        "x": features.thesis_features(evidence),
        "edge_index": np.hstack(
            [[area.up[lines], area.down[lines]], [area.down[lines], area.up[lines]], [nodes, nodes]]
        ),
        "edge_branch": np.concatenate([lines, lines, np.full(area.size, NO_BRANCH)]),
    }


def pairs(
    area: Area, geometry: Geometry, branch: Ints, target: Ints, log_prior: Floats, support: Floats | None = None
) -> dict[str, np.ndarray]:
    support = np.zeros((len(branch), len(SUPPORT))) if support is None else support
    return {
        "pair_index": np.stack(
            [area.down[branch], area.up[branch], np.where(target == IN_PLACE, area.up[branch], target)]
        ),
        "pair_attr": np.hstack([features.pair_features(area, geometry, branch, target), support]),
        "pair_branch": branch,
        "pair_target": target,
        "pair_offset": log_prior,
    }


def _nearest(area: Area, geometry: Geometry) -> tuple[Ints, Ints]:
    """For each line, the nearest buses that it could hang on instead."""
    distance_m = geometry.allowed_m.copy()
    every = np.arange(len(area.up))
    distance_m[every, area.up] = np.inf
    count = min(_SPATIAL_NEIGHBOURS, area.size)
    branch, target = np.repeat(every, count), np.argpartition(distance_m, count - 1, axis=1)[:, :count].ravel()
    exists = np.isfinite(distance_m[branch, target])
    return branch[exists], target[exists]


def _structure(
    area: Area, geometry: Geometry, has_customer: Flags, branch: Ints, target: Ints, share: Floats
) -> dict[str, np.ndarray]:
    every, mover = np.arange(len(area.up)), area.down[branch]
    line_m = np.where(area.line >= 0, geometry.distance_m[every, area.up], geometry.span_m)
    distance = np.log(np.concatenate([line_m, line_m, *[geometry.distance_m[branch, target]] * 2]) / geometry.span_m)
    # A line that closes a ring feeds no bus, so it carries no bus's evidence.
    kind = np.repeat(np.eye(4), [len(every), len(every), len(branch), len(branch)], axis=0)
    kind[: 2 * len(every)][np.tile(every >= area.size - 1, 2)] = 0
    return {
        "layout": features.layout_features(area, geometry, has_customer),
        "edge_index": np.hstack([[area.up, area.down], [area.down, area.up], [mover, target], [target, mover]]),
        "edge_attr": np.column_stack(
            [kind, distance, np.vstack([np.zeros((2 * len(every), len(SUPPORT))), share, share])]
        ),
        "edge_branch": np.concatenate([every, every, np.full(2 * len(branch), NO_BRANCH)]),
    }
