"""The report of `reproduce thesis`, drawn from the content of results.json."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from markupsafe import Markup

from gridlens.report.calibration import reliability_diagrams
from gridlens.report.embeddings import grid_key, pictures
from gridlens.report.page import figure, render


def thesis_report(results: dict[str, Any]) -> str:
    return render("thesis_study.html", draw=lambda drawn: _DRAW[drawn["kind"]](drawn), cell=cell_text, **results)


def cell_text(cell: Any) -> str:
    """
    >>> [cell_text(cell) for cell in ("a", 1200, 0.12345, None, {"mean": 0.5, "sd": 0.0123})]
    ['a', '1,200', '0.123', '', '0.500 ± 0.012']
    """
    if isinstance(cell, dict) and cell["mean"] is not None:
        digits = 3 if abs(cell["mean"]) < 1 else 2 if abs(cell["mean"]) < 10 else 1
        return f"{cell['mean']:.{digits}f}" + (f" ± {cell['sd']:.{digits}f}" if cell["sd"] else "")
    if isinstance(cell, int | float):
        return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 1000 else f"{cell:.3g}"
    return cell if isinstance(cell, str) else ""


def _chart(style: dict[str, str], drawn: dict[str, Any]) -> Markup:
    data, traces = drawn["data"], []
    for name, cells in data["series"].items():
        cells = [cell if isinstance(cell, dict) else {"mean": cell, "sd": None} for cell in cells]
        error = {"array": [cell["sd"] for cell in cells], "thickness": 1, "width": 3}
        traces.append(style | {"name": name, "x": data["x"], "y": [cell["mean"] for cell in cells], "error_y": error})
    layout = {f"{axis}axis": {"title": {"text": data[f"{axis}_label"]}} for axis in "xy"}
    return figure({"data": traces, "layout": layout | {"showlegend": True}}, label=drawn["title"])


def _embedding(drawn: dict[str, Any]) -> Markup:
    cloud, views, colours = (drawn["data"][key] for key in ("cloud", "views", "colours"))
    parts = (
        Markup('<div><p class="muted">Coloured by {}</p>{}</div>').format(
            colour, pictures(cloud, views, colour) if views else grid_key(cloud, np.array(cloud["xy"]), colour)
        )
        for colour in colours
    )
    return Markup('<div class="{}">{}</div>').format("" if views else "columns", Markup().join(parts))


_DRAW: dict[str, Callable[[dict[str, Any]], Markup]] = {
    "bars": partial(_chart, {"type": "bar"}),
    "curves": partial(_chart, {"mode": "lines+markers"}),
    "reliability": lambda drawn: reliability_diagrams(drawn["data"]),
    "embedding": _embedding,
}
