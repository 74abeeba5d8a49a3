"""The report of `calibrate`, and its three diagrams."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridlens.report import palette
from gridlens.report.page import render

_SAID = {"title": {"text": "Probability given"}, "range": [-0.03, 1.05], "tickformat": ".0%", "dtick": 0.2}
_HALF_BIN = 0.05
_BEFORE_AND_AFTER = ((palette.VERMILION, "dash", "/"), (palette.BLUE, "solid", ""))


def calibration_page(document: dict[str, Any]) -> str:
    """`document` is the content of calibration.json."""
    return render("calibration.html", diagrams=calibration_diagrams(document), **document)


def calibration_diagrams(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By method, its diagrams beside those of the model as it was."""
    figures = document["reliability"]
    return {
        name: reliability_diagrams({"before": figures["before"]["bins"], name: figures[name]["bins"]})
        for name in figures
        if name != "before"
    }


def reliability_diagrams(bins_by_name: Mapping[str, list[dict[str, float]]]) -> dict[str, Any]:
    """The reliability diagram, the confidence histogram and the error per bin, by their titles."""
    diagonal = {"x": [0, 1], "y": [0, 1], "mode": "lines", "showlegend": False, "hoverinfo": "skip"}
    curves: list[dict[str, Any]] = [diagonal | {"line": {"color": palette.GREY, "dash": "dot", "width": 1}}]
    counts: list[dict[str, Any]] = []
    errors = []
    for (name, bins), (colour, dash, hatching) in zip(bins_by_name.items(), _BEFORE_AND_AFTER, strict=True):
        column = {key: np.array([row[key] for row in bins]) for key in bins[0]}
        said, share = column["confidence"], column["frequency"]
        interval = {"array": column["high"] - share, "arrayminus": share - column["low"], "thickness": 1, "width": 2}
        style = {"name": name, "marker": {"color": colour}, "line": {"dash": dash}}
        curves.append(style | {"x": said, "y": share, "mode": "lines+markers", "error_y": interval})
        fill = {"color": colour, "pattern": {"shape": hatching, "size": 5, "solidity": 0.5}}
        bar = {"name": name, "type": "bar", "x": column["from"] + _HALF_BIN, "marker": fill}
        counts.append(bar | {"y": column["count"]})
        errors.append(bar | {"y": np.abs(share - said)})
    scale = {"type": "log", "dtick": 1} if max(bar["y"].max() for bar in counts) > 500 else {}
    panels = (
        ("Reliability diagram", curves, {"title": {"text": "Share that came true"}, "range": [-0.02, 1.02]}),
        ("Confidence histogram", counts, {"title": {"text": "Count"}, "tickformat": ",d"} | scale),
        ("Error per bin", errors, {"title": {"text": "Calibration error"}, "rangemode": "tozero"}),
    )
    return {
        label: {"data": data, "layout": {"xaxis": _SAID, "yaxis": {"tickformat": ".0%"} | axis}}
        for label, data, axis in panels
    }
