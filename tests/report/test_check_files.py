import csv
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report import cases

import gridlens
from gridlens.api.crew_sheet import CrewSheet
from gridlens.io.coordinates import Plane
from gridlens.io.verdicts import read_verdicts


def rows_of(folder):
    with (folder / "findings.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_features_lie_where_the_users_buses_do(tmp_path):
    model, readings = cases.misconnected_line()
    lon, lat = 11.5 + model.buses.x_m / 74_400, 48.0 + model.buses.y_m / 111_200
    result = cases.check(tmp_path, replace(model, buses=replace(model.buses, x_m=lon, y_m=lat)), readings)
    features = json.loads((result.save(tmp_path / "out") / "findings.geojson").read_text())["features"]
    finding, place = result.findings[0], dict(zip(model.buses.name, np.column_stack([lon, lat]), strict=True))
    shapes = {
        f["properties"]["role"]: f["geometry"]["coordinates"] for f in features if f["properties"]["id"] == finding.id
    }
    moved, wrong, right = (place[bus] for bus in finding.buses)
    for role, expected in {"finding": moved, "modelled": [wrong, moved], "proposed": [moved, right]}.items():
        np.testing.assert_allclose(shapes[role], expected, atol=1e-7, rtol=0)


def test_stale_features_are_removed_unless_they_are_an_input(checked, tmp_path):
    result, features = checked("switch_state"), tmp_path / "findings.geojson"
    cases.with_grid(result, Plane(8.0, 50.0)).save(tmp_path)
    replace(result, _inputs=(features,)).save(tmp_path)
    assert features.exists()
    result.save(tmp_path)
    assert not features.exists()


def test_the_sheet_has_the_cost_and_room_for_a_verdict(checked, tmp_path):
    result = checked("switch_state")
    (row,), impact = rows_of(result.save(tmp_path)), result.to_dict()["findings"][0]["impact"]
    assert float(row["voltage_error_volt"]) == impact["voltage"]["error_volt"]
    assert float(row["loading_repaired_percent"]) == impact["loading"]["peak_percent"]["repaired"]
    assert (row["verdict"], row["comment"]) == ("", "")


def test_verdicts_carry_over_in_the_sheet(checked, tmp_path):
    result = checked("switch_state")
    raised = {"id": result.findings[0].id, "kind": "switch_state", "element": "", "verdict": "confirmed"}
    gone = {"id": "", "kind": "meter_fault", "element": "B7", "verdict": "rejected", "base_probability": 0.6}
    result = replace(result, _sheet=CrewSheet.read([pd.DataFrame([raised, gone])]))
    probability, confirmed = read_verdicts([result.save(tmp_path) / "findings.csv"])
    assert (probability.tolist(), confirmed.tolist()) == ([result.findings[0].probability, 0.6], [True, False])
    assert all(words in (tmp_path / "report.html").read_text() for words in ("Confirmed by a crew", "Meter fault: B7"))


def test_tables_and_figures(checked):
    result = checked("misconnected_line")
    finding, tables, figures = result.findings[0], result.tables(), result.figures()
    assert tables["findings"].element.tolist() == [finding.element for finding in result.findings]
    assert tables["lines"].reroute_visibility.mean() == pytest.approx(
        result.to_dict()["coverage"]["reroute_visibility"], abs=1e-3
    )
    assert "Where it belongs" in [trace.name for trace in figures["map"].data]
    measured, *expected = (np.array(trace.y, float) for trace in figures[finding.id].data)
    assert [np.nanmax(np.abs(measured - volt)) < 2 for volt in expected] == [True, True]


def test_a_result_with_no_findings_keeps_its_columns(checked, tmp_path):
    result = checked("switch_state")
    clean = replace(result, _survey=replace(result._survey, findings=(), edits=()))
    assert list(clean.tables()["findings"]) == list(rows_of(result.save(tmp_path))[0])
    assert list(clean.figures()) == ["map"]


def test_a_snapshot_is_compared_meter_by_meter(tmp_path):
    folder = gridlens.simulate_grid(tmp_path, buses=40, snapshot=True, seed=2)
    result = gridlens.check(folder / "grid.json", folder / "meters.parquet")
    measured, modelled, repaired = result.figures()[result.findings[0].id].data
    assert result.findings[0].buses[0] in measured.x
    assert np.abs(np.subtract(measured.y, repaired.y)).max() < 0.1 * np.abs(np.subtract(measured.y, modelled.y)).max()
