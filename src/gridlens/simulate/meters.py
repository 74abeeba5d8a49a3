"""What real meters make of true voltages and powers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from gridlens.grid.model import Floats, Ints, Names
from gridlens.grid.powerflow import Phasors
from gridlens.grid.readings import Readings
from gridlens.simulate.demand import THREE_PHASE, Sites
from gridlens.simulate.profiles import Times
from gridlens.simulate.scenario import Metering

_UNKNOWN = complex(np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Channels:
    """The true values that the meters see, channel by instant, and NaN where they do not measure."""

    bus: Ints
    phase: Names
    kva: Phasors
    volt: Phasors
    feed_kva: Phasors

    def with_voltage_meter(self, bus: int, volt: Floats) -> "Channels":
        unknown = np.full((1, len(volt)), _UNKNOWN)
        rows = np.array([bus]), np.array(["ABC"], object), unknown, volt[None], unknown
        return Channels(*(np.concatenate(pair) for pair in zip(vars(self).values(), rows, strict=True)))


def channels_of(sites: Sites, volt: Phasors, feed_kva: Phasors, metering: Metering) -> Channels:
    """From values by phase, site and instant. A single-phase meter does not know which phase it is on."""
    site = np.flatnonzero(sites.reads_power | sites.reads_voltage)
    split = (sites.phase[site] == THREE_PHASE) & metering.per_phase
    phase = np.concatenate([sites.phase[site[~split]], np.tile(np.arange(3), split.sum())])
    label = np.array(["ABC"] * np.sum(~split) + list("ABC") * split.sum(), object)
    site = np.concatenate([site[~split], site[split].repeat(3)])
    seen = ((phase == THREE_PHASE) | (phase == np.arange(len(volt))[:, None]))[:, :, None]

    def total(values: Phasors, read: np.ndarray) -> Phasors:
        return np.where(read[site, None], (values[:, site] * seen).sum(axis=0), _UNKNOWN)

    return Channels(
        sites.bus[site],
        label,
        total(sites.kva, sites.reads_power),
        total(volt, sites.reads_voltage) * (1 / seen.sum(axis=0)),
        total(feed_kva, sites.is_busbar & metering.feed),
    )


def measure(
    rng: Generator, true: Channels, time: Times, metering: Metering, rated_volt: float, spans: tuple[int, int] = (1, 1)
) -> Readings:
    """Read the meters. A reading of power and one of voltage are means over `spans` instants, stamped at the first."""
    kva, feed_kva, volt = _means(true.kva, spans[0]), _means(true.feed_kva, spans[0]), _means(true.volt, spans[1])
    lost = np.where(rng.random(volt.shape) < metering.missing_share, np.nan, 0.0)
    unknown = np.full(volt.shape, np.nan)

    def power(values: Floats, read: bool = True) -> Floats:
        if not read:
            return unknown
        gain = rng.normal(size=(len(values), 1)) + rng.normal(size=values.shape)
        return values * (1 + metering.power_error * gain / np.sqrt(2)) + lost

    v_volt = np.abs(volt) * rng.normal(1, metering.gain_error, (len(volt), 1))
    v_volt += rng.normal(0, metering.noise_volt, volt.shape)
    if metering.step_volt:
        v_volt = np.round(np.round(v_volt / metering.step_volt) * metering.step_volt, 6)
    angle_deg = unknown
    if metering.angle:
        angle_deg = np.degrees(np.angle(volt) + rng.normal(0, metering.noise_volt / rated_volt, volt.shape))
    values = {
        "p_kw": power(kva.real),
        "q_kvar": power(kva.imag, metering.reactive),
        "v_volt": v_volt + lost,
        "angle_deg": angle_deg + lost,
        "feed_kw": power(feed_kva.real, metering.feed),
        "feed_kvar": power(feed_kva.imag, metering.feed and metering.reactive),
    }
    stamped = (np.arange(len(time))[:, None] % spans == 0).any(axis=1)
    read: dict[str, Any] = {name: column.compress(stamped, axis=1) for name, column in values.items()}
    return Readings(time[stamped], true.bus, true.phase, **read)


def with_fault(readings: Readings, bus: int, fault: dict[str, Any]) -> Readings:
    """Spoil the meter at `bus`: by a `factor` on its power, a clock `minutes_ahead`, or a voltage stuck `since`."""
    rows, time = readings.bus == bus, readings.time
    values: dict[str, Any] = {name: getattr(readings, name).copy() for name in ("p_kw", "q_kvar", "v_volt")}
    if "factor" in fault:
        values["p_kw"][rows] *= fault["factor"]
        values["q_kvar"][rows] *= fault["factor"]
    if "minutes_ahead" in fault:
        true_time = time - np.timedelta64(fault["minutes_ahead"], "m")
        source = np.minimum(np.searchsorted(time, true_time), len(time) - 1)
        for column in values.values():
            column[rows] = np.where(time[source] == true_time, column[rows][:, source], np.nan)
    if "since" in fault:
        for row in np.flatnonzero(rows):
            stuck = (time >= np.datetime64(fault["since"].removesuffix("+00:00"))) & ~np.isnan(values["v_volt"][row])
            values["v_volt"][row, stuck] = values["v_volt"][row, np.argmax(stuck)]
    return replace(readings, **values)


def _means(values: Phasors, span: int) -> Phasors:
    if span == 1:
        return values
    means, starts = np.full(values.shape, _UNKNOWN), np.arange(0, values.shape[1], span)
    means[:, starts] = np.add.reduceat(values, starts, axis=1) * (1 / np.diff(starts, append=values.shape[1]))
    return means
