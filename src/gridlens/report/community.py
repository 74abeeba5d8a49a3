"""The community report, drawn from the content of alarms.json."""

from typing import Any

from gridlens.report import palette
from gridlens.report.community_network import network_figure
from gridlens.report.page import figure, render

_COLOUR = {"fault": palette.BAD, "change": palette.BLUE, "no_data": palette.DOUBT}
_TONE = {"fault": "bad", "change": "", "no_data": "doubt"}
_KIND = {"fault": "Fault", "change": "Change", "no_data": "No data"}
_MARK_LABEL = {"textposition": "end", "textangle": 0, "yanchor": "bottom"}
_PARTS = {"pv": "PV", "battery": "Battery", "meter": "Meters", "load": "Load"}


def community_report(document: dict[str, Any]) -> str:
    alarms = [alarm | {"number": number} for number, alarm in enumerate(document["alarms"], 1)]
    urgent_first = sorted(alarms, key=lambda a: (a["cleared"] is not None, a["kind"] != "fault"))
    return render(
        "community.html",
        document=document,
        alarms=[alarm | {"figure": _evidence(alarm)} for alarm in urgent_first],
        homes={
            name: [_state(name, part, alarms, document["checks"]) for part in _PARTS] for name in document["systems"]
        },
        timeline=_timeline(document, alarms) if document["vin"]["time"] else None,
        network=network_figure(document["vin"]) if document["vin"]["edges"] else None,
        tones=_TONE,
        kinds=_KIND,
        parts=_PARTS,
    )


def _state(system: str, part: str, alarms: list[dict[str, Any]], checks: list[dict[str, Any]]) -> dict[str, Any]:
    """One cell of the overview."""
    own = [a for a in alarms if a["system"] == system and not a["cleared"]]
    silent = [a for a in own if a["kind"] == "no_data" and not a["column"]]
    if found := silent or sorted((a for a in own if a["component"] == part), key=lambda a: a["kind"] != "fault"):
        return {"text": _KIND[found[0]["kind"]], "tone": _TONE[found[0]["kind"]], "alarm": found[0]["number"]}
    states = [check["state"] for check in checks if check["system"] in (system, None) and check["component"] == part]
    if "watching" not in states:
        return {"text": "not checked" if states else "none", "tone": None, "alarm": None}
    return {"text": "OK" if set(states) == {"watching"} else "OK, partly checked", "tone": "good", "alarm": None}


def _timeline(document: dict[str, Any], alarms: list[dict[str, Any]]) -> Any:
    vin, end = document["vin"], document["period"][1]
    data: list[dict[str, Any]] = [
        {"x": vin["time"], "y": vin[key], "name": name, "mode": "lines", "line": {"color": colour, "width": 1.5}}
        for key, name, colour in (("spearman", "Spearman", palette.INK), ("ndcg", "NDCG", palette.GREY))
    ]
    lanes = [f"{alarm['system'] or 'Community'}: {_PARTS[alarm['component']]}" for alarm in alarms]
    data += [
        {"x": [alarm["time"], alarm["cleared"] or end], "y": [lane, lane], "yaxis": "y2", "mode": "lines"}
        | {"line": {"color": _COLOUR[alarm["kind"]], "width": 12}, "text": alarm["summary"], "hoverinfo": "text+x"}
        | {"name": _KIND[alarm["kind"]], "showlegend": alarm is next(a for a in alarms if a["kind"] == alarm["kind"])}
        for alarm, lane in zip(alarms, lanes, strict=True)
    ]
    lanes_px = 26 * len(set(lanes))
    share = lanes_px / (lanes_px + 240)
    layout = {
        "xaxis": {"range": document["period"], "anchor": "y2" if alarms else "y"},
        "yaxis": {"title": {"text": "Similarity"}, "domain": [share + 0.04 * bool(alarms), 1]},
        "yaxis2": {"domain": [0, max(share, 0.01)], "type": "category", "range": [len(set(lanes)) - 0.5, -0.5]},
    }
    label = "Similarity to the healthy network over time, and the span of each alarm"
    return figure({"data": data, "layout": layout}, label=label, height_px=310 + lanes_px)


def _evidence(alarm: dict[str, Any]) -> Any:
    evidence = alarm["evidence"]
    if not evidence.get("day"):
        return None
    colour, days = _COLOUR[alarm["kind"]], [f"{day} 12:00" for day in evidence["day"]]
    pairs = zip(evidence["expected"], evidence["observed"], strict=True)
    data = [
        {"x": days, "y": evidence["expected"], "name": "Expected", "line": {"color": palette.GREY, "dash": "dot"}},
        {"x": days, "y": evidence["observed"], "name": "Observed", "line": {"color": colour}},
    ]
    gaps = [round(100 * (observed / expected - 1), 1) if expected > 0 else None for expected, observed in pairs]
    bars = {"x": days, "y": gaps, "type": "bar", "yaxis": "y2", "marker": {"color": colour}, "name": "Difference (%)"}
    marks = [(name, alarm[key]) for name, key in (("onset", "onset"), ("raised", "time"), ("cleared", "cleared"))]
    layout = {
        "xaxis": {"anchor": "y2"},
        "legend": {"y": 1.08},
        "yaxis": {"domain": [0.4, 1], "rangemode": "tozero", "title": {"text": "kW"}},
        "yaxis2": {"domain": [0, 0.32], "ticksuffix": " %"},
        "shapes": [
            {"type": "line", "x0": time, "x1": time, "yref": "paper", "y0": 0, "y1": 1}
            | {"line": {"color": palette.INK, "width": 1, "dash": "dot" if name == "onset" else "solid"}}
            | {"label": _MARK_LABEL | {"text": name, "xanchor": "right" if name == "onset" else "left"}}
            for name, time in marks
            if time
        ],
    }
    traces = [
        *(trace | {"mode": "lines+markers", "marker": {"size": 4}} for trace in data),
        bars | {"showlegend": False},
    ]
    return figure(
        {"data": traces, "layout": layout}, label=f"{evidence['quantity']}: expected and observed", height_px=300
    )
