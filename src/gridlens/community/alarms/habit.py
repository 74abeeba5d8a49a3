"""A household's daily consumption, against what it used in the same season."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from gridlens.community.alarms.mechanism import Evidence, Kind, Mechanism, Part, percent, require
from gridlens.community.alarms.robust import regress
from gridlens.community.alarms.rows import IDLE_KW, Rows
from gridlens.community.config import CommunityConfig
from gridlens.grid.model import Floats

_YEAR_DAYS = 365.2425
_KNOTS = np.arange(73) * _YEAR_DAYS / 73
_SMOOTHING_DAYS = 8.0


class Habit(Mechanism):
    """In logarithms: a smooth curve through the year, plus the effects of cold and of hot days."""

    name: Literal["habit"] = "habit"
    system: str
    season: Annotated[tuple[float, ...], Field(min_length=len(_KNOTS), max_length=len(_KNOTS))]
    temperature: str | None
    per_degree: tuple[float, float]

    title = "The household uses its usual energy"
    kind: ClassVar[Kind] = "change"
    part: ClassVar[Part] = "load"
    quantity = "Mean load"
    cost = "of difference"
    ladder = (0.3, 0.7, -0.45)
    row_cap = 1.0
    threshold = 8.0
    min_noise = 0.05
    daily = True

    @classmethod
    def fit(cls, rows: Rows, system: str, temperature: str | None) -> Self:
        load_kw, degrees = rows.daily_mean(rows.kw(system, "load")), _degrees(rows, temperature)
        usable = load_kw > IDLE_KW
        require(usable, 14, "whole days of load")
        day, level, degrees = rows.day[usable], np.log(load_kw[usable]), degrees[usable]
        nearby = _nearby(day, day)
        per_degree = regress(degrees - nearby @ degrees, level - nearby @ level, [0, 0], 0.02)
        season = _nearby(_KNOTS, day) @ (level - degrees @ per_degree)
        return cls(system=system, season=tuple(season), temperature=temperature, per_degree=tuple(per_degree))

    def evidence(self, rows: Rows) -> Evidence:
        expected, observed = self.compare(rows, None)
        residual = np.log(np.maximum(observed, IDLE_KW) / expected)
        return Evidence(residual, np.ones(len(rows)), np.tile(np.log1p(self.ladder), (len(rows), 1)))

    def compare(self, rows: Rows, suspect: str | None) -> tuple[Floats, Floats]:
        level = np.interp(rows.day, _KNOTS, self.season, period=_YEAR_DAYS)
        level += (_degrees(rows, self.temperature) * self.per_degree).sum(axis=1)
        return np.exp(level), rows.daily_mean(rows.kw(self.system, "load"))

    def summary(self, size: float, suspect: str | None) -> str:
        return f"the household uses {percent(size)} {'more' if size > 0 else 'less'} than usual for the season"

    def reads(self, config: CommunityConfig) -> set[str]:
        return {config.systems[self.system].load or ""}

    def accepted(self, rows: Rows) -> Self:
        shift = np.log(max(1 + self.size(*self.compare(rows, None)), 0.01))
        return self.model_copy(update={"season": tuple((np.array(self.season) + shift).tolist())})

    def tolerance(self, rows: Rows, strangeness: Floats) -> Floats:
        return 0.9 * strangeness


def _degrees(rows: Rows, temperature: str | None) -> Floats:
    """Heating and cooling degrees, on the last row of each day."""
    mean_c = rows.daily_mean(rows.raw(temperature))
    return np.nan_to_num(np.clip(np.column_stack([15 - mean_c, mean_c - 22]), 0, 35))


def _nearby(at: Floats, day: Floats) -> Floats:
    """Weights that average the days around each of `at`, and all days where none is near."""
    apart = (at[:, None] - day + _YEAR_DAYS / 2) % _YEAR_DAYS - _YEAR_DAYS / 2
    weights = np.exp(-0.5 * (apart / _SMOOTHING_DAYS) ** 2) + 0.1 / len(day)
    return weights / weights.sum(axis=1, keepdims=True)
