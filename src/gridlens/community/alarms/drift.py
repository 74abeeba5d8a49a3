"""Parts that already change within a history that is meant to be healthy."""

from collections.abc import Sequence

import numpy as np

from gridlens.community.alarms.balance import Balance
from gridlens.community.alarms.check import Check
from gridlens.community.alarms.dispatch import Dispatch
from gridlens.community.alarms.mechanism import Mechanism, StandDown, change, percent
from gridlens.community.alarms.rows import Rows
from gridlens.community.alarms.solar import PvNeighbours, PvWeather
from gridlens.grid.model import Flags

# Above what a model from the first part of a history errs by in the season of its last part.
_LEAST_PV_LOSS = 0.16
_LEAST_PV_LOSS_UNDER_A_NEW_SUN = 0.25
_LEAST_RATE_LOSS = 0.25


def drifts(rows: Rows, checks: Sequence[Check]) -> list[str]:
    """A warning for each part whose end of the history differs from the start."""
    found: dict[tuple[str | None, str], str] = {}
    position = np.linspace(0, 1, len(rows))
    start = rows.only(position < 0.4)
    for check in checks:
        mechanism = check.mechanism
        part = "the meters" if isinstance(mechanism, Balance) else f"the {mechanism.part}"
        if mechanism.kind != "fault" or mechanism.daily or (mechanism.system, part) in found:
            continue
        if drift := _loss_since_start(mechanism, rows, start, position > 0.7) or _trend(mechanism, rows):
            found[mechanism.system, part] = (
                f"The history already drifts in {part} of {mechanism.system or 'the community'}: by {percent(drift)} "
                f'from start to end, in the check "{mechanism.title}". Fit on a healthy period, or the drift is '
                "taken as normal."
            )
    return list(found.values())


def _trend(mechanism: Mechanism, rows: Rows) -> float | None:
    """The last fifth against the first, if they differ by more than they scatter."""
    column = rows.config.systems[mechanism.system].grid if mechanism.system else rows.config.grid
    expected, observed = mechanism.compare(rows, column)
    judged = np.flatnonzero(np.isfinite(expected + observed))
    if len(judged) < 100:
        return None
    levels = np.array([change(expected[part], observed[part]) or 0.0 for part in np.array_split(judged, 10)])
    drift, scatter = levels[-2:].mean() - levels[:2].mean(), 1.05 * np.median(np.abs(np.diff(levels)))
    return drift if abs(drift) > max(5 * scatter, 1.5 * np.abs(mechanism.sizes).min()) else None


def _loss_since_start(mechanism: Mechanism, rows: Rows, start: Rows, end: Flags) -> float | None:
    """Fitted on all rows, a roof takes a loss for tilt and shade, and a battery for a soft limit. So fit the start."""
    early: Mechanism
    try:
        if isinstance(mechanism, Dispatch):
            early, least = Dispatch.fit(start, mechanism.system), _LEAST_RATE_LOSS
        elif isinstance(mechanism, PvWeather) and not getattr(mechanism, "peers", None):
            early, least = PvWeather.fit(start, mechanism.system, mechanism.light), _LEAST_PV_LOSS
        else:
            return None
    except StandDown:
        return None
    expected, observed = early.compare(rows, None)
    late = np.isfinite(expected + observed) & end
    if isinstance(early, PvWeather):
        familiar = late & np.isin(early.light.sky(rows).patch, list(early.roof.shade))
        if familiar.sum() >= 50:
            late = familiar
        else:
            least = _LEAST_PV_LOSS_UNDER_A_NEW_SUN * (1.5 if isinstance(mechanism, PvNeighbours) else 1)
    size = early.size(expected[late], observed[late]) if late.sum() >= 25 else 0.0
    return size if size < -least else None
