"""Where the work on one area stands."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from gridlens.detect.anomalies import Anomaly
from gridlens.detect.evidence import Evidence
from gridlens.detect.phases import PhaseFit
from gridlens.detect.situation import Correction
from gridlens.detect.verdict import Verdict
from gridlens.grid.area import Area


class Stage(IntEnum):
    BORDERS = 0
    LINES = 1
    UNEXPLAINED = 2
    DONE = 3


@dataclass(frozen=True, eq=False)
class Skipped:
    """An area that could not be checked."""

    area: Area
    reason: str
    remedy: str


@dataclass(eq=False)
class Docket:
    """`corrections` are those that the area's readings led to. `spikes` counts the instants that were left out."""

    area: Area
    corrections: list[Correction] = field(default_factory=list)
    stage: Stage = Stage.BORDERS
    evidence: Evidence | None = None
    phases: PhaseFit | None = None
    rephasings: int = 0
    spikes: int = 0
    unexplained_sd: float = 0.0
    changed_at: np.datetime64 | None = None
    anomaly: Anomaly | None = None
    before_change: Correction | None = None
    result: Verdict | Skipped | None = None
    first_anomalies: list[Anomaly] = field(default_factory=list)

    @property
    def stray_voltage(self) -> float:
        """How clearly some meters follow another supply; nothing where an unknown current is the likelier cause."""
        voltage = max((anomaly.log_ratio for anomaly in self.first_anomalies if anomaly.kind == "voltage"), default=0.0)
        return voltage if all(0.9 * anomaly.log_ratio < voltage for anomaly in self.first_anomalies) else 0.0

    def turn(self) -> tuple[Stage, float]:
        return self.stage, -self.stray_voltage
