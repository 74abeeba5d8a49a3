"""A battery takes its home's surplus and covers its deficit, up to a power limit."""

from typing import ClassVar, Literal, Self

import numpy as np

from gridlens.community.alarms.capacity import Gauge, require_battery
from gridlens.community.alarms.mechanism import Evidence, Mechanism, Part, StandDown, percent
from gridlens.community.alarms.response import Response
from gridlens.community.alarms.rows import IDLE_KW, Rows, lag, trailing
from gridlens.grid.model import Flags, Floats

_LIMITS = (0.87, 0.75, 0.6, 0.45, 0.3, 0.15)
_FLOWS = (0.75, 0.4)


class Dispatch(Mechanism):
    """One-sided, and only on rows where a neighbour's surplus or fault cannot take from the flow.

    Homes that share may meter only the public grid, and then what a neighbour takes passes for the battery's own
    intake. Without a battery power column, their charging is therefore read `by_gauge`, from the state of charge.
    """

    name: Literal["dispatch"] = "dispatch"
    system: str
    gauge: Gauge
    range_pct: tuple[float, float]
    by_gauge: bool
    charge: Response | None = None
    discharge: Response | None = None

    title = "The battery works at its usual rate"
    part: ClassVar[Part] = "battery"
    quantity = "Battery power when much is asked of it"
    cost = "passed the battery by"
    ladder = tuple(share - 1 for share in (*_LIMITS, *_FLOWS))
    row_cap = 4.2
    threshold = 12.0
    min_noise = 0.025

    @classmethod
    def fit(cls, rows: Rows, system: str) -> Self:
        require_battery(rows, system)
        if not rows.config.systems[system].load:
            raise StandDown("it needs the column `load`")
        low, high = range_pct = rows.soc_range_pct(system)
        soc = rows.soc_pct(system)
        inside = (np.minimum(soc, lag(soc)) > low + 2) & (np.maximum(soc, lag(soc)) < high - 10)
        gauge = Gauge.fit(rows, system, inside)
        by_gauge = rows.config.shares_surplus and not rows.config.systems[system].battery and sum(gauge.weights[:2]) > 0
        return cls(system=system, gauge=gauge, range_pct=range_pct, by_gauge=by_gauge)._with_responses(rows)

    def evidence(self, rows: Rows) -> Evidence:
        demand, flow = self._judged(rows)
        expected = self.flow_kw(demand)
        changed = [*(self.flow_kw(demand, share) for share in _LIMITS), *(share * expected for share in _FLOWS)]
        scatter = np.where(demand[:, 0] > 0, *(side.scatter if side else 0 for side in (self.charge, self.discharge)))
        rounding_kw = np.where(demand[:, 0] > 0, 0.4 / sum(self.gauge.weights[:2]), 0) if self.by_gauge else 0
        magnitude = np.hypot(expected * np.maximum(scatter, self.min_noise), rounding_kw) / self.min_noise
        residual = np.minimum(np.sign(demand[:, 0]) * flow - expected, self.min_noise * magnitude)
        return Evidence(residual, magnitude, np.column_stack(changed) - expected[:, None])

    def compare(self, rows: Rows, suspect: str | None) -> tuple[Floats, Floats]:
        demand, flow = self._judged(rows)
        expected = self.flow_kw(demand)
        observed = np.minimum(np.sign(demand[:, 0]) * flow, expected)
        taxing = expected >= 0.9 * np.fmax.reduce(trailing(observed, 2 * rows.per_day), axis=1)
        return np.where(taxing, expected, np.nan), np.where(taxing, observed, np.nan)

    def size(self, expected: Floats, observed: Floats) -> float:
        """Where most was asked, which is where a lowered limit shows in full."""
        most = expected >= 0.85 * expected.max(initial=0)
        return super().size(expected[most], observed[most])

    def summary(self, size: float, suspect: str | None) -> str:
        return f"the battery works at {percent(max(1 + size, 0))} of its usual rate when much is asked of it"

    def accepted(self, rows: Rows) -> Self:
        return self.fit(rows, self.system)

    def _with_responses(self, rows: Rows) -> Self:
        demand, flow = self._judged(rows)
        rated_kw = rows.config.systems[self.system].power_kw
        now = float(np.clip(self.gauge.weights[0] / sum(self.gauge.weights[:2]), 0, 1)) if self.by_gauge else 1.0
        charge = Response.fit(demand, flow, (now, 1 - now), rated_kw, rough=0.25)
        discharge = Response.fit(-demand, -flow, (1.0, 0.0), rated_kw, rough=0.5)  # appliances spike
        if not (charge or discharge):
            raise StandDown("the battery does not follow the home's surplus, or was too little used")
        return self.model_copy(update={"charge": charge, "discharge": discharge})

    def tolerance(self, rows: Rows, strangeness: Floats) -> Floats:
        """Most of the scatter, because it is skewed: demand that varies within a row only ever lowers the flow."""
        return np.full(len(rows), 0.7 * self.min_noise)

    def flow_kw(self, demand_kw: Floats, limit_share: float = 1.0) -> Floats:
        charge, discharge = (
            response.flow_kw(side * demand_kw, limit_share) if response else np.nan
            for side, response in ((1, self.charge), (-1, self.discharge))
        )
        return np.where(demand_kw[:, 0] > 0, charge, discharge)

    def _judged(self, rows: Rows) -> tuple[Floats, Floats]:
        """Demand in two successive rows, NaN where nothing can be judged, and the flow. Charging is positive."""
        demand, flow = self._by_meters(rows)
        if not self.by_gauge:
            return np.column_stack([demand, demand]), flow
        soc, surplus = rows.soc_pct(self.system), rows.surplus_kw(self.system)
        rise, asked = soc - lag(soc), np.minimum(surplus, lag(surplus)) > 0.1
        # A battery that lately stalled well up its range has been given a ceiling there.
        stalls = np.where(asked & (surplus > 0.5) & (rise <= 0) & (soc > 50), soc, np.nan)
        ceiling = np.fmin(np.fmin.reduce(trailing(stalls, 2 * rows.per_day + 2), axis=1), self.range_pct[1])
        moving = (rise >= 1) & (soc + 0.5 * rise < ceiling - 2) & (soc < self.range_pct[1] - 10)
        # A gauge that sticks while the meters see the battery work is no slow battery.
        dead = (
            self._frozen(rows) & (np.abs(rows.battery_kw(self.system)) < 0.2 * surplus) & (soc < self.range_pct[1] - 10)
        )
        charging, draining = asked & (moving | dead), np.where(demand < 0, demand, np.nan)
        both = np.column_stack([np.where(charging, values, draining) for values in (surplus, lag(surplus))])
        return both, np.where(charging, rise / sum(self.gauge.weights[:2]), flow)

    def _by_meters(self, rows: Rows) -> tuple[Floats, Floats]:
        """Of the row before: only now is it clear that the battery did not stop at a new reserve or ceiling."""
        soc, surplus, flow = rows.soc_pct(self.system), rows.surplus_kw(self.system), rows.battery_kw(self.system)
        demand, side = lag(surplus), np.sign(lag(surplus))
        goes_on = side * flow > 2 * IDLE_KW + 0.03 * np.abs(surplus)
        goes_on |= (side * surplus < 0.1) & (side * lag(flow) > 5 * IDLE_KW) & (np.abs(lag(soc) - 50) < 25)
        charging = (demand > 0.1) & (lag(soc) < self.range_pct[1] - 10) & (goes_on | self._frozen(rows))
        alone = lag(rows.may_receive(self.system)) == 0
        discharging = (demand < -0.1) & (lag(soc) > self.range_pct[0] + 5) & goes_on & alone
        return np.where((charging | discharging) & self._gauge_agrees(rows), demand, np.nan), lag(flow)

    def _frozen(self, rows: Rows) -> Flags:
        """A timer or a ceiling holds a battery still for hours, but not for a day and a night."""
        return np.ptp(trailing(rows.soc_pct(self.system), rows.per_day + 1), axis=1) <= 1

    def _gauge_agrees(self, rows: Rows) -> Flags:
        """The state of charge must bear the meters out, or a wrong meter would pass for a slow battery."""
        soc, rise = rows.soc_pct(self.system), self.gauge.rise_pct(rows, self.system)
        predicted = rise + lag(rise)
        return np.abs(soc - lag(soc, 2) - predicted) < 2 + 0.25 * np.abs(predicted)
