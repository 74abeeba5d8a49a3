"""Blind spots: for each line, the chance that an error there would have been found."""

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from gridlens.detect.evidence import Evidence
from gridlens.detect.scan import Scan
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.model import Floats

_LOG_RATIO_TO_FIND = 11.0


def visibility(evidence: Evidence, found: Scan) -> Floats:
    """Two rows by branch: for a connection to one of the nearest other buses, and for a tripled resistance."""
    chance = chance_of_finding(found.signal_sd**2 * found.base.moments.trust)
    shares = (mean_by_line(evidence, found) @ chance).reshape(2, -1)
    shares[:, found.base.hidden] = 0.0
    shares[:, [repair.branch for repair in found.base.repairs]] = 1.0
    shares[0, ~evidence.area.movable] = 0.0
    return shares


def chance_of_finding(signal_square: Floats) -> Floats:
    """The log ratio of an error of `s` deviations is normal, with mean s²/2 and deviation s."""
    signal_sd = np.sqrt(np.maximum(signal_square, 1e-6))
    return ndtr(signal_sd / 2 - _LOG_RATIO_TO_FIND / signal_sd)


def mean_by_line(evidence: Evidence, found: Scan) -> sparse.csr_array:
    """Averages the scanned errors by their prior: the reroutes of each branch, then the resistance of each."""
    count, weight = len(evidence.area.line), np.exp(evidence.plain_prior(found.branch, found.target))
    row = found.branch + count * (found.target == IN_PLACE)
    weight /= np.bincount(row, weight)[row]
    return sparse.csr_array((weight, (row, np.arange(len(row)))), (2 * count, len(row)))
