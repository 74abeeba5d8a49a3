"""How far a model's voltages and loadings were off, and on which side of their limits."""

from typing import Any

import numpy as np

from gridlens.detect.consequences.operation import Operation
from gridlens.grid.model import Floats, Grid

VOLTAGE_BAND = 0.1
"""A voltage may depart from the bus's rated one by this share, as in EN 50160."""
_NEAR = 0.95
_USUAL_RATING_A = 200.0


def telling_columns(repaired: Operation) -> np.ndarray:
    """The instants at which some voltage is lowest or highest, or some current peaks: where errors matter most."""
    volt = np.nan_to_num(repaired.volt)
    return np.unique(np.concatenate([volt.argmin(axis=2), volt.argmax(axis=2), repaired.amps.argmax(axis=1)], None))


def in_doubt(grid: Grid, modelled: Operation, repaired: Operation) -> bool:
    """Whether the model keeps a limit at its instants so narrowly, or so wrongly, that it may break it at another."""

    def shares_of_limits(state: Operation) -> Floats:
        excess = np.nan_to_num(state.volt / _rated_volt(grid, state)[:, None] - 1) / VOLTAGE_BAND
        loading = state.amps.max(axis=1) / _ratings(grid)[1][state.elements]
        return np.concatenate([excess.max(axis=(0, 2)), -excess.min(axis=(0, 2)), loading])

    before, after = shares_of_limits(modelled), shares_of_limits(repaired)
    return bool(((before <= 1) & ((before > _NEAR) | (after > 1))).any())


def impact(grid: Grid, modelled: Operation, repaired: Operation, time: np.ndarray) -> dict[str, Any]:
    """A finding's `impact` in findings.json."""
    both = {"modelled": modelled, "repaired": repaired}
    error_volt = np.nan_to_num(modelled.volt - repaired.volt)
    worst = np.unravel_index(np.abs(error_volt).argmax(), error_volt.shape)
    lowest, highest = (
        np.array([extreme.reduce(state.volt, axis=(0, 2)) for state in both.values()]) for extreme in (np.fmin, np.fmax)
    )
    peak_a = np.array([state.amps.max(axis=1) for state in both.values()])
    elements, rating_a = (values[repaired.elements] for values in _ratings(grid))
    loading_percent = 100 * peak_a / rating_a
    buses, rated_volt = grid.buses.name[repaired.buses], _rated_volt(grid, repaired)
    limits = [
        ("overload", elements, loading_percent, np.full(len(elements), 100.0), 1),
        ("undervoltage", buses, lowest, (1 - VOLTAGE_BAND) * rated_volt, -1),
        ("overvoltage", buses, highest, (1 + VOLTAGE_BAND) * rated_volt, 1),
    ]
    # Only to choose the element to name: without a stand-in, the transformer would win wherever lines have no rating.
    rated = np.isfinite(rating_a)
    scale_a = np.where(rated, rating_a, _USUAL_RATING_A)
    most = int(np.argmax((np.abs(peak_a[0] - peak_a[1]) / scale_a).round(6)))
    return {
        "voltage": {
            "bus": buses[worst[1]],
            "time": f"{np.datetime_as_string(time[worst[2]], 's')}+00:00",
            "error_volt": round(float(error_volt[worst]), 3),
        },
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


def _rated_volt(grid: Grid, state: Operation) -> Floats:
    return 1000 / np.sqrt(3) * grid.buses.vn_kv[state.buses]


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
