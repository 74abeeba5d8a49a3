"""The interaction network, in layers from causes to effects, with its changes and its hot path."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from gridlens.community.vin.change import Spell
from gridlens.report import palette
from gridlens.report.text import moment

_MOST_NODES = 40
_STYLE = {
    "hot path": {"color": "rgba(230, 159, 0, 0.45)", "width": 13},
    "unchanged": {"color": "#C5CCD4", "width": 1},
    "changed": {"color": palette.BLUE, "width": 2.5},
    "new": {"color": palette.GREEN, "width": 2.5, "dash": "dot"},
    "removed": {"color": palette.VERMILION, "width": 1.6, "dash": "6px,4px"},
}


def network_over_time(vin: dict[str, Any], spells: Sequence[Spell], faulty: str | None) -> dict[str, Any]:
    """What community_network.js draws. It opens on the `faulty` home, or else the root's, when that fitted worst.

    Variables go by their place in `nodes`. A spell has the first letter of each edge's kind, or a space where it is
    absent. Its `misfit` is 0 for an input, and None for a model with too little data.
    """
    index = {node["name"]: place for place, node in enumerate(vin["nodes"])}
    kinds = [{(e.source, e.target): e.kind[0] for e in spell.changes.edges} for spell in spells]
    edges = list(dict.fromkeys(edge for own in kinds for edge in own))
    inputs = {node["name"]: 0 for node in vin["nodes"] if node["nmse"] is None}
    homes = list(dict.fromkeys(node["system"] for node in vin["nodes"] if node["system"] is not None))
    home = next((name for name in (faulty, vin["system"], *homes) if name in homes), None)
    watched = [node["name"] for node in vin["nodes"] if node["system"] == home]
    misfit = [sum(spell.changes.misfit.get(name, 0.0) for name in watched) for spell in spells]
    return {
        "nodes": [[node["name"], node["layer"], node["system"]] for node in vin["nodes"]],
        "edges": [[index[source], index[target]] for source, target in edges],
        "homes": homes,
        "home": home,
        "worst": misfit.index(max(misfit)),
        "spells": [
            _spell(spell, index, inputs) | {"kinds": "".join(own.get(edge, " ") for edge in edges)}
            for spell, own in zip(spells, kinds, strict=True)
        ],
    }


def _spell(spell: Spell, index: dict[str, int], inputs: dict[str, int]) -> dict[str, Any]:
    changes, times = spell.changes, {"start": spell.start.isoformat(), "end": spell.end.isoformat()}
    misfit = inputs | {name: round(value, 1) or 0 for name, value in changes.misfit.items()}
    return times | {
        "label": " to ".join(dict.fromkeys(map(moment, times.values()))).replace("\xa0UTC to", " to"),
        "path": [index[name] for name in changes.hot_path],
        "root": index.get(changes.root or ""),
        "misfit": [misfit.get(name) for name in index],
    }


def network_figure(vin: dict[str, Any]) -> dict[str, Any]:
    """For plotly, over the windows that are least like health.

    A large network is cut down to the homes on the hot path and the variables that all homes share.
    """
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
    return {"data": data, "layout": layout | {"height": 100 + 56 * max(4, *map(len, layers))}}
