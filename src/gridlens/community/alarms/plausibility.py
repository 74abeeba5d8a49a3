"""Columns whose sign or unit cannot be right."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from gridlens.community.alarms.robust import peak
from gridlens.community.alarms.rows import IDLE_KW, Rows, lag
from gridlens.community.config import CommunityConfig
from gridlens.errors import Problem
from gridlens.grid.model import Floats

_MOST_TYPICAL_LOAD_KW = 60


def place(column: str) -> str:
    return f"column {column!r}"


def wrong_units(
    table: pd.DataFrame, earlier: pd.DataFrame, config: CommunityConfig, source: str
) -> list[tuple[str, Problem]]:
    """The homes whose live rows are in other units than the history, which would pass for failing batteries.

    A few rows cannot show that, so they are judged together with the `earlier` ones.
    """

    def so_far(column: str) -> Floats:
        values = np.concatenate([rows[column].to_numpy(float) for rows in (earlier, table) if column in rows])
        return values[np.isfinite(values)]

    problems = []
    for name, home in config.systems.items():
        if home.load and config.power_unit == "kW":
            load = so_far(home.load)[-max(table[home.load].count(), 24) :]
            if len(load) >= 3 and np.median(load) > 2 * _MOST_TYPICAL_LOAD_KW:
                message = f"a typical load of {np.median(load):.0f} kW looks like watts"
                problems.append((name, Problem(source, message, "Give kW, as in the history", place(home.load))))
        if home.soc and (soc := so_far(home.soc)).max(initial=0) <= 1 and len(np.unique(soc)) > 20:
            message = "it stays between 0 and 1, so it is not in percent"
            problems.append((name, Problem(source, message, "Convert it to percent", place(home.soc))))
    return problems


def signs_and_units(rows: Rows, systems: Collection[str], source: str) -> Iterator[Problem]:
    def reversed_sign(column: str | None, why: str) -> Problem:
        remedy = f'Add "{column}" to the list `reversed` in the configuration, or take it off if it is there'
        return Problem(source, f"its sign is reversed: {why}", remedy, place(column or ""))

    grids = []
    for name in systems:
        home, soc = rows.config.systems[name], rows.soc_pct(name)
        wrong = [c for c in (home.pv, home.load) if c and peak(-rows.raw(c)) > max(peak(rows.raw(c)), IDLE_KW)]
        yield from (reversed_sign(column, "PV and load are positive") for column in wrong)
        if home.soc and not 1.5 < peak(soc) <= 105:
            message = f"it reaches {peak(soc):g}, so it is not in percent"
            yield Problem(source, message, "Convert it to percent", place(home.soc))
        if home.load and np.nanmedian(rows.raw(home.load)) > _MOST_TYPICAL_LOAD_KW and rows.config.power_unit == "kW":
            message = f"a typical load of {np.nanmedian(rows.raw(home.load)):.0f} kW looks like watts"
            yield Problem(source, message, 'Set power_unit = "W" in the configuration', place(home.load))
        most_kw = {c: peak(np.abs(rows.raw(c))) for c in (home.pv, home.load, home.battery, home.grid) if c}
        usual_kw = max(most_kw[home.load], 2) if home.load else np.inf
        for column in (large := [c for c, most in most_kw.items() if most > 100 * usual_kw]):
            message = f"it reaches {most_kw[column]:.0f} kW, which looks like watts beside the home's load"
            yield Problem(source, message, "Give all power columns in one unit", place(column))
        if wrong or large:
            continue
        battery = rows.raw(home.battery)
        if _correlation(battery, soc - lag(soc) if home.soc else rows.surplus_kw(name)) < -0.3:
            battery = -battery
            yield reversed_sign(home.battery, "charging must be positive")
        needed = (battery if home.battery else 0) - rows.surplus_kw(name)
        grids.append(rows.raw(home.grid))
        if _correlation(grids[-1], needed) < -0.3:
            grids[-1] = -grids[-1]
            yield reversed_sign(home.grid, "import must be positive")
        elif home.soc and not home.battery and _correlation(rows.battery_kw(name), soc - lag(soc)) < -0.5:
            message = "it is reversed: it falls while the meters show the battery charging"
            yield Problem(source, message, "Give the charge that is left, in percent", place(home.soc))
    if grids and _correlation(rows.raw(rows.config.grid), np.sum(grids, axis=0)) < -0.3:
        yield reversed_sign(rows.config.grid, "import must be positive")


def _correlation(one: Floats, other: Floats) -> float:
    return float(pd.DataFrame({"one": one, "other": other}).corr().iloc[0, 1])
