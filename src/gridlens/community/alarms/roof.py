"""What a PV array yields under a given light: a physical form, and a learned map of its shade."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field

from gridlens.community.alarms.mechanism import Stored, require
from gridlens.community.alarms.robust import peak
from gridlens.grid.model import Flags, Floats

# Sky and beam yields (east, north, up) as shares of the array's size; then the effects of light and warmth.
_PRIOR = np.array([0.95, 0.0, 0.0, 0.85, -0.1, -0.004])
_PRIOR_SD = np.array([0.15, 0.5, 0.5, 0.15, 0.05, 0.001])


@dataclass(frozen=True)
class Sky:
    """`light` is global irradiance in kW/m², or a stand-in for it. `warmth_c` is relative to 15 °C."""

    light: Floats
    sun: Floats
    warmth_c: Floats

    @property
    def bright(self) -> Flags:
        return (self.sun[2] > 0.2) & (self.light > 0.08)

    @cached_property
    def beam_share(self) -> Floats:
        """A logistic curve through Erbs's correlation of the beam's share with the clearness index."""
        clearness = self.light / (1.367 * np.maximum(self.sun[2], 0.05))
        return 0.88 / (1 + np.exp(-9.5 * (clearness - 0.55)))

    @cached_property
    def patch(self) -> np.ndarray:
        """Which patch of the sky, 15° wide and 10° high, holds the sun."""
        east, north, up = self.sun
        return (np.degrees(np.arctan2(east, north)) // 15 * 100 + np.degrees(np.arcsin(up)) // 10).astype(int)

    @cached_property
    def patches(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct patches, and which of them each row has."""
        return np.unique(self.patch, return_inverse=True)


class Roof(Stored):
    """`most_kw` is the most that it was seen to give; an inverter may clip there."""

    size_kw: float
    shape: tuple[float, float, float, float, float, float]
    most_kw: float
    shade: dict[int, float] = Field(default_factory=dict)

    @classmethod
    def fit(cls, sky: Sky, pv_kw: Floats) -> Self:
        from scipy.optimize import least_squares

        most_kw = peak(pv_kw)
        usable = sky.bright & (pv_kw < 0.97 * most_kw) & (pv_kw > 0.01 * most_kw)
        require(usable, 60, "rows with daylight and PV")
        sky, pv_kw = Sky(sky.light[usable], sky.sun[:, usable], sky.warmth_c[usable]), pv_kw[usable]
        beam, size_kw = sky.beam_share, float(np.median(pv_kw / sky.light))

        def misfit(guess: Floats) -> Floats:
            error = (
                (guess[0] * _yield(sky, beam, guess[1:]) - pv_kw)
                / (0.06 * size_kw * sky.light)
                * np.minimum(sky.sun[2] / 0.6, 1)
            )
            return np.concatenate([error, (guess[1:] - _PRIOR) / _PRIOR_SD])

        best = least_squares(misfit, [size_kw, *_PRIOR], loss="soft_l1", x_scale=[size_kw, *_PRIOR_SD], ftol=1e-4).x
        expected, patch = best[0] * _yield(sky, beam, best[1:]), sky.patch
        ratio = pv_kw / np.maximum(expected, 0.01 * most_kw)
        shade = {}
        for key in np.unique(patch):
            seen = ratio[patch == key]
            shade[int(key)] = float((np.median(seen) - 1) * len(seen) / (len(seen) + 10))
        return cls(size_kw=best[0], shape=tuple(best[1:]), most_kw=most_kw, shade=shade)

    def output_kw(self, sky: Sky) -> Floats:
        patches, patch = sky.patches
        shade = np.array([self.shade.get(key, 0.0) for key in patches.tolist()])[patch]
        return self.size_kw * _yield(sky, sky.beam_share, np.array(self.shape)) * (1 + shade)


def _yield(sky: Sky, beam: Floats, shape: Floats) -> Floats:
    facing = np.maximum((shape[1:4, None] * sky.sun).sum(axis=0), 0) / np.maximum(sky.sun[2], 0.15)
    on_plane = sky.light * ((1 - beam) * shape[0] + beam * facing)
    return on_plane * (1 + shape[4] * on_plane + shape[5] * sky.warmth_c)
