"""Findings about the supply itself: a tap in another position, and voltage on buses that the model leaves dead."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from gridlens.detect.findings import Finding
from gridlens.detect.verdict import Verdict
from gridlens.grid.area import SUPPLY, Area
from gridlens.grid.edits import SetTap
from gridlens.grid.model import LOW_VOLTAGE_KV, Grid
from gridlens.grid.readings import Readings

_LIVE_PU = 0.7
_RATIO_ERROR = 0.004
_LOG_ODDS_OF_RECORD = 4.0


def energised_buses(grid: Grid, areas: Sequence[Area], readings: Readings) -> Iterator[Finding]:
    dead = (grid.buses.vn_kv <= LOW_VOLTAGE_KV) & np.all([area.node_of_bus < 0 for area in areas], axis=0)
    for bus in np.unique(readings.bus[dead[readings.bus]]).tolist():
        live = int((_per_unit(grid, readings, bus) > _LIVE_PU).sum())
        if live:
            name = grid.buses.name[bus]
            summary = f"The meter at {name} has voltage, but nothing feeds it in the model. Trace its supply."
            yield Finding.unweighed("energised_bus", name, (name,), summary).weighed(min(1 - 0.4**live, 0.99), live)


def tap_findings(grid: Grid, verdict: Verdict, readings: Readings) -> Iterator[Finding]:
    """Only from readings above the transformer: the model's own set point says nothing about the real voltage."""
    area, units = verdict.evidence.area, grid.transformers
    feeding = np.flatnonzero(units.in_service & (area.node_of_bus[units.lv_bus] >= 0))
    if len(feeding) != 1 or np.sum(area.line < 0) != 1 or not units.tap_step_percent[unit := int(feeding[0])]:
        return
    above_pu = _per_unit(grid, readings, units.hv_bus[unit])[:, verdict.evidence.signals.instants]
    if np.isnan(above_pu).all():
        return
    no_load_pu = np.abs(verdict.outcome.residuals.expected_volt[SUPPLY]) / area.rated_volt
    excess = np.nanmedian(no_load_pu / above_pu) / area.no_load_pu[0]
    steps = np.arange(-20, 21)
    winding = 1 + (units.tap_pos[unit] + steps) * units.tap_step_percent[unit] / 100
    ratio = (winding / winding[steps == 0]) ** (-1 if units.tap_on_hv[unit] else 1)
    log_likelihood = -0.5 * ((ratio - excess) / _RATIO_ERROR) ** 2
    probability = softmax(log_likelihood + _LOG_ODDS_OF_RECORD * (steps == 0))
    best = int(np.argmax(np.where(steps == 0, -1, probability)))
    name, tap_pos = units.name[unit], float(units.tap_pos[unit] + steps[best])
    summary = (
        f"Transformer {name} gives {abs(excess - 1):.1%} {'more' if excess > 1 else 'less'} voltage than its modelled "
        f"tap would. Check whether the tap is {tap_pos:+g} steps from neutral, not {units.tap_pos[unit]:+g}."
    )
    busbar, edits = (grid.buses.name[units.lv_bus[unit]],), (SetTap(unit, tap_pos),)
    finding = Finding.unweighed("transformer_tap", name, busbar, summary, {"tap_pos": tap_pos}, edits)
    yield finding.weighed(float(probability[best]), log_likelihood[best] - log_likelihood[steps == 0][0])


def _per_unit(grid: Grid, readings: Readings, bus: int) -> np.ndarray:
    return readings.v_volt[readings.bus == bus] / (grid.buses.vn_kv[bus] * 1000 / np.sqrt(3))
