"""Makes the noise in a table of residuals alike: fills gaps and spikes, and finds the noisy meters and instants."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from gridlens.grid.model import Flags, Floats

SERIES_STEPS = 12
"""With fewer instants than this, a meter's own offset and noise cannot be told from the readings."""

_OUTLIER_SD = 8.0
_USUAL_VARIANCE_RATIO = 1.7


@dataclass(frozen=True, eq=False)
class Cleaned:
    """`excess_volt` is meter by column. `meter_variance` is relative to `noise_volt`, a first guess of the noise.

    A `stray` meter departs from its neighbours in a way that lasts, which noise does not. `count` is the number of
    independent readings that are left.
    """

    excess_volt: Floats
    meter_variance: Floats
    stray: Flags
    noise_volt: float
    count: int
    _weight: Floats
    _mean_removed: float

    def alike(self, values: Floats) -> Floats:
        """Weight the columns of an array and take out its rows' means over time, as was done to `excess_volt`."""
        blocks = values.reshape(*values.shape[:-1], *self._weight.shape)
        mean = np.vecdot(blocks, self._weight**2 / (self._weight**2).sum(axis=1, keepdims=True))
        blocks = blocks - self._mean_removed * mean[..., None]
        blocks *= self._weight
        return blocks.reshape(values.shape)


def known_mean(values: np.ndarray, known: Flags, axis: int) -> np.ndarray:
    return np.where(known, values, 0).sum(axis, keepdims=True) / np.maximum(known.sum(axis, keepdims=True), 1)


def inverted(covariance: Floats) -> tuple[Floats, float]:
    """The inverse of a positive definite matrix, and the logarithm of its determinant."""
    factor = cholesky(covariance.T, lower=True, check_finite=False)
    inverse = dtrtri(factor, lower=True)[0]
    return inverse.T @ inverse, 2 * float(np.log(np.diagonal(factor)).sum())


def cleaned(excess: Floats, known: Flags, steps: int, *, weighted: bool) -> Cleaned:
    """The columns are one or two blocks of `steps` instants. Unless `weighted`, all readings count alike."""
    meters, blocks = len(excess), excess.shape[1] // steps
    variance, stray, weight = np.ones(meters), np.zeros(meters, bool), np.ones((blocks, steps))
    if steps < SERIES_STEPS:
        change = (excess - known_mean(excess, known, axis=0)) * known
        noise_volt = 1.05 * float(np.median(np.abs(np.diff(change, axis=0))))
        removed, offsets = _mean_to_remove(change.reshape(meters, blocks, steps)), 0
    else:
        shape = (meters, blocks, steps)
        change = excess - known_mean(excess, known, axis=0)
        change = (change.reshape(shape) - known_mean(change.reshape(shape), known.reshape(shape), 2)).reshape(
            known.shape
        )
        change, own, known = _filled((change - known_mean(change, known, axis=0)) * known, known)
        own_variance = known_mean(own**2, known, axis=1)[:, 0]
        variance, noise_volt = _beyond_usual(own_variance), float(np.sqrt(np.median(own_variance)))
        stray = (variance > 1) & (
            np.einsum("it,it->i", own[:, 1:], own[:, :-1]) > 0.3 * np.einsum("it,it->i", own, own)
        )
        # With few meters an instant's variance is itself noisy.
        by_column = _beyond_usual((change**2 / variance[:, None]).mean(axis=0), slack=1 + 3 / np.sqrt(meters))
        weight, removed, offsets = by_column.reshape(blocks, steps) ** -0.5, 1.0, blocks * meters
    if not weighted:
        variance, weight = np.ones(meters), np.ones((blocks, steps))
    count = int(known.sum() - known.any(axis=0).sum() - offsets)
    draft = Cleaned(change, variance, stray, noise_volt, count, weight, removed)
    return Cleaned(draft.alike(change), variance, stray, noise_volt, count, weight, removed)


def _filled(change: Floats, known: Flags) -> tuple[Floats, Floats, Flags]:
    """Put what the other meters predict in place of gaps and spikes. Also return each reading less that prediction."""
    meters, columns = change.shape
    covariance = change @ change.T / columns
    neighbours = np.diagonal(covariance)[1:] + np.diagonal(covariance)[:-1] - 2 * np.diagonal(covariance, 1)
    # The ridge keeps the prediction from fitting noise where there are few instants for the number of meters.
    covariance += np.eye(meters) * (0.5 * np.median(neighbours) * (0.5 + 6 * meters / columns) + 1e-18)
    covariance += np.trace(covariance)
    precision = inverted(covariance)[0]
    own = (precision / np.diagonal(precision)[:, None]) @ change
    square = own**2 * known
    known = known & (square <= _OUTLIER_SD**2 * square.mean(axis=1, keepdims=True))
    return np.where(known, change, change - own), own * known, known


def _beyond_usual(variance: Floats, slack: float = 1.0) -> Floats:
    """Each variance over the median where it is unusually large, and 1 otherwise."""
    ratio = variance / max(float(np.median(variance)), 1e-18)
    return np.where(ratio > slack * _USUAL_VARIANCE_RATIO, ratio, 1.0)


def _mean_to_remove(blocks: Floats) -> float:
    """Over few instants the mean is most of what is known, so it stays in, shrunk to be as noisy as the rest."""
    steps = blocks.shape[2]
    if steps == 1:
        return 0.0
    between, within = steps * np.mean(blocks.mean(axis=2) ** 2), blocks.var(axis=2, ddof=1).mean()
    return float(1 - np.sqrt(np.clip(within / max(between, 1e-30), 1e-6, 1)))
