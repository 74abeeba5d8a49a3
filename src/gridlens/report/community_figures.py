"""The pictures of a monitored community for plotly, for notebooks and slides."""

from typing import Any

import pandas as pd

from gridlens.report.chart import Curve
from gridlens.report.community_alarm import behaviour_curves
from gridlens.report.community_timeline import similarity_curves


def similarity_figure(vin: dict[str, Any]) -> dict[str, Any]:
    return _in_time(vin["time"], similarity_curves(vin), "Similarity to the healthy network")


def behaviour_figure(behaviour: pd.DataFrame) -> dict[str, Any]:
    name, unit, curves = behaviour_curves(behaviour)
    return _in_time(behaviour.index.tz_convert(None), curves, f"{name} ({unit})")


def _in_time(time: Any, curves: list[Curve], title: str) -> dict[str, Any]:
    traces = [
        {"name": curve.name, "x": time, "y": curve.values, "mode": "lines"}
        | {"line": {"color": curve.colour, "width": curve.width, "dash": "dot" if curve.dashed else "solid"}}
        for curve in curves
    ]
    return {"data": traces, "layout": {"xaxis": {"title": {"text": "Time (UTC)"}}, "yaxis": {"title": {"text": title}}}}
