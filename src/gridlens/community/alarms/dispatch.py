"""A battery takes its home's surplus and covers its deficit, up to a power limit."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat

from gridlens.community.alarms.capacity import Gauge, require_battery
from gridlens.community.alarms.mechanism import Evidence, Kind, Mechanism, Part, StandDown, Stored, percent
from gridlens.community.alarms.rows import IDLE_KW, Rows, lag, trailing
from gridlens.grid.model import Flags, Floats

_LIMITS = (0.75, 0.55, 0.35, 0.15)
_FLOWS = (0.75, 0.4)


class Response(Stored):
    """Flow against demand in one direction. The knee is soft because demand varies within a row.

    Where the history never reached the limit, `limit_kw` is the most that the battery was seen to do.
    """

    limit_kw: PositiveFloat
    sharpness: PositiveFloat
    gain: float
    scatter: float = 0.0
    """Relative, and large where appliances pass the limit for part of a row."""

    @classmethod
    def fit(cls, demand_kw: Floats, flow_kw: Floats, rated_kw: float | None) -> Self | None:
        """None where the battery does not follow demand."""
        if len(demand_kw) < 25:
            return None
        followed = np.minimum(flow_kw, demand_kw)
        most_kw = min(float(np.sort(followed)[-3]), rated_kw or np.inf)
        gain = float(np.median((followed / demand_kw)[demand_kw <= np.median(demand_kw)]))
        if most_kw < 5 * IDLE_KW or gain < 0.7:
            return None
        candidates = [
            cls(limit_kw=most_kw * share, sharpness=sharpness, gain=gain)
            for share in np.arange(1, 0.6, -0.025)
            for sharpness in (100, 16, 8, 5, 3, 2)
        ]
        best = min(candidates, key=lambda response: (np.abs(response.flow_kw(demand_kw) - followed) ** 1.5).sum())
        expected = best.flow_kw(demand_kw)
        if np.mean(flow_kw < 0.6 * expected) > 0.04:
            return None
        shortfall = np.maximum(expected - flow_kw, 0)
        return best.model_copy(update={"scatter": float(np.sqrt(2 * (shortfall**2).sum() / (expected**2).sum()))})

    def flow_kw(self, demand_kw: Floats, limit_share: float = 1.0) -> Floats:
        demand, limit = np.maximum(self.gain * demand_kw, 0), limit_share * self.limit_kw
        low, high = np.minimum(demand, limit), np.maximum(demand, limit)
        return low * (1 + (low / high) ** self.sharpness) ** (-1 / self.sharpness)


class Dispatch(Mechanism):
    """One-sided, and only on rows where a neighbour's surplus or fault can add to the flow but not take from it.

    A row is judged one row later, once it is clear that the battery had not stopped at a reserve or a ceiling.
    """

    name: Literal["dispatch"] = "dispatch"
    system: str
    gauge: Gauge
    range_pct: tuple[float, float]
    charge: Response | None = None
    discharge: Response | None = None

    title = "The battery charges and discharges at its usual rate"
    part: ClassVar[Part] = "battery"
    quantity = "Battery power when much is asked of it"
    cost = "passed the battery by"
    ladder = tuple(share - 1 for share in (*_LIMITS, *_FLOWS))
    row_cap = 3.5
    threshold = 12.0
    min_noise = 0.04

    @classmethod
    def fit(cls, rows: Rows, system: str) -> Self:
        require_battery(rows, system)
        if not rows.config.systems[system].load:
            raise StandDown("it needs the column `load`")
        low, high = range_pct = rows.soc_range_pct(system)
        soc = rows.soc_pct(system)
        inside = (np.minimum(soc, lag(soc)) > low + 2) & (np.maximum(soc, lag(soc)) < high - 2)
        model = cls(system=system, gauge=Gauge.fit(rows, system, inside), range_pct=range_pct)
        demand, flow = model._judged(rows)
        rated_kw = rows.config.systems[system].power_kw
        charge, discharge = (
            Response.fit(side * demand[side * demand > 0], side * flow[side * demand > 0], rated_kw) for side in (1, -1)
        )
        if not (charge or discharge):
            raise StandDown("the battery does not follow the home's surplus in the history, or was too little used")
        return model.model_copy(update={"charge": charge, "discharge": discharge})

    def evidence(self, rows: Rows) -> Evidence:
        demand, flow = self._judged(rows)
        expected = self._flow_kw(demand)
        changed = [*(self._flow_kw(demand, share) for share in _LIMITS), *(share * expected for share in _FLOWS)]
        residual = np.minimum(np.sign(demand) * flow - expected, 0.05 * expected)
        scatter = np.where(demand > 0, *(side.scatter if side else 0 for side in (self.charge, self.discharge)))
        magnitude = expected * np.maximum(scatter / self.min_noise, 1)
        return Evidence(residual, magnitude, np.column_stack(changed) - expected[:, None])

    def compare(self, rows: Rows, suspect: str | None) -> tuple[Floats, Floats]:
        demand, flow = self._judged(rows)
        expected = self._flow_kw(demand)
        observed = np.minimum(np.sign(demand) * flow, expected)
        recent_most = np.fmax.reduce(trailing(observed, 2 * rows.per_day), axis=1)
        expected = np.where(expected >= 0.9 * recent_most, expected, np.nan)
        return expected, np.where(np.isnan(expected), np.nan, observed)

    def summary(self, size: float, suspect: str | None) -> str:
        return f"the battery works at {percent(max(1 + size, 0))} of its usual rate when much is asked of it"

    def accepted(self, rows: Rows) -> Self:
        fresh = self.fit(rows, self.system)
        return fresh.model_copy(update={"range_pct": self.range_pct})

    def _flow_kw(self, demand_kw: Floats, limit_share: float = 1.0) -> Floats:
        charge, discharge = (
            response.flow_kw(side * demand_kw, limit_share) if response else np.nan
            for side, response in ((1, self.charge), (-1, self.discharge))
        )
        return np.where(demand_kw > 0, charge, discharge)

    def _judged(self, rows: Rows) -> tuple[Floats, Floats]:
        """Demand and flow of the row before, charging positive. Demand is NaN where that row cannot be judged."""
        soc, surplus, flow = rows.soc_pct(self.system), rows.surplus_kw(self.system), rows.battery_kw(self.system)
        demand = lag(surplus)
        goes_on = np.sign(demand) * flow > 2 * IDLE_KW + 0.03 * np.abs(surplus)
        frozen = np.ptp(trailing(soc, rows.per_day + 1), axis=1) <= 1
        charging = (demand > 0.1) & (lag(soc) < self.range_pct[1] - 10) & (goes_on | frozen)
        alone = lag(rows.may_receive(self.system) * 1.0) == 0
        discharging = (demand < -0.1) & (lag(soc) > self.range_pct[0] + 5) & goes_on & alone
        return np.where((charging | discharging) & self._gauge_agrees(rows), demand, np.nan), lag(flow)

    def _gauge_agrees(self, rows: Rows) -> Flags:
        """The state of charge must bear the meters out, or a wrong meter would pass for a slow battery."""
        soc, rise = rows.soc_pct(self.system), self.gauge.rise_pct(rows, self.system)
        predicted = rise + lag(rise)
        return np.abs(soc - lag(soc, 2) - predicted) < 2 + 0.25 * np.abs(predicted)


class Reserve(Mechanism):
    """A battery that stops above its usual reserve has most likely been told to, so this is a change and no fault."""

    name: Literal["reserve"] = "reserve"
    system: str
    reserve_pct: float

    title = "The battery discharges down to its usual reserve"
    kind: ClassVar[Kind] = "change"
    part: ClassVar[Part] = "battery"
    quantity = "Discharge above the usual reserve"
    cost = "drawn from the grid instead"
    ladder = (-1.0,)
    min_noise = 0.1

    @classmethod
    def fit(cls, rows: Rows, system: str) -> Self:
        require_battery(rows, system)
        model = cls(system=system, reserve_pct=rows.soc_range_pct(system)[0])
        expected, observed = model.compare(rows, None)
        if np.isfinite(observed).sum() < 40 or (observed == 0).sum() > 0.03 * np.isfinite(observed).sum():
            raise StandDown("the battery keeps no steady reserve in the history")
        return model

    def evidence(self, rows: Rows) -> Evidence:
        expected, observed = self.compare(rows, None)
        # Discharging well above the reserve says nothing about where it now lies.
        telling = (observed == 0) | (rows.soc_pct(self.system) < self.reserve_pct + 12)
        return Evidence(np.where(telling, observed - expected, np.nan), expected, -expected[:, None])

    def compare(self, rows: Rows, suspect: str | None) -> tuple[Floats, Floats]:
        soc, deficit = rows.soc_pct(self.system), -rows.surplus_kw(self.system)
        asked = (deficit > 0.15) & (lag(soc) > self.reserve_pct + 8) & ~rows.may_receive(self.system)
        expected = np.where(asked, deficit, np.nan)
        resting = (soc >= lag(soc)) & (-rows.battery_kw(self.system) < 0.1 * deficit)
        return expected, expected * ~resting

    def summary(self, size: float, suspect: str | None) -> str:
        return (
            f"the battery rests above its usual reserve of {self.reserve_pct:.0f} % while the home imports; "
            "if no setting was changed, it has stopped"
        )

    def accepted(self, rows: Rows) -> Self:
        return self.model_copy(update={"reserve_pct": rows.soc_range_pct(self.system)[0]})
