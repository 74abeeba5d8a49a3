"""A battery's state of charge moves in step with the energy that passes through it."""

from typing import ClassVar, Literal, Self

import numpy as np

from gridlens.community.alarms.mechanism import Evidence, Mechanism, Part, StandDown, Stored, change, percent, require
from gridlens.community.alarms.robust import regress, spread
from gridlens.community.alarms.rows import IDLE_KW, Rows, lag
from gridlens.grid.model import Flags, Floats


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
        if not spread(rise - inputs @ weights) < 0.5 * spread(rise):
            raise StandDown("the state of charge does not follow the battery's power in the history")
        return cls(weights=tuple(weights))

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

    title = "The battery holds its usual energy"
    part: ClassVar[Part] = "battery"
    quantity = "Discharge that the fall in charge should give, and gave"
    cost = "not stored"
    ladder = (-0.045, -0.09, -0.18, -0.3)
    row_cap = 1.5

    @classmethod
    def fit(cls, rows: Rows, system: str) -> Self:
        require_battery(rows, system)
        range_pct = rows.soc_range_pct(system)
        gauge = Gauge.fit(rows, system, _discharging(rows, system, range_pct))
        if sum(gauge.weights[2:4]) <= 0:
            raise StandDown("the state of charge does not fall while the battery discharges")
        model = cls(system=system, gauge=gauge, range_pct=range_pct)
        return model.accepted(rows)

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
        factor = 1 + (change(*self.compare(rows, None)) or 0.0)
        return self.model_copy(update={"gauge": Gauge(weights=tuple(np.divide(self.gauge.weights, factor)))})

    def tolerance(self, rows: Rows, strangeness: Floats) -> Floats:
        return 0.04 * strangeness


def _discharging(rows: Rows, system: str, range_pct: tuple[float, float]) -> Flags:
    flow, soc = rows.battery_kw(system), rows.soc_pct(system)
    draining = flow < -2 * IDLE_KW
    if not rows.config.systems[system].battery:
        draining &= ~rows.may_receive(system) & (np.abs(rows.kw(system, "grid")) < 0.3 * -flow)
    return draining & (lag(draining * 1.0) == 1) & (lag(soc) < range_pct[1] - 2) & (soc > range_pct[0] + 2)
