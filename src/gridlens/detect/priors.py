"""The prior that physics alone uses: every line is as suspect as the next, and nearer buses are likelier parents."""

from collections.abc import Callable

import numpy as np

from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.area import Area
from gridlens.grid.geometry import Geometry
from gridlens.grid.model import Floats, Ints

Prior = Callable[[Ints, Ints], Floats]
"""The log odds, before any reading, that each branch belongs on its target."""

REROUTE_SHARE = 0.8


def distance_prior(model: Area, geometry: Geometry) -> Prior:
    """The odds of all repairs add up to one."""
    weight = np.where(geometry.allowed, (1 + geometry.distance_m / (2 * geometry.span_m)) ** -3.0, 0) + 1e-9
    log_move = np.log(REROUTE_SHARE * weight / weight.sum(axis=1, keepdims=True))
    log_line = -np.log(len(model.line))

    def prior(branch: Ints, target: Ints) -> Floats:
        return log_line + np.where(target == IN_PLACE, np.log(1 - REROUTE_SHARE), log_move[branch, target])

    return prior
