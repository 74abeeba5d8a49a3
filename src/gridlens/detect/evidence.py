"""What the readings say about an area before any repair is verified."""

from dataclasses import dataclass

import numpy as np

from gridlens.detect.hypothesis import as_modelled
from gridlens.detect.priors import Prior, distance_prior
from gridlens.detect.residuals import Residuals
from gridlens.detect.scan import Scan, scan
from gridlens.detect.signals import Signals
from gridlens.grid.area import Area
from gridlens.grid.geometry import Geometry

MOST_NODES = 2000
"""Buses under one transformer once it is thinned out. Time and memory grow with the square of this."""
NEAREST = 4
"""Every line is scored against this many of its nearest buses, whatever the readings say."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """`scans` are of the model as it is and, if one repair stands out, of what that repair leaves unexplained."""

    area: Area
    geometry: Geometry
    signals: Signals
    residuals: Residuals
    plain_prior: Prior
    scans: tuple[Scan, ...]


def gather_evidence(area: Area, geometry: Geometry, signals: Signals) -> Evidence:
    hypothesis, residuals = as_modelled(signals, area, geometry)
    prior = distance_prior(area, geometry)
    scans = [first := scan(hypothesis, nearest=NEAREST)]
    log_odds = first.log_ratio + prior(first.branch, first.target)
    if log_odds.max(initial=0) > 0:
        scans.append(scan(first.base.plus(first.repair(int(np.argmax(log_odds)))).tuned()))
    return Evidence(area, geometry, signals, residuals, prior, tuple(scans))
