"""How large a model's error is in health, row by row."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from gridlens.community.vin.learners import learn
from gridlens.community.vin.models import Model
from gridlens.grid.model import Floats

FLOOR = 3e-4
"""The least noise, as a share of the target's variance: a balance that closes exactly must not magnify rounding."""

_FOREST = ExtraTreesRegressor(n_estimators=20, max_features=0.7, bootstrap=True, max_samples=0.7, min_samples_leaf=6)
_STRETCH_ROWS = 100
_MIN_SPREAD = 0.4


@dataclass(frozen=True, eq=False)
class Noise:
    """Scaled so that squared error over variance averages at most 1 in three of four healthy stretches.

    The log of that average stays under `spread` in 98 of 100. It is wide for a model whose errors come in spells.
    """

    squared_error: Model
    floor: float
    scale: float
    spread: float

    def variance(self, features: Floats) -> Floats:
        return self.scale * self.squared_error.predict(features) + self.floor


def fit_noise(features: Floats, residual: Floats, target_variance: float, seed: int) -> Noise:
    """`residual` must be held out, and in order of time."""
    model, expected = learn(_FOREST, features, residual**2, (), folds=0, seed=seed)
    floor, rows = FLOOR * target_variance, min(_STRETCH_ROWS, len(residual))
    stretches = np.convolve(residual**2 / (expected + floor), np.ones(rows) / rows, "valid")
    scale, high = np.quantile(stretches, [0.75, 0.98]).clip(FLOOR).tolist()
    return Noise(model, floor * max(scale, 1.0), scale, max(float(np.log(high / scale)), _MIN_SPREAD))
