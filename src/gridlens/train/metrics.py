"""The figures by which answers are judged."""

import numpy as np

from gridlens.detect.findings import REPAIRED
from gridlens.grid.model import Flags, Floats, Ints


def f1_score(flagged: Flags, labels: Flags) -> float:
    """The harmonic mean of precision and recall, and 0 where nothing is flagged and nothing is wrong.

    >>> f1_score(np.array([True, True, False]), np.array([True, False, True]))
    0.5
    """
    return 2 * int(np.sum(flagged & labels)) / max(int(np.sum(flagged) + np.sum(labels)), 1)


def calibration_error(probability: Floats, labels: Flags, bins: int = 10) -> float:
    """The expected calibration error: the mean gap between probability and frequency, over equally wide bins.

    >>> calibration_error(np.array([0.75, 0.75]), np.array([True, False]))
    0.25
    """
    gaps = np.bincount(bin_of(probability, bins), probability - labels, bins)
    return float(np.abs(gaps).sum() / max(len(labels), 1))


def finding_figures(errors: int, probability: Floats, right: Flags, repaired: Flags) -> dict[str, float | None]:
    """From the listed findings, and whether each true one's repair is right. A share of nothing is None.

    >>> finding_figures(0, np.zeros(0), np.zeros(0, bool), np.zeros(0, bool))["recall"] is None
    True
    """
    raised, hits = int(np.sum(probability >= REPAIRED)), int(np.sum(right[probability >= REPAIRED]))
    shares = {"precision": (hits, raised), "recall": (hits, errors), "f1": (2 * hits, raised + errors)}
    shares["repair"] = int(np.sum(repaired)), len(repaired)
    return {
        "errors": errors,
        **{name: part / whole if whole else None for name, (part, whole) in shares.items()},
        "finding_ece": calibration_error(probability, right) if len(right) else None,
    }


def bin_of(probability: Floats, bins: int) -> Ints:
    return np.minimum(probability * bins, bins - 1).astype(int)


def log_loss(probability: Floats, labels: Flags) -> float:
    """The mean of minus the logarithm of the probability that was given to the truth."""
    return float(-np.log(np.maximum(np.where(labels, probability, 1 - probability), 1e-12)).mean())
