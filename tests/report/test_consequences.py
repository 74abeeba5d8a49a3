from dataclasses import replace

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from report import cases

from gridlens.detect.consequences import operation
from gridlens.grid.edits import ScaleResistance, edited
from gridlens.grid.topology import find_areas


def impact_of(result):
    return result.to_dict()["findings"][0]["impact"]


def solved_by_pandapower(result, time):
    """Without and with the first repair, at the transformers' ratios with which the repaired grid fits the meters."""
    readings, grid_file, edits = result._readings, result._grid_file, result.findings[0].edits
    column = np.searchsorted(readings.time, pd.Timestamp(time).to_datetime64())
    p_mw, q_mvar = (
        pd.DataFrame(kw).interpolate(axis=1)[column].fillna(0) / 1000 for kw in (readings.p_kw, readings.q_kvar)
    )

    def solved(edits, ratio):
        net = pp.from_json_string(grid_file.repaired_json(edits))
        net.load.in_service, net.sgen.in_service = False, False
        net.trafo.vn_lv_kv *= ratio
        pp.create_loads(net, readings.bus, p_mw.to_numpy(), q_mvar.to_numpy())
        pp.runpp(net, numba=False)
        return pd.Series(net.res_bus.vm_pu.to_numpy() * 400 / 3**0.5, net.bus.name)

    fit, grid = readings.v_volt[:, column] / solved(edits, 1).to_numpy()[readings.bus], edited(grid_file.grid, edits)
    areas = [find_areas(grid, [bus])[0] for bus in grid.transformers.lv_bus]
    ratio = [np.nanmean(fit[area.node_of_bus[readings.bus] >= 0]) for area in areas]
    return solved((), ratio), solved(edits, ratio)


@pytest.mark.parametrize("kind", ["misconnected_line", "wrong_impedance", "switch_state", "transformer_tap"])
def test_the_voltage_error_is_that_of_pandapower(checked, kind):
    result = checked(kind)
    voltage = impact_of(result)["voltage"]
    before, after = solved_by_pandapower(result, voltage["time"])
    assert voltage["error_volt"] == pytest.approx((before - after)[voltage["bus"]], rel=0.02)
    assert abs(voltage["error_volt"]) == pytest.approx((before - after).abs().max(), rel=0.02)


@pytest.mark.parametrize(
    "kind", ["wrong_impedance", "switch_state", "wrong_phase", "misplaced_load", "transformer_tap"]
)
def test_the_repair_leaves_only_the_meters_noise(checked, kind):
    result = checked(kind)
    compared = result._comparisons[result.findings[0].id]
    before, after = compared.misfits_volt
    assert after < 1.3 * 0.23
    assert before > 1.3 * after
    largest_volt = np.nanmax(np.abs(compared.modelled_volt - compared.repaired_volt))
    assert largest_volt < 1.25 * abs(impact_of(result)["voltage"]["error_volt"])


def test_a_moved_open_point_hides_one_overload_and_feigns_another(checked):
    result = checked("switch_state")
    grid, readings = result._grid_file.grid, result._readings
    opened = grid.switches.element[result.findings[0].edits[1].switch]
    (area,) = (area for area in find_areas(grid) if area.branch_of(opened) >= 0)
    node = area.node_of_bus[readings.bus]
    behind = (node >= 0) & area.below[area.branch_of(opened), node]
    kva = np.nansum((readings.p_kw + 1j * readings.q_kvar)[behind], axis=0)
    peak_a = np.max(1000 * np.abs(kva) / 3 / np.nanmean(readings.v_volt[behind], axis=0))

    weak = np.isin(grid.lines.name, ["tie", grid.lines.name[opened]])
    impact = impact_of(cases.with_grid(result, lines={"rating_a": np.where(weak, peak_a / 1.5, 1000.0)}))
    overloaded = {"kind": "overload", "limit": 100.0}
    percent = pytest.approx(150, rel=0.03)
    assert impact["hidden_violations"] == [overloaded | {"element": "tie", "modelled": 0, "repaired": percent}]
    assert impact["false_violations"] == [
        overloaded | {"element": grid.lines.name[opened], "modelled": percent, "repaired": 0}
    ]


def test_a_wrong_tap_hides_an_overvoltage_that_the_meters_show(tmp_path):
    model, readings = cases.transformer_tap()
    readings = replace(readings, v_volt=1.06 * readings.v_volt)
    hidden = impact_of(cases.check(tmp_path, model, readings))["hidden_violations"]
    assert {violation["kind"] for violation in hidden} == {"overvoltage"}
    assert hidden[0]["modelled"] < hidden[0]["limit"] == 254.0
    assert hidden[0]["repaired"] == pytest.approx(np.nanmax(readings.v_volt[:-1]), abs=1.5)


def test_a_missing_rating_is_unknown_and_not_kept(checked):
    result = checked("wrong_impedance")
    lines = len(result._grid_file.grid.lines)
    unrated = cases.with_grid(result, lines={"rating_a": np.full(lines, np.nan)})
    impact = impact_of(unrated)
    assert impact["loading"] == impact_of(result)["loading"] | {"peak_percent": None}
    assert impact["unrated_lines"] == lines
    assert "(rating unknown)" in unrated._page()


def test_a_finding_too_weak_to_be_repaired_has_the_same_cost(checked):
    result = checked("wrong_impedance")
    assert impact_of(replace(result, _survey=replace(result._survey, edits=()))) == impact_of(result)


def test_an_error_is_costed_on_the_grid_with_the_other_repairs(checked):
    result = checked("switch_state")
    other = ScaleResistance(len(result._grid_file.grid.lines) - 1, 30.0)
    made = edited(result._grid_file.grid, [other]).lines.r_ohm_per_km
    both = replace(result, _survey=replace(result._survey, edits=(*result._survey.edits, other)))
    assert impact_of(both) == impact_of(cases.with_grid(result, lines={"r_ohm_per_km": made})) != impact_of(result)


def test_thinning_out_a_large_area_changes_nothing(checked, monkeypatch):
    whole = impact_of(checked("misconnected_line"))
    monkeypatch.setattr(operation, "_LARGE", 0)
    thinned = impact_of(replace(checked("misconnected_line")))
    assert thinned["voltage"]["error_volt"] == pytest.approx(whole["voltage"]["error_volt"], abs=0.005)
    assert thinned["loading"]["peak_a"] == pytest.approx(whole["loading"]["peak_a"], abs=0.1)


def test_the_cost_is_unknown_where_a_neighbouring_area_was_not_checked(checked):
    result = checked("switch_state")
    alone = replace(result, _survey=replace(result._survey, verdicts=result._survey.verdicts[:1]))
    assert impact_of(alone) is None
    assert "could not all be solved" in alone._page()
