"""How far a model's voltages and loadings were off, and on which side of their limits."""

from typing import Any

import numpy as np

from gridlens.detect.consequences.operation import Operation, Rows
from gridlens.grid.model import Floats, Grid

VOLTAGE_BAND = 0.1
"""A voltage may depart from the bus's rated one by this share, as in EN 50160."""
_USUAL_RATING_A = 200.0


def voltage_error(
    grid: Grid, modelled: Operation, repaired: Operation, meters: Rows, effect_volt: Floats, time: np.ndarray
) -> dict[str, Any]:
    """The largest at any bus, or at any of the `meters`: one on another phase or bus is off by more than its bus."""
    at_buses = np.concatenate(modelled.volt - repaired.volt)
    error_volt = np.nan_to_num(np.vstack([at_buses, effect_volt]))
    row, column = np.unravel_index(np.abs(error_volt).argmax(), error_volt.shape)
    return {
        "bus": grid.buses.name[np.append(np.tile(repaired.buses, len(repaired.volt)), meters.bus)[row]],
        "time": f"{np.datetime_as_string(time[column], 's')}+00:00",
        "error_volt": round(float(error_volt[row, column]), 3),
    }


def extremes(grid: Grid, modelled: Operation, repaired: Operation, line: int | None) -> dict[str, Any]:
    """With the loading of `line`, or else of the element where it is most off."""
    both = modelled, repaired
    lowest, highest = (
        np.array([extreme.reduce(state.volt, axis=(0, 2)) for state in both]) for extreme in (np.fmin, np.fmax)
    )
    peak_a = np.array([state.peak_a for state in both])
    elements, rating_a = (values[repaired.elements] for values in _ratings(grid))
    loading_percent = 100 * peak_a / rating_a
    buses, rated_volt = grid.buses.name[repaired.buses], 1000 / np.sqrt(3) * grid.buses.vn_kv[repaired.buses]
    limits = [
        ("overload", elements, loading_percent, np.full(len(elements), 100.0), 1),
        ("undervoltage", buses, lowest, (1 - VOLTAGE_BAND) * rated_volt, -1),
        ("overvoltage", buses, highest, (1 + VOLTAGE_BAND) * rated_volt, 1),
    ]
    # Only to choose the element to name: without a stand-in, the transformer would win wherever lines have no rating.
    rated = np.isfinite(rating_a)
    scale_a = np.where(rated, rating_a, _USUAL_RATING_A)
    most = np.argmax((np.abs(peak_a[0] - peak_a[1]) / scale_a).round(6) if line is None else repaired.elements == line)
    return {
        "lowest_volt": _pair(np.fmin.reduce(lowest, axis=1)),
        "highest_volt": _pair(np.fmax.reduce(highest, axis=1)),
        "loading": {
            "element": elements[most],
            "peak_a": _pair(peak_a[:, most]),
            "peak_percent": _pair(loading_percent[:, most]) if rated[most] else None,
        },
        "unrated_lines": int(np.count_nonzero(~rated)),
        "hidden_violations": [entry for limit in limits for entry in _violations(*limit, only_in=1)],
        "false_violations": [entry for limit in limits for entry in _violations(*limit, only_in=0)],
    }


def _ratings(grid: Grid) -> tuple[np.ndarray, Floats]:
    """The name and the rated current of each line and transformer; NaN where unknown."""
    lines, units = grid.lines, grid.transformers
    rating_a = np.append(lines.rating_a, units.sn_kva / np.sqrt(3) / units.vn_lv_kv)
    return np.append(lines.name, units.name), np.where(rating_a > 0, rating_a, np.nan)


def _violations(
    kind: str, names: np.ndarray, values: Floats, limit: Floats, sign: int, *, only_in: int
) -> list[dict[str, Any]]:
    """Worst first. The rows of `values` are the model's and the repaired grid's."""
    excess = sign * (values - limit)
    rows = np.flatnonzero((excess[only_in] > 0) & (excess[1 - only_in] <= 0))
    return [
        {"kind": kind, "element": names[row], "limit": round(float(limit[row]), 1), **_pair(values[:, row])}
        for row in rows[np.argsort(-excess[only_in, rows], kind="stable")]
    ]


def _pair(values: Floats) -> dict[str, float]:
    return {"modelled": round(float(values[0]), 2), "repaired": round(float(values[1]), 2)}
