"""Power profiles of households, shops, PV, heat pumps and electric cars. Rows are customers, columns instants."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from gridlens.grid.model import Floats

Times = NDArray[np.datetime64]


@dataclass(frozen=True, slots=True)
class Uptake:
    """The share of customers that have each device."""

    pv: float
    heat_pump: float
    car: float


UPTAKE = {2022: Uptake(0.12, 0.05, 0.03), 2030: Uptake(0.25, 0.20, 0.20), 2040: Uptake(0.45, 0.45, 0.55)}


def household_kw(rng: Generator, count: int, time: Times) -> Floats:
    """A base load with morning and evening peaks, and appliances that switch on at random. The mean is near 0.35 kW."""
    hour = _hour(time) + rng.normal(0, 1.0, (count, 1))
    active = 0.35 + 0.6 * _bump(hour, 7.5, 1.5) + 0.5 * _bump(hour, 12.5, 2.5) + 1.2 * _bump(hour, 19, 2.3)
    base = 0.25 * active * np.exp(0.45 * wander(rng, count, time, hours=1.5))
    appliances = rng.exponential(1.4, base.shape) * (rng.random(base.shape) < 0.07 * active)
    return rng.lognormal(0, 0.4, (count, 1)) * (0.05 + base + appliances) * (1 + 0.15 * _winter(time))


def business_kw(rng: Generator, count: int, time: Times) -> Floats:
    """Shops, farms and workshops: several kW in opening hours, little at night and on Sundays."""
    sunday = (time.astype("datetime64[D]").astype(int) + 4) % 7 == 0
    opening = _bump(_hour(time), rng.uniform(9, 15, (count, 1)), rng.uniform(2.5, 5, (count, 1))) * ~sunday
    return rng.lognormal(1.0, 0.8, (count, 1)) * (0.2 + opening) * np.exp(0.2 * wander(rng, count, time, hours=1))


def pv_share(rng: Generator, count: int, time: Times) -> Floats:
    """Output per kW installed, at 50 degrees north, for roofs that face different ways under the same clouds."""
    declination = -np.radians(23.4) * _winter(time)
    latitude = np.radians(50)
    hour_angle = np.radians(15) * (_hour(time) - 12 + rng.normal(0, 0.5, (count, 1)))
    sun = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(hour_angle)
    sky = 0.3 + wander(rng, 1, time, hours=20) + 0.6 * wander(rng, 1, time, hours=0.7)
    sky = sky + 0.2 * wander(rng, count, time, hours=0.5)
    return np.maximum(sun, 0) * (0.1 + 0.85 / (1 + np.exp(-1.5 * sky)))


def heat_pump_kw(rng: Generator, count: int, time: Times) -> Floats:
    """Compressors that run for more of the time in cold weather."""
    cold = 1.1 * _winter(time) - 0.6 + 0.4 * wander(rng, 1, time, hours=36)
    return rng.uniform(1.2, 4, (count, 1)) * (wander(rng, count, time, hours=1) < cold)


def car_kw(rng: Generator, count: int, time: Times) -> Floats:
    """Charging at 3.7 or 11 kW for a few hours, mostly from the evening on."""
    plugged = wander(rng, count, time, hours=3) + 1.1 * _bump(_hour(time), 20.5, 3) > 2.1
    return rng.choice([3.7, 11.0], (count, 1)) * plugged


def wander(rng: Generator, count: int, time: Times, *, hours: float) -> Floats:
    """Gaussian noise of unit variance that forgets its past in about `hours`."""
    noise = rng.standard_normal((count, len(time)))
    if len(time) == 1:
        return noise
    memory = np.exp(-((time[1] - time[0]) / np.timedelta64(1, "h")) / hours)
    noise[:, 1:] *= np.sqrt(1 - memory**2)
    return lfilter([1.0], [1.0, -memory], noise, axis=1)


def _hour(time: Times) -> Floats:
    return (time - time.astype("datetime64[D]")) / np.timedelta64(1, "h")


def _winter(time: Times) -> Floats:
    """1 at midwinter and -1 at midsummer."""
    day = (time - time.astype("datetime64[Y]")) / np.timedelta64(1, "D")
    return np.cos(2 * np.pi * (day + 10) / 365.25)


def _bump(hour: Floats, centre_h: Floats | float, width_h: Floats | float) -> Floats:
    return np.exp(-0.5 * (((hour - centre_h + 12) % 24 - 12) / width_h) ** 2)
