import csv
import json

import numpy as np
import pandapower as pp
import pandas as pd
import pytest

import gridlens


def sure(result):
    return {(finding.kind, finding.element) for finding in result.findings if finding.probability >= 0.5}


def planted(folder):
    return json.loads((folder / "truth.json").read_text())["errors"]


def test_a_week_of_noisy_readings_shows_the_planted_errors(week, result):
    reroute, resistance = planted(week)
    assert sure(result) == {(error["kind"], error["line"]) for error in (reroute, resistance)}
    by_line = {finding.element: finding for finding in result.findings}
    assert by_line[reroute["line"]].repair["bus"] == reroute["right_bus"]
    assert list(by_line[reroute["line"]].buses) == reroute["buses"]
    assert all(name in by_line[reroute["line"]].summary for name in (reroute["line"], *reroute["buses"]))
    assert by_line[resistance["line"]].repair["factor"] == pytest.approx(resistance["factor"], rel=0.35)


@pytest.mark.parametrize("seed", range(6))
def test_an_exact_snapshot_gives_the_exact_repair(seed, tmp_path):
    gridlens.simulate_grid(tmp_path, buses=30 + 20 * seed, snapshot=True, seed=seed)
    result = gridlens.check(tmp_path / "grid.json", tmp_path / "meters.parquet")
    (error,), (finding,) = planted(tmp_path), result.findings
    assert (finding.element, finding.repair["bus"]) == (error["line"], error["right_bus"])
    assert finding.repair["length_km"] == pytest.approx(error["length_km"], rel=0.2)
    for key in ("probability", "gnn_probability"):
        assert {bus["bus"] for bus in result.to_dict()["buses"] if bus[key] >= 0.5} == set(error["buses"])


@pytest.mark.parametrize("seed", range(6))
def test_a_right_model_raises_nothing_whatever_its_tap(seed, tmp_path):
    gridlens.simulate_grid(tmp_path, buses=70, reroutes=0, days=3, seed=seed)
    net = pp.from_json(tmp_path / "grid.json")
    net.trafo["tap_pos"] = seed - 2
    assert not sure(gridlens.check(net, tmp_path / "meters.parquet"))


def test_the_repaired_grid_solves_differs_only_in_its_repairs_and_checks_clean(week, result, tmp_path):
    result.save(tmp_path)
    before, after = pp.from_json(week / "grid.json"), pp.from_json(tmp_path / "repaired.json")
    changed = (before.line.astype(str) != after.line.astype(str)).any(axis=1)
    assert set(before.line.name[changed]) == {error["line"] for error in planted(week)}
    pp.runpp(after, numba=False)
    assert not sure(gridlens.check(tmp_path / "repaired.json", week / "meters.parquet"))


def test_the_files_say_the_same_as_the_result(week, result, tmp_path):
    result.save(tmp_path)
    document = json.loads((tmp_path / "findings.json").read_text())
    assert document == result.to_dict()
    assert document["format"] == 1
    assert len(document["buses"]) == 60
    with (tmp_path / "findings.csv").open(newline="", encoding="utf-8-sig") as file:
        assert [row["summary"] for row in csv.DictReader(file)] == [finding.summary for finding in result.findings]
    assert all(finding.summary in (tmp_path / "report.html").read_text() for finding in result.findings)


def test_the_order_of_rows_and_ends_does_not_matter(week, result):
    net, meters = pp.from_json(week / "grid.json"), pd.read_parquet(week / "meters.parquet")
    net.bus, net.line = net.bus.sample(frac=1, random_state=0), net.line.sample(frac=1, random_state=1)
    net.line[["from_bus", "to_bus"]] = net.line[["to_bus", "from_bus"]].to_numpy()
    shuffled = gridlens.check(net, meters.sample(frac=1, random_state=2))
    assert [finding.summary for finding in shuffled.findings] == [finding.summary for finding in result.findings]
    np.testing.assert_allclose(*([f.probability for f in r.findings] for r in (shuffled, result)), atol=1e-4)


def spikes(meters, rng):
    meters.loc[rng.choice(len(meters), 40), "v_volt"] += rng.choice([-20, 15], 40)


def outage(meters, rng):
    meters.loc[meters.time.dt.hour.eq(3) & meters.time.dt.day.eq(meters.time.dt.day.iloc[300]), ["v_volt", "p_kw"]] = 0


def long_gaps(meters, rng):
    lost = meters.bus.isin(rng.choice(meters.bus.unique(), 5)) & (meters.time < meters.time.quantile(0.3))
    meters.loc[lost, ["p_kw", "q_kvar", "v_volt"]] = np.nan


def miscalibrated(meters, rng):
    meters.loc[meters.bus == rng.choice(meters.bus.unique()), "v_volt"] += 3


def no_reactive_power(meters, rng):
    del meters["q_kvar"]


@pytest.mark.parametrize("damage", [spikes, outage, long_gaps, miscalibrated, no_reactive_power])
def test_imperfect_readings_give_the_same_findings(week, result, damage):
    meters = pd.read_parquet(week / "meters.parquet")
    damage(meters, np.random.default_rng(0))
    assert sure(gridlens.check(week / "grid.json", meters)) == sure(result)


def test_coordinates_are_not_needed(week, result, tmp_path):
    net = pp.from_json(week / "grid.json")
    net.bus["geo"] = None
    without = gridlens.check(net, week / "meters.parquet")
    assert ("misconnected_line", planted(week)[0]["line"]) in sure(without) <= sure(result)
    assert "Where it belongs" in (without.save(tmp_path) / "report.html").read_text()


def test_names_stay_text(week, tmp_path):
    net = pp.from_json(week / "grid.json")
    net.line["name"] = "=<script>alert(1)</script>" + net.line.name
    gridlens.check(net, week / "meters.parquet").save(tmp_path)
    assert "<script>alert" not in (tmp_path / "report.html").read_text()
    assert all(cell.startswith("'=") for cell in pd.read_csv(tmp_path / "findings.csv").element)


@pytest.mark.parametrize("method", ["physics", "network"])
def test_each_half_of_the_method_finds_a_plain_reroute_alone(week, method):
    alone = gridlens.check(week / "grid.json", week / "meters.parquet", method=method)
    assert ("misconnected_line", planted(week)[0]["line"]) in sure(alone)
