"""The readings summed over time: all that any hypothesis about the area needs, whatever the number of instants.

A drop is linear in the impedances: drop = sum over branches of path(branch) * (r * active flow + x * reactive flow).
The Gram matrix of that model is an elementwise product of a spatial and a temporal one, and reconnecting a line
changes each by a few rows and columns.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gridlens.detect.noise import NOISE_FLOOR_PU, Band, Noise, bands_of
from gridlens.detect.residuals import Residuals
from gridlens.detect.signals import Signals
from gridlens.grid.area import Area
from gridlens.grid.model import Floats


@dataclass(frozen=True, eq=False)
class BandMoments:
    """With `W` the meters' `precision`, `A` the paths to the meters and `f[c]` the active and reactive flows:

    `time[c][d]` is `f[c] f[d]'`, `flow_drop[c]` is `f[c] drop'`, `drop_square` is `drop drop'`, `weighted_paths` is
    `A W` and `space` is `A W A'`. `log_volume` is the part of the log likelihood that depends on `W` alone.
    """

    noise: Noise
    columns: int
    time: tuple[tuple[Floats, Floats], tuple[Floats, Floats]]
    flow_drop: tuple[Floats, Floats]
    drop_square: Floats
    precision: Floats
    weighted_paths: Floats
    space: Floats
    log_volume: float

    def rerouted(self, branch: int, change: Floats, area: Area | None) -> Self:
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
        time = ((both(self.time[0][0]), mixed), (mixed.T, both(self.time[1][1])))
        # Unmetered customers move with the line, and so do the patterns that their power causes.
        spatial = (
            _spatial(self.noise, self.columns, area)
            if area and len(self.noise.unmetered)
            else {"weighted_paths": rows(self.weighted_paths), "space": both(self.space)}
        )
        return replace(self, time=time, flow_drop=(rows(self.flow_drop[0]), rows(self.flow_drop[1])), **spatial)


@dataclass(frozen=True, eq=False)
class Moments:
    """`count` is the number of independent readings. No sum of their squares is believed below `floor`.

    `trust` scales log likelihoods. It is below 1 with unmetered customers, whose power is only roughly normal.
    """

    bands: tuple[BandMoments, ...]
    count: float
    floor: float
    trust: float

    def rerouted(self, branch: int, change: Floats, area: Area | None = None) -> Self:
        """The moments once the flow of `branch` also runs, times `change`, through each branch, which gives `area`."""
        return replace(self, bands=tuple(band.rerouted(branch, change, area) for band in self.bands))


def moments_of(signals: Signals, area: Area, residuals: Residuals) -> Moments:
    bands = (band for phase in residuals.phases for band in bands_of(phase, signals.unmetered, area))
    count = max(sum(phase.clean.count for phase in residuals.phases), 1)
    floor = count * (NOISE_FLOOR_PU * area.rated_volt) ** 2
    trust = 1 / (1 + 3 * len(signals.unmetered) / max(signals.has_customer.sum(), 1))
    return Moments(tuple(_summed(band, area) for band in bands), count, floor, trust)


def _summed(band: Band, area: Area) -> BandMoments:
    loaded = np.flatnonzero(band.amps.any(axis=(0, 2)))
    (active, reactive), drop, to_loads = band.amps[:, loaded], band.drop_volt, area.sparse_paths[:, loaded]

    def flows(products: Floats) -> Floats:
        return to_loads @ np.ascontiguousarray((to_loads @ products.T).T)

    mixed = flows(active @ reactive.T)
    return BandMoments(
        noise=band.noise,
        columns=band.columns,
        time=((flows(active @ active.T), mixed), (mixed.T, flows(reactive @ reactive.T))),
        flow_drop=(to_loads @ (active @ drop.T), to_loads @ (reactive @ drop.T)),
        drop_square=drop @ drop.T,
        **_spatial(band.noise, band.columns, area),
    )


def _spatial(noise: Noise, columns: int, area: Area) -> dict[str, Any]:
    precision, log_determinant = noise.precision(area)
    to_meters = area.sparse_paths[:, noise.meters]
    weighted_paths = to_meters @ precision
    space = to_meters @ np.ascontiguousarray(weighted_paths.T)
    log_volume = -0.5 * columns * log_determinant
    return {"precision": precision, "weighted_paths": weighted_paths, "space": space, "log_volume": log_volume}
