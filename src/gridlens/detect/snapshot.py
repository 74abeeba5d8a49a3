"""The little that the thesis's network needs to know about an area."""

from gridlens.detect.evidence import Evidence
from gridlens.detect.priors import distance_prior
from gridlens.detect.residuals import residuals_of
from gridlens.detect.signals import Signals
from gridlens.grid.area import Area
from gridlens.grid.geometry import Geometry


def unscanned_evidence(area: Area, geometry: Geometry, signals: Signals) -> Evidence:
    """As `gather_evidence`, without the scans for repairs, which take nine tenths of its time."""
    return Evidence(area, geometry, signals, residuals_of(signals, area), distance_prior(area, geometry), ())
