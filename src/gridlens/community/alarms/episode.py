"""An alarm while it lasts, and after."""

from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from gridlens.community.alarms.alarm import Alarm
from gridlens.community.alarms.mechanism import Kind, Part

Subject = tuple[Kind, str | None, Part, str | None]
"""Kind, home, part, and for missing data the column. A subject has one open alarm at a time."""


@dataclass
class Episode:
    """`witnesses` maps each check or sensor that holds it open to the columns that it suspects."""

    subject: Subject
    time: pd.Timestamp
    onset: int
    witnesses: dict[int, list[str]] = field(default_factory=dict)
    closed: Alarm | None = None

    def state(self) -> dict[str, Any]:
        return {
            "subject": self.subject,
            "time": self.time.isoformat(),
            "onset": self.onset,
            "witnesses": list(self.witnesses.items()),
            "closed": self.closed and self.closed.to_dict(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        closed = state["closed"] and Alarm.from_dict(state["closed"])
        subject: Any = tuple(state["subject"])
        return cls(subject, pd.Timestamp(state["time"]), state["onset"], dict(state["witnesses"]), closed)
