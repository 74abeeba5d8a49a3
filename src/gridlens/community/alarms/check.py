"""A mechanism as a sequential test, with the noise and the thresholds that held-out history calls for."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from gridlens.community.alarms.balance import HomeBalance, MeterSum
from gridlens.community.alarms.capacity import Capacity
from gridlens.community.alarms.dispatch import Dispatch
from gridlens.community.alarms.habit import Habit
from gridlens.community.alarms.mechanism import Evidence, StandDown, Stored, require
from gridlens.community.alarms.reserve import Reserve
from gridlens.community.alarms.robust import spread
from gridlens.community.alarms.rows import Rows
from gridlens.community.alarms.solar import PvNeighbours, PvOutage, PvWeather
from gridlens.grid.model import Floats, Ints

AnyMechanism = HomeBalance | MeterSum | Capacity | Dispatch | Reserve | PvWeather | PvNeighbours | PvOutage | Habit
_HEADROOM = 1.6


class Check(Stored):
    """One CUSUM for each change on the mechanism's ladder. A threshold of None: history itself wanders that much."""

    mechanism: Annotated[AnyMechanism, Field(discriminator="name")]
    noise_floor: PositiveFloat
    noise_share: NonNegativeFloat
    persistence: PositiveFloat
    """How much more the noise adds up over days than independent noise would."""
    weeks_seen: tuple[int, ...] = Field(min_length=1)
    thresholds: tuple[PositiveFloat | None, ...]

    @model_validator(mode="after")
    def _has_a_threshold_per_change(self) -> Self:
        if len(self.thresholds) != len(self.mechanism.sizes):
            raise ValueError("thresholds and changes differ in number")
        return self

    @classmethod
    def calibrate(cls, mechanism: AnyMechanism, held_out: Evidence, rows: Rows) -> Self:
        known = np.isfinite(held_out.residual + held_out.magnitude)
        require(known, 0 if mechanism.kind == "change" and not mechanism.daily else 20, "rows that it can judge")
        floor, share = _noise(held_out.residual[known], held_out.magnitude[known], mechanism.min_noise)
        z = np.clip(held_out.residual / np.hypot(floor, share * held_out.magnitude), -3, 3)[known]
        block = (rows.day[known] // (7 if mechanism.daily else 3)).astype(int)
        check = cls(
            mechanism=mechanism,
            noise_floor=floor,
            noise_share=share,
            persistence=max(_persistence(z * np.sign(held_out.shifts[known, 0]), block), mechanism.min_persistence),
            weeks_seen=tuple(np.unique(_week(rows)[known if known.any() else slice(None)]).tolist()),
            thresholds=(mechanism.threshold,) * len(mechanism.sizes),
        )
        total = np.cumsum(check.weigh(held_out, rows)[0][known], axis=0)
        level = total - np.minimum(np.minimum.accumulate(total, axis=0), 0)
        steady = (level > mechanism.threshold).sum(axis=0) <= 0.15 * len(level)
        if not steady.any():
            raise StandDown("it varies too much in the history")
        limits = np.maximum(mechanism.threshold, _HEADROOM * level.max(axis=0, initial=0)).tolist()
        return check.model_copy(
            update={"thresholds": tuple(h if ok else None for h, ok in zip(limits, steady, strict=True))}
        )

    def noise(self, evidence: Evidence) -> Floats:
        return np.hypot(self.noise_floor, self.noise_share * evidence.magnitude)

    def _slack(self, rows: Rows) -> Floats:
        """The error allowed for on each row, which grows with the distance from the seasons in the history."""
        apart = np.abs((np.arange(53)[:, None] - np.array(self.weeks_seen) + 26) % 52 - 26).min(axis=1)
        return self.mechanism.tolerance(rows, np.sqrt(np.clip((apart - 1) / 12, 0, 1))[_week(rows)])

    def weigh(self, evidence: Evidence, rows: Rows) -> tuple[Floats, Floats]:
        """Rows by changes: the capped log-likelihood ratio of change against none, and its mean under the change."""
        noise = self.noise(evidence)[:, None]
        shift = evidence.shifts / noise
        allowed = (self._slack(rows) * evidence.magnitude)[:, None] / noise
        excess = np.sign(shift) * evidence.residual[:, None] / noise - np.abs(shift) / 2 - allowed
        weight, cap = np.abs(shift) / self.persistence**2, self.mechanism.row_cap
        ratio = np.clip(weight * np.clip(excess, -3, 3 + np.abs(shift)), -cap, cap)
        power = np.clip(weight * (np.abs(shift) / 2 - allowed), 0, cap)
        return np.nan_to_num(ratio), np.where(np.isnan(ratio), 0, power)


def _week(rows: Rows) -> Ints:
    return (rows.day % 365.2425 // 7).astype(int)


def _noise(residual: Floats, magnitude: Floats, least_share: float) -> tuple[float, float]:
    """The floor and the share in `noise² = floor² + (share · magnitude)²`."""
    from scipy.optimize import nnls

    if len(residual) < 20:
        return 0.01, least_share
    groups = np.array_split(np.argsort(magnitude), min(5, len(residual) // 20))
    typical = np.array([np.sqrt(np.mean(magnitude[group] ** 2)) for group in groups])
    variance = np.array([spread(residual[group]) ** 2 + 1e-8 for group in groups])
    inputs = np.column_stack([np.ones(len(groups)), typical**2]) / variance[:, None]
    floor, share = np.sqrt(nnls(inputs, np.ones(len(groups)))[0])
    return max(float(floor), 0.5 * least_share * float(np.median(typical)), 1e-3), max(float(share), least_share)


def _persistence(z: Floats, block: Ints) -> float:
    if not z.any():
        return 1.0
    sums = np.bincount(block - block[0], z)
    return float(np.sqrt((sums**2).sum() / (z**2).sum() * min(np.mean(z**2) * 1.5, 1)))
