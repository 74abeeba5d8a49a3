"""A battery's state of charge moves in step with the energy that passes through it."""

from typing import ClassVar, Literal, Self

import numpy as np

from gridlens.community.alarms.mechanism import Evidence, Mechanism, Part, StandDown, Stored, percent, require
from gridlens.community.alarms.robust import regress, spread
from gridlens.community.alarms.rows import IDLE_KW, Rows, lag
from gridlens.grid.model import Flags, Floats

_AGEING_PER_YEAR = 0.01


class Gauge(Stored):
    """Points of charge per kW of charging and discharging, in this row and the last, and a standing loss.

    The two rows let it serve a state of charge that is logged at the start of an interval, at its end, or as a mean.
    """

    weights: tuple[float, float, float, float, float]

    @classmethod
    def fit(cls, rows: Rows, system: str, usable: Flags) -> Self:
        inputs, soc = cls._inputs(rows, system), rows.soc_pct(system)
        rise = soc - lag(soc)
        usable = usable & np.isfinite(inputs.sum(axis=1) + rise)
        require(usable, 40, "rows in which the battery works")
        inputs, rise = inputs[usable], rise[usable]
        rated_kwh = rows.config.systems[system].capacity_kwh
        per_kw = (
            100 * rows.step_h / rated_kwh if rated_kwh else spread(rise) / max(spread(inputs[:, :4].sum(1) / 2), 1e-3)
        )
        weights = regress(inputs, rise, [per_kw / 2] * 4 + [0], [per_kw + 1e-3] * 4 + [0.1])
        if not np.median(np.abs(rise - inputs @ weights)) < 0.4 * np.median(np.abs(rise)):
            raise StandDown("the state of charge does not follow the battery's power in the history")
        return cls(weights=tuple(weights))

    @property
    def points_per_kw(self) -> tuple[float, float]:
        """In one step, while charging and while discharging."""
        return sum(self.weights[:2]), sum(self.weights[2:4])

    def rise_pct(self, rows: Rows, system: str) -> Floats:
        return (self._inputs(rows, system) * self.weights).sum(axis=1)

    @staticmethod
    def _inputs(rows: Rows, system: str) -> Floats:
        flow = rows.battery_kw(system)
        sides = [np.maximum(flow, 0), np.minimum(flow, 0)]
        return np.column_stack([sides[0], lag(sides[0]), sides[1], lag(sides[1]), np.ones(len(rows))])


def require_battery(rows: Rows, system: str) -> None:
    home = rows.config.systems[system]
    if not (home.soc and (home.battery or (home.grid and home.load))):
        raise StandDown("it needs `soc`, with `battery` or with `grid` and `load`")


class Capacity(Mechanism):
    """Judged while discharging, when no PV reading and no neighbour's surplus is involved."""

    name: Literal["capacity"] = "capacity"
    system: str
    gauge: Gauge
    range_pct: tuple[float, float]
    last_day: float = 0.0
    wander: float = 0.0
    """How far the capacity moved between weeks of the history, beyond noise. Real gauges do, with temperature."""

    title = "The battery holds its usual energy"
    part: ClassVar[Part] = "battery"
    quantity = "Discharge that the fall in charge should give, and gave"
    cost = "not stored"
    ladder = (-0.04, -0.08, -0.15, -0.3)
    row_cap = 2.0
    min_persistence = 0.7  # what the gauge's rounding adds to one row, it takes from the next

    @classmethod
    def fit(cls, rows: Rows, system: str) -> Self:
        require_battery(rows, system)
        range_pct = rows.soc_range_pct(system)
        gauge = Gauge.fit(rows, system, _discharging(rows, system, range_pct))
        if sum(gauge.weights[2:4]) <= 0:
            raise StandDown("the state of charge does not fall while the battery discharges")
        model = cls(system=system, gauge=gauge, range_pct=range_pct)
        model = model.accepted(rows)
        return model.model_copy(update={"wander": _wander(*model.compare(rows, None), rows.day)})

    def evidence(self, rows: Rows) -> Evidence:
        held, delivered = self.compare(rows, None)
        return Evidence(held - delivered, delivered, np.outer(delivered, 1 / (1 + self.sizes) - 1))

    def compare(self, rows: Rows, suspect: str | None) -> tuple[Floats, Floats]:
        soc, per_kw = rows.soc_pct(self.system), sum(self.gauge.weights[2:4])
        usable = _discharging(rows, self.system, self.range_pct)
        held = np.where(usable | (soc < lag(soc)), (lag(soc) - soc) / per_kw, np.nan)
        return held, np.where(usable, -self.gauge.rise_pct(rows, self.system) / per_kw, np.nan)

    def summary(self, size: float, suspect: str | None) -> str:
        return f"the battery holds {percent(size)} less energy than it did"

    def accepted(self, rows: Rows) -> Self:
        held, delivered = self.compare(rows, None)
        require(np.isfinite(held + delivered), 15, "rows in which the battery discharges")
        factor = max(1 + self.size(held, delivered), 0.01)
        gauge = Gauge(weights=tuple(np.divide(self.gauge.weights, factor)))
        return self.model_copy(update={"gauge": gauge, "last_day": float(rows.day[-1])})

    def tolerance(self, rows: Rows, strangeness: Floats) -> Floats:
        ageing = _AGEING_PER_YEAR * np.maximum(rows.day - self.last_day, 0) / 365
        return 0.05 * strangeness + 2.5 * self.wander + ageing


def _wander(held: Floats, delivered: Floats, day: Floats) -> float:
    """Noise differs between alternate days of a fortnight as much as between fortnights; a real change does not."""
    known = np.isfinite(held + delivered)
    half = ((day[known] - day[0]) // 14 * 2 + day[known] // 1 % 2).astype(int)
    sums = [
        np.bincount(half, values[known], 2 * (half.max(initial=0) // 2 + 1)).reshape(-1, 2)
        for values in (held, delivered)
    ]
    enough = sums[0].min(axis=1) > 0.3 * sums[0].mean()
    if enough.sum() < 3:
        return 0.0
    gains = sums[1][enough] / sums[0][enough]
    return float(np.sqrt(max(gains.mean(axis=1).var(ddof=1) - np.mean(np.diff(gains) ** 2) / 4, 0)))


def _discharging(rows: Rows, system: str, range_pct: tuple[float, float]) -> Flags:
    flow, soc = rows.battery_kw(system), rows.soc_pct(system)
    draining = flow < -2 * IDLE_KW
    if not rows.config.systems[system].battery:
        draining &= ~rows.may_receive(system) & (np.abs(rows.kw(system, "grid")) < 0.3 * -flow)
    return draining & (lag(draining) == 1) & (lag(soc) < range_pct[1] - 2) & (soc > range_pct[0] + 2)
