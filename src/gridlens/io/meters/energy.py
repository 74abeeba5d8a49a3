"""Mean power from the energy of each interval, or from a counter."""

from collections.abc import Sequence

import numpy as np

from gridlens.grid.model import Floats
from gridlens.io.times import Times

_HOUR = np.timedelta64(1, "h")
_GAP_IN_STEPS = 1.5
_LEAST_RUN = 12


def is_counter(matrices: Sequence[Floats]) -> bool | None:
    """A counter hardly ever falls, and energy per interval falls about as often as it rises. None if it is unclear."""
    changes = np.concatenate([np.diff(row[~np.isnan(row)]) for matrix in matrices for row in matrix])
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    if rises >= 6 and falls <= rises / 10:
        return True
    return False if falls > rises / 3 or not any(np.nan_to_num(matrix).any() for matrix in matrices) else None


def interval_hours(time: Times) -> Floats:
    """How long the reading at each of one meter's times lasts: its usual step, or that of a long run at another."""
    gaps = np.diff(time) / _HOUR
    if not len(gaps):
        return np.full(len(time), np.nan)
    minutes = np.round(60 * gaps)
    steps, counts = np.unique(minutes, return_counts=True)
    usual = np.median(gaps[minutes == steps[np.argmax(counts >= counts.max() / 2)]])
    run = np.cumsum(np.append(0, np.diff(minutes) != 0))
    hours = np.where(np.bincount(run)[run] >= _LEAST_RUN, gaps, usual)
    return np.append(hours, hours[-1])


def mean_power(energy: Floats, time: Times, *, counter: bool, at_end: bool) -> tuple[Floats, int]:
    """Also counts the steps of counters that are unknown, because they span a gap or run backwards."""
    power, unknown = np.full(energy.shape, np.nan), 0
    for row, values in enumerate(energy):
        known = ~np.isnan(values)
        if counter:
            # A counter that cannot be read is often logged as 0.
            known &= (values != 0) | (np.fmax.accumulate(values) <= 0)
        at = np.flatnonzero(known)
        hours = interval_hours(time[at])
        if not counter:
            power[row, at] = values[at] / (np.append(hours[:1], hours[:-1]) if at_end else hours)
            continue
        gaps, steps = np.diff(time[at]) / _HOUR, np.diff(values[at])
        usable = (gaps <= _GAP_IN_STEPS * hours[:-1]) & (steps >= 0)
        power[row, (at[1:] if at_end else at[:-1])[usable]] = (steps / gaps)[usable]
        unknown += int(np.count_nonzero(~usable))
    return power, unknown
