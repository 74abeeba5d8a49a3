"""Why an area cannot be judged. "Nothing found" must never stand for that."""

import numpy as np

from gridlens.detect.cleaning import SERIES_STEPS
from gridlens.detect.evidence import MOST_NODES
from gridlens.detect.findings import REPAIRED
from gridlens.detect.residuals import linear_drop_volt
from gridlens.detect.signals import Signals
from gridlens.detect.verdict import Verdict
from gridlens.grid.area import Area
from gridlens.grid.model import Ints

Refusal = tuple[str, str]
"""The reason and the remedy."""

TOO_MANY = (
    "the readings contradict the model in too many places to tell the errors apart",
    "Check that each meter is on its own bus and phase, and its clock",
)
OVERLOADED = (
    "the modelled lines cannot carry the measured power",
    "Check the units of the power, of the lengths and of the impedances",
)

_TOO_LITTLE = "there is too little data to judge: "
_STEPS_IN_A_DAY = 96
_EXACT_VOLT = 0.02
_IMPOSSIBLE_DROP_PU = 0.18
_MOST_SPIKE_SHARE = 0.02


def too_large(area: Area) -> Refusal | None:
    if area.size <= MOST_NODES:
        return None
    return f"the area has {area.size - 1:,} buses, and the limit is {MOST_NODES:,}", "Check its feeders one at a time"


def too_few_readings(area: Area, signals: Signals) -> Refusal | None:
    if not (signals.enough and (area.line >= 0).any()):
        reason = _TOO_LITTLE + "too few instants have power and voltage from several meters"
        return reason, "Give a day or more of power and voltage from at least three meters"
    return None if signals.kva.any() else (_TOO_LITTLE + "all power is zero", "Check the export")


def untrustworthy(verdict: Verdict) -> Refusal | None:
    signals, noise_volt = verdict.evidence.signals, verdict.outcome.hypothesis.fit.noise_volt
    if len(verdict.findings) > max(6, len(signals.meters) / 4):
        return TOO_MANY
    if signals.steps < SERIES_STEPS and signals.angle_rad is None and noise_volt > _EXACT_VOLT:
        return _TOO_LITTLE + f"noisy meters need {SERIES_STEPS} instants or more", "Give a day or more of readings"
    seen = float(np.mean(verdict.visibility.max(axis=0)[verdict.evidence.area.line >= 0]))
    blind = seen < (0.1 if signals.steps < _STEPS_IN_A_DAY else 0.005)
    if blind and not any(finding.probability >= REPAIRED for finding in verdict.findings):
        remedy = "Give more days of readings, from a time when the grid is loaded"
        return _TOO_LITTLE + f"an error would show on {seen:.0%} of the lines", remedy
    return None


def spikes(area: Area, signals: Signals) -> Ints:
    """The columns of the readings with a power that the lines could not carry, if they are too few to be the rule."""
    impossible = np.abs(linear_drop_volt(signals, area)).max(axis=(0, 1)) > _IMPOSSIBLE_DROP_PU * area.rated_volt
    return signals.instants[impossible & (impossible.mean() <= _MOST_SPIKE_SHARE)]
