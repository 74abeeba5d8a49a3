"""What the fleet keeps of a member's result, and the order in which it ranks findings."""

from typing import Any

from gridlens.report.check_files import finding_rows

FINDING_KEYS = (
    "id",
    "kind",
    "element",
    "probability",
    "evidence_sd",
    "voltage_error_volt",
    "hidden_violations",
    "summary",
)
ALARM_KEYS = ("kind", "system", "component", "time", "cleared", "energy_lost_kwh", "summary")


def of_area(document: dict[str, Any]) -> dict[str, Any]:
    """From the content of findings.json."""
    unchecked = [
        f"The area of {', '.join(area['busbars'])}: {area['reason']}"
        for area in document["areas"]
        if not area["checked"]
    ]
    return {
        "kind": "area",
        "findings": [{key: finding[key] for key in FINDING_KEYS} for finding in finding_rows(document["findings"])],
        "alarms": [],
        "reroute_visibility": document["coverage"]["reroute_visibility"],
        "impedance_visibility": document["coverage"]["impedance_visibility"],
        "not_checked": unchecked,
    }


def of_community(document: dict[str, Any]) -> dict[str, Any]:
    """From the content of alarms.json."""
    watching = sum(check["state"] == "watching" for check in document["checks"])
    return {
        "kind": "community",
        "findings": [],
        "alarms": [{key: alarm[key] for key in ALARM_KEYS} for alarm in document["alarms"]],
        "checks": len(document["checks"]),
        "checks_watching": watching,
        "not_checked": [] if watching else ["No check could look. The community's report says why."],
    }


def finding_rank(finding: dict[str, Any]) -> tuple[float, float]:
    """The likeliest first, and among equals the strongest evidence."""
    return -finding["probability"], -finding["evidence_sd"]
