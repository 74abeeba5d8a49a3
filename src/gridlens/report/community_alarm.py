"""One alarm for an installer: what was expected and what happened, and what to check on site."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from gridlens.community.alarms.capacity import Capacity
from gridlens.report import palette
from gridlens.report.chart import Curve, chart, legend
from gridlens.report.text import utc

PARTS = {"pv": "PV", "battery": "Battery", "meter": "Meters", "load": "Load"}

_REVERSED = -1.5
_CLOSE_UP = pd.Timedelta(days=3)
_QUANTITIES = {"soc_pct": ("State of charge", "%"), "kw": ("Power", "kW")}
_STEPS = {
    "silent": (
        "Check that the logger has power and a network connection, and that its export still runs.",
        "Compare the display on site with the last value that was logged. If the device itself is off, find out why.",
    ),
    "reversed": (
        "Check the direction of the current clamp, and the sign that the logger is set to.",
        "If the new sign is to stay, list the column under “reversed” in the configuration and fit again.",
    ),
    "pv": (
        "Look for snow, dirt, new shade and damaged modules.",
        "Read the inverter's error log, and look for a new export limit or for derating.",
        "Compare the strings' voltages and currents. If one is dead, check its fuse, isolator and connectors.",
    ),
    "capacity": (
        "Read the state of health and the cell voltages from the battery's management system.",
        "Check that all modules are online, and that the usable range of charge is set as before.",
        "Run a full cycle, and compare the energy with the warranty.",
    ),
    "rate": (
        "Compare the limits on charging and discharging current with those at commissioning.",
        "Read the inverter's and the battery's logs for derating, and check temperature and ventilation.",
        "Check that all modules are online, and look at their fuses and DC connections.",
    ),
    "reserve": (
        "Ask whether the backup reserve or the operating mode was changed.",
        "If not, check that the battery discharges when the home imports, and read its error log.",
    ),
    "meter": (
        "Compare the reading with a reference meter under a known load.",
        "Check that each current clamp is closed, on its own phase, and set to the right ratio.",
        "Look for a new circuit or generator that bypasses one of the meters.",
    ),
    "habit": ("No visit is needed. Ask the household about new appliances, a car, guests or an absence.",),
}


def steps_on_site(alarm: dict[str, Any]) -> tuple[str, ...]:
    if alarm["kind"] == "no_data":
        return _STEPS["silent"]
    if alarm["kind"] == "change":
        return _STEPS["reserve" if alarm["component"] == "battery" else "habit"]
    if alarm["size"] < _REVERSED:
        return _STEPS["reversed"]
    if alarm["column"] or alarm["component"] != "battery":
        return _STEPS["pv" if alarm["component"] == "pv" and not alarm["column"] else "meter"]
    return _STEPS["capacity" if alarm["evidence"]["check"] == Capacity.title else "rate"]


def alarm_charts(alarm: dict[str, Any], behaviour: pd.DataFrame | None) -> list[Markup]:
    """The daily means, and then the few days on which the part did least as expected."""
    evidence, charts = alarm["evidence"], []
    if evidence.get("day"):
        days = np.array(evidence["day"], "M8[m]") + np.timedelta64(12, "h")
        marks = [(utc(alarm[key]), name) for key, name in (("onset", "began"), ("cleared", "cleared")) if alarm[key]]
        title = f"{evidence['quantity']}: daily means"
        charts.append(_titled(title, days, _curves(evidence["expected"], evidence["observed"]), "kW", marks))
    if behaviour is not None and len(rows := _worst_days(behaviour.loc[pd.Timestamp(alarm["onset"]) :])):
        name, unit, curves = behaviour_curves(rows)
        charts.append(_titled(f"{name} on the three worst days", rows.index.tz_convert(None).to_numpy(), curves, unit))
    return charts


def behaviour_curves(behaviour: pd.DataFrame) -> tuple[str, str, list[Curve]]:
    """The name, unit and curves of what shows a fault best: a battery's charge, or else the power."""
    key = _key(behaviour)
    return *_QUANTITIES[key], _curves(behaviour[f"expected_{key}"], behaviour[f"observed_{key}"])


def _key(behaviour: pd.DataFrame) -> str:
    return next(key for key in _QUANTITIES if f"expected_{key}" in behaviour)


def _worst_days(behaviour: pd.DataFrame) -> pd.DataFrame:
    key = _key(behaviour)
    gap = (behaviour[f"expected_{key}"] - behaviour[f"observed_{key}"]).abs().dropna()
    if gap.empty:
        return behaviour.iloc[:0]
    start = max(gap.rolling(_CLOSE_UP).sum().idxmax() - _CLOSE_UP, behaviour.index[0])
    return behaviour.loc[start : start + _CLOSE_UP]


def _curves(expected: Any, observed: Any) -> list[Curve]:
    return [
        Curve("Expected", np.asarray(expected, float), palette.BLUE, dashed=True),
        Curve("Actual", np.asarray(observed, float), palette.VERMILION, width=1.8),
    ]


def _titled(title: str, time: np.ndarray, curves: list[Curve], unit: str, marks: Any = ()) -> Markup:
    drawn = chart(time, curves, label=f"{title}, expected and actual", unit=unit, height=150, marks=marks)
    return Markup('<figure><figcaption class="muted">{}</figcaption>{}{}</figure>').format(title, drawn, legend(curves))
