"""The scale-free numbers that the network reads: about each bus's place in the grid, and about its readings."""

import numpy as np
from scipy.special import logsumexp

from gridlens.detect.evidence import Evidence
from gridlens.detect.priors import Prior
from gridlens.detect.scan import Scan
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.area import SUPPLY, Area
from gridlens.grid.geometry import Geometry
from gridlens.grid.model import Flags, Floats, Ints

LAYOUT = (
    *("supply", "busbar", "customer", "leaf", "children", "customers_behind", "depth", "ring", "located"),
    *("parent_distance", "parent_rank", "parent_oddness", "cable", "roughness", "area_size"),
)
_SUPPORT = ("sharp", "broad", "strength", "lead")
SUPPORT = tuple(f"{name}_{look}" for look in (1, 2) for name in _SUPPORT)
"""A repair's probability by each scan, taken literally and tempered; its log ratio; and that over the best one's."""
EVIDENCE = (
    *(f"move_{name}" for name in SUPPORT),
    *(f"resistance_{name}" for name in SUPPORT),
    *("voltage_meter", "power_meter", "residual", "visibility", "snapshot", "unmetered_share"),
    *("explained_1", "explained_2", "second_to_first"),
)
"""What the readings say about a bus and the line that feeds it. All zeros means that nothing is known."""
PAIR = ("in_place", "located", "distance", "rank", "against_parent", "against_nearest", *SUPPORT)
THESIS = ("v_magnitude", "v_angle", "v_magnitude_difference", "v_angle_difference")

_BROAD_LOG_ODDS = 12.0
_LEAST_DIFFERENCE_PU = 1e-6


def layout_features(area: Area, geometry: Geometry, has_customer: Flags) -> Floats:
    """Node by `LAYOUT`."""
    tree = np.arange(area.size - 1)
    up, is_line = area.up[tree], area.line[tree] >= 0
    children = np.bincount(up, minlength=area.size)
    depth = area.below.sum(axis=0)
    parent = pair_features(area, geometry, tree, up) * is_line[:, None]
    r_ohm_per_km = np.maximum(area.r_ohm_per_km[tree], 0.01)
    cable = np.log(r_ohm_per_km / np.quantile(r_ohm_per_km, 0.2)) * is_line

    def fed_by(of_branch: np.ndarray) -> Floats:
        return np.concatenate([[0.0], of_branch[tree]])

    columns = [
        np.arange(area.size) == SUPPLY,
        fed_by(~is_line),
        has_customer,
        children == 0,
        np.log1p(children),
        fed_by(np.log1p(area.below[:, has_customer].sum(axis=1)) / 3),
        depth / depth.max(),
        fed_by(area.on_ring),
        *(fed_by(parent[:, PAIR.index(name)]) for name in ("located", "distance", "rank", "against_nearest")),
        fed_by(cable),
        np.full(area.size, min(geometry.roughness, 1.5)),
        np.full(area.size, np.clip(np.log(area.size / 100), -2, 2) / 2),
    ]
    return np.column_stack(columns)


def pair_features(area: Area, geometry: Geometry, branch: Ints, target: Ints) -> Floats:
    """Repair by the geometric part of `PAIR`."""
    moves = target != IN_PLACE
    distance_m, soft_m = geometry.distance_m[branch, target], 0.2 * geometry.span_m
    others_m = geometry.allowed_m[branch]
    rank = np.count_nonzero(others_m < distance_m[:, None] * (1 - 1e-7), axis=1)
    nearest_m = np.minimum(others_m.min(axis=1), distance_m)
    columns = [
        geometry.located[branch, target],
        np.log((distance_m + soft_m) / geometry.span_m),
        np.log1p(rank) / 2,
        np.log((distance_m + soft_m) / (geometry.distance_m[branch, area.up[branch]] + soft_m)),
        np.log((distance_m + soft_m) / (nearest_m + soft_m)),
    ]
    return np.column_stack([~moves, np.column_stack(columns) * moves[:, None]])


def support_features(evidence: Evidence) -> tuple[Ints, Ints, Floats]:
    """The branch and target of every scanned repair, and repair by `SUPPORT`."""
    width = evidence.area.size + 1
    keys = [found.branch * width + found.target + 1 for found in evidence.scans]
    repairs = np.unique(np.concatenate(keys))
    support = np.zeros((len(repairs), 2, len(_SUPPORT)))
    for look, (found, key) in enumerate(zip(evidence.scans, keys, strict=True)):
        support[np.searchsorted(repairs, key), look] = _support(found, evidence.plain_prior)
    return repairs // width, repairs % width - 1, support.reshape(len(repairs), len(SUPPORT))


def _support(found: Scan, prior: Prior) -> Floats:
    ratio, log_prior = np.maximum(found.log_ratio, 0), prior(found.branch, found.target)
    top = ratio.max(initial=1.0)
    # A scan is accurate to a share of the largest ratio, so differences among large ratios mean less than they say.
    odds = [found.log_ratio + log_prior, found.log_ratio * min(1, 2 * _BROAD_LOG_ODDS / top) + log_prior]
    chances = [np.exp(log_odds - logsumexp(np.append(log_odds, 0))) for log_odds in odds]
    return np.column_stack([*chances, np.log1p(ratio / 4) / 4, (ratio / max(top, _BROAD_LOG_ODDS)) ** 4])


def evidence_features(evidence: Evidence, branch: Ints, target: Ints, support: Floats) -> Floats:
    """Node by `EVIDENCE`, from the output of `support_features`."""
    area, signals, first = evidence.area, evidence.signals, evidence.scans[0]
    by_kind = np.zeros((2, len(area.up), len(SUPPORT)))
    chance = np.tile([True, True, False, False], 2)
    np.add.at(by_kind, ((target == IN_PLACE).astype(int), branch), support * chance)
    np.maximum.at(by_kind, ((target == IN_PLACE).astype(int), branch), support * ~chance)
    visibility = np.zeros(len(area.up))
    np.maximum.at(visibility, first.branch, np.minimum(np.log1p(first.signal_sd) / 4, 2))

    excess = np.sqrt((evidence.residuals.excess_volt**2).mean(axis=1))
    metered, residual = np.zeros((2, area.size))
    metered[signals.meters] = 1
    residual[signals.meters] = np.minimum(np.log1p(excess / (np.median(excess) + 1e-9)) / 2, 2)
    tops = [found.log_ratio.max(initial=0) for found in evidence.scans] + [0.0]
    explained = [np.sqrt(1 - np.exp(-2 * top / first.base.fit.count)) for top in tops[:2]]
    unmetered_share = 1 - signals.has_power[signals.has_customer].mean() if signals.has_customer.any() else 0
    overall = [signals.steps == 1, unmetered_share, *explained, np.sqrt(min(tops[1] / (tops[0] + 1), 4))]

    features = np.zeros((area.size, len(EVIDENCE)))
    features[1:, : 2 * len(SUPPORT)] = np.hstack(list(by_kind))[: area.size - 1]
    own = [metered, signals.has_power, residual, np.append(0, visibility[: area.size - 1])]
    features[:, 2 * len(SUPPORT) :] = np.column_stack([*own, np.tile(overall, (area.size, 1))])
    return features


def thesis_features(evidence: Evidence) -> Floats:
    """Node by `THESIS`, at the last instant, counted from the first metered bus. All zeros where there is no meter.

    An error's trace spans four decades with the load behind it, so differences are taken relative to the largest.
    """
    signals, rated_volt = evidence.signals, evidence.area.rated_volt
    volt = evidence.residuals.expected_volt[signals.meters, -1]
    expected = np.stack([np.abs(volt) / rated_volt, np.angle(volt)])
    angle_rad = expected[1] if signals.angle_rad is None else signals.angle_rad[:, -1]
    measured = np.stack([signals.v_volt[:, -1] / rated_volt, angle_rad])
    both = np.vstack([measured, measured - expected])
    both = np.nan_to_num(both - both[:, [np.argmax(~np.isnan(both).any(axis=0))]])
    features = np.zeros((evidence.area.size, len(THESIS)))
    features[signals.meters, :2] = 50 * both[:2].T
    features[signals.meters, 2:] = np.arcsinh(30 * both[2:].T / max(np.abs(both[2:]).max(), _LEAST_DIFFERENCE_PU))
    return features
