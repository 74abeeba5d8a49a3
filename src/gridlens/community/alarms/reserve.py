"""A battery discharges down to the same reserve every night that asks it to."""

from typing import ClassVar, Literal, Self

import numpy as np

from gridlens.community.alarms.capacity import require_battery
from gridlens.community.alarms.mechanism import Evidence, Kind, Mechanism, Part, StandDown
from gridlens.community.alarms.rows import Rows, lag
from gridlens.grid.model import Floats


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
    row_cap = 0.6
    min_noise = 0.1

    @classmethod
    def fit(cls, rows: Rows, system: str) -> Self:
        require_battery(rows, system)
        model = cls(system=system, reserve_pct=rows.soc_range_pct(system)[0])
        observed = model.compare(rows, None)[1]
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
