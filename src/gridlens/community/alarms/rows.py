"""Telemetry on a regular step, as the mechanisms see it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from gridlens.community.alarms.robust import peak
from gridlens.community.config import CommunityConfig
from gridlens.grid.model import Flags, Floats

LOOKBACK = pd.Timedelta(hours=72)
"""No mechanism looks further back, which is why rows fed one by one give the same alarms as a batch."""

IDLE_KW = 0.02


def lag(values: Floats | Flags, steps: int = 1) -> Floats:
    """
    >>> lag(np.array([1.0, 2.0, 3.0])).tolist()
    [nan, 1.0, 2.0]
    """
    return np.concatenate([np.full(steps, np.nan), values], dtype=np.float64)[: len(values)]


def trailing(values: Floats | Flags, steps: int) -> Floats:
    """For each row, the last `steps` values."""
    return sliding_window_view(np.concatenate([np.full(steps - 1, np.nan), values]), steps)


@dataclass(frozen=True, eq=False)
class Rows:
    """`time` is the start of each step, in UTC and without gaps. NaN is unknown."""

    time: pd.DatetimeIndex
    step: pd.Timedelta
    columns: dict[str, Floats]
    config: CommunityConfig
    _fresh: dict[str | None, Floats] = field(default_factory=dict, init=False, repr=False)
    _held: dict[tuple[str, ...], Flags] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, table: pd.DataFrame, step: pd.Timedelta, config: CommunityConfig) -> Self:
        return cls(table.index, step, dict(zip(table.columns, table.to_numpy(float).T, strict=True)), config)

    def __len__(self) -> int:
        return len(self.time)

    def only(self, keep: Flags) -> "Rows":
        """The same times, with all other rows unknown."""
        columns = {name: np.where(keep, values, np.nan) for name, values in self.columns.items()}
        return Rows(self.time, self.step, columns, self.config)

    def raw(self, column: str | None) -> Floats:
        return self.columns[column] if column in self.columns else np.full(len(self), np.nan)

    def repeats(self, column: str | None) -> Flags:
        """A live sensor hardly ever gives the same mean twice, unless it reads zero."""
        values = self.raw(column)
        return (np.abs(values - lag(values)) < 1e-9) & (np.abs(values) > IDLE_KW)

    def fresh(self, column: str | None) -> Floats:
        """A power or an irradiance, without repeats, so that a stuck sensor accuses nothing."""
        if column not in self._fresh:
            self._fresh[column] = np.where(self.repeats(column) | self.held(column), np.nan, self.raw(column))
            self._fresh[column].flags.writeable = False
        return self._fresh[column]

    def held(self, column: str | None) -> Flags:
        """Where this column's whole home repeats its last row, as a logger does that pads an outage, zeros included."""
        if (columns := self._home_columns.get(column, ())) not in self._held:
            same = [np.abs(self.raw(name) - lag(self.raw(name))) < 1e-9 for name in columns]
            self._held[columns] = np.logical_and.reduce(same) if same else np.zeros(len(self), bool)
        return self._held[columns]

    def kw(self, system: str, channel: str) -> Floats:
        return self.fresh(getattr(self.config.systems[system], channel))

    def soc_pct(self, system: str) -> Floats:
        return self.raw(self.config.systems[system].soc)

    def soc_range_pct(self, system: str) -> tuple[float, float]:
        """Where the battery stops: its reserve and its top."""
        return -peak(-self.soc_pct(system)), peak(self.soc_pct(system))

    def surplus_kw(self, system: str) -> Floats:
        pv = self.kw(system, "pv") if self.config.systems[system].pv else 0.0
        return pv - self.kw(system, "load")

    def battery_kw(self, system: str) -> Floats:
        """Measured, or else what the home's other meters leave over."""
        if column := self.config.systems[system].battery:
            return self.raw(column)
        return self.kw(system, "grid") + self.surplus_kw(system)

    def may_receive(self, system: str) -> Flags:
        """Whether a neighbour may have had surplus to share. Where one is silent, daylight is enough."""
        spare, unknown = self._spare
        return spare | (unknown & ~(self.kw(system, "pv") < IDLE_KW))

    def daily_mean(self, values: Floats) -> Floats:
        """The day's mean on the last row of each day that is nearly complete, and NaN on all other rows."""
        day = trailing(values, self.per_day)
        count = np.isfinite(day).sum(axis=1)
        complete = self._ends_day & (count >= 0.8 * self.per_day)
        return np.where(complete, np.nansum(day, axis=1) / np.maximum(count, 1), np.nan)

    @property
    def step_h(self) -> float:
        return self.step / pd.Timedelta(hours=1)

    @property
    def per_day(self) -> int:
        return max(1, round(24 / self.step_h))

    @cached_property
    def day(self) -> Floats:
        """Days since 1970, at the middle of each step."""
        return self.time.as_unit("s").asi8 / 86400 + self.step_h / 48

    @cached_property
    def may_share(self) -> Flags:
        """Whether energy may have passed between homes: some have surplus, and not all are full and exporting."""
        done = [(self.surplus_kw(name) > 0) & ~(lag(self.soc_pct(name)) < 99) for name in self.config.systems]
        return np.logical_or(*self._spare) & ~np.all(done, axis=0)

    @cached_property
    def _home_columns(self) -> dict[str | None, tuple[str, ...]]:
        """By column, for the homes that have enough of them to tell an outage from a steady hour."""
        homes = (tuple(home.channels.values()) for home in self.config.systems.values() if home.load)
        return {column: columns for columns in homes if len(columns) > 2 for column in columns}

    @cached_property
    def _ends_day(self) -> Flags:
        return np.floor(self.day + self.step_h / 24) > np.floor(self.day)

    @cached_property
    def _spare(self) -> tuple[Flags, Flags]:
        names = [name for name, home in self.config.systems.items() if home.pv and self.config.shares_surplus]
        surplus = np.array([self.surplus_kw(name) for name in names]).reshape(len(names), len(self))
        dark = np.array([self.kw(name, "pv") < IDLE_KW for name in names], bool).reshape(surplus.shape)
        return ((surplus > -IDLE_KW) & ~dark).any(axis=0), (np.isnan(surplus) & ~dark).any(axis=0)
