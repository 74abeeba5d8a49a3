"""Estimates that a few wild rows cannot move."""

import numpy as np
from numpy.typing import ArrayLike

from gridlens.grid.model import Floats


def spread(residual: Floats) -> float:
    """The standard deviation of a Gaussian with the same 90th percentile: heavier tails count, outliers do not."""
    return float(np.quantile(np.abs(residual), 0.9) / 1.645)


def regress(inputs: Floats, target: Floats, prior: ArrayLike, prior_sd: ArrayLike) -> Floats:
    """Least squares with Cauchy weights. Weights that the rows cannot settle stay at their physical `prior`.

    >>> x = np.arange(20.0)[:, None]
    >>> regress(x, np.where(x[:, 0] == 7, 500, 2 * x[:, 0]), [1.0], 10.0).round(2).tolist()
    [2.0]
    """
    start = np.asarray(prior, float)
    stiffness = np.diag(np.broadcast_to(np.asarray(prior_sd, float) ** -2, start.shape))
    weights = start
    for _ in range(15):
        residual = target - inputs @ weights
        scale = max(1.48 * float(np.median(np.abs(residual))), 1e-3)
        weighted = inputs.T / (scale**2 + (residual / 2.4) ** 2)
        weights = start + np.linalg.solve(weighted @ inputs + stiffness, weighted @ (target - inputs @ start))
    return weights


def lower_median(values: Floats) -> Floats:
    """Along the first axis, ignoring NaN. Of two values the lower, so that no single high one raises it.

    >>> lower_median(np.array([[1.0, 4.0], [3.0, np.nan], [2.0, 6.0]])).tolist()
    [2.0, 4.0]
    """
    middle = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0) // 2
    return np.take_along_axis(np.sort(values, axis=0), middle[None], axis=0)[0]


def peak(values: Floats) -> float:
    """Nearly the largest value, or 0 if none is known."""
    known = values[np.isfinite(values)]
    return float(np.quantile(known, 0.995)) if len(known) else 0.0
