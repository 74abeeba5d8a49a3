"""Which entries of alarms.json call for action, and which come first."""

from collections.abc import Mapping
from typing import Any

_KINDS = ("fault", "no_data", "change")


def alarm_rank(alarm: Mapping[str, Any]) -> tuple[bool, int, float]:
    """Open before cleared, faults first, and then by the energy lost."""
    return bool(alarm["cleared"]), _KINDS.index(alarm["kind"]), -(alarm["energy_lost_kwh"] or 0)


def needs_action(alarm: Mapping[str, Any]) -> bool:
    return alarm["kind"] != "change" and not alarm["cleared"]
