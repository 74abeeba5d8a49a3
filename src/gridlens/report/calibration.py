"""The report of `calibrate`, and its three diagrams."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from gridlens.report import palette
from gridlens.report.page import figure, render

_SAID = {"title": {"text": "Probability given"}, "range": [-0.03, 1.05], "tickformat": ".0%", "dtick": 0.2}
_HALF_BIN = 0.05


def calibration_page(document: dict[str, Any]) -> str:
    """`document` is the content of calibration.json."""
    figures = document["reliability"]
    diagrams = {
        name: reliability_diagrams({"before": figures["before"]["bins"], name: figures[name]["bins"]})
        for name in figures
        if name != "before"
    }
    return render("calibration.html", diagrams=diagrams, **document)


def reliability_diagrams(bins_by_name: Mapping[str, list[dict[str, float]]]) -> Markup:
    """The reliability diagram, the confidence histogram and the error per bin, side by side."""
    diagonal = {"x": [0, 1], "y": [0, 1], "mode": "lines", "showlegend": False, "hoverinfo": "skip"}
    curves: list[dict[str, Any]] = [diagonal | {"line": {"color": palette.GREY, "dash": "dot", "width": 1}}]
    counts: list[dict[str, Any]] = []
    errors = []
    for (name, bins), colour in zip(bins_by_name.items(), palette.SERIES, strict=False):
        column = {key: np.array([row[key] for row in bins]) for key in bins[0]}
        said, share = column["confidence"], column["frequency"]
        interval = {"array": column["high"] - share, "arrayminus": share - column["low"], "thickness": 1, "width": 2}
        style = {"name": name, "marker": {"color": colour}}
        curves.append(style | {"x": said, "y": share, "mode": "lines+markers", "error_y": interval})
        bar = style | {"type": "bar", "x": column["from"] + _HALF_BIN}
        counts.append(bar | {"y": column["count"]})
        errors.append(bar | {"y": np.abs(share - said)})
    scale = {"type": "log", "dtick": 1} if max(bar["y"].max() for bar in counts) > 500 else {}
    panels = (
        ("Reliability diagram", curves, {"title": {"text": "Share that came true"}, "range": [-0.02, 1.02]}),
        ("Confidence histogram", counts, {"title": {"text": "Count"}, "tickformat": ",d"} | scale),
        ("Error per bin", errors, {"title": {"text": "Calibration error"}, "rangemode": "tozero"}),
    )
    drawn = (
        figure({"data": data, "layout": {"xaxis": _SAID, "yaxis": {"tickformat": ".0%"} | axis}}, label=label)
        for label, data, axis in panels
    )
    return Markup('<div class="columns narrow">{}</div>').format(Markup().join(drawn))
