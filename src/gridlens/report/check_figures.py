"""The pictures of a checked grid for plotly, for notebooks and slides."""

from typing import Any

from gridlens.detect.consequences import Comparison
from gridlens.grid.model import Grid
from gridlens.report import palette
from gridlens.report.check import voltage_curves
from gridlens.report.check_map import GridMap
from gridlens.report.drawing import GridDrawing, plan
from gridlens.report.text import percent

_SEEN = 0.5


def map_figure(document: dict[str, Any], grid: Grid) -> dict[str, Any]:
    """`document` is the content of findings.json."""
    drawing, grid_map, findings = GridDrawing(grid), GridMap(grid), document["findings"]
    segments, markers, drawn = drawing.segments, drawing.markers, drawing.ends
    seen = {line["line"]: line["reroute_visibility"] >= _SEEN for line in document["lines"]}
    wrong = grid.lines.name[[line for finding in findings for line in grid_map.blamed_lines(finding)]]
    closed = grid.lines.name[[line for finding in findings for line in grid_map.switched_lines(finding, closed=False)]]
    belongs = [list(grid.buses.name[ends]) for finding in findings for ends in grid_map.proposed(finding)]
    busbars = [bus for area in document["areas"] for bus in area["busbars"]]
    traces = [
        segments("Checked", drawn(name for name in seen if seen[name]), color=palette.INK, width=1.6),
        segments("Blind spot", drawn(name for name in seen if not seen[name]), color=palette.GREY, width=1),
        segments("Wrong in the model", drawn(wrong), color=palette.BAD, width=5),
        segments("Where it belongs", [*belongs, *drawn(closed)], color=palette.BLUE, width=4),
        markers("Bus", [bus["bus"] for bus in document["buses"]], marker={"size": 4, "color": palette.GREY}),
        markers("Busbar", busbars, marker={"size": 12, "symbol": "square", "color": palette.INK}),
        markers(
            "Finding",
            [finding["buses"][0] for finding in findings],
            mode="markers+text",
            text=[str(number) for number in range(1, len(findings) + 1)],
            textposition="top right",
            textfont={"color": palette.INK, "size": 16, "weight": "bold"},
            hovertext=[f"{finding['element']}: {percent(finding['probability'])}" for finding in findings],
            marker={"size": 16, "color": palette.BAD, "symbol": "circle-open", "line": {"width": 2}},
        ),
    ]
    return plan(traces)


def voltage_figure(comparison: Comparison, grid: Grid) -> dict[str, Any]:
    x = grid.buses.name[comparison.buses] if comparison.by_bus else comparison.time
    traces = [
        {"name": curve.name, "x": x, "y": curve.values, "mode": "markers" if comparison.by_bus else "lines"}
        | {"line": {"color": curve.colour, "width": curve.width, "dash": "dash" if curve.dashed else "solid"}}
        for curve in voltage_curves(comparison)
    ]
    titles = {"xaxis": "Bus" if comparison.by_bus else "Time (UTC)", "yaxis": "Voltage (V)"}
    return {"data": traces, "layout": {axis: {"title": {"text": title}} for axis, title in titles.items()}}
