"""Meter readings, joined on time and matched to the buses of a grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gridlens.grid.model import Floats, Frozen, Ints, Names


@dataclass(frozen=True, eq=False)
class Readings(Frozen):
    """One row per channel and one column per instant. NaN is unknown, never zero.

    A channel is one bus and `phase`: "ABC" for the total of a balanced connection, else "A", "B" or "C". Several
    meters on one bus are one channel, with their powers summed and their voltages averaged. Power is positive for
    consumption, `v_volt` is phase to neutral, and `feed_kw` is what the transformer delivers to a busbar.
    `time` is UTC and ascending. `notes` tell the user what was assumed or set aside in reading `source`.
    """

    time: NDArray[np.datetime64]
    bus: Ints
    phase: Names
    p_kw: Floats
    q_kvar: Floats
    v_volt: Floats
    angle_deg: Floats
    feed_kw: Floats
    feed_kvar: Floats
    source: str = "the meter table"
    notes: tuple[str, ...] = ()
