"""Whether the voltage drops are of the size that the model gives at all. If not, no single line is to blame."""

import numpy as np

from gridlens.detect.evidence import Evidence
from gridlens.detect.fit import fit

_USUAL_SCALES = (0.62, 1.6)
_NO_RESPONSE = 0.3
_LEAST_LOG_RATIO = 15.0


def scale_mismatch(evidence: Evidence) -> tuple[str, str] | None:
    """The reason and the remedy, where one factor on all drops explains more than any one repair."""
    first, area = evidence.scans[0], evidence.area
    product = square = 1e-30
    for phase in evidence.residuals.phases:
        modelled = phase.clean.alike(phase.drops.modelled_volt(area))
        modelled -= modelled.mean(axis=0)
        product, square = (
            product + float(np.vdot(phase.drop_volt, modelled)),
            square + float(np.vdot(modelled, modelled)),
        )
    scale = product / square
    if _USUAL_SCALES[0] < scale < _USUAL_SCALES[1]:
        return None
    # The cables keep at least the scatter in ohms that they have in the fit to beat.
    looseness = first.base.looseness / min(abs(scale) + 1e-6, 1)
    log_ratio = fit(first.base.moments, scale * area.z_ohm, looseness).log_likelihood - first.base.fit.log_likelihood
    if first.base.moments.trust * log_ratio < max(_LEAST_LOG_RATIO, first.log_ratio.max(initial=0)):
        return None
    if scale < -_NO_RESPONSE:
        return "the voltages rise where power is drawn", "Give consumption as positive power"
    if scale < _NO_RESPONSE:
        remedy = "Check that each meter is on its own bus, that the voltages are real readings, and the power's unit"
        return "the voltages hardly follow the power", remedy
    remedy = "Check the unit of the power (kWh per interval is not kW), of the lengths and of the impedances"
    return f"all voltage drops are about {scale:.2g} times what the model gives", remedy
