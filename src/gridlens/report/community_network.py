"""The interaction network, in layers from causes to effects, with its changes and its hot path."""

from itertools import pairwise
from typing import Any

from markupsafe import Markup

from gridlens.report import palette
from gridlens.report.page import figure

_MOST_NODES = 40
_STYLE = {
    "unchanged": {"color": "#C5CCD4", "width": 1},
    "changed": {"color": palette.ORANGE, "width": 2},
    "new": {"color": palette.GREEN, "width": 2},
    "removed": {"color": palette.INK, "width": 1.5, "dash": "dot"},
    "hot path": {"color": palette.VERMILION, "width": 5},
}


def network_figure(vin: dict[str, Any]) -> Markup:
    """A large network is cut down to the homes on the hot path and the variables that all homes share."""
    nodes = {node["name"]: node for node in vin["nodes"]}
    if len(nodes) > _MOST_NODES:
        homes = {None, *(nodes[name]["system"] for name in vin["hot_path"] if name in nodes)}
        nodes = {name: node for name, node in nodes.items() if node["system"] in homes}
    layers = [kept for layer in vin["layers"] if (kept := [name for name in layer if name in nodes])]
    # Layers are bowed, so that an edge within one does not run through the variables between its ends.
    place = {
        name: (depth - 0.5 * ((row + 0.5) / len(layer) - 0.5) ** 2, -(row + 0.5) / len(layer))
        for depth, layer in enumerate(layers)
        for row, name in enumerate(layer)
    }
    links = {kind: [(e["source"], e["target"]) for e in vin["edges"] if e["kind"] == kind] for kind in _STYLE}
    links["hot path"] = list(pairwise(vin["hot_path"]))
    data: list[dict[str, Any]] = [
        {"name": kind, "mode": "lines", "line": _STYLE[kind], "hoverinfo": "skip"}
        | {axis: [v for a, b in shown for v in (place[a][i], place[b][i], None)] for i, axis in enumerate("xy")}
        for kind, pairs in links.items()
        if (shown := [pair for pair in pairs if set(pair) <= place.keys()])
    ]
    colours = [palette.VERMILION if name in vin["hot_path"] else palette.INK for name in place]
    marker = {"opacity": 1, "color": colours, "size": [20 if name == vin["root"] else 10 for name in place]}
    points = {axis: [xy[i] for xy in place.values()] for i, axis in enumerate("xy")}
    data.append(
        points | {"mode": "markers", "marker": marker, "text": list(place), "hoverinfo": "text", "showlegend": False}
    )
    labels = [
        {"x": x, "y": y, "text": name, "showarrow": False, "yshift": 19, "bgcolor": "rgba(255,255,255,0.8)"}
        for name, (x, y) in place.items()
    ]
    layout = {
        "xaxis": {"visible": False, "range": [-0.5, len(layers) - 0.6]},
        "yaxis": {"visible": False, "range": [-1, 0.03]},
        "annotations": labels,
    }
    height_px = 100 + 56 * max(4, *map(len, layers))
    return figure({"data": data, "layout": layout}, label="The variable interaction network", height_px=height_px)
