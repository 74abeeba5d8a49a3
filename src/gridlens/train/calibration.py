"""Fitting each calibration method, and choosing among them."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from gridlens.detect.rescaling import Method, Rescaling
from gridlens.grid.model import Floats
from gridlens.train.metrics import log_loss
from gridlens.train.scores import Scores

FOLDS = 5

_BINS = 10
_SCALED_BINS = 20
_RATIO_EDGES = (1 / 3, 2 / 3, 0.95)
# A weak prior on the log slope and on the shift: it decides only where the labels cannot, such as when all are alike.
_PRIOR_SD = np.array([1.0, 2.0])


def fit_rescaling(method: Method, scores: Scores) -> Rescaling:
    """docs/calibration.md describes the methods."""
    if method == "histogram":
        edges = logit(np.arange(1, _BINS) / _BINS)
        group = np.searchsorted(edges, scores.logits, side="right")
        # One made-up entry keeps a bin with few labels away from 0 and 1, and leaves an empty one at its middle.
        hits = np.bincount(group, scores.labels, _BINS) + (np.arange(_BINS) + 0.5) / _BINS
        return _steps(method, edges, hits / (np.bincount(group, minlength=_BINS) + 1))
    slope, shift = _fit_line(scores, shifted=method in ("platt", "scaling-binning"))
    if method in ("temperature", "platt"):
        return Rescaling(method, (), (slope,), (shift,))
    if method == "scaling-binning":
        return _binned(np.sort(scores.logits), slope, shift)
    parts, key = (_RATIO_EDGES, scores.ratio) if method == "ratio-binned" else ((0.0,), scores.logits)
    group = np.searchsorted(parts, key, side="right")
    slopes = tuple(_fit_line(scores[group == index], near=slope)[0] for index in range(len(parts) + 1))
    return Rescaling(method, parts, slopes, (0.0,) * len(slopes))


def cross_validated(method: Method, scores: Scores) -> Floats:
    """Each entry's probability by a fit that did not see its case."""
    probability, fold = np.zeros(len(scores.logits)), np.unique(scores.case, return_inverse=True)[1] % FOLDS
    for held in (fold == index for index in range(FOLDS)):
        probability[held] = fit_rescaling(method, scores[~held]).probability(scores.logits[held], scores.ratio[held])
    return probability


def best_method(methods: Sequence[Method], scores: Scores) -> Method:
    """By cross-validated log loss. ECE would not do: giving every bus the base rate makes it zero."""
    return min(methods, key=lambda method: log_loss(cross_validated(method, scores), scores.labels))


def _fit_line(scores: Scores, *, shifted: bool = False, near: float = 1.0) -> tuple[float, float]:
    def loss(parameters: Floats) -> tuple[float, Floats]:
        scaled = near * np.exp(parameters[0]) * scores.logits
        odds = scaled + parameters[1]
        gap, pull = expit(odds) - scores.labels, parameters / _PRIOR_SD**2
        value = np.logaddexp(0, np.where(scores.labels, -odds, odds)).sum() + parameters @ pull / 2
        return value, np.array([gap @ scaled, gap.sum()]) + pull

    bounds = [(-5, 5), (None, None) if shifted else (0, 0)]
    log_slope, shift = minimize(loss, np.zeros(2), jac=True, bounds=bounds).x
    return float(near * np.exp(log_slope)), float(shift)


def _binned(rising_logits: Floats, slope: float, shift: float) -> Rescaling:
    """Each bin gets the mean of its scaled probabilities, and holds equally many expected errors.

    With equally many buses, all that are flagged would share the last bin.
    """
    probability = expit(slope * rising_logits + shift)
    cuts = np.searchsorted(np.cumsum(probability), probability.sum() * np.arange(1, _SCALED_BINS) / _SCALED_BINS)
    edges = np.setdiff1d(rising_logits[cuts], rising_logits[:1])
    group = np.searchsorted(edges, rising_logits, side="right")
    return _steps("scaling-binning", edges, np.bincount(group, probability) / np.bincount(group))


def _steps(method: Method, edges: Floats, levels: Floats) -> Rescaling:
    shifts = logit(np.clip(levels, 1e-9, 1 - 1e-9))
    return Rescaling(method, tuple(edges.tolist()), (0.0,) * len(levels), tuple(shifts.tolist()))
