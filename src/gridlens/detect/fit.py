"""How well one hypothesis explains the readings, with the noise level and every cable's scatter integrated out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from gridlens.detect.moments import Moments
from gridlens.grid.model import Floats, Ints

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
    bands, (r_ohm, x_ohm) = moments.bands, z_ohm
    gram = [summed(band.space * band.time[c][d] for band in bands) for c, d in ((0, 0), (0, 1), (1, 1))]
    data = np.array(
        [summed(np.einsum("km,km->k", band.weighted_paths, band.flow_drop[c]) for band in bands) for c in (0, 1)]
    )
    total = sum(np.vdot(band.precision, band.drop_square) for band in bands)
    gradient = data - [gram[0] @ r_ohm + gram[1] @ x_ohm, r_ohm @ gram[1] + gram[2] @ x_ohm]

    # A wrong length scales both parts of the impedance; a wrong cable type also changes their ratio.
    branch = np.tile(np.arange(len(r_ohm)), 2)
    ohm = looseness * np.hstack([z_ohm, z_ohm * [[0.0], [1.0]]])
    own = [np.diagonal(part)[branch] for part in gram]
    matters = ohm[0] ** 2 * own[0] + 2 * ohm[0] * ohm[1] * own[1] + ohm[1] ** 2 * own[2] > _FAINT
    branch, ohm = np.concatenate([branch[matters], free_branch]), np.hstack([ohm[:, matters], free_ohm])

    by_r, by_both, by_x = (part.take(branch, 0).take(branch, 1) for part in gram)
    by_both *= np.outer(*ohm)
    precision = by_r * np.outer(ohm[0], ohm[0]) + by_both + by_both.T + by_x * np.outer(ohm[1], ohm[1])
    diagonal = np.einsum("ii->i", precision)
    diagonal *= 1 + 1e-10
    diagonal += np.repeat([1.0, RIDGE], [len(branch) - len(free_branch), len(free_branch)])
    factor = cholesky(precision, lower=True, check_finite=False)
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
