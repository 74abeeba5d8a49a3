"""What each check could and could not have seen, so that no alarm never stands for no look."""

from dataclasses import dataclass
from typing import Literal

from gridlens.community.alarms.guard import Guard
from gridlens.community.alarms.mechanism import Part
from gridlens.community.alarms.watch import Watch


@dataclass(frozen=True, slots=True)
class Coverage:
    """`smallest_change` is the least relative change that the rows so far would, on average, have shown."""

    system: str | None
    component: Part
    check: str
    state: Literal["watching", "not observable yet", "paused", "stood down"]
    smallest_change: float | None = None
    reason: str | None = None


def coverage(guard: Guard, watch: Watch) -> list[Coverage]:
    found, muted = [], watch.muted()
    for index, check in enumerate(guard.checks):
        what = (check.mechanism.system, check.mechanism.part, check.mechanism.title)
        if index in muted:
            found.append(Coverage(*what, "paused", reason="an open fault would mislead it"))
        elif (size := watch.smallest_visible(index)) is None:
            reason = "too few rows so far in which a change would show, or none in a season that the history covers"
            found.append(Coverage(*what, "not observable yet", reason=reason))
        else:
            found.append(Coverage(*what, "watching", round(size, 3)))
    found += [
        Coverage(item.system, item.part, item.title, "stood down", reason=item.reason) for item in guard.unchecked
    ]
    order = {name: place for place, name in enumerate([*guard.config.systems, None])}
    return sorted(found, key=lambda item: (order.get(item.system, 0), item.component))
