"""Priors for the one free number of a repair: a reconnected line's length, or the factor on a resistance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from gridlens.grid.area import Area
from gridlens.grid.geometry import Geometry
from gridlens.grid.model import Floats, Ints

IN_PLACE = -1
"""The target of a repair that leaves the line where it is and changes its resistance."""

# Weight, mean, deviation and least value. Smaller departures from 1 count as the scatter that every cable has.
_FACTORS = np.array([[0.72, 0.18, 0.10], [3.6, 7.0, 0.35], [1.2, 6.0, 0.1], [1.8, 1.8, 0.02]])
_LEAST_KM = 3e-4


@dataclass(frozen=True, eq=False)
class SizePrior:
    """For each of several repairs (rows), a mixture of three normal distributions, each cut off below `least`."""

    weight: Floats
    mean: Floats
    sd: Floats
    least: Floats

    def posterior(self, estimate: Floats, error: Floats) -> tuple[Floats, Floats]:
        """For a likelihood that peaks at 1 at `estimate`, with deviation `error`: its log mean, and the size's mean."""
        estimate, error = estimate[:, None], error[:, None]
        spread = np.hypot(self.sd, error)
        sd = self.sd * error / spread
        mean = self.mean + (estimate - self.mean) * (self.sd / spread) ** 2
        edge = (mean - self.least) / sd
        log_kept = log_ndtr(edge)
        log_mass = np.log(self.weight * error / spread) - 0.5 * ((estimate - self.mean) / spread) ** 2
        log_mass += log_kept - log_ndtr((self.mean - self.least) / self.sd)
        top = log_mass.max(axis=1, keepdims=True)
        share = np.exp(log_mass - top)
        near = np.maximum(edge, -30.0)
        mean = np.where(edge > near - 1e-9, mean + sd * np.exp(-0.5 * near**2 - log_ndtr(near)) / 2.5066, self.least)
        return top[:, 0] + np.log(share.sum(axis=1)), (share * mean).sum(axis=1) / share.sum(axis=1)


def size_prior(model: Area, geometry: Geometry, branch: Ints, target: Ints) -> SizePrior:
    """A moved line is as long as the distance to its new bus, or as its record says, or of no such length."""
    recorded_km = model.length_km[branch]
    located = geometry.located[branch, target]
    distance_km = np.where(located, geometry.distance_m[branch, target], geometry.span_m) / 1000
    rough = np.where(located, geometry.roughness, 1.0)
    lengths = np.array(
        [
            np.tile([[0.55], [0.15], [0.3]], len(branch)),
            [distance_km, recorded_km, distance_km],
            [distance_km * (0.15 + rough) + 0.002, 0.12 * recorded_km + 0.001, distance_km * (1 + 2 * rough) + 0.02],
            np.full((3, len(branch)), _LEAST_KM),
        ]
    )
    return SizePrior(*np.where(target == IN_PLACE, _FACTORS[:, :, None], lengths).transpose(0, 2, 1))


def unit_ohm(model: Area, branch: Ints, target: Ints) -> Floats:
    """What one unit of each repair's size adds to its branch's resistance and reactance, as two rows."""
    per_km = np.stack([model.r_ohm_per_km[branch], model.x_ohm_per_km[branch]])
    return np.where(target == IN_PLACE, model.z_ohm[:, branch] * [[1.0], [0.0]], per_km)
