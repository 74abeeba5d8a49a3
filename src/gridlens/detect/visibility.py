"""Blind spots: for each line, the chance that an error there would have been found."""

import numpy as np
from scipy.special import ndtr

from gridlens.detect.evidence import Evidence
from gridlens.detect.scan import Scan
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.model import Floats

_LOG_RATIO_TO_FIND = 11.0


def visibility(evidence: Evidence, found: Scan) -> Floats:
    """Two rows by branch: for a connection to one of the nearest other buses, and for a tripled resistance."""
    # The log ratio of an error of `s` deviations is normal, with mean s²/2 and deviation s.
    signal_sd = np.maximum(found.signal_sd * found.base.moments.trust**0.5, 1e-3)
    chance = ndtr(signal_sd / 2 - _LOG_RATIO_TO_FIND / signal_sd)
    weight = np.exp(evidence.plain_prior(found.branch, found.target))
    cell = ((found.target == IN_PLACE).astype(int), found.branch)
    seen, total = np.zeros((2, 2, len(evidence.area.line)))
    np.add.at(seen, cell, weight * chance)
    np.add.at(total, cell, weight)
    shares = seen / np.maximum(total, 1e-300)
    shares[:, [repair.branch for repair in found.base.repairs]] = 1.0
    shares[0, ~evidence.area.movable] = 0.0
    return shares
