"""The figures by which answers are judged."""

import numpy as np

from gridlens.grid.model import Flags, Floats


def f1_score(flagged: Flags, labels: Flags) -> float:
    """The harmonic mean of precision and recall, and 0 where nothing is flagged and nothing is wrong.

    >>> f1_score(np.array([True, True, False]), np.array([True, False, True]))
    0.5
    """
    return float(2 * np.sum(flagged & labels) / max(np.sum(flagged) + np.sum(labels), 1))


def calibration_error(probability: Floats, labels: Flags, bins: int = 10) -> float:
    """The expected calibration error: the mean gap between probability and frequency, over equally wide bins.

    >>> calibration_error(np.array([0.75, 0.75]), np.array([True, False]))
    0.25
    """
    gaps = np.bincount(np.minimum(probability * bins, bins - 1).astype(int), probability - labels, bins)
    return float(np.abs(gaps).sum() / max(len(labels), 1))
