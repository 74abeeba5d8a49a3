"""What the meters measured beside what the model expects, before and after a repair."""

from dataclasses import dataclass, field

import numpy as np

from gridlens.detect.cleaning import SERIES_STEPS
from gridlens.detect.consequences.operation import Operation, Rows, mean_of_known
from gridlens.grid.model import Flags, Floats, Ints

SHOWN_STEPS = 96
_ALIKE = 0.7
_MOST_METERS = 8


@dataclass(frozen=True, eq=False)
class Comparison:
    """The mean voltage at the `buses` over `time`; or, from a snapshot, the voltage at each. NaN is unknown.

    `repaired_volt` is None for a finding with no repair, and `modelled_volt` too on a bus that the model leaves dead.
    With `offset_counts`, a constant gap to the measured voltage is part of the misfit, not the meters' calibration.
    """

    buses: Ints
    time: np.ndarray
    measured_volt: Floats
    modelled_volt: Floats | None = None
    repaired_volt: Floats | None = None
    offset_counts: bool = field(default=False, kw_only=True)

    @property
    def by_bus(self) -> bool:
        return len(self.time) == 1

    @property
    def gaps_volt(self) -> list[Floats]:
        """Measured less expected: before the repair, and after it."""
        return [self.measured_volt - volt for volt in (self.modelled_volt, self.repaired_volt) if volt is not None]

    @property
    def misfits_volt(self) -> list[float]:
        """The root mean square of each gap."""
        gaps = [gap[~np.isnan(gap)] for gap in self.gaps_volt]
        return [float(np.sqrt(np.mean(gap**2)) if self.offset_counts else gap.std()) for gap in gaps]


def window(around: int, steps: int) -> Ints:
    """The columns to show; only that one where there are too few for a curve."""
    if steps < SERIES_STEPS:
        return np.array([around])
    start = max(0, min(around - SHOWN_STEPS // 2, steps - SHOWN_STEPS))
    return np.arange(start, min(start + SHOWN_STEPS, steps))


def most_affected(effect_volt: Floats) -> Flags:
    """The meter whose voltage changes most, and those that change much as it does. In a snapshot, the first few."""
    effect_volt = np.nan_to_num(effect_volt)
    size = (effect_volt**2).sum(axis=1)
    if effect_volt.shape[1] == 1:
        return np.isin(np.arange(len(size)), np.argsort(-size.round(9), kind="stable")[:_MOST_METERS])
    return effect_volt @ effect_volt[size.argmax()] >= _ALIKE * size.max()


def expected(state: Operation, shown: Rows, others: Rows) -> Floats:
    """Meter by instant, levelled on the `others` in each area: so no wiring is judged on a supply fitted to another."""
    return state.shown_by(shown) + state.shortfall(others)[np.searchsorted(state.buses, shown.bus)]


def comparison(shown: Rows, time: np.ndarray, *expected_volt: Floats, offset_counts: bool = False) -> Comparison | None:
    """From meters by instant. None if nothing was measured."""
    curves = np.stack([shown.values, *expected_volt])
    unknown = np.isnan(curves).any(axis=0)
    if unknown.all():
        return None
    by_bus = len(time) == 1
    lines = [curve[:, 0] if by_bus else mean_of_known(np.where(unknown, np.nan, curve)) for curve in curves]
    return Comparison(shown.bus, time, *lines, offset_counts=offset_counts or by_bus)
