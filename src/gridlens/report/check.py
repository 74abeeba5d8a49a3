"""The report of `check`: the grid, with the findings on it."""

from typing import Any

import numpy as np

from gridlens.grid.model import Floats, Grid
from gridlens.report import palette
from gridlens.report.page import figure, percent, render
from gridlens.report.positions import bus_positions

_SEEN = 0.5


def check_page(document: dict[str, Any], grid: Grid, title: str) -> str:
    """`document` is the content of findings.json."""
    drawing = figure(_map(document, grid), label="The grid, with its findings", height_px=600)
    return render("check.html", name=title, drawing=drawing, **document)


def _map(document: dict[str, Any], grid: Grid) -> dict[str, Any]:
    xy, lines = bus_positions(grid), grid.lines
    bus_row = {name: row for row, name in enumerate(grid.buses.name)}
    line_row = {name: row for row, name in enumerate(lines.name)}

    def segments(name: str, ends: list[tuple[int, int]], **style: Any) -> dict[str, Any]:
        points: Floats = np.full((len(ends), 3, 2), np.nan)
        points[:, :2] = xy[np.array(ends, int).reshape(-1, 2)]
        x, y = points.reshape(-1, 2).T
        return {"name": name, "x": x, "y": y, "mode": "lines", "line": style, "hoverinfo": "skip"}

    def drawn(names: list[str]) -> list[tuple[int, int]]:
        return [(lines.from_bus[line_row[name]], lines.to_bus[line_row[name]]) for name in names if name in line_row]

    def markers(name: str, rows: list[int], **trace: Any) -> dict[str, Any]:
        return {"name": name, "x": xy[rows, 0], "y": xy[rows, 1], "mode": "markers", "hoverinfo": "text"} | trace

    seen = {line["line"]: line["reroute_visibility"] >= _SEEN for line in document["lines"]}
    findings, buses = document["findings"], [bus_row[bus["bus"]] for bus in document["buses"]]
    moved = [
        [bus_row[bus] for bus in finding["buses"]] for finding in findings if finding["kind"] == "misconnected_line"
    ]
    busbars = [bus_row[bus] for area in document["areas"] for bus in area["busbars"]]
    traces = [
        segments("Checked", drawn([name for name in seen if seen[name]]), color=palette.INK, width=1.6),
        segments(
            "Blind spot", drawn([name for name in seen if not seen[name]]), color=palette.GREY, width=1, dash="dot"
        ),
        segments("Wrong in the model", drawn([finding["element"] for finding in findings]), color=palette.BAD, width=5),
        segments(
            "Where it belongs", [(bus, right) for bus, _, right in moved], color=palette.BLUE, width=4, dash="dash"
        ),
        markers(
            "Bus", buses, hovertext=grid.buses.name[buses], marker={"size": 4, "color": palette.GREY}, showlegend=False
        ),
        markers(
            "Busbar",
            busbars,
            hovertext=grid.buses.name[busbars],
            marker={"size": 12, "symbol": "square", "color": palette.INK},
        ),
        markers(
            "Finding",
            [bus_row[finding["buses"][0]] for finding in findings],
            mode="markers+text",
            text=[str(number) for number in range(1, len(findings) + 1)],
            textfont={"color": "white", "size": 11},
            hovertext=[f"{finding['element']}: {percent(finding['probability'])}" for finding in findings],
            marker={"size": 18, "color": palette.BAD},
        ),
    ]
    layout = {"xaxis": {"visible": False}, "yaxis": {"visible": False, "scaleanchor": "x"}}
    return {"data": [trace for trace in traces if len(trace["x"])], "layout": layout}
