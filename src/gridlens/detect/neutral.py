"""How much of a single-phase customer's drop is the neutral's."""

from dataclasses import replace

import numpy as np
from numpy.polynomial import Polynomial

from gridlens.detect.fit import fit
from gridlens.detect.hypothesis import USUAL_SCATTER
from gridlens.detect.moments import moments_of
from gridlens.detect.residuals import residuals_of
from gridlens.detect.signals import Signals
from gridlens.grid.area import USUAL_ZERO_RATIO, Area

_STEP, _PRIOR_SD = 0.25, 0.3
_TOLERANCE = 0.2


def with_neutral(area: Area, factor: float) -> Area:
    """The area with `factor` on its neutrals' impedance: that of the model, or else that of a phase."""
    return replace(area, zero_ratio=1 + factor * (np.nan_to_num(area.zero_ratio, nan=USUAL_ZERO_RATIO) - 1))


def fitted_neutral(signals: Signals, area: Area, guess: float) -> float:
    """The peak of a parabola through three likelihoods, in which every cable may scatter."""
    factors, log_likelihoods, looseness = guess + np.array([0.0, -_STEP, _STEP]), [], 0.0
    for factor in factors:
        residuals = residuals_of(signals, assumed := with_neutral(area, factor), plain=True)
        looseness = looseness or USUAL_SCATTER / max(1e-3, *(phase.clean.noise_volt for phase in residuals.phases))
        log_likelihoods.append(fit(moments_of(assumed, residuals), assumed.z_ohm, looseness).log_likelihood)
    curve = Polynomial.fit(factors, log_likelihoods - ((factors - 1) / _PRIOR_SD) ** 2 / 2, 2)
    near = np.clip(guess + 2 * _STEP * np.linspace(-1, 1, 101), 0, None)
    factor = float(near[np.argmax(curve(near))])
    on_record = not np.isnan(area.zero_ratio[0]).any()
    return 1.0 if on_record and abs(factor - 1) < _TOLERANCE else factor
