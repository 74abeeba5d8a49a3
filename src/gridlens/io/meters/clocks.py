"""Meters whose time stamps miss the common interval by a few seconds."""

import numpy as np

from gridlens.io.cells import Codes
from gridlens.io.table import Table
from gridlens.io.times import Instants

_MINUTE_NS = 60 * 10**9
_LEAST_FILL = 0.25
_MOST_SHIFT = 0.2


def on_common_clock(instants: Instants, meter: Codes, table: Table, *, always: bool) -> Instants:
    """Round the times to the meters' interval, if they are near it and few meters share a time as they stand.

    `always` is for a table whose meters will be joined with those of others.
    """
    if not always and len(meter) >= _LEAST_FILL * (int(meter.max()) + 1) * len(instants.time):
        return instants
    time_ns = instants.time.view(np.int64)
    usable = (instants.code >= 0) & (meter >= 0)
    order = np.lexsort((instants.code[usable], meter[usable]))
    gaps_ns = np.diff(time_ns[instants.code[usable][order]])[np.diff(meter[usable][order]) == 0]
    minutes = round(np.median(gaps_ns[gaps_ns > 0]) / _MINUTE_NS) if gaps_ns.any() else 0
    if not 1 <= minutes <= 60:
        return instants
    step_ns = minutes * _MINUTE_NS
    rounded_ns = (time_ns + step_ns // 2) // step_ns * step_ns
    near = np.abs(rounded_ns - time_ns) <= _MOST_SHIFT * step_ns
    shift_s = np.abs(rounded_ns - time_ns)[near].max(initial=0) / 1e9
    if near.mean() < 0.9 or shift_s == 0:
        return instants
    table.notes.append(f"Rounded the meters' times to {minutes} minutes, by at most {shift_s:.3g} s, to join them.")
    return Instants.of(instants.code, np.where(near, rounded_ns, time_ns).view("datetime64[ns]"))
