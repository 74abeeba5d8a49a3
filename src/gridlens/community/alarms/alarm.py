"""An alarm, and how its size, cost and evidence are worked out."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from gridlens.community.alarms.mechanism import Kind, Mechanism, Part, change
from gridlens.community.alarms.rows import Rows


@dataclass(frozen=True, slots=True)
class Alarm:
    """What was raised at `time`, from the rows up to then. `system` is None for the community's own sensors.

    `size` (relative, negative for a loss), the energies and `summary` follow the alarm for as long as it lasts.
    `evidence` holds daily means of what was expected and observed, from two weeks before the onset.
    """

    time: pd.Timestamp
    kind: Kind
    system: str | None
    component: Part
    onset: pd.Timestamp
    cleared: pd.Timestamp | None
    summary: str
    column: str | None = None
    size: float | None = None
    energy_kwh: float | None = None
    evidence: dict[str, Any] = field(default_factory=dict, repr=False)
    energy_lost_kwh: float | None = None

    @property
    def id(self) -> str:
        """From what was raised and when, so it is the same in a batch, in a watch and after a restart."""
        column = self.column if self.kind == "no_data" else None  # A fault's suspect may yet change.
        raised = [self.time.isoformat(), self.kind, self.system, self.component, column]
        return hashlib.sha256(json.dumps(raised).encode()).hexdigest()[:16]

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> Self:
        times = {key: document[key] and pd.Timestamp(document[key]) for key in ("time", "onset", "cleared")}
        return cls(**{key: value for key, value in (document | times).items() if key != "id"})

    def to_dict(self) -> dict[str, Any]:
        values = {"id": self.id} | {item.name: getattr(self, item.name) for item in fields(self)}
        return {key: value.isoformat() if isinstance(value, pd.Timestamp) else value for key, value in values.items()}


def measure(mechanism: Mechanism, suspect: str | None, rows: Rows, during: slice) -> dict[str, Any]:
    """The fields of an alarm that depend on the rows `during` which it held. Its size is that of their last third."""
    expected, observed = mechanism.compare(rows, suspect)
    judged = np.flatnonzero(np.isfinite(expected + observed)[during]) + during.start
    latest = judged[-max(len(judged) // 3, 30) :]
    size = mechanism.size(expected[latest], observed[latest])
    energy_kwh = abs((change(expected[judged], observed[judged]) or 0.0) * np.nansum(expected[during])) * rows.step_h
    pairs = pd.DataFrame({"expected": expected, "observed": observed}, index=rows.time).dropna()
    daily = pairs.groupby(pairs.index.date).mean().round(4)
    evidence = {"check": mechanism.title, "quantity": mechanism.quantity, "cost": mechanism.cost}
    return {
        "summary": mechanism.summary(size, suspect),
        "size": round(size, 4),
        "energy_kwh": round(float(energy_kwh), 1),
        "evidence": evidence | {"day": [day.isoformat() for day in daily.index]} | daily.to_dict("list"),
    }
