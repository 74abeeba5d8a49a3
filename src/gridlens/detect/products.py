"""The traces that moves leave in the readings, as inner products.

Moving a line from node w to node r adds three terms to the drops: its active and its reactive flow, each over the
difference of the paths to r and w; and, at the meters behind it, the voltage difference between r and w. A repair's
trace is a fixed part, plus its size times a unit part.
"""

import numpy as np

from gridlens.detect.hypothesis import Hypothesis
from gridlens.detect.moments import BandMoments
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.compiled import compiled
from gridlens.grid.model import Floats, Ints

Pair = tuple[Floats, Floats]
"""Of the resistance and the active flow, and of the reactance and the reactive flow."""


class Traces:
    """The impedances that the traces of moves follow, and node by branch that of the loop that the move would close."""

    def __init__(self, hypothesis: Hypothesis) -> None:
        area, up = hypothesis.area, hypothesis.area.up
        # An error that is not repaired yet bends the fitted impedances, so a move's trace follows them only so far.
        nominal = hypothesis.repaired_area().z_ohm
        slack = min(0.2, 2 * hypothesis.scatter) * np.abs(nominal)
        self.z_ohm = np.clip(hypothesis.fit.fitted_ohm, nominal - slack, nominal + slack)

        def loop(ohm: Floats) -> Floats:
            shared = area.along(area.paths, ohm)
            own = np.diagonal(shared)
            return own[:, None] - 2 * shared.take(up, axis=1) + (own[up] - ohm)

        self.loop_ohm = loop(self.z_ohm[0]), loop(self.z_ohm[1])


class Products:
    """In one band, the inner products between the parts of a move's trace, the residuals and the terms of the fit."""

    def __init__(self, hypothesis: Hypothesis, moments: BandMoments, traces: Traces) -> None:
        self._hypothesis, self._moments, self._traces = hypothesis, moments, traces
        area, meters = hypothesis.area, moments.noise.meters
        (r_ohm, x_ohm), (active, mixed, reactive) = traces.z_ohm, moments.time
        left = moments.left_by_flow(area, hypothesis.fit.fitted_ohm)
        self._left = [area.through(moments.precision @ part, meters) for part in left]
        self._drop_flow = moments.drop_by_flow(area, traces.z_ohm)
        self._pattern_path = area.along(moments.space, r_ohm), area.along(moments.space, x_ohm)
        self._own_left = np.array([np.diagonal(part) for part in self._left])
        self._own_time = np.array([[np.diagonal(part) for part in row] for row in ((active, mixed), (mixed, reactive))])
        self._own_space = np.diagonal(moments.space).copy()

    def unit_part(self, branch: Ints, unit: Floats) -> tuple[Floats, Floats]:
        """The unit part's product with the residuals, and with itself."""
        norm = self._own_space[branch] * np.einsum("cn,cdn,dn->n", unit, self._own_time[:, :, branch], unit)
        return (unit * self._own_left[:, branch]).sum(axis=0), norm

    def fixed_parts(self, unit: Floats) -> Floats:
        """Node by branch, for that move: the fixed part's product with itself, the unit part and the residuals."""
        area, (r_ohm, x_ohm) = self._hypothesis.area, self._traces.z_ohm
        left, drop, pattern = self._left, self._drop_flow, self._pattern_path
        mixed = area.along(pattern[1].T, r_ohm)
        patterns = area.along(pattern[0].T, r_ohm), mixed + mixed.T, area.along(pattern[1].T, x_ohm)
        drops = area.along(drop[0].T, r_ohm) + area.along(drop[1].T, x_ohm)
        gains = area.along(left[0] + left[0].T, r_ohm) + area.along(left[1] + left[1].T, x_ohm)
        own = self._own_space, self._own_time, self._own_left, np.ascontiguousarray(unit)
        return _fixed_parts(area.up, self._traces.loop_ohm, drop, pattern, patterns, drops, gains, *own)

    def overlap_with_terms(self, branch: Ints, target: Ints, line: Ints, unit: Floats) -> Pair:
        """By term of the fit: its product with the fixed part of each repair, and with the `unit` part of each line."""
        hypothesis, (active, mixed, reactive) = self._hypothesis, self._moments.time
        term, ohm = hypothesis.fit.branch, hypothesis.fit.ohm

        def by_term(with_r: Floats, with_x: Floats) -> Floats:
            return with_r.take(term, axis=1) * ohm[0] + with_x.take(term, axis=1) * ohm[1]

        space, drop = self._moments.space.take(term, axis=1), by_term(*self._drop_flow)
        flow = by_term(active, mixed), by_term(mixed.T, reactive)
        pattern = self._pattern_path[0].take(term, axis=1), self._pattern_path[1].take(term, axis=1)
        fixed = _overlap(branch, target, hypothesis.area.up, self._traces.loop_ohm, space, drop, flow, pattern)
        return fixed, space[line] * (flow[0][line] * unit[0, :, None] + flow[1][line] * unit[1, :, None])


@compiled
def _fixed_parts(
    up: Ints,
    loop: Pair,
    drop: Pair,
    pattern: Pair,
    patterns: tuple[Floats, Floats, Floats],
    drops: Floats,
    gains: Floats,
    space: Floats,
    time: Floats,
    left: Floats,
    unit: Floats,
) -> Floats:
    """`patterns` and `drops` are products node by node, in which a move takes the difference on both sides."""
    parts, at_parent = np.empty((3, len(drops), len(up))), np.empty((9, len(up)))
    by_r, by_both, by_x = patterns
    for k, w in enumerate(up):
        for row, by_branch in enumerate((drop[0], drop[1], pattern[0], pattern[1], gains)):
            at_parent[row, k] = by_branch[w, k]
        for row, by_node in enumerate((by_r, by_both, by_x, drops)):
            at_parent[5 + row, k] = by_node[w, w]
    for n in range(len(drops)):
        for k, w in enumerate(up):
            active, mixed, reactive = time[0, 0, k], time[0, 1, k], time[1, 1, k]
            loop_r, loop_x = loop[0][n, k], loop[1][n, k]
            gap_r, gap_x = drop[0][n, k] - at_parent[0, k], drop[1][n, k] - at_parent[1, k]
            reach_r, reach_x = pattern[0][n, k] - at_parent[2, k], pattern[1][n, k] - at_parent[3, k]
            behind_r, behind_x = gap_r + loop_r * active + loop_x * mixed, gap_x + loop_r * mixed + loop_x * reactive
            behind = drops[n, n] - 2 * drops[n, w] + at_parent[8, k]
            parts[0, n, k] = (
                active * (by_r[n, n] - 2 * by_r[n, w] + at_parent[5, k])
                + mixed * (by_both[n, n] - 2 * by_both[n, w] + at_parent[6, k])
                + reactive * (by_x[n, n] - 2 * by_x[n, w] + at_parent[7, k])
                + 2 * (reach_r * behind_r + reach_x * behind_x)
                + space[k] * (behind + loop_r * (gap_r + behind_r) + loop_x * (gap_x + behind_x))
            )
            parts[1, n, k] = (
                reach_r * (active * unit[0, k] + mixed * unit[1, k])
                + reach_x * (mixed * unit[0, k] + reactive * unit[1, k])
                + space[k] * (behind_r * unit[0, k] + behind_x * unit[1, k])
            )
            parts[2, n, k] = gains[n, k] - at_parent[4, k] + loop_r * left[0, k] + loop_x * left[1, k]
    return parts


@compiled
def _overlap(
    branch: Ints, target: Ints, up: Ints, loop: Pair, space: Floats, drop: Floats, flow: Pair, pattern: Pair
) -> Floats:
    overlap = np.zeros((len(branch), space.shape[1]))
    for repair in range(len(branch)):
        k, n, w = branch[repair], target[repair], up[branch[repair]]
        if n != IN_PLACE:
            loop_r, loop_x = loop[0][n, k], loop[1][n, k]
            for term in range(space.shape[1]):
                overlap[repair, term] = (
                    space[k, term] * (drop[n, term] - drop[w, term])
                    + flow[0][k, term] * (pattern[0][n, term] - pattern[0][w, term] + space[k, term] * loop_r)
                    + flow[1][k, term] * (pattern[1][n, term] - pattern[1][w, term] + space[k, term] * loop_x)
                )
    return overlap
