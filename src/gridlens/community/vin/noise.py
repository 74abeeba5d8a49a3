"""How large a model's error is in health, row by row."""

from dataclasses import dataclass

import numpy as np

from gridlens.community.vin.learners import extra_trees, learn
from gridlens.community.vin.models import Model
from gridlens.grid.model import Floats

FLOOR = 3e-4
"""The least noise, as a share of the target's variance: a balance that closes exactly must not magnify rounding."""

_FOREST = {"n_estimators": 20, "max_features": 0.7, "bootstrap": True, "max_samples": 0.7, "min_samples_leaf": 6}
_STRETCH_ROWS = 100
_MIN_SPREAD = 0.4
_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Noise:
    """Scaled so that squared error over variance averages at most 1 in three of four healthy stretches.

    The log of that average stays under `spread` in 98 of 100. It is wide for a model whose errors come in spells.
    Beyond `low` and `high` a model has seen next to nothing, and its error is expected to grow with `slope`. Without
    that, a part would be blamed whenever a fault elsewhere, or a new season, drives its inputs out of range.
    """

    squared_error: Model
    floor: float
    scale: float
    spread: float
    low: Floats
    high: Floats
    slope: Floats

    def variance(self, situation: Floats) -> Floats:
        beyond = np.abs(situation - situation.clip(self.low, self.high)) @ self.slope
        return self.scale * self.squared_error.predict(situation) + self.floor + beyond**2


def fit_noise(situation: Floats, residual: Floats, target_variance: float, seed: int) -> Noise:
    """The last column of `situation` is the model's prediction. `residual` must be held out, and in order of time."""
    model, expected = learn(extra_trees(**_FOREST), situation, residual**2, (), folds=0, seed=seed)
    floor, rows = FLOOR * target_variance, min(_STRETCH_ROWS, len(residual))
    stretches = np.convolve(residual**2 / (expected + floor), np.ones(rows) / rows, "valid")
    scale, high = np.quantile(stretches, [0.75, 0.98]).clip(FLOOR).tolist()
    spread = max(float(np.log(high / scale)), _MIN_SPREAD)
    least, most = np.quantile(situation, [0.002, 0.998], axis=0)
    return Noise(model, floor * max(scale, 1.0), scale, spread, least, most, _slopes(situation))


def _slopes(situation: Floats) -> Floats:
    """How steeply the prediction follows each other column, by ridge regression."""
    deviation = np.where(np.ptp(situation, axis=0) > 0, situation.std(axis=0), 1.0)
    standard = (situation - situation.mean(axis=0)) / deviation
    gram = standard.T @ standard / len(standard)
    weights = np.linalg.solve(gram[:-1, :-1] + _RIDGE * np.eye(len(gram) - 1), gram[:-1, -1])
    return np.append(np.abs(weights) * deviation[-1] / deviation[:-1], 0.0)
