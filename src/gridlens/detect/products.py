"""The traces that moves leave in the readings, as inner products.

Moving a line from node w to node r adds three terms to the drops: its active and its reactive flow, each over the
difference of the paths to r and w; and, at the meters behind it, the voltage difference between r and w. A repair's
trace is a fixed part, plus its size times a unit part.
"""

import numpy as np

from gridlens.detect.hypothesis import Hypothesis
from gridlens.detect.moments import BandMoments
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.model import Floats, Ints

_BOTH = (0, 1)


class Products:
    """In one band, the inner products between the parts of a move's trace, the residuals and the terms of the fit."""

    def __init__(self, hypothesis: Hypothesis, moments: BandMoments) -> None:
        self._hypothesis, self._moments = hypothesis, moments
        area, fit = hypothesis.area, hypothesis.fit
        to_nodes, time = area.sparse_paths.T.tocsr(), moments.time
        # An error that is not repaired yet bends the fitted impedances, so a move's trace follows them only so far.
        nominal = hypothesis.repaired_area().z_ohm
        slack = min(0.2, 2 * hypothesis.scatter) * np.abs(nominal)
        z = np.clip(fit.fitted_ohm, nominal - slack, nominal + slack)[:, :, None]
        fitted = fit.fitted_ohm[:, :, None]

        def drop_by_flow(ohm: Floats) -> list[Floats]:
            return [to_nodes @ (ohm[0] * time[0][c] + ohm[1] * time[1][c]) for c in _BOTH]

        left = [
            moments.weighted_paths @ (measured.T - explained[moments.noise.meters])
            for measured, explained in zip(moments.flow_drop, drop_by_flow(fitted), strict=True)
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

    def fixed_parts(self, unit: Floats) -> tuple[Floats, Floats, Floats]:
        """As `fixed_part`, node by branch for every move."""
        return self._norm, self._with_unit(self._reach, self._behind, np.arange(unit.shape[1]), unit), self._gain

    def _with_unit(self, reach: list[Floats], behind: list[Floats], branch: Ints, unit: Floats) -> Floats:
        flow = np.einsum("cdn,dn->cn", self._own_time[:, :, branch], unit)
        own = self._own_space[branch] * unit
        return reach[0] * flow[0] + reach[1] * flow[1] + behind[0] * own[0] + behind[1] * own[1]

    def overlap_with_terms(self, branch: Ints, target: Ints, unit: Floats) -> tuple[Floats, Floats]:
        """Repair by term of the fit: the term's product with the fixed part, and with the unit part."""
        fit, moments, up = self._hypothesis.fit, self._moments, self._hypothesis.area.up[branch]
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
