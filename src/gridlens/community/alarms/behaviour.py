"""What a part should have done beside what it did, and the energy that the difference cost."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gridlens.community.alarms.check import Check
from gridlens.community.alarms.dispatch import Dispatch
from gridlens.community.alarms.mechanism import Mechanism, change
from gridlens.community.alarms.rows import Rows
from gridlens.grid.model import Floats


def behaviour(mechanism: Mechanism, suspect: str | None, checks: Sequence[Check], rows: Rows) -> pd.DataFrame:
    """`expected_kw` and `observed_kw` by step. A battery that can be replayed also has both states of charge."""
    if battery := _replayable(mechanism, checks):
        flow_kw, soc_pct = _replay(battery, rows)
        columns = {"expected_kw": flow_kw, "observed_kw": rows.battery_kw(battery.system)}
        columns |= {"expected_soc_pct": soc_pct, "observed_soc_pct": rows.soc_pct(battery.system)}
    else:
        columns = dict(zip(("expected_kw", "observed_kw"), mechanism.compare(rows, suspect), strict=True))
    return pd.DataFrame(columns, rows.time)


def energy_lost_kwh(mechanism: Mechanism, checks: Sequence[Check], rows: Rows, during: slice) -> float | None:
    """What a healthy roof would have generated more, or a healthy battery supplied more. A wrong reading loses none."""
    if battery := _replayable(mechanism, checks):
        healthy, actual = (np.maximum(-kw, 0) for kw in (_replay(battery, rows)[0], rows.battery_kw(battery.system)))
        # What was not stored on the last day is missed only in the night after it.
        lost_kw = float(np.nansum((healthy - actual)[during.start : during.stop + rows.per_day]))
    elif mechanism.part == "pv":
        expected, observed = (values[during] for values in mechanism.compare(rows, None))
        share = -(change(expected, observed) or 0.0)
        lost_kw = min(share, 1.0) * float(np.nansum(expected)) if share < 1.5 else 0.0  # or else the sign is reversed
    else:
        return None if mechanism.part == "battery" else 0.0
    return round(max(lost_kw, 0.0) * rows.step_h, 1)


def _replayable(mechanism: Mechanism, checks: Sequence[Check]) -> Dispatch | None:
    """Only a battery that follows its home's surplus, whose gauge is known both ways."""
    own = (c.mechanism for c in checks if mechanism.part == "battery" and c.mechanism.system == mechanism.system)
    return next((m for m in own if isinstance(m, Dispatch) and min(m.gauge.points_per_kw) > 0), None)


def _replay(battery: Dispatch, rows: Rows) -> tuple[Floats, Floats]:
    """Power and charge of the battery as it was in the history, had it been asked the same.

    It is offered the home's surplus, or what the real one took from the neighbours if that is more.
    """
    surplus, actual, soc = (read(battery.system) for read in (rows.surplus_kw, rows.battery_kw, rows.soc_pct))
    offered = np.where((actual > 0) & rows.may_receive(battery.system), np.maximum(surplus, actual), surplus)
    able = battery.flow_kw(np.column_stack([offered, offered]))
    wanted = np.where(np.isnan(able), offered, np.sign(offered) * able) + 0 * actual
    (up, down), (low, high) = battery.gauge.points_per_kw, battery.range_pct
    flows, levels, level = np.full(len(rows), np.nan), np.full(len(rows), np.nan), np.nan
    for row, flow in enumerate(wanted.tolist()):
        if np.isnan(level) or np.isnan(flow):
            level = soc[row] if np.isnan(level) else level
            continue
        points = up if flow > 0 else down
        moved = min(max(level + flow * points, min(low, level)), max(high, level)) - level
        level += moved
        flows[row], levels[row] = moved / points, level
    return flows, levels
