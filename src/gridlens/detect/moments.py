"""The readings summed over time: all that any hypothesis about the area needs, whatever the number of instants.

A drop is linear in the impedances: drop = sum over branches of path(branch) * (r * active flow + x * reactive flow).
The Gram matrix of that model is an elementwise product of a spatial and a temporal one, and reconnecting a line
changes each by a few rows and columns.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from gridlens.detect.noise import NOISE_FLOOR_PU, Band, Noise, bands_of
from gridlens.detect.residuals import Residuals
from gridlens.grid.area import Area
from gridlens.grid.compiled import compiled
from gridlens.grid.model import Floats, Ints

_DISTRUST = 1.5
_USUAL_STEPS, _USUAL_NOISE_VOLT = 672, 0.23


class Detour(NamedTuple):
    """The flow of `branch` also runs through each branch on `path`, times its entry in `change`."""

    branch: int
    path: Ints
    change: Floats

    @classmethod
    def of(cls, branch: int, change: Floats) -> Self:
        return cls(int(branch), np.flatnonzero(np.abs(change) > 1e-12), change)


@dataclass(frozen=True, eq=False)
class BandMoments:
    """With `W` the meters' `precision`, `A` the paths to the meters and `f[c]` the active and reactive flows:

    `time` is `f[0] f[0]'`, `f[0] f[1]'` and `f[1] f[1]'`, `flow_drop[c]` is `f[c] drop'`, `drop_square` is
    `drop drop'`, `weighted_paths` is `A W` and `space` is `A W A'`. `log_volume` is the part of the log likelihood that
    depends on `W` alone.
    """

    noise: Noise
    columns: int
    time: tuple[Floats, Floats, Floats]
    flow_drop: tuple[Floats, Floats]
    drop_square: Floats
    precision: Floats
    weighted_paths: Floats
    space: Floats
    log_volume: float

    def drop_by_flow(self, area: Area, z_ohm: Floats) -> tuple[Floats, Floats]:
        """Node by branch: the product of the node's modelled drop with the branch's active and its reactive flow."""
        (active, mixed, reactive), (r_ohm, x_ohm) = self.time, z_ohm
        by_active, by_reactive = area.along(active, r_ohm), area.along(mixed, r_ohm)
        by_active += area.along(mixed.T, x_ohm)
        by_reactive += area.along(reactive, x_ohm)
        return by_active, by_reactive

    def left_by_flow(self, area: Area, z_ohm: Floats) -> list[Floats]:
        """Meter by branch: as `drop_by_flow`, for the part of the measured drop that the model leaves unexplained."""
        explained = self.drop_by_flow(area, z_ohm)
        return [both.T - part[self.noise.meters] for both, part in zip(self.flow_drop, explained, strict=True)]

    def rerouted(self, detour: Detour) -> Self:
        def rows(matrix: Floats) -> Floats:
            return _diverted(matrix, detour, False)

        def both(matrix: Floats) -> Floats:
            return _diverted(matrix, detour, True)

        time, flow_drop = tuple(map(both, self.time)), tuple(map(rows, self.flow_drop))
        spatial = {"weighted_paths": rows(self.weighted_paths), "space": both(self.space)}
        return replace(self, time=time, flow_drop=flow_drop, **spatial)  # type: ignore[arg-type]

    def rescaled(self, path: Floats, intake: Floats) -> Self:
        def both(matrix: Floats) -> Floats:
            matrix = matrix + np.outer(path, intake @ matrix)
            return matrix + np.outer(matrix @ intake, path)

        active, reactive = (part + np.outer(path, intake @ part) for part in self.flow_drop)
        time = (both(self.time[0]), both(self.time[1]), both(self.time[2]))
        return replace(self, time=time, flow_drop=(active, reactive))


@dataclass(frozen=True, eq=False)
class Moments:
    """`count` is the number of independent readings. No sum of their squares is believed below `floor`.

    `trust` scales log likelihoods. It is below 1 with unmetered customers, whose power is only roughly normal.
    The `bands` are the `summed` ones with the `detour` made. Most detours are only fitted, which needs no such copy.
    """

    summed: tuple[BandMoments, ...]
    detour: Detour
    count: float
    floor: float
    trust: float

    @cached_property
    def bands(self) -> tuple[BandMoments, ...]:
        return tuple(band.rerouted(self.detour) for band in self.summed) if len(self.detour.path) else self.summed

    def rerouted(self, branch: int, change: Floats) -> Self:
        """The moments once the flow of `branch` also runs, times `change`, through each branch."""
        return replace(self, summed=self.bands, detour=Detour.of(branch, change))

    def with_patterns_of(self, area: Area) -> Self:
        """With the voltage patterns that unknown power causes in this area."""
        return self._with([replace(band, **_spatial(band.noise, band.columns, area)) for band in self.bands])

    def _with(self, bands: list[BandMoments]) -> Self:
        return replace(self, summed=tuple(bands), detour=Detour.of(0, 0 * self.detour.change))

    def rescaled(self, area: Area, node: int, factor: float) -> Self:
        """The moments had the current of a node been `factor` times as large."""
        path, intake = (factor - 1) * area.paths[:, node], area.intake[node]
        return self._with([band.rescaled(path, intake) for band in self.bands])


def moments_of(area: Area, residuals: Residuals) -> Moments:
    bands = (band for phase in residuals.phases for band in bands_of(phase, residuals.signals.unmetered, area))
    count = max(sum(phase.clean.count for phase in residuals.phases), 1)
    floor = count * (NOISE_FLOOR_PU * area.rated_volt) ** 2
    trust = _trust(residuals)
    return Moments(
        tuple(_summed(band, area) for band in bands), Detour.of(0, np.zeros(len(area.up))), count, floor, trust
    )


def _trust(residuals: Residuals) -> float:
    """What unmetered customers have in common with the others does not average out, as the meters' noise does."""
    signals, noise_volt = residuals.signals, max([1e-9, *(phase.clean.noise_volt for phase in residuals.phases)])
    share = len(signals.unmetered) / max(signals.has_customer.sum(), 1)
    sharpness = max(1, signals.steps / _USUAL_STEPS) * np.clip(_USUAL_NOISE_VOLT / noise_volt, 1, 4)
    return float(1 / (1 + _DISTRUST * share * sharpness))


def _summed(band: Band, area: Area) -> BandMoments:
    (active, reactive), drop, loaded = band.amps, band.drop_volt, band.loaded

    def flows(products: Floats) -> Floats:
        return area.through(area.through(products.T, loaded).T, loaded)

    return BandMoments(
        noise=band.noise,
        columns=band.columns,
        time=(flows(active @ active.T), flows(active @ reactive.T), flows(reactive @ reactive.T)),
        flow_drop=(area.through(active @ drop.T, loaded), area.through(reactive @ drop.T, loaded)),
        drop_square=drop @ drop.T,
        **_spatial(band.noise, band.columns, area),
    )


def _spatial(noise: Noise, columns: int, area: Area) -> dict[str, Any]:
    precision, log_determinant = noise.precision(area)
    weighted_paths = area.through(precision, noise.meters)
    space = area.through(weighted_paths.T, noise.meters)
    log_volume = -0.5 * columns * log_determinant
    return {"precision": precision, "weighted_paths": weighted_paths, "space": space, "log_volume": log_volume}


@compiled
def diverted_row(matrix: Floats, row: int, detour: Detour, columns_too: bool, out: Floats) -> None:
    """Write to `out` a row of a matrix whose rows, and perhaps columns, are the branches, once the detour is made."""
    share = detour.change[row]
    for column in range(len(out)):
        out[column] = matrix[row, column] + share * matrix[detour.branch, column]
    if columns_too:
        own = out[detour.branch]
        for column in detour.path:
            out[column] += detour.change[column] * own


@compiled
def _diverted(matrix: Floats, detour: Detour, columns_too: bool) -> Floats:
    result = np.empty(matrix.shape)
    for row in range(len(matrix)):
        diverted_row(matrix, row, detour, columns_too, result[row])
    return result
