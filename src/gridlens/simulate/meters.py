"""What real meters make of true voltages and powers."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Floats, Grid
from gridlens.grid.powerflow import Phasors
from gridlens.grid.readings import Readings
from gridlens.simulate.profiles import Times


@dataclass(frozen=True, slots=True)
class Metering:
    """The defaults are ordinary smart meters at every customer. Errors are standard deviations."""

    noise_volt: float = 0.23
    gain_error: float = 0.0015
    step_volt: float = 0.1
    power_error: float = 0.005
    missing_share: float = 0.01
    customer_share: float = 1.0
    busbar: bool = True
    reactive: bool = True
    every_bus: bool = False
    angle: bool = False


PERFECT = Metering(0.0, 0.0, 0.0, 0.0, 0.0, every_bus=True, angle=True)
"""The thesis's setting: voltage and angle at every bus, without error."""


def place_meters(rng: Generator, grid: Grid, area: Area, metering: Metering) -> Flags:
    """Which nodes have a meter."""
    metered = np.isin(np.arange(area.size), area.node_of_bus[grid.customers.bus])
    metered &= rng.random(area.size) < metering.customer_share
    metered[area.down[area.line < 0]] |= metering.busbar
    return (metered | metering.every_bus) & (area.bus >= 0)


def measure(
    rng: Generator, area: Area, metered: Flags, time: Times, kva: Phasors, volt: Phasors, metering: Metering
) -> Readings:
    """Read the meters. `kva` and `volt` are the true complex power and voltage, node by instant."""
    kva, volt = kva[metered], volt[metered]
    lost = np.where(rng.random(volt.shape) < metering.missing_share, np.nan, 0.0)
    unknown = np.full(volt.shape, np.nan)

    def power(true: Floats) -> Floats:
        gain = rng.normal(size=(len(true), 1)) + rng.normal(size=true.shape)
        return true * (1 + metering.power_error * gain / np.sqrt(2)) + lost

    v_volt = np.abs(volt) * rng.normal(1, metering.gain_error, (len(volt), 1))
    v_volt += rng.normal(0, metering.noise_volt, volt.shape)
    if metering.step_volt:
        v_volt = np.round(np.round(v_volt / metering.step_volt) * metering.step_volt, 6)
    angle_deg = unknown
    if metering.angle:
        angle_deg = np.degrees(np.angle(volt) + rng.normal(0, metering.noise_volt / area.rated_volt, volt.shape))
    return Readings(
        time=time,
        bus=area.bus[metered],
        phase=np.full(len(volt), "ABC", object),
        p_kw=power(kva.real),
        q_kvar=power(kva.imag) if metering.reactive else unknown,
        v_volt=v_volt + lost,
        angle_deg=angle_deg + lost,
        feed_kw=unknown,
        feed_kvar=unknown,
    )
