"""Everything that the alarms have learned about a community, and the ways in which it can be revised."""

from collections.abc import Collection
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from gridlens.community.alarms.balance import Balance, MeterSum
from gridlens.community.alarms.check import Check
from gridlens.community.alarms.drift import drifts
from gridlens.community.alarms.fit import Unchecked, fit_checks
from gridlens.community.alarms.history import vet
from gridlens.community.alarms.mechanism import PART_OF, Part, StandDown, Stored
from gridlens.community.alarms.rows import Rows
from gridlens.community.config import CommunityConfig
from gridlens.errors import InputError, Problem
from gridlens.progress import Progress, silent

MIN_ACCEPT_DAYS = 7


class Guard(Stored):
    """`gains` corrects the columns whose sensors were accepted as reading differently now."""

    config: CommunityConfig
    columns: tuple[str, ...] = ()
    """Those of the history, for a configuration that names none."""
    step_s: PositiveFloat
    checks: tuple[Check, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    gains: dict[str, PositiveFloat] = Field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _knows_every_home(self) -> Self:
        if any(check.mechanism.system not in (None, *self.config.systems) for check in self.checks):
            raise ValueError("a check belongs to no home")
        return self

    @property
    def step(self) -> pd.Timedelta:
        return pd.Timedelta(seconds=self.step_s)

    def corrected(self, table: pd.DataFrame) -> pd.DataFrame:
        return table * [self.gains.get(column, 1.0) for column in table] if self.gains else table

    def learned(self, steps: pd.DataFrame, systems: Collection[str], source: str, progress: Progress = silent) -> Self:
        """With the checks of these homes, and of the community's meter, fitted on healthy `steps`."""
        rows = Rows.of(self.corrected(steps), self.step, self.config)
        notes = vet(rows, systems, source)
        checks, unchecked = fit_checks(rows, systems, progress)
        notes = [*self.notes, *notes, *drifts(rows, checks)]
        return (
            self._without(*systems)._with(checks, unchecked).model_copy(update={"notes": tuple(dict.fromkeys(notes))})
        )

    def left_by(self, system: str) -> Self:
        """The community's meter may or may not still include the home, so its check stands down."""
        columns = self.config.systems[system].channels.values()
        config = self.config.model_dump()
        del config["systems"][system]
        config["reversed"] = [column for column in config["reversed"] if column not in columns]
        config["layers"] = [kept for layer in config["layers"] if (kept := [c for c in layer if c not in columns])]
        reason = f"{system} has left; accept the community's meter on a week of rows since then"
        waiting = [Unchecked(system=None, part="meter", title=MeterSum.title, reason=reason)] * bool(self.config.grid)
        gains = {column: gain for column, gain in self.gains.items() if column not in columns}
        remaining = self._without(system)._with([], waiting)
        return remaining.model_copy(update={"config": CommunityConfig(**config), "gains": gains})

    def accepted(self, steps: pd.DataFrame, system: str | None, part: Part, source: str) -> Self:
        """With the level of one part taken from `steps`. Its noise, its seasons and all other parts stay."""
        rows = Rows.of(self.corrected(steps), self.step, self.config)
        remedy = f"Give {MIN_ACCEPT_DAYS} days or more since the change, in which the part was at work"
        channels = self.config.systems[system].channels if system else {"grid": self.config.grid or ""}
        columns = [column for channel, column in channels.items() if part in (channel, PART_OF[channel])]
        if not columns:
            raise InputError(Problem("component", f"{system} has no column for its {part}", "Name another part"))
        if steps[columns].count().min() * rows.step_h < 24 * (MIN_ACCEPT_DAYS - 0.5):
            raise InputError(Problem(source, "there are too few rows to learn a new normal from", remedy))
        if system is None:
            return self._without()._with(*fit_checks(rows, []))
        guard = self.model_copy(update={"gains": self.gains | self._sensor_gains(rows, system, part)})
        rows = Rows.of(guard.corrected(steps), self.step, self.config)
        own = [check for check in self.checks if (check.mechanism.system, check.mechanism.part) == (system, part)]
        relearned, lost = [], []
        for check in own:
            try:
                relearned.append(check.model_copy(update={"mechanism": check.mechanism.accepted(rows)}))
            except StandDown as reason:
                why = f"in the rows that were accepted, {reason}; join the home again on more"
                lost.append(Unchecked(system=system, part=part, title=check.mechanism.title, reason=why))
        if lost and not relearned:
            raise InputError(Problem(source, "these rows do not show the part's new normal", remedy))
        others = tuple(check for check in self.checks if check not in own)
        return guard.model_copy(update={"checks": others})._with(relearned, lost)

    def _sensor_gains(self, rows: Rows, system: str, part: Part) -> dict[str, float]:
        """The correction for a sensor of this part that the other meters contradict, if there is one."""
        own = [column for channel, column in self.config.systems[system].channels.items() if PART_OF[channel] == part]
        for check in self.checks:
            balance = check.mechanism
            if isinstance(balance, Balance) and set(own) & set(balance.columns):
                column = balance.suspects(rows, check.noise(balance.evidence(rows)), 0)[0]
                size = balance.size(*balance.compare(rows, column))
                if column in own and abs(size) > np.abs(balance.sizes).min() / 2 and size > -0.9:
                    return {column: self.gains.get(column, 1.0) / (1 + size)}
        return {}

    def _without(self, *systems: str) -> Self:
        checks = tuple(check for check in self.checks if check.mechanism.system not in (None, *systems))
        unchecked = tuple(item for item in self.unchecked if item.system not in (None, *systems))
        return self.model_copy(update={"checks": checks, "unchecked": unchecked})

    def _with(self, checks: list[Check], unchecked: list[Unchecked]) -> Self:
        return self.model_copy(update={"checks": (*self.checks, *checks), "unchecked": (*self.unchecked, *unchecked)})
