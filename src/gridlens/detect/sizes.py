"""Priors for the one free number of a repair: a reconnected line's length, or the factor on a resistance."""

import math
from dataclasses import dataclass

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.compiled import compiled
from gridlens.grid.geometry import Geometry
from gridlens.grid.model import Floats, Ints

IN_PLACE = -1
"""The target of a repair that leaves the line where it is and changes its resistance."""

# Weight, mean, deviation and least value. Smaller departures from 1 count as the scatter that every cable has.
_FACTORS = np.array([[0.70, 0.17, 0.10, 0.03], [3.6, 7.0, 0.35, 2.0], [1.2, 6.0, 0.1, 1.0], [1.8, 1.8, 0.02, 1.8]])
# The last kind is a bad joint, whose resistance has nothing to do with that of its line.
_JOINT_OHM = 0.1
_LENGTH_WEIGHTS = np.array([[0.55], [0.15], [0.3]])
_LEAST_KM = 3e-4
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


@dataclass(frozen=True, eq=False)
class SizePrior:
    """For each of several repairs (rows), a mixture of normal distributions, each cut off below `least`."""

    weight: Floats
    mean: Floats
    sd: Floats
    least: Floats

    def posterior(self, estimate: Floats, error: Floats) -> tuple[Floats, Floats]:
        """For a likelihood that peaks at 1 at `estimate`, with deviation `error`: its log mean, and the size's mean."""
        parts = self.weight, self.mean, self.sd, self.least, estimate, error
        return _posterior(*(np.array(part, order="C") for part in parts))


def size_prior(model: Area, geometry: Geometry, branch: Ints, target: Ints) -> SizePrior:
    """A moved line is as long as the distance to its new bus, or as its record says, or of no such length."""
    recorded_km = model.length_km[branch]
    located = geometry.located[branch, target]
    distance_km = np.where(located, geometry.distance_m[branch, target], geometry.span_m) / 1000
    rough = np.where(located, geometry.roughness, 1.0)
    lengths = np.array(
        [
            _LENGTH_WEIGHTS.repeat(len(branch), axis=1),
            [distance_km, recorded_km, distance_km],
            [distance_km * (0.15 + rough) + 0.002, 0.12 * recorded_km + 0.001, distance_km * (1 + 2 * rough) + 0.02],
            np.full((3, len(branch)), _LEAST_KM),
        ]
    )
    factors = _FACTORS[:, :, None].repeat(len(branch), axis=2)
    factors[2, 3] += _JOINT_OHM / model.z_ohm[0, branch]
    return SizePrior(*np.where(target == IN_PLACE, factors, _padded(lengths)).transpose(0, 2, 1))


def _padded(lengths: Floats) -> Floats:
    """With the last of the three parts split in halves, to have as many as a resistance."""
    return lengths[:, [0, 1, 2, 2]] * np.where(np.arange(4)[:, None] == 0, [1, 1, 0.5, 0.5], 1)[:, :, None]


def unit_ohm(model: Area, branch: Ints, target: Ints) -> Floats:
    """What one unit of each repair's size adds to its branch's resistance and reactance, as two rows."""
    per_km = np.array([model.r_ohm_per_km[branch], model.x_ohm_per_km[branch]])
    return np.where(target == IN_PLACE, model.z_ohm[:, branch] * [[1.0], [0.0]], per_km)


@compiled
def _posterior(
    weight: Floats, mean: Floats, sd: Floats, least: Floats, estimate: Floats, error: Floats
) -> tuple[Floats, Floats]:
    log_mass, size = np.empty(len(weight)), np.empty(len(weight))
    for n in range(len(weight)):
        top, mass, moment = -np.inf, 0.0, 0.0
        for k in range(weight.shape[1]):
            spread, gap = math.sqrt(sd[n, k] ** 2 + error[n] ** 2), estimate[n] - mean[n, k]
            narrowed, middle = sd[n, k] * error[n] / spread, mean[n, k] + gap * (sd[n, k] / spread) ** 2
            edge = (middle - least[n, k]) / narrowed
            log_kept = _log_ndtr(edge)
            log_part = math.log(weight[n, k] * error[n] / spread) - 0.5 * (gap / spread) ** 2
            log_part += log_kept - _log_ndtr((mean[n, k] - least[n, k]) / sd[n, k])
            middle += narrowed * math.exp(-0.5 * edge**2 - log_kept) / _ROOT_TWO_PI
            shrink, share = math.exp(top - max(top, log_part)), math.exp(log_part - max(top, log_part))
            top, mass = max(top, log_part), mass * shrink + share
            moment = moment * shrink + share * (middle if edge > -30 else least[n, k])
        log_mass[n], size[n] = top + math.log(mass), moment / mass
    return log_mass, size


@compiled
def _log_ndtr(x: float) -> float:
    """SciPy's function of this name, which compiled code cannot call."""
    return math.log(0.5 * math.erfc(-x / math.sqrt(2))) if x > -30 else -0.5 * x * x - math.log(-x * _ROOT_TWO_PI)
