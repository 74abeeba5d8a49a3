"""Two communicating vessels whose pipe clogs: a drifting system that has nothing to do with energy.

Each vessel has a random inflow and a drain. The drains and the pipe follow Torricelli's law.

>>> two_vessels(200, clog=0.5, clog_row=100).shape
(200, 7)
"""

from math import copysign, sqrt

import numpy as np
import pandas as pd

from gridlens.errors import InputError, Problem

LAYERS = (("inflow_1_l_s", "inflow_2_l_s", "level_1_m", "level_2_m"), ("pipe_l_s", "drain_1_l_s", "drain_2_l_s"))
"""A level carries the past with it, so at each instant it is a cause, like the inflows."""

AREA_M2 = 0.4
DRAIN_L_S, PIPE_L_S = 1.0, 0.8
"""The flows under one metre of head."""

_ROW_S, _STEPS = 60, 12
_MEAN_INFLOW_L_S = (1.3, 0.7)
_MOST_ROWS = 1_000_000


def clogging(rows: int, clog: float, clog_row: int, ramp_rows: int = 250) -> np.ndarray:
    """The share of the pipe that is blocked at each row."""
    return clog * np.clip((np.arange(rows) - clog_row) / ramp_rows, 0, 1)


def two_vessels(
    rows: int, *, clog: float = 0.0, clog_row: int = 0, noise: float = 0.01, start: str = "2025-01-01", seed: int = 0
) -> pd.DataFrame:
    """One reading a minute. From `clog_row`, the share `clog` of the pipe closes over 250 rows.

    `noise` is that of the sensors, in litres a second and in metres.
    """
    if not (0 < rows <= _MOST_ROWS and 0 <= clog <= 1 and seed >= 0):
        remedy = f"Give 1 to {_MOST_ROWS} rows, a clog from 0 to 1 and a seed from 0"
        raise InputError(Problem("two vessels", f"{rows} rows, clog {clog}, seed {seed}", remedy))
    rng = np.random.default_rng(seed)
    # A valve is set anew about every eight minutes.
    setting = (rng.random((rows, 2)) < 1 / 8).astype(np.int64).cumsum(axis=0)
    inflows = np.take_along_axis(rng.uniform(0.2, 1.8, (rows + 1, 2)), setting, axis=0) * _MEAN_INFLOW_L_S
    metres_per_l_s = _ROW_S / _STEPS / 1000 / AREA_M2
    one, two, readings = 1.0, 1.0, []
    for (into_one, into_two), blocked in zip(inflows.tolist(), clogging(rows, clog, clog_row).tolist(), strict=True):
        for _ in range(_STEPS):
            pipe = PIPE_L_S * (1 - blocked) * copysign(sqrt(abs(one - two)), one - two)
            reading = [into_one, into_two, one, two, pipe, DRAIN_L_S * sqrt(one), DRAIN_L_S * sqrt(two)]
            one = max(one + metres_per_l_s * (into_one - pipe - reading[5]), 0.0)
            two = max(two + metres_per_l_s * (into_two + pipe - reading[6]), 0.0)
        readings.append(reading)
    time = pd.date_range(start, periods=rows, freq=f"{_ROW_S}s", tz="UTC", name="time")
    names = [name for layer in LAYERS for name in layer]
    return pd.DataFrame(np.array(readings) + rng.normal(0, noise, (rows, len(names))), time, names)
