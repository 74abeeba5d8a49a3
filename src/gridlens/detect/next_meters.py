"""Where one more voltage meter would reveal most."""

from dataclasses import dataclass, replace

import numpy as np

from gridlens.detect.moments import BandMoments
from gridlens.detect.scan import SURE_FACTOR, Scan
from gridlens.detect.sizes import IN_PLACE, size_prior
from gridlens.detect.verdict import Verdict
from gridlens.detect.visibility import chance_of_finding, mean_by_line
from gridlens.grid.model import Floats, Ints

_MOST_PER_AREA = 5
_LEAST_GAIN = 0.001
_LEAST_LINE_GAIN = 0.1


@dataclass(frozen=True, slots=True)
class NextMeter:
    """`gain` is the rise in its area's mean visibility, given the meters before it. `lines` gain most, best first."""

    bus: int
    gain: float
    lines: tuple[int, ...]


def next_meters(verdict: Verdict) -> list[NextMeter]:
    """The best places in one area, best first."""
    found, area = verdict.outcome.remaining, verdict.evidence.area
    nodes = np.setdiff1d(np.flatnonzero(area.bus >= 0), verdict.evidence.signals.meters)
    if not len(nodes):
        return []
    moments, mean = found.base.moments, mean_by_line(verdict.evidence, found)
    added = sum(_added_signal(found, band, nodes) for band in moments.bands) / found.base.fit.noise_volt**2
    seen = mean @ chance_of_finding(moments.trust * (found.signal_sd[:, None] ** 2 + added))
    now, places = mean @ chance_of_finding(moments.trust * found.signal_sd**2), []
    for _ in range(_MOST_PER_AREA):
        by_branch = np.maximum(seen - now[:, None], 0).reshape(2, -1, len(nodes)).mean(axis=0)
        gains = by_branch.sum(axis=0) / np.sum(area.line >= 0)
        if gains[best := int(np.argmax(gains.round(9)))] < _LEAST_GAIN:
            break
        order = np.argsort(-by_branch[:, best], kind="stable")
        lines = area.line[order[: max(1, np.sum(by_branch[:, best] >= _LEAST_LINE_GAIN))]]
        places.append(NextMeter(int(area.bus[nodes[best]]), round(float(gains[best]), 3), tuple(lines.tolist())))
        now = np.maximum(now, seen[:, best])
    return places


def _added_signal(found: Scan, band: BandMoments, nodes: Ints) -> Floats:
    """Error by node: the sum of squares of the error's trace there, beyond what the other meters predict.

    Only resistances and active flows are counted, and not what the cables' scatter would hide.
    """
    hypothesis, noise, count = found.base, band.noise, len(band.noise.meters)
    area, branch, moves = hypothesis.area, found.branch, found.target != IN_PLACE
    joint = replace(noise, meters=np.append(noise.meters, nodes), own=np.append(noise.own, np.ones(len(nodes))))
    covariance = joint.covariance(area)
    # What all meters share is unknown, which is as good as a very large common variance.
    covariance += 100 * np.trace(covariance)
    predictor = np.linalg.solve(covariance[:count, :count], covariance[:count, count:])
    variance = np.diagonal(covariance)[count:] - np.vecdot(predictor.T, covariance[count:, :count])
    behind = (area.paths[:, nodes] - area.paths[:, noise.meters] @ predictor) / np.sqrt(variance)

    r_ohm, parent = area.z_ohm[0], area.up[branch]
    target = np.where(moves, found.target, parent)
    length_km = size_prior(hypothesis.model, hypothesis.geometry, branch, found.target).mean[:, 0]
    own_ohm = np.where(moves, length_km * area.r_ohm_per_km[branch], SURE_FACTOR * r_ohm[branch]) - r_ohm[branch]

    def squared(by_node: Floats) -> Floats:
        return by_node[target, target] - 2 * by_node[target, parent] + by_node[parent, parent]

    shared, drop_flow = area.along(behind, r_ohm), area.along(band.time[0], r_ohm)
    by_gap = behind[branch]
    by_flow = shared[target] - shared[parent] + (own_ohm + squared(area.along(area.paths, r_ohm)))[:, None] * by_gap
    flow, both = band.time[0][branch, branch], drop_flow[target, branch] - drop_flow[parent, branch]
    gap = squared(area.along(drop_flow.T, r_ohm))
    return by_flow * (by_flow * flow[:, None] + 2 * by_gap * both[:, None]) + by_gap**2 * gap[:, None]
