"""What a layer of the network makes of each bus, laid out in a plane, and measures of what such a picture shows."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Literal, get_args

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import radius_neighbors_graph
from torch_geometric.data import Batch

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.errors import import_extra
from gridlens.grid.model import Flags, Floats, Ints

Method = Literal["pca", "t-sne", "umap"]
METHODS: tuple[Method, ...] = get_args(Method)
PERPLEXITY = 200
"""The thesis's, for t-SNE and as UMAP's number of neighbours."""

_NEAREST = 10
_GAP_SHARE = 0.04


def installed_methods() -> tuple[Method, ...]:
    return METHODS if find_spec("umap") else METHODS[:-1]


@torch.no_grad()
def layer_states(network: Network, graphs: Sequence[Graph], layer: int = -1) -> Floats:
    """A row for each node of each graph. Layer 0 is the input to the first attention layer."""
    return network.eval().embeddings(*Batch.from_data_list(list(graphs)).inputs)[layer].double().numpy()


def usable_perplexity(perplexity: int, points: int) -> int:
    """t-SNE looks at three times as many neighbours, and they have to exist."""
    return max(2, min(perplexity, (points - 1) // 3))


def project(states: Floats, method: Method, perplexity: int = PERPLEXITY, seed: int = 0) -> Floats:
    """Point by x and y."""
    if not np.ptp(states, axis=0).any():
        return np.zeros((len(states), 2))
    perplexity = usable_perplexity(perplexity, len(states))
    if method == "pca":
        return PCA(2, random_state=seed).fit_transform(states)
    if method == "t-sne":
        return TSNE(2, perplexity=perplexity, max_iter=500, random_state=seed).fit_transform(states).astype(float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its own optional packages and solvers
        umap = import_extra("umap", "umap").UMAP(n_neighbors=perplexity, min_dist=0.5, random_state=seed, n_jobs=1)
        return umap.fit_transform(states).astype(float)


def likeness(points: Floats, bus: Ints, group: np.ndarray, among: Flags | None = None) -> tuple[float, float]:
    """The share of a point's ten nearest neighbours that are in its `group`, and the share that chance would give.

    It is the mean over the points `among`. Points of the same bus do not count as neighbours: they would be near
    each other, and in the same group, in any network. Where a group has fewer than ten others, as many are taken.
    """
    rows = np.arange(len(points)) if among is None else np.flatnonzero(among)
    other, same = bus[rows, None] != bus, group[rows, None] == group
    distance = np.where(other, pairwise_distances(points[rows], points), np.inf)
    nearest = np.argsort(distance, axis=1, kind="stable")[:, : np.clip((same & other).sum(axis=1).min(), 1, _NEAREST)]
    return float(np.take_along_axis(same, nearest, axis=1).mean()), float(same[other].mean())


def fragments(xy: Floats) -> int:
    """How many islands hold a hundredth of the points or more, where a gap is 4 % of the diagonal."""
    gap = _GAP_SHARE * float(np.hypot(*np.ptp(xy, axis=0)))
    island = connected_components(radius_neighbors_graph(xy, gap + 1e-12))[1]
    return int(np.sum(np.bincount(island) >= len(xy) / 100))


def view(states: Floats, bus: Ints, labels: Flags, method: Method, perplexity: int, seed: int) -> dict[str, Any]:
    """One picture. `error_likeness` is the share of wrongly connected buses among the neighbours of such buses."""
    xy = project(states, method, perplexity, seed)
    found, chance = likeness(xy, bus, labels, labels) if labels.any() else (None, None)
    return {
        "method": method,
        "perplexity": None if method == "pca" else usable_perplexity(perplexity, len(xy)),
        "error_likeness": found,
        "error_likeness_by_chance": chance,
        "fragments": fragments(xy),
        "x": xy[:, 0].round(3).tolist(),
        "y": xy[:, 1].round(3).tolist(),
    }
