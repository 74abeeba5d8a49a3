"""Scores every possible further repair at once, to first order, from a few products of the time-summed moments."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri

from gridlens.detect.fit import RIDGE, summed
from gridlens.detect.hypothesis import Hypothesis, Repair
from gridlens.detect.products import Products, Traces
from gridlens.detect.sizes import IN_PLACE, size_prior, unit_ohm
from gridlens.grid.compiled import compiled
from gridlens.grid.model import Floats, Ints

SURE_FACTOR = 3.0
"""The wrong resistance whose signal is given."""

_LINES_FOLLOWED = 40
_TARGETS_PER_LINE = 8
_MOST_PROMISING = 200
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
    fit, model, traces = hypothesis.fit, hypothesis.model, Traces(hypothesis)
    bands, count = [Products(hypothesis, band, traces) for band in hypothesis.moments.bands], len(model.up)
    # Each line has two unit parts: of its length, and of its resistance.
    line = np.tile(np.arange(count), 2)
    unit = unit_ohm(model, line, np.repeat([0, IN_PLACE], count))
    unit_gain, unit_norm = _over(band.unit_part(line, unit) for band in bands)
    parts = summed(band.fixed_parts(unit[:, :count]) for band in bands)
    branch, target = _shortlist(hypothesis, parts, unit_gain[:count], unit_norm[:count] + RIDGE, nearest)
    moves = target != IN_PLACE
    fixed, both, fixed_gain = parts[:, target, branch] * moves
    own_unit = branch + count * ~moves

    # Take from both parts of each trace what scatter could explain.
    whiten = dtrtri(fit.factor, lower=True)[0] if len(fit.branch) else fit.factor
    overlaps = _over(band.overlap_with_terms(branch, target, line, unit) for band in bands)
    fixed_terms, unit_terms = (dtrmm(1.0, whiten, part.T, lower=True, overwrite_b=True).T for part in overlaps)
    fixed = fixed - np.vecdot(fixed_terms, fixed_terms)
    both = both - np.vecdot(fixed_terms, unit_terms[own_unit])
    unit_norm = np.maximum(unit_norm - np.vecdot(unit_terms, unit_terms), 0)[own_unit] + RIDGE
    unit_gain = unit_gain[own_unit]

    best = (unit_gain - both) / unit_norm
    floor = hypothesis.moments.floor
    misfit = np.maximum(fit.misfit - floor - (2 * fixed_gain - fixed) - best**2 * unit_norm, 1e-9 * fit.misfit) + floor
    prior = size_prior(model, hypothesis.geometry, branch, target)
    log_mass, size = prior.posterior(np.where(moves, best, best + 1), np.sqrt(misfit / fit.count / unit_norm))
    likely = np.where(moves, prior.mean[:, 0], SURE_FACTOR - 1)
    signal = np.sqrt(np.maximum(fixed + 2 * likely * both + likely**2 * (unit_norm - RIDGE), 0)) / fit.noise_volt
    log_ratio = -0.5 * fit.count * np.log(misfit / fit.misfit) + log_mass
    return Scan(hypothesis, branch, target, log_ratio, size, signal)


def _shortlist(
    hypothesis: Hypothesis, parts: Floats, unit_gain: Floats, unit_norm: Floats, nearest: int
) -> tuple[Ints, Ints]:
    area, geometry, every = hypothesis.area, hypothesis.geometry, np.arange(len(hypothesis.area.up))
    open_to_repair = area.line >= 0
    open_to_repair[[repair.branch for repair in hypothesis.repairs]] = False
    allowed = (open_to_repair & area.movable)[:, None] & ~area.below & (area.bus >= 0)
    allowed[every, area.up] = False
    promise = _promise(parts, unit_gain, unit_norm, hypothesis.fit.noise_volt**2).T - 3 * geometry.log_reach
    promise, distance_m = np.where(allowed, promise, -np.inf), np.where(allowed, geometry.distance_m, np.inf)

    picked = np.zeros_like(allowed)
    lines = _best(best_by_line := promise.max(axis=1), _LINES_FOLLOWED)
    contenders = np.flatnonzero(promise >= best_by_line[_best(best_by_line, _MOST_PROMISING)].min())
    picked.ravel()[contenders[_best(promise.ravel()[contenders], _MOST_PROMISING)]] = True
    picked[lines[:, None], _best(promise[lines], _TARGETS_PER_LINE)] = True
    picked[lines[:, None], _best(-distance_m[lines], _TARGETS_PER_LINE // 2)] = True
    if nearest:
        picked[every[:, None], _best(-distance_m, nearest)] = True
    branch, target = np.divmod(np.flatnonzero(picked & allowed), area.size)
    in_place = np.flatnonzero(open_to_repair)
    return np.concatenate([branch, in_place]), np.concatenate([target, np.full(len(in_place), IN_PLACE)])


def _over(bands: Iterable[tuple[Floats, ...]]) -> list[Floats]:
    return [summed(parts) for parts in zip(*bands, strict=True)]


def _best(scores: Floats, count: int) -> Ints:
    """Where the `count` highest scores are along the last axis, in no order."""
    count = min(count, scores.shape[-1])
    return np.argpartition(scores, -count)[..., -count:]


@compiled
def _promise(parts: Floats, unit_gain: Floats, unit_norm: Floats, variance: float) -> Floats:
    """Rank moves by how well their trace's shape fits, since scatter can absorb an unknown part of its size."""
    promise, per_unit = np.empty(parts.shape[1:]), 1 / unit_norm
    for n in range(len(promise)):
        for k in range(len(per_unit)):
            gain = max(parts[2, n, k] - parts[1, n, k] * unit_gain[k] * per_unit[k], 0.0)
            norm = max(parts[0, n, k] - parts[1, n, k] ** 2 * per_unit[k], 1e-9 * variance)
            share = min(gain / norm, 1.0)
            explained = share * (2 * gain - share * norm) + unit_gain[k] ** 2 * per_unit[k]
            promise[n, k] = explained * (0.5 / variance) * np.sqrt(np.sqrt(min(20 * share, 1.0)))
    return promise
