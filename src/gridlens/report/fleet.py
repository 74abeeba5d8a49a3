"""The report of `fleet`. Its tables are data that the browser filters and pages, so it opens quickly at any size."""

from collections import Counter
from statistics import mean
from typing import Any

from gridlens.report.page import render
from gridlens.report.text import percent

_LIKELY = 0.5
_ALARM_BADGES = {"fault": ["fault", "bad"], "no_data": ["no data", "doubt"], "change": ["change", ""]}

Row = dict[str, Any]


def fleet_page(document: dict[str, Any]) -> str:
    """`document` is the content of fleet.json."""
    members, findings = document["members"], document["findings"]
    areas, communities = ([row for row in members if row["kind"] == kind] for kind in ("area", "community"))
    likely = Counter(finding["member"] for finding in findings if finding["probability"] >= _LIKELY)
    return render(
        "fleet.html",
        **{key: document[key] for key in ("time", "findings", "alarms", "gone")},
        folder=document["source"],
        areas=areas,
        communities=communities,
        likely=likely,
        open_alarms=sum(row["open_alarms"] for row in communities),
        statuses=Counter(row["status"] for row in members),
        seen={kind: mean(row[f"{kind}_visibility"] for row in areas) for kind in ("reroute", "impedance") if areas},
        rows={
            "findings": [_finding(rank, finding) for rank, finding in enumerate(findings, 1)],
            "alarms": list(map(_alarm, document["alarms"])),
            "gaps": _gaps(members),
            "areas": [_area(row, likely[row["name"]]) for row in sorted(areas, key=lambda row: -likely[row["name"]])],
            "communities": [
                [_link(row["name"]), row["open_alarms"], f"{row['checks_watching']} of {row['checks']}"]
                for row in sorted(communities, key=lambda row: -row["open_alarms"])
            ],
        },
    )


def _link(name: str) -> list[str]:
    """A cell is a value, or a text with its style: the tone of a badge, or `link` and perhaps a fragment."""
    return [name, "link"]


def _finding(rank: int, finding: Row) -> list[Any]:
    sure = [percent(finding["probability"]), "bad" if finding["probability"] >= _LIKELY else "doubt"]
    link = [*_link(finding["member"]), f"#finding-{finding['id']}"]
    volts = "" if finding["voltage_error_volt"] is None else f"{abs(finding['voltage_error_volt']):.1f}"
    hidden = f"\nIt hides a limit violation: {finding['hidden_violations']}." if finding["hidden_violations"] else ""
    return [rank, sure, link, finding["kind"].replace("_", "\xa0"), volts, finding["summary"] + hidden]


def _alarm(alarm: Row) -> list[Any]:
    state = ["cleared", "good"] if alarm["cleared"] else _ALARM_BADGES[alarm["kind"]]
    energy = "" if alarm["energy_lost_kwh"] is None else f"{alarm['energy_lost_kwh']:,.0f}"
    part = f"{alarm['system'] or 'All'}, {alarm['component']}"
    return [state, _link(alarm["member"]), part, alarm["time"][:10], energy, alarm["summary"]]


def _gaps(members: list[Row]) -> list[list[Any]]:
    broken = [[row["name"], ["broken", "bad"], "\n".join(row["problems"])] for row in members if row["problems"]]
    return broken + [
        [_link(row["name"]), ["in part" if row["kind"] == "area" else "blind", "doubt"], "\n".join(row["not_checked"])]
        for row in members
        if row["not_checked"]
    ]


def _area(area: Row, likely: int) -> list[Any]:
    seen = (percent(area[f"{kind}_visibility"]) for kind in ("reroute", "impedance"))
    return [_link(area["name"]), likely, area["findings"] - likely, *seen]
