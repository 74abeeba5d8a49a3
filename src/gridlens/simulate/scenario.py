"""What to simulate: the grid, its meters, and the errors to plant."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

MeterFault = Literal["sign", "scale", "clock", "stuck"]


@dataclass(frozen=True, slots=True)
class Metering:
    """The defaults are ordinary smart meters at every customer. Errors are standard deviations.

    `busbar` is a meter below each transformer, which with `feed` also reads the power that it delivers.
    `medium_voltage` is a voltage meter above it. With `per_phase`, three-phase meters give a reading for each phase.
    `voltage_minutes` is the interval of the voltage readings, where it is not that of the power.
    """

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
    feed: bool = False
    medium_voltage: bool = False
    per_phase: bool = False
    power_only_share: float = 0.0
    voltage_only_share: float = 0.0
    voltage_minutes: int | None = None


PERFECT = Metering(0.0, 0.0, 0.0, 0.0, 0.0, every_bus=True, angle=True)
"""The thesis's setting: voltage and angle at every bus, without error."""


@dataclass(frozen=True, slots=True)
class Scenario:
    """An error is planted only where its trace, in noise deviations, is within `signal_sd`.

    Each of the `transformers` feeds `buses` buses, and the errors are counted over all. `scatter` is the relative
    error of every cable's impedance, and `odd_lines` the number of lines per area that are wired oddly but modelled
    correctly, as the `closed_rings` are. `zero_ratio` is the true zero-sequence over positive-sequence impedance of
    the lines, which the model lacks. With `change_at`, the wiring is as modelled for that share of the readings.
    """

    buses: int = 120
    year: int = 2030
    steps: int = 672
    step_minutes: int = 15
    reroutes: int = 1
    wrong_impedances: int = 0
    signal_sd: tuple[float, float] = (15.0, np.inf)
    scatter: float = 0.1
    odd_lines: int = 2
    load_scale: float = 1.0
    rough_coordinates: bool = False
    metering: Metering = field(default_factory=Metering)
    transformers: int = 1
    closed_rings: int = 0
    single_phase_share: float = 0.0
    unrecorded_phase_share: float = 0.0
    zero_ratio: float = 4.0
    moved_open_points: int = 0
    misplaced_branches: int = 0
    misplaced_loads: int = 0
    wrong_phases: int = 0
    wrong_taps: int = 0
    energised_buses: int = 0
    unmetered_loads: int = 0
    meter_faults: tuple[MeterFault, ...] = ()
    change_at: float | None = None

    @property
    def errors(self) -> dict[str, int]:
        """How many findings of each kind the errors should give."""
        return {
            "misconnected_line": self.reroutes + self.misplaced_branches,
            "wrong_impedance": self.wrong_impedances,
            "switch_state": self.moved_open_points,
            "misplaced_load": self.misplaced_loads,
            "wrong_phase": self.wrong_phases,
            "transformer_tap": self.wrong_taps,
            "energised_bus": self.energised_buses,
            "unmetered_load": self.unmetered_loads,
            "meter_fault": len(self.meter_faults),
        }
