"""The report of `embed`, and its pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridlens.grid.model import Floats, Grid
from gridlens.report import palette
from gridlens.report.page import render
from gridlens.report.positions import bus_positions

_TITLES = {"pca": "PCA", "t-sne": "t-SNE", "umap": "UMAP"}
_SCALES = {"bus": "Viridis", "label": ((0, palette.GREY), (1, palette.BAD))}
_PLANE = {"xaxis": {"visible": False}, "yaxis": {"visible": False, "scaleanchor": "x"}, "showlegend": False}


def embedding_page(document: dict[str, Any], grid: Grid) -> str:
    """`document` is the content of embeddings.json."""
    colours = document["colours"]
    return render(
        "embeddings.html",
        pictures=_by_network(document),
        key=_key(document, grid),
        markers={name: _colouring(name, values) for name, values in colours.items() if min(values) < max(values)},
        titles=_TITLES,
        **document,
    )


def embedding_figures(document: dict[str, Any], grid: Grid) -> dict[str, Any]:
    views = {f"{name}: {title}": spec for name, own in _by_network(document).items() for title, spec in own.items()}
    return views | {"grid": _key(document, grid)}


def _by_network(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    groups: dict[str, list[dict[str, Any]]] = {}
    for view in document["views"]:
        groups.setdefault(view["network"], []).append(view)
    return {name: pictures(document, views, "bus") for name, views in groups.items()}


def _key(document: dict[str, Any], grid: Grid) -> dict[str, Any]:
    return grid_key(document, bus_positions(grid)[document["rows"]], "bus")


def pictures(cloud: Mapping[str, Any], views: Sequence[Mapping[str, Any]], colour: str) -> dict[str, Any]:
    """The views by their titles. `cloud` is a `Cloud.describe`."""
    drawn = {}
    for view in views:
        title = _TITLES[view["method"]] + (f", {view['perplexity']} neighbours" if view["perplexity"] else "")
        layout = _PLANE | {"title": {"text": title, "font": {"size": 14}}, "yaxis": {"visible": False}}
        points = _points(cloud, view["x"], view["y"], colour, size=5) | {"meta": "embedding"}
        drawn[title] = {"data": [points], "layout": layout}
    return drawn


def grid_key(cloud: Mapping[str, Any], xy: Floats, colour: str) -> dict[str, Any]:
    """The area, with each bus as in the first sample."""
    ends = np.full((len(cloud["lines"]), 3, 2), np.nan)
    ends[:, :2] = xy[np.array(cloud["lines"], int).reshape(-1, 2)]
    x, y = ends.reshape(-1, 2).T
    lines = {"x": x, "y": y, "mode": "lines", "line": {"color": palette.GREY, "width": 1}, "hoverinfo": "skip"}
    buses = _points(cloud, xy[:, 0], xy[:, 1], colour, size=8)
    return {"data": [lines, buses], "layout": _PLANE}


def _points(cloud: Mapping[str, Any], x: Any, y: Any, colour: str, size: int) -> dict[str, Any]:
    wrong = np.array(cloud["colours"]["label"][: len(x)], bool)
    marker = {"symbol": np.where(wrong, "x", "circle"), "size": np.where(wrong, size + 4, size), "opacity": 0.85}
    marker |= {"line": {"width": 0.8 * wrong, "color": palette.INK}, "colorbar": {"thickness": 8, "outlinewidth": 0}}
    marker |= _colouring(colour, cloud["colours"][colour][: len(x)])
    names = np.resize(np.array(cloud["names"], object), len(x))
    return {"x": x, "y": y, "mode": "markers", "marker": marker, "hovertext": names, "hoverinfo": "text"}


def _colouring(name: str, values: Sequence[float]) -> dict[str, Any]:
    return {"color": values, "colorscale": _SCALES.get(name, "Viridis"), "showscale": name not in _SCALES}
