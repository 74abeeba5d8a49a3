"""What no line repair can explain: residuals that keep one pattern across the meters, with any course in time."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from gridlens.detect.hypothesis import Hypothesis
from gridlens.grid.model import Floats

_LEAST_COLUMNS = 48
_LEAST_VARIANCE_RATIO = 1.6
_LEAST_LOG_RATIO = 40.0


@dataclass(frozen=True, slots=True)
class Anomaly:
    """Either all meters behind `node` share an unknown voltage, or an unknown current is drawn at it.

    With `alone`, the unknown voltage is that of the node's own meter only.
    """

    kind: Literal["voltage", "current"]
    node: int
    log_ratio: float
    alone: bool = False


def anomalies_of(hypothesis: Hypothesis) -> list[Anomaly]:
    """The two strongest of each kind, strongest first."""
    area, fit = hypothesis.area, hypothesis.fit
    energy, freedom = np.zeros((2, 3, area.size))
    if sum(band.columns for band in hypothesis.moments.bands) < _LEAST_COLUMNS:
        return []
    r_ohm, x_ohm = fit.fitted_ohm
    for band in hypothesis.moments.bands:
        meters = band.noise.meters
        by_flow = [
            -(part.T + both) / 2
            for part, both in zip(band.left_by_flow(area, fit.fitted_ohm), band.flow_drop, strict=True)
        ]
        half = (area.along(by_flow[0], r_ohm) + area.along(by_flow[1], x_ohm))[meters]
        left = band.drop_square + half + half.T

        paths = area.paths.take(meters, axis=1)
        by_voltage = (np.vstack([np.zeros(len(left)), part[: area.size - 1]]) for part in (paths, band.weighted_paths))
        by_current = (area.along(part, area.z_ohm[0]) for part in (paths, band.weighted_paths))
        own = np.arange(area.size)[:, None] == meters
        by_meter = own * 1.0, sparse.csr_array(own) @ band.precision
        for kind, (pattern, weighted) in enumerate((by_voltage, by_current, by_meter)):
            norm = np.einsum("nm,nm->n", pattern, weighted)
            seen = norm > 1e-9 * np.einsum("nm,nm->n", pattern, pattern) + 1e-18
            energy[kind, seen] += np.einsum("nm,nm->n", weighted @ left, weighted)[seen] / norm[seen]
            freedom[kind, seen] += band.columns

    log_ratio = _log_ratio(energy / fit.misfit, freedom / fit.count) * fit.count * hypothesis.moments.trust
    log_ratio[2, ~np.isin(np.arange(area.size), area.up)] = 0
    found = [
        Anomaly("current" if row == 1 else "voltage", int(node), float(ratios[node]), alone=row == 2)
        for row, ratios in enumerate(log_ratio)
        for node in np.argsort(-ratios.round(3), kind="stable")[:2]
        if ratios[node] > _LEAST_LOG_RATIO
    ]
    return sorted(found, key=lambda anomaly: -anomaly.log_ratio)


def _log_ratio(energy: Floats, freedom: Floats) -> Floats:
    """Per reading, of giving a pattern its own variance; from its shares of the misfit and of the readings."""
    energy, freedom = np.clip(energy, 1e-12, 1 - 1e-9), np.clip(freedom, 1e-9, 1 - 1e-9)
    inside, outside = energy / freedom, (1 - energy) / (1 - freedom)
    log_ratio = -0.5 * (freedom * np.log(inside) + (1 - freedom) * np.log(outside))
    return np.where(inside > _LEAST_VARIANCE_RATIO * outside, log_ratio, 0.0)
