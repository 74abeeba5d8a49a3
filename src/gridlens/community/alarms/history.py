"""What can be wrong with a history that is meant to be healthy."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from gridlens.community.alarms.plausibility import place, signs_and_units
from gridlens.community.alarms.rows import Rows, trailing
from gridlens.community.alarms.sensors import Sensor
from gridlens.errors import InputError, Problem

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
        Problem(source, f"too little history: {int(count)} days of data", f"{remedy}, or leave it out", place(column))
        for column, count in days.items()
        if count < MIN_DAYS
    ]
    problems = problems or [*_constant(rows, columns, source)] or [*signs_and_units(rows, systems, source)]
    if problems:
        raise InputError(*problems)
    short = [f"The history has {int(most)} days of data. With under {ADVISED_DAYS}, checks are less sensitive."]
    return [*(short if most < 0.95 * ADVISED_DAYS else []), *_stuck_spells(rows, columns)]


def _constant(rows: Rows, columns: Sequence[str], source: str) -> Iterator[Problem]:
    for column in columns:
        if (value := np.nanmin(rows.raw(column))) == np.nanmax(rows.raw(column)):
            remedy = "Repair the sensor, or leave the column out of the configuration"
            yield Problem(source, f"it is stuck at {value:g} throughout", remedy, place(column))


def _stuck_spells(rows: Rows, columns: Sequence[str]) -> Iterator[str]:
    gauges = {home.soc: name for name, home in rows.config.systems.items()}
    for column in columns:
        if column in gauges:
            frozen = Sensor(gauges[column], column, "battery", "frozen").votes(rows) > 0
            if frozen.sum() >= rows.per_day:
                day = rows.time[frozen.argmax()] - pd.Timedelta(days=1)
                yield f"{column} is stuck from {day:%Y-%m-%d} while the battery works. Empty those cells and fit again."
            continue
        stuck = trailing(rows.repeats(column), max(rows.per_day, 3)).min(axis=1) == 1
        if stuck.any():
            day = rows.time[stuck.argmax()] - pd.Timedelta(days=1)
            yield f"{column} is stuck at one value for a day or more from {day:%Y-%m-%d}. The alarms skip such rows."
