"""Scores every possible further repair at once, to first order, from a few products of the time-summed moments."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from gridlens.detect.fit import RIDGE, summed
from gridlens.detect.hypothesis import Hypothesis, Repair
from gridlens.detect.products import Products
from gridlens.detect.sizes import IN_PLACE, size_prior, unit_ohm
from gridlens.grid.model import Floats, Ints

_LINES_FOLLOWED = 40
_TARGETS_PER_LINE = 8
_MOST_PROMISING = 200
_SURE_FACTOR = 3.0
_FEW_READINGS = 24
_CHANCE = 8.0


@dataclass(frozen=True, eq=False)
class Scan:
    """A shortlist of further repairs to `base`. `log_ratio` is the log likelihood ratio of each against making none.

    `signal_sd` is how strongly the readings would show the error, were it there at its likeliest size.
    """

    base: Hypothesis
    branch: Ints
    target: Ints
    log_ratio: Floats
    size: Floats
    signal_sd: Floats

    def repair(self, index: int) -> Repair:
        return Repair(int(self.branch[index]), int(self.target[index]))


def scan(hypothesis: Hypothesis, *, nearest: int = 0) -> Scan:
    """Screen all moves, then score the promising ones, every resistance, and each line's `nearest` other buses."""
    scans = [_scan(hypothesis, nearest)]
    # Over few instants, loose cables can mimic any error, and then blur it. So look with exact cables too.
    if hypothesis.looseness and hypothesis.moments.count < _FEW_READINGS * len(hypothesis.moments.bands[0].precision):
        scans.append(_scan(replace(hypothesis, looseness=0.0), nearest))
    return max(scans, key=lambda found: found.base.plausibility + (found.log_ratio - _CHANCE).max(initial=0))


def _scan(hypothesis: Hypothesis, nearest: int) -> Scan:
    bands = [Products(hypothesis, band) for band in hypothesis.moments.bands]
    branch, target = _shortlist(hypothesis, bands, nearest)
    fit, model = hypothesis.fit, hypothesis.model
    moves = target != IN_PLACE
    unit = unit_ohm(model, branch, target)

    # Take from both parts of each trace what scatter could explain.
    fixed, both, fixed_gain = _over(band.fixed_part(branch, target, unit) for band in bands)
    unit_gain, unit_norm = _over(band.unit_part(branch, unit) for band in bands)
    fixed_terms, unit_terms = (
        solve_triangular(fit.factor, terms.T, lower=True, check_finite=False) if len(fit.branch) else terms.T
        for terms in _over(band.overlap_with_terms(branch, target, unit) for band in bands)
    )
    fixed = fixed - np.einsum("kc,kc->c", fixed_terms, fixed_terms)
    both = both - np.einsum("kc,kc->c", fixed_terms, unit_terms)
    unit_norm = np.maximum(unit_norm - np.einsum("kc,kc->c", unit_terms, unit_terms), 0) + RIDGE

    best = (unit_gain - both) / unit_norm
    floor = hypothesis.moments.floor
    misfit = np.maximum(fit.misfit - floor - (2 * fixed_gain - fixed) - best**2 * unit_norm, 1e-9 * fit.misfit) + floor
    prior = size_prior(model, hypothesis.geometry, branch, target)
    log_mass, size = prior.posterior(np.where(moves, best, best + 1), np.sqrt(misfit / fit.count / unit_norm))
    likely = np.where(moves, prior.mean[:, 0], _SURE_FACTOR - 1)
    signal = np.sqrt(np.maximum(fixed + 2 * likely * both + likely**2 * (unit_norm - RIDGE), 0)) / fit.noise_volt
    log_ratio = -0.5 * fit.count * np.log(misfit / fit.misfit) + log_mass
    return Scan(hypothesis, branch, target, log_ratio, size, signal)


def _shortlist(hypothesis: Hypothesis, bands: list[Products], nearest: int) -> tuple[Ints, Ints]:
    """Rank moves by how well their trace's shape fits, since scatter can absorb an unknown part of its size."""
    area, geometry, every = hypothesis.area, hypothesis.geometry, np.arange(len(hypothesis.area.up))
    open_to_repair = area.line >= 0
    open_to_repair[[repair.branch for repair in hypothesis.repairs]] = False
    allowed = (open_to_repair & area.movable) & ~area.below.T & (area.bus >= 0)[:, None]
    allowed[area.up, every] = False

    unit = unit_ohm(hypothesis.model, every, area.up)
    unit_gain, unit_norm = _over(band.unit_part(every, unit) for band in bands)
    unit_norm = unit_norm + RIDGE
    norm, both, gain = _over(band.fixed_parts(unit) for band in bands)
    gain = np.maximum(gain - both * (unit_gain / unit_norm), 0)
    norm = np.maximum(norm - both**2 / unit_norm, 1e-9 * hypothesis.fit.noise_volt**2)
    share = np.minimum(gain / norm, 1)
    promise = (share * (2 * gain - share * norm) + unit_gain**2 / unit_norm) / (2 * hypothesis.fit.noise_volt**2)
    distance_m = np.where(allowed, geometry.distance_m.T, np.inf)
    promise = promise * np.sqrt(np.sqrt(np.minimum(20 * share, 1))) - 3 * np.log(distance_m + geometry.span_m)

    picked = np.zeros_like(allowed)
    picked.ravel()[_best(promise.ravel(), _MOST_PROMISING)] = True
    lines = _best(promise.max(axis=0), _LINES_FOLLOWED)
    picked[_best(promise[:, lines], _TARGETS_PER_LINE), lines] = True
    picked[_best(-distance_m[:, lines], _TARGETS_PER_LINE // 2), lines] = True
    if nearest:
        picked[_best(-distance_m, nearest), every] = True
    target, branch = np.nonzero(picked & allowed)
    in_place = np.flatnonzero(open_to_repair)
    return np.concatenate([branch, in_place]), np.concatenate([target, np.full(len(in_place), IN_PLACE)])


def _over(bands: Iterable[tuple[Floats, ...]]) -> list[Floats]:
    return [summed(parts) for parts in zip(*bands, strict=True)]


def _best(scores: Floats, count: int) -> Ints:
    """Where the `count` highest scores are along the first axis, in no order."""
    count = min(count, len(scores))
    return np.argpartition(scores, -count, axis=0)[-count:]
