"""The parts of findings.json that say what was checked, on which readings, and how well it could be seen."""

from typing import Any

import numpy as np

from gridlens.detect.next_meters import next_meters
from gridlens.detect.survey import Survey
from gridlens.grid.area import Area
from gridlens.grid.model import LOW_VOLTAGE_KV, Grid
from gridlens.grid.readings import Readings


def bus_entries(grid: Grid, survey: Survey) -> list[dict[str, Any]]:
    buses = grid.buses
    scores = np.zeros((3, len(buses)))
    for verdict in survey.verdicts:
        node = verdict.evidence.area.node_of_bus
        by_node = np.stack([verdict.bus_probability, verdict.gnn_probability, np.ones(len(verdict.bus_probability))])
        scores[:, node >= 0] = by_node[:, node[node >= 0]]
    for finding in survey.findings:
        if finding.kind == "misconnected_line" and finding.repair:
            involved = np.isin(buses.name, finding.buses)
            if finding.base_probability:
                rescaled = scores[0, involved] * finding.probability / finding.base_probability
                scores[0, involved] = np.minimum(rescaled, 1)
            if not scores[0, involved].all():
                scores[0, involved] = np.maximum(scores[0, involved], finding.probability)
    low = buses.vn_kv <= LOW_VOLTAGE_KV
    return [
        {"bus": name, "probability": final, "gnn_probability": own, "checked": bool(checked)}
        for name, final, own, checked in zip(buses.name[low], *scores[:, low].round(6).tolist(), strict=True)
    ]


def line_entries(grid: Grid, survey: Survey) -> list[dict[str, Any]]:
    seen = np.zeros((2, len(grid.lines)))
    for verdict in survey.verdicts:
        branch = verdict.evidence.area.branch_of_line
        seen[:, branch >= 0] = verdict.visibility[:, branch[branch >= 0]]
    low = grid.lines.in_service & (grid.buses.vn_kv[grid.lines.from_bus] <= LOW_VOLTAGE_KV)
    return [
        {"line": name, "reroute_visibility": reroute, "impedance_visibility": impedance}
        for name, reroute, impedance in zip(grid.lines.name[low], *seen[:, low].round(3).tolist(), strict=True)
    ]


def next_meter_entries(grid: Grid, survey: Survey) -> list[dict[str, Any]]:
    places = sorted((place for verdict in survey.verdicts for place in next_meters(verdict)), key=lambda at: -at.gain)
    return [
        {"bus": grid.buses.name[place.bus], "gain": place.gain, "lines": list(grid.lines.name[list(place.lines)])}
        for place in places
    ]


def area_entries(grid: Grid, survey: Survey) -> list[dict[str, Any]]:
    checked = [
        _named(grid, verdict.evidence.area)
        | {
            "checked": True,
            "meters": len(verdict.evidence.signals.meters),
            "instants": verdict.evidence.signals.steps,
            "noise_volt": float(f"{verdict.outcome.hypothesis.fit.noise_volt:.3g}"),
            "cable_scatter": round(verdict.outcome.hypothesis.scatter, 2),
        }
        for verdict in survey.verdicts
    ]
    return checked + [
        _named(grid, skip.area)
        | {"checked": False, "reason": f"{skip.reason[0].upper()}{skip.reason[1:]}. {skip.remedy}."}
        for skip in survey.skipped
    ]


def readings_entry(grid: Grid, readings: Readings) -> dict[str, Any]:
    start, end = (f"{time}+00:00" for time in np.datetime_as_string(readings.time[[0, -1]], "s"))
    entry: dict[str, Any] = {"start": start, "end": end, "instants": len(readings.time)}
    known = {"voltage": ~np.isnan(readings.v_volt), "power": ~np.isnan(readings.p_kw)}
    for name, cells in known.items():
        meters = cells.any(axis=1)
        entry |= {f"{name}_meters": int(meters.sum()), f"{name}_missing": round(1 - float(cells[meters].mean()), 4)}
    at = grid.customers.bus[grid.buses.vn_kv[grid.customers.bus] <= LOW_VOLTAGE_KV]
    metered = np.isin(np.unique(at), readings.bus[known["power"].any(axis=1)])
    return entry | {"customer_buses": len(metered), "metered_customer_buses": int(metered.sum())}


def _named(grid: Grid, area: Area) -> dict[str, Any]:
    busbars = grid.buses.name[area.bus[area.down[area.line < 0]]]
    return {"busbars": list(busbars), "buses": int(np.sum(area.node_of_bus >= 0))}
