"""The covariance of the meters' errors: their own noise, and the voltage patterns that unknown power could cause."""

from dataclasses import dataclass, replace

import numpy as np

from gridlens.detect.cleaning import inverted
from gridlens.detect.residuals import PhaseResiduals
from gridlens.grid.area import Area
from gridlens.grid.model import Floats, Ints

NOISE_FLOOR_PU = 3e-7

_BAND_EDGES = (2, 6, 16)
_LEAST_DEMAND_A = 0.15
_LATENT_TAN_PHI = 0.25
_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Noise:
    """Variances are relative to a typical meter's noise: `own` by meter, `doubt` of the active and reactive currents
    by node, and `latent` of the current of each `unmetered` node and, last, of all of them together."""

    meters: Ints
    own: Floats
    doubt: Floats
    unmetered: Ints
    latent: Floats

    def patterns(self, area: Area, nodes: Ints) -> Floats:
        """The meters' drops for one ampere at each node, active and reactive."""
        paths = area.paths.take(nodes, axis=1)
        patterns = np.stack([area.along(paths, z_ohm)[self.meters] for z_ohm in area.z_ohm])
        return patterns - patterns.mean(axis=1, keepdims=True)

    def latent_patterns(self, area: Area) -> Floats:
        """What the unmetered share is apart from how each differs, since the busbar's power can pin down their sum."""
        active, reactive = self.patterns(area, self.unmetered)
        each = active + _LATENT_TAN_PHI * reactive
        together = each.mean(axis=1, keepdims=True)
        return np.hstack([each - together, together])

    def covariance(self, area: Area) -> Floats:
        covariance, doubtful = np.diag(self.own), np.flatnonzero(self.doubt.any(axis=0))
        spreads = list(self.patterns(area, doubtful) * np.sqrt(self.doubt[:, None, doubtful]))
        if len(self.unmetered):
            spreads.append(self.latent_patterns(area) * np.sqrt(self.latent))
        for spread in spreads:
            covariance += spread @ spread.T
        return covariance

    def precision(self, area: Area) -> tuple[Floats, float]:
        """The inverse covariance, blind to what all meters share, and the logarithm of the covariance's determinant."""
        precision, log_determinant = inverted(self.covariance(area))
        common = precision.sum(axis=1)
        return precision - np.outer(common, common / common.sum()), log_determinant + float(np.log(common.sum()))


@dataclass(frozen=True, eq=False)
class Band:
    """Columns of one phase's residuals whose errors are alike, of which `columns` are independent."""

    noise: Noise
    columns: int
    drop_volt: Floats
    loaded: Ints
    amps: Floats


def bands_of(residuals: PhaseResiduals, unmetered: Ints, area: Area) -> list[Band]:
    """One band; or, with unmetered customers, several.

    Unmetered customers follow the same sun and the same day as the metered ones, and could then pass for any error.
    Turning time to the principal components of the known currents gathers that likeness in a few columns.
    """
    clean, drop, drops = residuals.clean, residuals.drop_volt, residuals.drops
    amps, loaded = clean.alike(drops.amps), drops.loaded
    noise_volt = max(clean.noise_volt, 100 * NOISE_FLOOR_PU * area.rated_volt)
    noise = Noise(drops.meters, clean.meter_variance, drops.doubt_a2 / noise_volt**2, unmetered, np.zeros(0))
    if not len(unmetered):
        return [Band(noise, drop.shape[1], drop, loaded, amps)]
    # Here a meter that strays from its neighbours is most likely next to an unmetered customer.
    noise = replace(noise, own=np.where(clean.stray, 1.0, noise.own))
    latent = np.isin(loaded, unmetered)
    metered = np.flatnonzero(amps[0].any(axis=1) & ~latent)
    known = np.vstack([amps[0, metered], 2 * np.sqrt(len(unmetered)) * amps[0, latent][:1]])
    components = np.linalg.svd(known, full_matrices=False)[2].T
    arrays = (drop, amps, clean.excess_volt)
    parts = [
        (basis.shape[1], [values @ basis for values in arrays]) for basis in np.split(components, _BAND_EDGES, axis=1)
    ]
    parts.append(
        (drop.shape[1] - components.shape[1], [values - values @ components @ components.T for values in arrays])
    )
    bands = []
    for columns, (drop, amps, excess) in (part for part in parts if part[0]):
        typical = max((amps[0, metered] ** 2).sum() / max(len(metered), 1) / columns, _LEAST_DEMAND_A**2)
        fitted = _with_latent_variances(noise, area, excess / noise_volt, columns, typical / noise_volt**2)
        bands.append(Band(fitted, columns, drop, loaded, amps))
    return bands


def _with_latent_variances(noise: Noise, area: Area, excess: Floats, columns: int, typical: float) -> Noise:
    """MacKay's fixed point for each latent variance, held to no less than a part of a metered customer's."""
    patterns = noise.latent_patterns(area)
    count = len(noise.unmetered)
    latent = np.full(count + 1, typical) * np.append(np.ones(count), count)
    least = 0.3 * latent

    def having(latent: Floats) -> Noise:
        # Their reactive power is as uncertain as their active power is large.
        doubt = noise.doubt.copy()
        doubt[1, noise.unmetered] += _LATENT_TAN_PHI**2 * np.maximum(latent[:-1] + latent[-1] / count**2, typical)
        return replace(noise, doubt=doubt, latent=latent)

    for _ in range(_ROUNDS):
        weighted = having(latent).precision(area)[0] @ patterns
        seen, expected = ((weighted.T @ excess) ** 2).sum(axis=1), columns * (weighted * patterns).sum(axis=0)
        latent = np.maximum(latent * (seen + 1e-12) / (expected + 1e-12), least)
    return having(latent)
