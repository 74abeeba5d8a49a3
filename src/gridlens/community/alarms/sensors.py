"""Homes and columns that fall silent, and sensors that stick."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gridlens.community.alarms.mechanism import PART_OF, Part
from gridlens.community.alarms.rows import IDLE_KW, Rows, lag, trailing
from gridlens.community.config import CommunityConfig
from gridlens.grid.model import Flags, Floats

_PATIENCE_H = {"silent": 6, "stuck": 12, "frozen": 3}


def patience(failure: str, step_h: float) -> int:
    """The rows in a run that raise an alarm."""
    return max(2, int(np.ceil(_PATIENCE_H[failure] / step_h)))


@dataclass(frozen=True, slots=True)
class Sensor:
    """A way in which a column can fail to report; or a whole home, where `column` is None."""

    system: str | None
    column: str | None
    part: Part
    failure: Literal["silent", "stuck", "frozen"]

    def votes(self, rows: Rows) -> Floats:
        """1 for each row that has failed, minus infinity for one that works, and 0 for one that cannot tell."""
        values = rows.raw(self.column)
        if self.column is None:
            load = rows.config.home(self.system or "").load
            return np.where(self._home_silent(rows) if self.failure == "silent" else rows.held(load), 1.0, -np.inf)
        if self.failure == "silent":
            return np.where(np.isnan(values), 1.0 * ~self._home_silent(rows), -np.inf)
        moved = np.abs(values - lag(values)) > 1e-9
        failed = rows.repeats(self.column) if self.failure == "stuck" else self._frozen(rows)
        return np.where(moved, -np.inf, failed & ~rows.held(self.column))

    def summary(self) -> str:
        if self.failure == "frozen":
            return f"{self.column} is stuck although the meters show the battery working, unless they are wrong"
        if self.failure == "stuck":
            return f"{self.column or 'every column of the home'} is stuck at one value"
        return f"{self.column or 'the home'} sends no data"

    def _home_silent(self, rows: Rows) -> Flags:
        columns = rows.config.systems[self.system].channels.values() if self.system else rows.config.columns
        return np.all([np.isnan(rows.raw(column)) for column in columns], axis=0)

    def _frozen(self, rows: Rows) -> Flags:
        """A state of charge may rest for weeks, but not while the battery covers most of what the home asks."""
        assert self.system is not None
        exact = ~rows.may_share | bool(rows.config.systems[self.system].battery)
        flow, asked = (
            np.nansum(trailing(np.abs(values) * exact, rows.per_day), axis=1) / rows.per_day
            for values in (rows.battery_kw(self.system), rows.surplus_kw(self.system))
        )
        still = np.ptp(trailing(rows.soc_pct(self.system), rows.per_day), axis=1) == 0
        return still & (flow > np.maximum(0.3 * asked, 5 * IDLE_KW))


def sensors(config: CommunityConfig) -> list[Sensor]:
    found = [Sensor(None, column, "meter", "silent") for column in (*config.weather, config.grid) if column]
    found += [
        Sensor(None, c, "meter", "stuck") for c in (*config.weather, config.grid) if c and "temp" not in c.lower()
    ]
    for name, home in config.systems.items():
        found += [Sensor(name, None, "meter", "silent"), Sensor(name, None, "meter", "stuck")]
        for channel, column in home.channels.items():
            found.append(Sensor(name, column, PART_OF[channel], "silent"))
            if channel != "battery":
                found.append(Sensor(name, column, PART_OF[channel], "frozen" if channel == "soc" else "stuck"))
    return found if config.systems else []
