"""Where the sun stands, at a site that is found from the telemetry itself."""

from typing import Self

import numpy as np

from gridlens.community.alarms.mechanism import Stored
from gridlens.community.alarms.robust import peak
from gridlens.grid.model import Floats


class Site(Stored):
    """An effective position: its longitude also absorbs a clock's offset and the way intervals are labelled."""

    latitude_deg: float
    longitude_deg: float

    @classmethod
    def fit(cls, day: Floats, step_h: float, light: Floats) -> Self:
        """The site whose clear sky best wraps around `light`. Roots give dawn and dusk their weight."""
        from scipy.optimize import minimize

        known = np.flatnonzero(np.isfinite(light))
        known = known[:: 1 if len(known) < 3000 else 5]
        day, root = day[known], np.cbrt(np.maximum(light[known], 0) / max(peak(light), 1e-9))
        within = day + np.array([[-1], [0], [1]]) * step_h / 72
        noon_deg = np.angle((root * np.exp(2j * np.pi * day)).sum(), deg=True) % 360

        def loss(guess: Floats) -> float:
            up = cls(latitude_deg=guess[0], longitude_deg=guess[1]).sun(within)[2]
            gap = root - guess[2] * np.cbrt(clear_sky(up).mean(axis=0))
            return float(np.maximum(0.8 * gap, -0.2 * gap).mean())

        starts = [np.array([lat, 180 - noon_deg, top]) for lat in range(-60, 61, 10) for top in (1.0, 1.3)]
        start = min(starts, key=loss)
        simplex = start + np.vstack([np.zeros(3), np.diag([5, 3, 0.1])])
        best = minimize(loss, start, method="Nelder-Mead", options={"initial_simplex": simplex, "xatol": 0.05}).x
        return cls(latitude_deg=best[0], longitude_deg=best[1])

    def sun(self, day: Floats) -> Floats:
        """The unit vector to the sun (east, north, up), good to half a degree, for days since 1970."""
        anomaly = np.radians(357.529 + 0.98560028 * (day - 10957.5))
        ecliptic = anomaly + np.radians(282.94 + 1.915 * np.sin(anomaly))
        declination = np.arcsin(0.3978 * np.sin(ecliptic))
        equation_of_time = np.radians(2.466 * np.sin(2 * ecliptic) - 1.915 * np.sin(anomaly))
        hour = 2 * np.pi * (day % 1 - 0.5) + np.radians(self.longitude_deg) + equation_of_time
        latitude, noonward = np.radians(self.latitude_deg), np.cos(declination) * np.cos(hour)
        north = np.cos(latitude) * np.sin(declination) - np.sin(latitude) * noonward
        up = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * noonward
        return np.array([-np.cos(declination) * np.sin(hour), north, up])


def clear_sky(up: Floats) -> Floats:
    """Global irradiance in kW/m², from the sine of the sun's elevation."""
    return 1.06 * np.maximum(up, 0) ** 1.15
