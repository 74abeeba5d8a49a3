"""How well probabilities match what happened (the thesis's equations 9 to 12), and how much of the gap is chance."""

from typing import Any

import numpy as np

from gridlens.detect.findings import LISTED, REPAIRED
from gridlens.grid.model import Flags, Floats, Ints
from gridlens.train.metrics import bin_of, calibration_error, f1_score, log_loss

_BINS = 10
_Z_95 = 1.96


def reliability(probability: Floats, labels: Flags, case: Ints) -> dict[str, Any]:
    """Figures for all entries and for those scored 0.1 or more, with the bins of the reliability diagram.

    `noise` is the ECE that exact probabilities would show on a sample of this size. It and each bin's 95 % interval
    (`low`, `high`) take the entries of one case as dependent.
    """
    case, flagged = np.unique(case, return_inverse=True)[1], probability >= LISTED
    cell, cases = case * _BINS + bin_of(probability, _BINS), int(case.max()) + 1
    count, said, hits = (
        np.bincount(cell, weights, cases * _BINS).reshape(cases, _BINS) for weights in (None, probability, labels)
    )
    total, gap = count.sum(axis=0), said - hits
    variance = ((gap - count * gap.sum(axis=0) / np.maximum(total, 1)) ** 2).sum(axis=0)
    if_independent = np.bincount(cell % _BINS, probability * (1 - probability), _BINS)
    noise = np.sqrt(2 / np.pi * np.maximum(variance, if_independent))
    filled = np.flatnonzero(total).tolist()
    return {
        "count": len(labels),
        "ece": calibration_error(probability, labels),
        "noise": float(noise.sum() / len(labels)),
        "flagged_count": int(flagged.sum()),
        "flagged_ece": calibration_error(probability[flagged], labels[flagged]),
        "flagged_noise": float(noise[1:].sum() / max(flagged.sum(), 1)),
        "f1": f1_score(probability >= REPAIRED, labels),
        "log_loss": log_loss(probability, labels),
        "bins": [_bin(k, total[k], said[:, k].sum(), hits[:, k].sum(), variance[k]) for k in filled],
    }


def _bin(index: int, count: int, said: float, hits: float, variance: float) -> dict[str, float]:
    """Wilson's interval, for as many independent entries as the bin is worth."""
    share = hits / count
    worth = count * min(1.0, count * share * (1 - share) / variance) if 0 < hits < count and variance else count
    middle = (share + _Z_95**2 / (2 * worth)) / (1 + _Z_95**2 / worth)
    half = _Z_95 * np.sqrt(share * (1 - share) / worth + (_Z_95 / (2 * worth)) ** 2) / (1 + _Z_95**2 / worth)
    figures = {"confidence": said / count, "frequency": share, "low": middle - half, "high": middle + half}
    return {"from": index / _BINS, "count": int(count)} | {name: float(value) for name, value in figures.items()}
