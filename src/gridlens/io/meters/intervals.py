"""Putting readings of different intervals on one time base."""

from collections.abc import Mapping
from math import lcm

import numpy as np

from gridlens.grid.model import Floats, Ints
from gridlens.io.times import Times

_LONGEST_STEP_S = 3600
_LEAST_READINGS = 4
_LEAST_METERS_FOR_SUPPLY = 5
_LEAST_SHARE_OF_METERS = 0.1


def steps_s(values: Floats, time: Times) -> Ints:
    """The interval of each row, or 0 where it has no regular one."""
    steps, gaps = np.zeros(len(values), np.int64), np.diff(_seconds(time))
    if len(time) < _LEAST_READINGS:
        return steps
    known = ~np.isnan(values)
    count = np.count_nonzero(known, axis=1)
    usual = np.median(gaps)
    dense = (count > 0.9 * len(time)) & (np.mean(gaps % max(usual, 1) == 0) > 0.9)
    steps[dense] = usual
    for row in np.flatnonzero(~dense & (count >= _LEAST_READINGS)):
        own = np.diff(_seconds(time[known[row]]))
        # Missing readings leave gaps that are multiples of the interval.
        step = max(np.quantile(own, 0.05, method="lower"), 1)
        steps[row] = step if np.mean(own % step == 0) > 0.9 and np.mean(own == step) > 0.25 else 0
    return steps


def common_step_s(steps: Mapping[str, Ints], *, staggered: bool) -> int | None:
    """The shortest interval that all usual ones divide, or None if there is only one and it is not `staggered`.

    A few meters that report seldom do not slow all others down.
    """
    usual = set()
    for of_rows in steps.values():
        own, count = np.unique(of_rows[(of_rows > 0) & (of_rows <= _LONGEST_STEP_S)], return_counts=True)
        usual |= set(own[count >= _LEAST_SHARE_OF_METERS * count.sum()].tolist())
    if len(usual) < (1 if staggered else 2):
        return None
    return lcm(*usual) if lcm(*usual) <= _LONGEST_STEP_S else max(usual)


def windows(time: Times, step_s: int, *, at_end: bool) -> Times:
    """The stamps of the common intervals that hold a reading."""
    seconds = _seconds(time)
    return (
        (np.unique(-(-seconds // step_s) if at_end else seconds // step_s) * step_s)
        .astype("datetime64[s]")
        .astype(time.dtype)
    )


def averaged(values: Floats, time: Times, steps: Ints, stamps: Times, step_s: int, *, at_end: bool) -> Floats:
    """Each row's mean over the common intervals that its own readings cover in full."""
    means, start = np.full((len(values), len(stamps)), np.nan), _seconds(stamps) - step_s * at_end
    for row in np.flatnonzero((steps > 0) & (steps <= step_s)):
        known = ~np.isnan(values[row])
        begins = _seconds(time[known]) - steps[row] * at_end
        lasts = np.minimum(steps[row], np.append(np.diff(begins), steps[row]))
        edges = np.column_stack([begins, begins + lasts]).ravel()
        covered, total = (
            np.diff(np.interp([start, start + step_s], edges, np.append(0, np.cumsum(parts)).repeat(2)[1:-1]), axis=0)[
                0
            ]
            for parts in (lasts, lasts * values[row, known])
        )
        np.divide(total, covered, out=means[row], where=covered > 0.99 * step_s)
    return means


def coupling(p_kw: Floats, v_volt: Floats) -> float:
    """How closely each meter's voltage falls when its own power rises, which is closest when both are of one time.

    The correlations are pooled by Fisher's transform, so that the result counts standard errors.
    """
    both = ~np.isnan(p_kw) & (v_volt > 0)
    at = both.any(axis=0)
    dp, dv = (np.diff(np.where(both, values, np.nan)[:, at]) for values in (p_kw, v_volt))
    dp, dv, count = np.nan_to_num(dp), np.nan_to_num(dv), np.count_nonzero(~np.isnan(dv), axis=0)
    # What all meters share comes from the supply.
    dv = np.where(dp != 0, dv - dv.sum(axis=0) / np.maximum(count, 1) * (count >= _LEAST_METERS_FOR_SUPPLY), 0)
    scale = np.sqrt((dp**2).sum(axis=1) * (dv**2).sum(axis=1))
    usable = (scale > 0) & np.isfinite(scale)
    correlation = np.clip(-(dp * dv).sum(axis=1)[usable] / scale[usable], -0.9999, 0.9999)
    return float(np.arctanh(correlation) @ np.sqrt(np.count_nonzero(dp[usable], axis=1) / max(usable.sum(), 1)))


def _seconds(time: Times) -> Ints:
    return time.astype("datetime64[s]").astype(np.int64)
