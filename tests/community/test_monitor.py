"""Rows as they arrive, saved models, and homes and parts that change."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from community.homes import COMMUNITY, ONSET, START, history, live, model, named, sudden

import gridlens
from gridlens.community import model_file


def test_rows_as_they_arrive_give_the_alarms_of_one_batch():
    faults = [sudden("A", "meter", 0.2, lasting_days=3), sudden("B", "rate", 0.8)]
    rows = COMMUNITY.telemetry(START, 16, faults=faults, interval_min=15).drop(index=range(200, 260))
    batch, stream = model().monitor(rows), model().monitor(interval="15min")
    cuts = np.unique([0, *range(800, 830), *np.random.default_rng(0).integers(len(rows), size=40), len(rows)])
    told = [alarm for a, b in pairwise(cuts) for alarm in stream.update(rows.iloc[a:b])]
    assert {alarm.kind for alarm in batch.alarms} == {"fault", "no_data"}
    assert stream.alarms == batch.alarms
    assert {(alarm.time, alarm.system) for alarm in told} == {(alarm.time, alarm.system) for alarm in batch.alarms}


def test_an_alarm_depends_on_no_later_row():
    rows = live(sudden("B", "pv", 0.4))
    raised = model().monitor(rows).alarms[0].time
    assert model().monitor(rows[rows["time"] <= raised]).alarms[0].time == raised
    assert model().monitor(rows[rows["time"] < raised]).alarms == []


def test_the_clock_alone_reveals_silence_and_late_rows_are_counted():
    rows = live(days=2)
    monitor = model().monitor(rows)
    assert {a.system for a in monitor.update(now=START + pd.Timedelta(hours=55)) if a.kind == "no_data"} == set("ABC")
    assert monitor.update(rows.tail(3)) == []
    assert "Set aside 3 rows that came late or twice." in monitor.notes


def test_a_saved_model_gives_the_same_result_and_inputs_stay_as_they_were(tmp_path):
    rows = live(sudden("B", "capacity", 0.3), days=14)
    before = rows.copy()
    loaded = gridlens.load_community(model().save(tmp_path / "model"))
    assert loaded.monitor(rows).to_dict() == model().monitor(rows).to_dict()
    pd.testing.assert_frame_equal(rows, before)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x80\x04pickled", "not a community model"),
        (model_file.pack({"format": 2}, {}), "has format 2"),
        (model_file.pack({"alarms": {"checks": 3}}, {}), "not a community model"),
    ],
)
def test_other_files_are_refused_as_models(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(gridlens.InputError, match=message):
        gridlens.load_community(tmp_path / "model")


def test_a_model_with_one_changed_number_is_refused(tmp_path):
    path = model().save(tmp_path / "model")
    document, arrays = model_file.unpack(path)
    name = next(name for name, array in arrays.items() if array.dtype.kind == "f" and array.size)
    for content in (
        model_file.pack(document | {"interval_s": 1800.0}, arrays),
        model_file.pack(document, arrays | {name: arrays[name] + 1}),
    ):
        path.write_bytes(content)
        with pytest.raises(gridlens.InputError, match="damaged"):
            gridlens.load_community(path)


@pytest.mark.parametrize(
    ("how", "part"), [("pv", "pv"), ("capacity", "battery"), ("rate", "battery"), ("meter", "meter"), ("habit", "load")]
)
def test_an_accepted_change_is_normal_and_other_faults_still_show(how, part):
    changed = sudden("B", how, 0.5)
    rows = live(changed, replace(sudden("A", "pv", 0.4), start=START + pd.Timedelta(days=35)), days=45)
    since, later = rows[rows["time"] > ONSET].iloc[: 14 * 24], rows.iloc[23 * 24 :]
    assert ("B", part) in [found[1:] for found in named(model().monitor(later))]
    assert named(model().accept(since, "B", part).monitor(later)) == [("fault", "A", "pv")]


def test_a_home_leaves_and_joins():
    smaller = model().leave("C")
    rows = live(sudden("A", "pv", 0.4), sudden("C", "capacity", 0.4), days=16)
    without = smaller.monitor(rows.loc[:, ~rows.columns.str.startswith("C_")])
    assert named(without) == [("fault", "A", "pv")]
    assert json.dumps(without.to_dict(), allow_nan=False)
    assert any("C has left" in note for note in smaller.notes)
    joined = smaller.join("C", COMMUNITY.config()["systems"]["C"], history())
    assert sorted(named(joined.monitor(rows))) == [("fault", "A", "pv"), ("fault", "C", "battery")]


def test_data_that_is_not_about_energy_gets_a_network_and_no_false_comfort(tmp_path):
    x = np.random.default_rng(0).normal(size=400)
    table = pd.DataFrame({"time": pd.date_range("2025", periods=400, freq="s", tz="UTC"), "x": x, "y": 2 * x})
    monitor = gridlens.fit_community(table, {"layers": [["x"], ["y"]]}).monitor(table)
    assert [(edge["source"], edge["target"]) for edge in monitor.vin["edges"]] == [("x", "y")]
    assert "there are no alarms" in (monitor.save(tmp_path) / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("column", "factor", "message"), [("B_load_kw", 1000, "watts"), ("B_soc_pct", 0.01, "percent")]
)
def test_rows_in_another_unit_are_refused_even_one_at_a_time(column, factor, message):
    rows, monitor = live(days=3), model().monitor()
    wrong = rows.assign(**{column: factor * rows[column]})
    with pytest.raises(gridlens.InputError, match=message):
        monitor.update(wrong)
    with pytest.raises(gridlens.InputError, match=message):
        for row in range(len(wrong)):
            monitor.update(wrong.iloc[[row]])
    assert monitor.alarms == []
