"""Weather at a site, and what a roof makes of it, from pvlib's clear-sky, transposition and PVWatts models."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pvlib import clearsky, iam, irradiance, pvsystem, solarposition, temperature
from scipy.special import expit

from gridlens.simulate.profiles import wander


@dataclass(frozen=True, slots=True)
class Site:
    latitude_deg: float
    longitude_deg: float
    mean_temperature_c: float
    sunniness: float


def _noise(rng: np.random.Generator, time: pd.DatetimeIndex, memory_h: float) -> np.ndarray:
    return wander(rng, 1, time.tz_localize(None).to_numpy(), hours=memory_h)[0]


def weather(rng: np.random.Generator, site: Site, time: pd.DatetimeIndex) -> pd.DataFrame:
    """The sun's position, global irradiance under fronts and passing clouds, and air temperature."""
    sun = solarposition.ephemeris(time, site.latitude_deg, site.longitude_deg)
    summer = -np.sign(site.latitude_deg) * np.cos(2 * np.pi * (time.day_of_year.to_numpy() + 10) / 365.25)
    clear = clearsky.simplified_solis(sun["apparent_elevation"].to_numpy())["ghi"]
    fronts, clouds = _noise(rng, time, 30), _noise(rng, time, 1.5)
    clearness = 0.1 + 0.92 * expit(site.sunniness + 0.4 * summer + 1.7 * fronts + 0.9 * clouds)
    ghi = np.where(sun["apparent_elevation"] > 0, clear * clearness, 0.0)
    warmth = np.convolve(ghi, np.ones(12) / 12)[: len(time)] / 110
    air = site.mean_temperature_c - 1.5 + 9 * summer + warmth + 3.5 * _noise(rng, time, 70)
    haze = np.exp(0.25 * _noise(rng, time, 8))
    return sun[["apparent_zenith", "azimuth"]].assign(ghi_wm2=ghi, air_c=air, haze=haze)


def pv_kw_per_kwp(rng: np.random.Generator, sky: pd.DataFrame, tilt_deg: float, azimuth_deg: float) -> np.ndarray:
    """Output of one roof, whose clouds differ a little from the weather station's."""
    zenith, day = sky["apparent_zenith"].to_numpy(), sky.index.day_of_year.to_numpy()
    ghi = sky["ghi_wm2"].to_numpy() * np.exp(0.05 * _noise(rng, sky.index, 0.7))
    dhi = np.minimum(irradiance.erbs(ghi, zenith, day)["dhi"] * sky["haze"].to_numpy(), ghi)
    dni = (ghi - dhi) / np.maximum(np.cos(np.radians(zenith)), 0.1)
    geometry = (tilt_deg, azimuth_deg, zenith, sky["azimuth"].to_numpy())
    parts = irradiance.get_total_irradiance(*geometry, dni, ghi, dhi, dni_extra=1367.0, model="haydavies")
    plane = parts["poa_direct"] * iam.ashrae(irradiance.aoi(*geometry)) + parts["poa_diffuse"]
    cell_c = temperature.faiman(plane, sky["air_c"].to_numpy())
    soiling = 1 + 0.003 * _noise(rng, sky.index, 200)
    return np.clip(0.92 * soiling * pvsystem.pvwatts_dc(plane, cell_c, 1.0, -0.004), 0, 0.9)
