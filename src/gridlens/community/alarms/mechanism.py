"""What every part's model offers: evidence for or against a ladder of changes."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from gridlens.community.alarms.rows import Rows
from gridlens.community.config import CommunityConfig
from gridlens.grid.model import Flags, Floats

Kind = Literal["fault", "change", "no_data"]
Part = Literal["pv", "battery", "meter", "load"]
PART_OF: dict[str, Part] = {"pv": "pv", "load": "meter", "battery": "battery", "soc": "battery", "grid": "meter"}
"""The part to look at when a channel reads wrong."""


class StandDown(Exception):
    """A mechanism's premise does not hold on this history. The message says why."""


class Stored(BaseModel):
    """Fitted state, which is saved as JSON and validated when it is read."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True, slots=True)
class Evidence:
    """Per row: the residual (NaN where the row cannot be judged), and the magnitude with which its noise grows.

    `shifts` has a column for each change on the ladder: the residual that this change would cause.
    """

    residual: Floats
    magnitude: Floats
    shifts: Floats


class Mechanism(Stored):
    """The model of one part of one home, or of the community where `system` is None."""

    system: str | None

    title: ClassVar[str]
    kind: ClassVar[Kind] = "fault"
    part: ClassVar[Part]
    quantity: ClassVar[str]
    """What `compare` returns, for an axis label."""
    cost: ClassVar[str]
    """What the energy of an alarm means."""
    ladder: ClassVar[tuple[float, ...]]
    """The relative changes that are tested. A change of half the smallest is tolerated."""
    row_cap: ClassVar[float] = 2.0
    """The most that one row can add to a log-likelihood ratio."""
    threshold: ClassVar[float] = 14.0
    min_noise: ClassVar[float] = 0.01
    """Relative; a channel that an inverter computes from the others has no noise of its own."""
    min_persistence: ClassVar[float] = 1.0
    daily: ClassVar[bool] = False

    def evidence(self, rows: Rows) -> Evidence:
        expected, observed = self.compare(rows, None)
        return Evidence(observed - expected, expected, np.outer(expected, self.ladder))

    def compare(self, rows: Rows, suspect: str | None) -> tuple[Floats, Floats]:
        """Expected and observed power, in kW. The observed is NaN where the row cannot be judged."""
        raise NotImplementedError

    def size(self, expected: Floats, observed: Floats) -> float:
        """The relative change that these rows of `compare` show."""
        return change(expected, observed) or 0.0

    def summary(self, size: float, suspect: str | None) -> str:
        raise NotImplementedError

    def reads(self, config: CommunityConfig) -> set[str]:
        """The columns whose errors would mislead it."""
        return set(config.systems[self.system].channels.values()) if self.system else set()

    def accepted(self, rows: Rows) -> Self:
        """The same model, with its level taken from `rows`."""
        return self

    @property
    def sizes(self) -> Floats:
        """The relative change behind each column of `Evidence.shifts`."""
        return np.array(self.ladder)

    def tolerance(self, rows: Rows, strangeness: Floats) -> Floats:
        """The error allowed for, as a share of each row's magnitude.

        `strangeness` is 0 in the history's seasons and 1 far from them.
        """
        return 0 * strangeness


def change(expected: Floats, observed: Floats) -> float | None:
    """The relative change over all rows that can be judged."""
    known = np.isfinite(expected + observed)
    return float(observed[known].sum() / total - 1) if (total := expected[known].sum()) > 0 else None


def require(usable: Flags, count: int, what: str) -> None:
    if usable.sum() < count:
        raise StandDown(f"there are too few {what}")


def percent(share: float) -> str:
    """
    >>> percent(-0.021), percent(0.58)
    ('2.1 %', '58 %')
    """
    return f"{100 * abs(share):.{int(abs(share) < 0.095)}f} %"
