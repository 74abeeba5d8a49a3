"""The similarity and the alarms along one axis of time. Places are percentages, so that it fits any width."""

from typing import Any

import numpy as np
import pandas as pd

from gridlens.report import palette
from gridlens.report.chart import Curve, legend, levels_around, line, time_axis
from gridlens.report.text import utc

_MOST_POINTS = 500
_MOST_LANES = 12


def similarity_curves(table: Any) -> list[Curve]:
    return [
        Curve("Similarity (Spearman)", np.asarray(table["spearman"], float), palette.INK),
        Curve("Of the strongest links (NDCG)", np.asarray(table["ndcg"], float), palette.GREY, dashed=True),
    ]


def timeline(document: dict[str, Any], alarms: list[dict[str, Any]]) -> dict[str, Any]:
    """`alarms` come by urgency, and those that find no lane of their own share the last."""
    start, end = map(utc, document["period"])

    def place(time: str) -> float:
        return round(float(np.clip(100 * (utc(time) - start) / (end - start), 0, 100)), 2)

    subjects = list(dict.fromkeys(alarm["subject"] for alarm in alarms))
    own = subjects if len(subjects) <= _MOST_LANES else subjects[: _MOST_LANES - 1]
    lanes: dict[str, list[Any]] = {}
    for alarm in alarms:
        name = alarm["subject"] if alarm["subject"] in own else f"{len(subjects) - len(own)} others"
        times = alarm["onset"], alarm["time"], alarm["cleared"] or document["period"][1]
        lanes.setdefault(name, []).append((alarm, *map(place, times)))
    similarity = _similarity(document["vin"], start, end) if document["vin"]["time"] else None
    return {"lanes": lanes, "ticks": time_axis(np.array([start, end]))[1], "similarity": similarity}


def _similarity(vin: dict[str, Any], start: np.datetime64, end: np.datetime64) -> dict[str, Any]:
    """Windows that had too little data leave a gap."""
    share = (pd.to_datetime(vin["time"], format="ISO8601").tz_convert(None).to_numpy() - start) / (end - start)
    points = int(min(_MOST_POINTS, 0.9 / np.diff(share).min(initial=0.9)))
    table = pd.DataFrame({"share": share, "spearman": vin["spearman"], "ndcg": vin["ndcg"]})
    table = table.groupby((share * points).astype(int)).mean().reindex(range(points + 1))
    curves = similarity_curves(table)
    levels = levels_around(min(0.8, float(table[["spearman", "ndcg"]].min(axis=None))), 1.0)

    def down(value: Any) -> Any:
        return np.round(np.interp(value, [levels[0], levels[-1]], [100, 0]), 1)

    return {
        "lines": [line(curve, np.round(100 * table["share"].to_numpy(), 2), down(curve.values)) for curve in curves],
        "levels": [(level, down(level)) for level in levels],
        "legend": legend(curves),
    }
