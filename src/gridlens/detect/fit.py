"""How well one hypothesis explains the readings, with the noise level and every cable's scatter integrated out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from gridlens.detect.moments import Detour, Moments, diverted_row
from gridlens.grid.compiled import compiled
from gridlens.grid.model import Floats, Ints

Factors = tuple[Floats, Floats, Floats, Floats]
"""A band's `space` and `time`."""

_FAINT = 0.03
_NONE, _NO_OHM = np.zeros(0, np.int64), np.zeros((2, 0))
RIDGE = 1e-9
"""Keeps a size that the readings do not bear on finite: its deviation is at most the noise over the root of this."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A Gaussian linear model. Each term changes the impedance of `branch` by `ohm` (two rows) times an unknown.

    The unknowns of the scatter terms have the variance of the noise. The last `free` terms are the sizes of repairs,
    and have no prior here. `factor` is the Cholesky factor of the terms' precision, and `whitened` their evidence.
    """

    z_ohm: Floats
    branch: Ints
    ohm: Floats
    free: int
    factor: Floats
    whitened: Floats
    misfit: float
    count: float
    log_volume: float

    @property
    def noise_volt(self) -> float:
        return float(np.sqrt(self.misfit / self.count))

    @property
    def log_likelihood(self) -> float:
        """Up to a constant, and with the free sizes at their best."""
        scatter = np.diagonal(self.factor)[: len(self.branch) - self.free]
        return float(self.log_volume - 0.5 * self.count * np.log(self.misfit) - np.log(scatter).sum())

    def log_likelihood_at(self, noise_volt: float) -> float:
        """As `log_likelihood`, for a known noise level."""
        return self.log_likelihood + 0.5 * self.count * np.log(self.misfit) - 0.5 * self.misfit / noise_volt**2

    @cached_property
    def unknowns(self) -> Floats:
        return solve_triangular(self.factor, self.whitened, lower=True, trans="T", check_finite=False)

    @cached_property
    def fitted_ohm(self) -> Floats:
        return self.z_ohm + [np.bincount(self.branch, ohm * self.unknowns, self.z_ohm.shape[1]) for ohm in self.ohm]

    def sizes(self) -> tuple[Floats, Floats]:
        """The best change of each free size, and its standard error."""
        first = len(self.branch) - self.free
        inverse = np.linalg.inv(self.factor[first:, first:])
        return inverse.T @ self.whitened[first:], self.noise_volt * np.linalg.norm(inverse, axis=0)


def summed(arrays: Iterable[Floats]) -> Floats:
    """As `sum`, without copying where there is only one."""
    return reduce(np.add, arrays)


def fit(
    moments: Moments, z_ohm: Floats, looseness: float, free_branch: Ints = _NONE, free_ohm: Floats = _NO_OHM
) -> Fit:
    """Fit the impedances around `z_ohm`. `looseness` is the cables' relative scatter over the noise in volts."""
    bands, detour, z_ohm = moments.summed, moments.detour, z_ohm.copy()
    data, explained, own = np.zeros(z_ohm.shape), np.zeros(z_ohm.shape), np.zeros((3, z_ohm.shape[1]))
    for band in bands:
        _add_data(band.weighted_paths, band.flow_drop, detour, data)
        _add_products((band.space, *band.time), detour, z_ohm, explained, own)
    gradient, total = data - explained, sum(np.vdot(band.precision, band.drop_square) for band in bands)

    # A wrong length scales both parts of the impedance; a wrong cable type also changes their ratio.
    r_ohm, x_ohm = looseness * z_ohm
    by_x = x_ohm**2 * own[2]
    whole = np.flatnonzero(r_ohm**2 * own[0] + 2 * r_ohm * x_ohm * own[1] + by_x > _FAINT)
    reactive = np.flatnonzero(by_x > _FAINT)
    branch = np.concatenate([whole, reactive, free_branch])
    ohm = np.concatenate([[r_ohm[whole], x_ohm[whole]], [0 * reactive, x_ohm[reactive]], free_ohm], axis=1)
    ohm = np.ascontiguousarray(ohm)

    precision = np.zeros((len(branch), len(branch)))
    for band in bands:
        _add_gram((band.space, *band.time), detour, branch, ohm, precision)
    precision += precision.T
    diagonal = np.einsum("ii->i", precision)
    # Flows that cancel leave rounding errors, which can be negative.
    diagonal += 1e-10 * diagonal + 1e-14 * own.max() * (ohm**2).sum(axis=0)
    diagonal += np.repeat([1.0, RIDGE], [len(branch) - len(free_branch), len(free_branch)])
    factor = cholesky(precision.T, lower=True, overwrite_a=True, check_finite=False)
    whitened = solve_triangular(factor, (ohm * gradient[:, branch]).sum(axis=0), lower=True, check_finite=False)
    misfit = total - np.vdot(z_ohm, data + gradient) - whitened @ whitened
    misfit = max(misfit, 0.0) + moments.floor + 1e-13 * total
    return Fit(
        z_ohm,
        branch,
        ohm,
        len(free_branch),
        factor,
        whitened,
        float(misfit),
        moments.count,
        sum(band.log_volume for band in bands),
    )


@compiled
def _add_data(weighted_paths: Floats, flow_drop: tuple[Floats, Floats], detour: Detour, data: Floats) -> None:
    weighted, drop = np.empty(weighted_paths.shape[1]), np.empty(weighted_paths.shape[1])
    for i in range(len(weighted_paths)):
        diverted_row(weighted_paths, i, detour, False, weighted)
        for c in range(2):
            diverted_row(flow_drop[c], i, detour, False, drop)
            total = 0.0
            for m in range(len(drop)):
                total += weighted[m] * drop[m]
            data[c, i] += total


@compiled
def _add_products(factors: Factors, detour: Detour, z_ohm: Floats, explained: Floats, own: Floats) -> None:
    """Add the Gram matrix times the impedances to `explained`, and its diagonals to `own`, without forming it."""
    r_ohm, x_ohm, by_x, rows = z_ohm[0], z_ohm[1], explained[1], np.empty((4, z_ohm.shape[1]))
    space, active, mixed, reactive = rows[0], rows[1], rows[2], rows[3]
    for i in range(len(space)):
        for part in range(4):
            diverted_row(factors[part], i, detour, True, rows[part])
        with_r, with_x, r_i = 0.0, 0.0, r_ohm[i]
        for j in range(len(space)):
            with_r += space[j] * (active[j] * r_ohm[j] + mixed[j] * x_ohm[j])
            with_x += space[j] * reactive[j] * x_ohm[j]
        for j in range(len(space)):
            by_x[j] += space[j] * mixed[j] * r_i
        explained[0, i] += with_r
        by_x[i] += with_x
        for part in range(3):
            own[part, i] += space[i] * rows[part + 1, i]


@compiled
def _add_gram(factors: Factors, detour: Detour, branch: Ints, ohm: Floats, half: Floats) -> None:
    """Add a matrix that, with its transpose, makes the terms' Gram matrix."""
    rows = np.empty((4, len(detour.change)))
    for a in range(len(branch)):
        for part in range(4):
            diverted_row(factors[part], branch[a], detour, True, rows[part])
        r_a, x_a = ohm[0, a], ohm[1, a]
        for b in range(len(branch)):
            j, r_b, x_b = branch[b], ohm[0, b], ohm[1, b]
            half[a, b] += rows[0, j] * (
                r_a * (0.5 * rows[1, j] * r_b + rows[2, j] * x_b) + 0.5 * x_a * rows[3, j] * x_b
            )
