"""The readings summed over time: all that any hypothesis about the area needs, whatever the number of instants.

A drop is linear in the impedances: drop = sum over branches of path(branch) * (r * active flow + x * reactive flow).
The Gram matrix of that model is an elementwise product of a spatial and a temporal one, and reconnecting a line
changes each by a few rows and columns.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from gridlens.detect.residuals import Residuals
from gridlens.detect.signals import Signals
from gridlens.grid.area import Area
from gridlens.grid.model import Floats, Ints

_NOISE_FLOOR_PU = 3e-7


@dataclass(frozen=True, eq=False)
class Moments:
    """With `W` the meters' precision, `A` the paths to the meters and `f[c]` the active and reactive flows:

    `weighted_paths` is `A W`, `space` is `A W A'`, `time[c][d]` is `f[c] f[d]'`, `cross[c]` is `A W drop f[c]'`,
    and `total` is the trace of `drop' W drop`. No sum of squares is believed below `floor`.
    """

    meters: Ints
    weighted_paths: Floats
    space: Floats
    time: tuple[tuple[Floats, Floats], tuple[Floats, Floats]]
    cross: tuple[Floats, Floats]
    total: float
    count: float
    floor: float

    def reconnected(self, area: Area, branch: int, node: int) -> Self:
        """The moments once `branch` of `area` hangs on `node`: its flow leaves one path and joins another."""
        change = area.paths[:, node] - area.paths[:, area.up[branch]]
        path = np.flatnonzero(np.abs(change) > 1e-12)
        share = change[path, None]

        def rows(matrix: Floats) -> Floats:
            matrix = matrix.copy()
            matrix[path] += share * matrix[branch]
            return matrix

        def both(matrix: Floats) -> Floats:
            matrix = rows(matrix)
            matrix[:, path] += matrix[:, branch, None] * share.T
            return matrix

        mixed = both(self.time[0][1])
        return replace(
            self,
            weighted_paths=rows(self.weighted_paths),
            space=both(self.space),
            time=((both(self.time[0][0]), mixed), (mixed.T, both(self.time[1][1]))),
            cross=(both(self.cross[0]), both(self.cross[1])),
        )


def moments_of(signals: Signals, area: Area, residuals: Residuals) -> Moments:
    loaded = np.flatnonzero(residuals.amps.any(axis=(0, 2)))
    active, reactive = residuals.amps[:, loaded]
    to_meters, to_loads = area.sparse_paths[:, signals.meters], area.sparse_paths[:, loaded]
    precision = meter_precision(signals, area, residuals)
    weighted_paths = to_meters @ precision
    weighted_drop = precision @ residuals.drop_volt

    def flows(left, products: Floats) -> Floats:  # type: ignore[no-untyped-def]
        return left @ np.ascontiguousarray((to_loads @ products.T).T)

    mixed = flows(to_loads, active @ reactive.T)
    return Moments(
        meters=signals.meters,
        weighted_paths=weighted_paths,
        space=to_meters @ np.ascontiguousarray(weighted_paths.T),
        time=((flows(to_loads, active @ active.T), mixed), (mixed.T, flows(to_loads, reactive @ reactive.T))),
        cross=(flows(to_meters, weighted_drop @ active.T), flows(to_meters, weighted_drop @ reactive.T)),
        total=float(np.vdot(weighted_drop, residuals.drop_volt)),
        count=residuals.count,
        floor=residuals.count * (_NOISE_FLOOR_PU * area.rated_volt) ** 2,
    )


def meter_precision(signals: Signals, area: Area, residuals: Residuals) -> Floats:
    """The inverse covariance of the meters' errors, relative to a typical meter's noise.

    It is blind to what all meters share, and discounts the voltage patterns that unknown power could cause.
    """
    meters = signals.meters
    covariance = np.diag(residuals.meter_variance)
    doubtful = np.flatnonzero(signals.doubt_kw2.any(axis=0))
    if len(doubtful):
        to_meters = area.sparse_paths[:, meters].T
        noise_volt = _noise_volt(residuals.excess_volt, area)
        for z_ohm, doubt_kw2 in zip(area.z_ohm, signals.doubt_kw2, strict=True):
            pattern = to_meters @ (z_ohm[:, None] * area.paths[:, doubtful])
            pattern = (pattern - pattern.mean(axis=0)) * np.sqrt(doubt_kw2[doubtful])
            pattern *= 1000 / (3 * area.rated_volt) / noise_volt
            covariance += pattern @ pattern.T
    precision = cho_solve(cho_factor(covariance, check_finite=False), np.eye(len(meters)), check_finite=False)
    common = precision.sum(axis=1)
    return precision - np.outer(common, common) / common.sum()


def _noise_volt(excess_volt: Floats, area: Area) -> float:
    """A robust first guess of the meters' noise, from their differences with the meter next in line."""
    steps = np.abs(np.diff(excess_volt[:, :: 1 + excess_volt.shape[1] // 64], axis=0))
    return max(1.05 * float(np.median(steps)), 100 * _NOISE_FLOOR_PU * area.rated_volt)
