"""Energy communities with known faults.

>>> community = random_community(homes=2, seed=1)
>>> fault = Fault("B", "pv", level=0.25, start="2024-06-02")
>>> community.telemetry("2024-06-01", days=2, faults=[fault]).shape
(48, 12)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gridlens.errors import InputError, Problem
from gridlens.simulate.community_dispatch import dispatch, public_exchange_kw
from gridlens.simulate.community_weather import Site, pv_kw_per_kwp, weather
from gridlens.simulate.profiles import household_kw, wander

COMPONENT_OF = {
    "rate": "battery",  # the power limit falls
    "flow": "battery",  # every flow in and out is scaled down
    "capacity": "battery",
    "pv": "pv",
    "meter": "meter",  # the home's grid meter reads high
    "habit": "load",  # the household uses more, which is no fault
}


@dataclass(frozen=True, slots=True)
class Fault:
    """A change of relative size `level` in one home, which ramps up from `start` and lasts until `end`."""

    system: str
    how: str
    level: float
    start: str | pd.Timestamp
    ramp_h: float = 250.0
    end: str | pd.Timestamp | None = None

    def __post_init__(self) -> None:
        if self.how not in COMPONENT_OF:
            raise InputError(Problem("fault", f"{self.how!r} is unknown", f"Use one of {', '.join(COMPONENT_OF)}"))
        if not (0 < self.level < 1 or (self.level == 1 and self.how != "capacity")):
            raise InputError(Problem("fault", f"its level is {self.level}", "Give a share between 0 and 1"))

    def progress(self, time: pd.DatetimeIndex) -> np.ndarray:
        """How far the fault has developed at each time, from 0 to 1."""
        hours = ((time - _utc(self.start)) / pd.Timedelta(hours=1)).to_numpy()
        progress = np.clip(hours / max(self.ramp_h, 1e-9), 0, 1)
        return progress if self.end is None else progress * (time < _utc(self.end))

    def truth(self) -> dict[str, Any]:
        where = {"system": self.system, "component": COMPONENT_OF[self.how]}
        return where | {"how": self.how, "level": self.level, "start": _utc(self.start).isoformat()}


@dataclass(frozen=True, slots=True)
class Home:
    name: str
    pv_kwp: float
    tilt_deg: float
    azimuth_deg: float
    capacity_kwh: float
    power_kw: float
    reserve: float
    efficiency: float
    mean_load_kw: float


@dataclass(frozen=True, slots=True)
class Community:
    """Homes under one sky. A home's meter sees shared energy too, unless `meters_sharing` is off."""

    homes: tuple[Home, ...]
    site: Site
    seed: int
    shares_surplus: bool = True
    logs_weather: bool = True
    logs_battery: bool = False
    meters_sharing: bool = True

    def config(self) -> dict[str, Any]:
        """What community.toml would say of `telemetry`."""
        config: dict[str, Any] = {"weather": ["irradiance_wm2", "temperature_c"]} if self.logs_weather else {}
        if len(self.homes) > 1:
            config |= {"grid": "total_grid_kw", "shares_surplus": self.shares_surplus}
        units = {
            "pv": "kw",
            "load": "kw",
            **({"battery": "kw"} if self.logs_battery else {}),
            "soc": "pct",
            "grid": "kw",
        }
        columns = {h.name: {key: f"{h.name}_{key}_{unit}" for key, unit in units.items()} for h in self.homes}
        return config | {"systems": columns}

    def telemetry(
        self,
        start: str | pd.Timestamp,
        days: int,
        *,
        faults: Sequence[Fault] = (),
        interval_min: int = 60,
        load_kw: np.ndarray | None = None,
    ) -> pd.DataFrame:
        """Means over each interval, with meter noise. The same start gives the same weather and habits, faults or not.

        `load_kw` (intervals by homes) replaces the generated households, for instance with measured ones.
        """
        if days < 1 or interval_min < 1 or 1440 % interval_min:
            problem = f"cannot simulate {days} days at {interval_min} minutes"
            raise InputError(Problem("simulation", problem, "Give a day or more, and an interval that divides a day"))
        steps = -(-interval_min // 15)
        step = pd.Timedelta(minutes=interval_min) / steps
        time = pd.date_range(_utc(start), periods=days * 1440 // interval_min * steps, freq=step)
        rng = np.random.default_rng([self.seed, time[0].toordinal()])
        size = self._fault_sizes(faults, time)
        sky = weather(rng, self.site, time + step / 2)
        pv = np.column_stack([h.pv_kwp * pv_kw_per_kwp(rng, sky, h.tilt_deg, h.azimuth_deg) for h in self.homes])
        load = self._load_kw(rng, time) if load_kw is None else np.repeat(load_kw, steps, axis=0)
        pv, load = pv * (1 - size["pv"]), load * (1 + size["habit"])
        battery, soc = dispatch(
            pv - load,
            capacity_kwh=self._each("capacity_kwh") * (1 - size["capacity"]),
            limit_kw=self._each("power_kw") * (1 - size["rate"]),
            flow_share=1 - size["flow"],
            reserve=self._each("reserve"),
            efficiency=self._each("efficiency"),
            step_h=step / pd.Timedelta(hours=1),
            shares_surplus=self.shares_surplus,
        )
        grid = load - pv + battery
        if not self.meters_sharing:
            grid = public_exchange_kw(grid)

        def mean(values: np.ndarray) -> np.ndarray:
            return values.reshape(-1, steps, *values.shape[1:]).mean(axis=1)

        def metered(values: np.ndarray, gain_noise: float = 0.005, floor: float = 0.003) -> np.ndarray:
            exact = mean(values)
            noise = gain_noise * exact * rng.normal(size=exact.shape) + floor * rng.normal(size=exact.shape)
            return np.where(np.abs(exact) > 1e-9, exact + noise, 0.0).round(3)

        channels = {"pv": metered(pv), "load": metered(load), "battery": metered(battery)}
        channels |= {"soc": mean(100 * soc).round(), "grid": metered(grid * (1 + size["meter"]))}
        config, table = self.config(), {"time": time[::steps]}
        if self.logs_weather:
            table["irradiance_wm2"] = metered(sky["ghi_wm2"].to_numpy(), 0.05).round()
            table["temperature_c"] = metered(sky["air_c"].to_numpy(), 0, 0.4).round(1)
        for index, columns in enumerate(config["systems"].values()):
            table |= {column: channels[channel][:, index] for channel, column in columns.items()}
        if "grid" in config:
            table[config["grid"]] = metered(grid.sum(axis=1))
        return pd.DataFrame(table)

    def _each(self, rating: str) -> np.ndarray:
        return np.array([getattr(home, rating) for home in self.homes])

    def _fault_sizes(self, faults: Sequence[Fault], time: pd.DatetimeIndex) -> dict[str, np.ndarray]:
        names = [home.name for home in self.homes]
        sizes = {how: np.zeros((len(time), len(names))) for how in COMPONENT_OF}
        for fault in faults:
            if fault.system not in names:
                remedy = f"Name a home from {names[0]} to {names[-1]}"
                raise InputError(Problem("fault", f"there is no home {fault.system!r}", remedy))
            sizes[fault.how][:, names.index(fault.system)] += fault.level * fault.progress(time)
        return sizes

    def _load_kw(self, rng: np.random.Generator, time: pd.DatetimeIndex) -> np.ndarray:
        """Drawn for a year at least, so that each household's yearly mean can be set to its own."""
        start = time[0].tz_localize(None) + pd.Timedelta(hours=round(self.site.longitude_deg / 15))
        local = pd.date_range(start, periods=max(len(time), pd.Timedelta(days=365) // time.freq), freq=time.freq)
        usual = household_kw(rng, len(self.homes), local.to_numpy())
        usual *= np.exp(0.06 * wander(rng, len(self.homes), local.to_numpy(), hours=100))
        return usual.T[: len(time)] / usual.mean(axis=1) * self._each("mean_load_kw")


def random_community(
    homes: int = 3,
    seed: int = 0,
    *,
    shares_surplus: bool = True,
    logs_weather: bool = True,
    logs_battery: bool = False,
) -> Community:
    """Draw a site and its homes, which are named A to Z, then AA, AB and so on."""
    if homes < 1 or seed < 0:
        raise InputError(Problem("simulation", f"{homes} homes, seed {seed}", "Give a home or more, and a seed from 0"))
    rng = np.random.default_rng(seed)
    latitude_deg = rng.uniform(35, 52)
    site = Site(latitude_deg, rng.uniform(-10, 25), 34 - latitude_deg / 2, rng.uniform(0.3, 1.2))

    def home(index: int) -> Home:
        capacity_kwh = rng.uniform(4, 10)
        return Home(
            _letters(index),
            pv_kwp=rng.uniform(4, 8),
            tilt_deg=rng.uniform(15, 45),
            azimuth_deg=rng.uniform(130, 230),
            capacity_kwh=capacity_kwh,
            power_kw=capacity_kwh * rng.uniform(0.3, 0.5),
            reserve=rng.choice([0.05, 0.1]),
            efficiency=rng.uniform(0.93, 0.97),
            mean_load_kw=rng.uniform(0.4, 0.7),
        )

    return Community(tuple(map(home, range(homes))), site, seed, shares_surplus, logs_weather, logs_battery)


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _utc(time: str | pd.Timestamp) -> pd.Timestamp:
    try:
        return pd.to_datetime(time, utc=True, format="ISO8601")
    except ValueError as error:
        raise InputError(Problem("simulation", f"{time!r} is not a date", "Write it as 2024-06-01")) from error
