"""The report of `reproduce thesis`, drawn from the content of results.json."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gridlens.report.calibration import reliability_diagrams
from gridlens.report.embeddings import grid_key, pictures
from gridlens.report.page import render

Rows = dict[str, dict[str, Any]]
"""By its caption, which may be empty, a row of figures by their labels."""


def thesis_report(results: dict[str, Any]) -> str:
    return render("thesis_study.html", draw=_rows, **results)


def thesis_figures(results: dict[str, Any]) -> dict[str, Any]:
    return {
        ": ".join(dict.fromkeys(filter(None, [drawn["title"], caption, label]))): spec
        for experiment in results["experiments"]
        for drawn in experiment["figures"]
        for caption, row in _rows(drawn).items()
        for label, spec in row.items()
    }


def _rows(drawn: dict[str, Any]) -> Rows:
    return _DRAW[drawn["kind"]](drawn)


def _chart(style: dict[str, str], drawn: dict[str, Any]) -> Rows:
    data, traces = drawn["data"], []
    for name, cells in data["series"].items():
        cells = [cell if isinstance(cell, dict) else {"mean": cell, "sd": None} for cell in cells]
        error = {"array": [cell["sd"] for cell in cells], "thickness": 1, "width": 3}
        traces.append(style | {"name": name, "x": data["x"], "y": [cell["mean"] for cell in cells], "error_y": error})
    layout = {f"{axis}axis": {"title": {"text": data[f"{axis}_label"]}} for axis in "xy"}
    return {"": {drawn["title"]: {"data": traces, "layout": layout | {"showlegend": True}}}}


def _embedding(drawn: dict[str, Any]) -> Rows:
    cloud, views, colours = (drawn["data"][key] for key in ("cloud", "views", "colours"))
    if views:
        return {f"Coloured by {colour}": pictures(cloud, views, colour) for colour in colours}
    keys = {f"Coloured by {colour}": grid_key(cloud, np.array(cloud["xy"]), colour) for colour in colours}
    titled = {"font": {"size": 14}}
    return {
        "": {text: key | {"layout": key["layout"] | {"title": titled | {"text": text}}} for text, key in keys.items()}
    }


_DRAW: dict[str, Callable[[dict[str, Any]], Rows]] = {
    "bars": partial(_chart, {"type": "bar"}),
    "curves": partial(_chart, {"mode": "lines+markers"}),
    "reliability": lambda drawn: {"": reliability_diagrams(drawn["data"])},
    "embedding": _embedding,
}
