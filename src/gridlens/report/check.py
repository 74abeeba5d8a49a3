"""The report of `check`: the grid, with the findings on it."""

from typing import Any

from gridlens.grid.model import Grid
from gridlens.report import palette
from gridlens.report.drawing import GridDrawing, plan
from gridlens.report.explain import explanation_picture
from gridlens.report.page import figure, percent, render

_SEEN = 0.5


def check_page(document: dict[str, Any], grid: Grid, title: str, explanations: dict[str, Any]) -> str:
    """`document` is the content of findings.json, and `explanations` are entries of explanations.json by id."""
    drawing = GridDrawing(grid)
    explained = {key: (entry, explanation_picture(drawing, entry)) for key, entry in explanations.items()}
    whole = figure(_map(document, drawing), label="The grid, with its findings", height_px=600)
    return render("check.html", name=title, drawing=whole, explained=explained, **document)


def _map(document: dict[str, Any], drawing: GridDrawing) -> dict[str, Any]:
    segments, markers, drawn = drawing.segments, drawing.markers, drawing.ends
    seen = {line["line"]: line["reroute_visibility"] >= _SEEN for line in document["lines"]}
    findings, buses = document["findings"], [bus["bus"] for bus in document["buses"]]
    on_lines = [finding for finding in findings if finding["kind"] in ("misconnected_line", "wrong_impedance")]
    belongs = [(finding["buses"][0], finding["repair"]["bus"]) for finding in findings if "bus" in finding["repair"]]
    busbars = [bus for area in document["areas"] for bus in area["busbars"]]
    traces = [
        segments("Checked", drawn(name for name in seen if seen[name]), color=palette.INK, width=1.6),
        segments("Blind spot", drawn(name for name in seen if not seen[name]), color=palette.GREY, width=1, dash="dot"),
        segments("Wrong in the model", drawn(finding["element"] for finding in on_lines), color=palette.BAD, width=5),
        segments("Where it belongs", belongs, color=palette.BLUE, width=4),
        markers("Bus", buses, marker={"size": 4, "color": palette.GREY}, showlegend=False),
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
