"""What can be wrong with a history that is meant to be healthy."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from gridlens.community.alarms.balance import Balance
from gridlens.community.alarms.check import Check
from gridlens.community.alarms.mechanism import change, percent
from gridlens.community.alarms.robust import peak
from gridlens.community.alarms.rows import IDLE_KW, Rows, lag, trailing
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats

MIN_DAYS = 28
ADVISED_DAYS = 60


def vet(rows: Rows, systems: Collection[str], source: str) -> list[str]:
    """Refuse a history that cannot be learned from, with all its problems at once. Returns warnings."""
    own = [column for name in systems for column in rows.config.systems[name].channels.values()]
    columns = [*own, *rows.config.weather, *([rows.config.grid] if rows.config.grid else [])]
    days = {column: np.isfinite(rows.raw(column)).sum() * rows.step_h / 24 for column in columns}
    remedy = f"Give {MIN_DAYS} days at the least, and better {ADVISED_DAYS} or more"
    if (most := max(days.values())) < MIN_DAYS:
        raise InputError(Problem(source, f"too little history: {int(most)} days of data", remedy))
    problems = [
        Problem(source, f"too little history: {int(count)} days of data", f"{remedy}, or leave it out", _place(column))
        for column, count in days.items()
        if count < MIN_DAYS
    ]
    problems = problems or [*_constant(rows, columns, source)] or [*_signs_and_units(rows, systems, source)]
    if problems:
        raise InputError(*problems)
    short = [f"The history has {int(most)} days of data. With under {ADVISED_DAYS}, checks are less sensitive."]
    return [*(short if most < 0.95 * ADVISED_DAYS else []), *_stuck_spells(rows, columns)]


def drifts(rows: Rows, checks: Sequence[Check]) -> list[str]:
    """Warnings for the parts whose last fifth of the history differs from the first by more than they scatter."""
    found: dict[tuple[str | None, str], str] = {}
    for check in checks:
        mechanism = check.mechanism
        if mechanism.kind != "fault" or mechanism.daily:
            continue
        column = rows.config.systems[mechanism.system].grid if mechanism.system else rows.config.grid
        expected, observed = mechanism.compare(rows, column)
        judged = np.flatnonzero(np.isfinite(expected + observed))
        if len(judged) < 100:
            continue
        levels = np.array([change(expected[part], observed[part]) or 0.0 for part in np.array_split(judged, 10)])
        drift, scatter = levels[-2:].mean() - levels[:2].mean(), 1.05 * np.median(np.abs(np.diff(levels)))
        if abs(drift) > max(5 * scatter, 1.5 * np.abs(mechanism.sizes).min()):
            part = "the meters" if isinstance(mechanism, Balance) else f"the {mechanism.part}"
            found.setdefault(
                (mechanism.system, part),
                f"The history already drifts in {part} of {mechanism.system or 'the community'}: by {percent(drift)} "
                f'from start to end, in the check "{mechanism.title}". Fit on a healthy period, or the drift is '
                "taken as normal.",
            )
    return list(found.values())


def _place(column: str) -> str:
    return f"column {column!r}"


def _constant(rows: Rows, columns: Sequence[str], source: str) -> Iterator[Problem]:
    for column in columns:
        if (value := np.nanmin(rows.raw(column))) == np.nanmax(rows.raw(column)):
            remedy = "Repair the sensor, or leave the column out of the configuration"
            yield Problem(source, f"it is stuck at {value:g} throughout", remedy, _place(column))


def _stuck_spells(rows: Rows, columns: Sequence[str]) -> Iterator[str]:
    gauges = {home.soc for home in rows.config.systems.values()}
    for column in columns:
        stuck = trailing(rows.repeats(column), max(rows.per_day, 3)).min(axis=1) == 1
        if stuck.any() and column not in gauges:
            day = rows.time[stuck.argmax()] - pd.Timedelta(days=1)
            yield f"{column} is stuck at one value for a day or more from {day:%Y-%m-%d}. The alarms skip such rows."


def _signs_and_units(rows: Rows, systems: Collection[str], source: str) -> Iterator[Problem]:
    def reversed_sign(column: str | None, why: str) -> Problem:
        remedy = f'Add "{column}" to the list `reversed` in the configuration, or take it off if it is there'
        return Problem(source, f"its sign is reversed: {why}", remedy, _place(column or ""))

    grids = []
    for name in systems:
        home, soc = rows.config.systems[name], rows.soc_pct(name)
        wrong = [c for c in (home.pv, home.load) if c and peak(-rows.raw(c)) > max(peak(rows.raw(c)), IDLE_KW)]
        yield from (reversed_sign(column, "PV and load are positive") for column in wrong)
        if home.soc and not 1.5 < peak(soc) <= 105:
            message = f"it reaches {peak(soc):g}, so it is not in percent"
            yield Problem(source, message, "Convert it to percent", _place(home.soc))
        if home.load and np.nanmedian(rows.raw(home.load)) > 60 and rows.config.power_unit == "kW":
            message = f"a typical load of {np.nanmedian(rows.raw(home.load)):.0f} kW looks like watts"
            yield Problem(source, message, 'Set power_unit = "W" in the configuration', _place(home.load))
        if wrong:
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
    if grids and _correlation(rows.raw(rows.config.grid), np.sum(grids, axis=0)) < -0.3:
        yield reversed_sign(rows.config.grid, "import must be positive")


def _correlation(one: Floats, other: Floats) -> float:
    return float(pd.DataFrame({"one": one, "other": other}).corr().iloc[0, 1])
