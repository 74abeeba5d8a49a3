"""The report of `explain`, and the picture of one explanation."""

from typing import Any

import numpy as np
from markupsafe import Markup

from gridlens.grid.model import Floats, Grid
from gridlens.report import palette
from gridlens.report.drawing import GridDrawing, Trace, plan
from gridlens.report.page import figure, render

_MOST_PICTURES = 40
_LEAST_DRAWN = 0.1
_RING = {"color": palette.PURPLE, "width": 3}
_CONTEXT = 4.0
"""The grid is drawn this many times as far as the view reaches, to fill a wide page and allow some panning."""


def explain_page(document: dict[str, Any], seconds: tuple[float, float], grid: Grid, title: str) -> str:
    """`document` is the content of explanations.json."""
    drawing = GridDrawing(grid)
    pictures = [explanation_picture(drawing, entry) for entry in document["explanations"][:_MOST_PICTURES]]
    return render("explain.html", name=title, pictures=pictures, seconds=seconds, **document)


def explanation_picture(drawing: GridDrawing, entry: dict[str, Any]) -> Markup:
    """With no legend, since the page has one for all."""
    spec = explanation_figure(drawing, entry)
    spec["layout"] |= {"showlegend": False, "height": 300, "margin": dict.fromkeys("lrtb", 0)}
    return figure(spec, label=f"The explanation of {entry['bus']}, on the grid")


def explanation_figure(drawing: GridDrawing, entry: dict[str, Any]) -> dict[str, Any]:
    """The grid around one explained bus. The heavier a bus, line or link, the larger and darker it is drawn."""
    bus = entry["bus"]
    buses, lines = ({k: w for k, w in entry[part].items() if w >= _LEAST_DRAWN} for part in ("buses", "lines"))
    links = [link for link in entry["links"] if link["weight"] >= _LEAST_DRAWN][:2]
    ends = [*drawing.ends(lines), *(link["buses"] for link in links)]
    corners = _view(drawing, [bus, *buses, *(end for pair in ends for end in pair)])
    others = sorted({end for pair in ends[:1] + ends[len(lines) :] for end in pair} - {bus, *buses})
    traces = [
        *_surroundings(drawing, corners),
        *_weighted(drawing, "Where a line might hang", ends[len(lines) :], [k["weight"] for k in links], dashed=True),
        *_weighted(drawing, "Line that matters", ends[: len(lines)], list(lines.values()), dashed=False),
        _labelled(drawing, "", others, {"size": 6, "color": palette.INK}) | {"showlegend": False},
        _labelled(drawing, "Explained bus", [bus], {"size": 26, "color": "white", "line": _RING}),
        _labelled(
            drawing,
            "Bus that matters",
            list(buses),
            {"size": [8 + 10 * weight for weight in buses.values()], "color": palette.GREEN}
            | {"opacity": [0.35 + 0.65 * weight for weight in buses.values()]},
        )
        | {"hovertext": [f"{name}: {weight:.2f}" for name, weight in buses.items()]}
        | {"text": [name * (name != bus) for name in buses]},
    ]
    return plan(traces, corners)


def _view(drawing: GridDrawing, buses: list[str]) -> Floats | None:
    """The corners of a rectangle around these buses, with a margin; None if none of them has a place."""
    xy, lines = drawing.places(buses), drawing.grid.lines
    if np.isnan(xy).all():
        return None
    low, high = np.nanmin(xy, axis=0), np.nanmax(xy, axis=0)
    lengths = np.hypot(*(drawing.xy[lines.from_bus] - drawing.xy[lines.to_bus]).T)
    margin = max(0.2 * (high - low).max(), np.median(lengths[lengths > 0]) if np.any(lengths > 0) else 1.0)
    return np.array([low - margin, high + margin])


def _surroundings(drawing: GridDrawing, corners: Floats | None) -> list[Trace]:
    if corners is None:
        return []
    grid = drawing.grid
    near = np.abs(drawing.xy - corners.mean(axis=0)).max(axis=1) <= _CONTEXT * np.ptp(corners, axis=0).max() / 2
    lines = grid.lines.name[grid.lines.in_service & (near[grid.lines.from_bus] | near[grid.lines.to_bus])]
    traces = [
        drawing.segments("", drawing.ends(lines), color=palette.GREY, width=1),
        drawing.markers("", list(grid.buses.name[near]), marker={"size": 4, "color": palette.GREY}),
    ]
    return [trace | {"showlegend": False} for trace in traces]


def _weighted(drawing: GridDrawing, name: str, ends: list[Any], weights: list[float], *, dashed: bool) -> list[Trace]:
    style = {"color": palette.BLUE, "dash": "dot"} if dashed else {"color": palette.GREEN}
    return [
        drawing.segments(name, [pair], width=1.5 + (2 if dashed else 5) * weight, **style)
        | {"opacity": 0.25 + 0.75 * weight, "legendgroup": name, "showlegend": place == 0}
        for place, (pair, weight) in enumerate(zip(ends, weights, strict=True))
    ]


def _labelled(drawing: GridDrawing, name: str, buses: list[str], marker: dict[str, Any]) -> Trace:
    return drawing.markers(name, buses, marker=marker, mode="markers+text", text=buses, textposition="top center")
