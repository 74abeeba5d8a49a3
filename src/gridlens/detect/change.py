"""The instant at which the grid was rewired, if that was in the middle of the readings."""

import numpy as np

from gridlens.detect.evidence import Evidence
from gridlens.detect.residuals import residuals_of

_LEAST_STEPS = 48
_PATTERNS = 3
_LEAST_PER_STEP = 0.12


def change_point(evidence: Evidence) -> int | None:
    """The column of the readings from which one of the residuals' main patterns has another level or strength."""
    steps = evidence.signals.steps
    if steps < 2 * _LEAST_STEPS:
        return None
    excess = residuals_of(evidence.signals, evidence.area, plain=True).excess_volt[:, :steps]
    courses = np.linalg.eigh(excess @ excess.T)[1][:, -_PATTERNS:].T @ excess

    def log_variances(values: np.ndarray) -> np.ndarray:
        count = np.arange(1, steps + 1)
        return np.log(np.cumsum(values**2, axis=1) / count - (np.cumsum(values, axis=1) / count) ** 2 + 1e-9)

    cut = np.arange(_LEAST_STEPS, steps - _LEAST_STEPS + 1)
    before, after = log_variances(courses)[:, cut - 1], log_variances(courses[:, ::-1])[:, steps - cut - 1]
    log_ratio = (steps * np.log(courses.var(axis=1, keepdims=True) + 1e-9) - cut * before - (steps - cut) * after) / 2
    best = int(np.argmax(log_ratio.sum(axis=0)))
    return int(evidence.signals.instants[cut[best]]) if log_ratio[:, best].max() > _LEAST_PER_STEP * steps else None
