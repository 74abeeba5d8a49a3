"""The community report. It has no plotly figure, so that it stays small enough to mail."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from gridlens.community.urgency import alarm_rank
from gridlens.community.vin.change import Spell
from gridlens.report.community_alarm import PARTS, alarm_charts, steps_on_site
from gridlens.report.community_network import network_over_time
from gridlens.report.community_timeline import timeline
from gridlens.report.page import render

Row = dict[str, Any]

_KINDS = {"fault": ("Fault", "bad"), "no_data": ("No data", "doubt"), "change": ("Change", "")}
_MOST_ROWS = 12
_MOST_CLOSE_UPS = 30


def community_report(document: Row, spells: Sequence[Spell], behaviour: Callable[[Row], pd.DataFrame | None]) -> str:
    """`document` is the content of alarms.json, and `behaviour` gives that of one of its alarms."""
    alarms = [
        alarm
        | dict(zip(("state", "tone"), _KINDS[alarm["kind"]], strict=True))
        | {"number": number, "subject": _subject(alarm)}
        | {"steps": steps_on_site(alarm)}
        | {"charts": alarm_charts(alarm, behaviour(alarm) if number <= _MOST_CLOSE_UPS else None)}
        for number, alarm in enumerate(sorted(document["alarms"], key=alarm_rank), 1)
    ]
    open_alarms = [alarm for alarm in alarms if not alarm["cleared"]]
    faulty = next((alarm["system"] for alarm in open_alarms if alarm["kind"] == "fault"), None)
    return render(
        "community.html",
        **document | {"alarms": alarms},
        parts=PARTS,
        homes=_homes(document["systems"], open_alarms, document["checks"]),
        alike=_alike(document["checks"]),
        timeline=timeline(document, alarms) if document["period"] else None,
        network=network_over_time(document["vin"], spells, faulty) if document["vin"]["edges"] else None,
    )


def _subject(alarm: Row) -> str:
    whole_home = alarm["kind"] == "no_data" and not alarm["column"]
    return f"{alarm['system'] or 'Community'}: {'All data' if whole_home else PARTS[alarm['component']]}"


def _homes(systems: list[str], open_alarms: list[Row], checks: list[Row]) -> list[tuple[list[str | None], Any]]:
    """Names, and the state of each of their parts. Among many homes, the worst come first and equal ones share a row.

    None names the community's own sensors.
    """
    own_alarms, own_checks = _by_home(open_alarms), _by_home(checks)
    rows = [
        (name, tuple(_state(part, own_alarms[name], own_checks[name]) for part in PARTS))
        for name in [*systems, *[None] * bool(own_alarms[None] or own_checks[None])]
    ]
    if len(systems) <= _MOST_ROWS:
        return [([name], cells) for name, cells in rows]
    alike = defaultdict(list)
    for name, cells in sorted(rows, key=lambda row: min((a["number"] for a in own_alarms[row[0]]), default=1e9)):
        alike[cells, name is None].append(name)
    return [(names, cells) for (cells, _), names in alike.items()]


def _by_home(rows: list[Row]) -> dict[str | None, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row["system"]].append(row)
    return found


def _state(part: str, alarms: list[Row], checks: list[Row]) -> tuple[str, str, str | None]:
    """The text, tone and link of one part of a home."""
    states = {check["state"] for check in checks if check["component"] == part}
    silent = [alarm for alarm in alarms if alarm["kind"] == "no_data"]
    for alarm in alarms:
        if alarm["component"] == part or (states and alarm in silent and not alarm["column"]):
            return alarm["state"], alarm["tone"], f"#alarm-{alarm['id']}"
    if not states:
        return "", "", None
    if "watching" not in states:
        return "Stood down" if states == {"stood down"} else "Could not look", "unknown", "#checks"
    return ("OK", "good", None) if states == {"watching"} and not silent else ("OK in part", "good partly", "#checks")


def _alike(checks: list[Row]) -> list[list[Row]]:
    """The checks that differ only in their home and their sensitivity; those that could not look come first."""
    groups = defaultdict(list)
    for check in checks:
        groups[check["state"] == "watching", check["check"], check["state"], check["reason"] or ""].append(check)
    return [groups[key] for key in sorted(groups)]
