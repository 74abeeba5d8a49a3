"""Scores every possible further repair at once, to first order, from a few products of the time-summed moments.

Moving a line from node w to node r adds three terms to the drops: its active and its reactive flow, each over the
difference of the paths to r and w; and, at the meters behind it, the voltage difference between r and w.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from gridlens.detect.fit import RIDGE
from gridlens.detect.hypothesis import Hypothesis, Repair
from gridlens.detect.sizes import IN_PLACE, size_prior, unit_ohm
from gridlens.grid.model import Floats, Ints

_BOTH = (0, 1)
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
    if hypothesis.looseness and hypothesis.moments.count < _FEW_READINGS * len(hypothesis.moments.meters):
        scans.append(_scan(replace(hypothesis, looseness=0.0), nearest))
    return max(scans, key=lambda found: found.base.plausibility + (found.log_ratio - _CHANCE).max(initial=0))


def _scan(hypothesis: Hypothesis, nearest: int) -> Scan:
    products = _Products(hypothesis)
    branch, target = products.shortlist(nearest)
    fit, model = hypothesis.fit, hypothesis.model
    moves = target != IN_PLACE
    unit = unit_ohm(model, branch, target)

    # A repair's trace is a fixed part plus its size times a unit part. Take from both what scatter could explain.
    fixed, both, fixed_gain = products.fixed_part(branch, target, unit)
    unit_gain, unit_norm = products.unit_part(branch, unit)
    fixed_terms, unit_terms = (
        solve_triangular(fit.factor, terms.T, lower=True, check_finite=False) if len(fit.branch) else terms.T
        for terms in products.overlap_with_terms(branch, target, unit)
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


class _Products:
    """Inner products between the parts of a move's trace, the residuals and the terms of the fit."""

    def __init__(self, hypothesis: Hypothesis) -> None:
        self._hypothesis = hypothesis
        area, moments, fit = hypothesis.area, hypothesis.moments, hypothesis.fit
        to_nodes, time = area.sparse_paths.T.tocsr(), moments.time
        # An error that is not repaired yet bends the fitted impedances, so a move's trace follows them only so far.
        nominal = hypothesis.repaired_area().z_ohm
        slack = min(0.2, 2 * hypothesis.scatter) * np.abs(nominal)
        z = np.clip(fit.fitted_ohm, nominal - slack, nominal + slack)[:, :, None]
        fitted = fit.fitted_ohm[:, :, None]

        def drop_by_flow(ohm: Floats) -> list[Floats]:
            return [to_nodes @ (ohm[0] * time[0][c] + ohm[1] * time[1][c]) for c in _BOTH]

        left = [
            cross - moments.weighted_paths @ explained[moments.meters]
            for cross, explained in zip(moments.cross, drop_by_flow(fitted), strict=True)
        ]
        self._drop_flow = drop_by_flow(z)
        self._pattern_path = [to_nodes @ (z[c] * moments.space) for c in _BOTH]
        self._own_left = np.array([np.diagonal(part) for part in left])
        self._own_time = np.array([[np.diagonal(time[c][d]) for d in _BOTH] for c in _BOTH])
        self._own_space = np.diagonal(moments.space)

        # Node by branch, for the move of that branch to that node.
        up, columns = area.up, np.arange(len(area.up))

        def difference(by_node: Floats) -> Floats:
            return by_node - by_node[up, columns]

        def squared(symmetric: Floats) -> Floats:
            own = np.diagonal(symmetric)
            return own[:, None] - 2 * symmetric[up].T + own[up]

        f, pattern, drop = self._own_time, self._pattern_path, self._drop_flow
        self._loop = [squared(to_nodes @ (z[c] * area.paths)) - z[c, :, 0] for c in _BOTH]
        gap = [difference(drop[c]) for c in _BOTH]
        self._behind = [gap[c] + self._loop[0] * f[0, c] + self._loop[1] * f[1, c] for c in _BOTH]
        self._reach = [difference(pattern[c]) for c in _BOTH]
        mixed = to_nodes @ (z[0] * pattern[1].T)
        behind_norm = squared(to_nodes @ (z[0] * drop[0].T + z[1] * drop[1].T))
        self._norm = squared(mixed + mixed.T) * f[0, 1]
        self._gain = difference(to_nodes @ sum(z[c] * (left[c] + left[c].T) for c in _BOTH))
        for c in _BOTH:
            behind_norm += self._loop[c] * (gap[c] + self._behind[c])
            self._norm += squared(to_nodes @ (z[c] * pattern[c].T)) * f[c, c] + 2 * self._reach[c] * self._behind[c]
            self._gain += self._loop[c] * self._own_left[c]
        self._norm += self._own_space * behind_norm

    def unit_part(self, branch: Ints, unit: Floats) -> tuple[Floats, Floats]:
        """The unit part's product with the residuals, and with itself."""
        norm = self._own_space[branch] * np.einsum("cn,cdn,dn->n", unit, self._own_time[:, :, branch], unit)
        return (unit * self._own_left[:, branch]).sum(axis=0), norm

    def fixed_part(self, branch: Ints, target: Ints, unit: Floats) -> tuple[Floats, Floats, Floats]:
        """The fixed part's product with itself, with the unit part, and with the residuals."""
        at, moves = (target, branch), target != IN_PLACE
        both = self._with_unit([part[at] for part in self._reach], [part[at] for part in self._behind], branch, unit)
        return self._norm[at] * moves, both * moves, self._gain[at] * moves

    def _with_unit(self, reach: list[Floats], behind: list[Floats], branch: Ints, unit: Floats) -> Floats:
        flow = np.einsum("cdn,dn->cn", self._own_time[:, :, branch], unit)
        own = self._own_space[branch] * unit
        return reach[0] * flow[0] + reach[1] * flow[1] + behind[0] * own[0] + behind[1] * own[1]

    def overlap_with_terms(self, branch: Ints, target: Ints, unit: Floats) -> tuple[Floats, Floats]:
        """Repair by term of the fit: the term's product with the fixed part, and with the unit part."""
        fit, moments, up = self._hypothesis.fit, self._hypothesis.moments, self._hypothesis.area.up[branch]
        term, ohm = fit.branch, fit.ohm
        space = moments.space[:, term][branch]
        flow = [(moments.time[c][0][:, term] * ohm[0] + moments.time[c][1][:, term] * ohm[1])[branch] for c in _BOTH]
        drop = self._drop_flow[0][:, term] * ohm[0] + self._drop_flow[1][:, term] * ohm[1]
        fixed = space * (drop[target] - drop[up])
        for c in _BOTH:
            pattern = self._pattern_path[c][:, term]
            fixed += flow[c] * (pattern[target] - pattern[up] + space * self._loop[c][target, branch, None])
        fixed[target == IN_PLACE] = 0
        return fixed, space * (flow[0] * unit[0, :, None] + flow[1] * unit[1, :, None])

    def shortlist(self, nearest: int) -> tuple[Ints, Ints]:
        """Rank moves by how well their trace's shape fits, since scatter can absorb an unknown part of its size."""
        hypothesis = self._hypothesis
        area, geometry, every = hypothesis.area, hypothesis.geometry, np.arange(len(hypothesis.area.up))
        open_to_repair = area.line >= 0
        open_to_repair[[repair.branch for repair in hypothesis.repairs]] = False
        allowed = (open_to_repair & area.movable) & ~area.below.T & (area.bus >= 0)[:, None]
        allowed[area.up, every] = False

        unit = unit_ohm(hypothesis.model, every, area.up)
        unit_gain, unit_norm = self.unit_part(every, unit)
        unit_norm = unit_norm + RIDGE
        both = self._with_unit(self._reach, self._behind, every, unit)
        gain = np.maximum(self._gain - both * (unit_gain / unit_norm), 0)
        norm = np.maximum(self._norm - both**2 / unit_norm, 1e-9 * hypothesis.fit.noise_volt**2)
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


def _best(scores: Floats, count: int) -> Ints:
    """Where the `count` highest scores are along the first axis, in no order."""
    count = min(count, len(scores))
    return np.argpartition(scores, -count, axis=0)[-count:]
