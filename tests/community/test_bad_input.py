"""What is wrong with a history or a configuration is named."""

import numpy as np
import pandas as pd
import pytest
from community.homes import history, live, model

import gridlens
from gridlens.community.config import read_config
from gridlens.simulate.community import Fault, random_community

HOME = random_community(homes=1, seed=3, logs_battery=True)
ROWS = HOME.telemetry("2024-04-25", 60)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.head(10 * 24), "too little history: 10 days"),
        (lambda rows: rows.head(2), "too little history: 2 rows"),
        (lambda rows: rows.assign(A_pv_kw=rows["A_pv_kw"].head(48)), "'A_pv_kw': too little history: 2 days"),
        (lambda rows: rows.drop(columns="A_soc_pct"), "no column 'A_soc_pct'"),
        (lambda rows: rows.assign(A_grid_kw=-rows["A_grid_kw"]), "'A_grid_kw': its sign is reversed"),
        (lambda rows: rows.assign(A_battery_kw=-rows["A_battery_kw"]), "'A_battery_kw': its sign is reversed"),
        (lambda rows: rows.assign(A_pv_kw=-rows["A_pv_kw"]), "'A_pv_kw': its sign is reversed"),
        (lambda rows: rows.assign(A_soc_pct=50), "'A_soc_pct': it is stuck at 50"),
        (lambda rows: rows.assign(A_soc_pct=rows["A_soc_pct"] / 100), "not in percent"),
        (lambda rows: rows.assign(A_load_kw=1000 * rows["A_load_kw"]), "looks like watts"),
        (lambda rows: rows.assign(A_pv_kw=1000 * rows["A_pv_kw"]), "'A_pv_kw': it reaches .* looks like watts"),
        (lambda rows: rows.replace({rows["time"][0]: pd.Timestamp(0, tz="UTC")}), "jumps from 1970-01-01"),
    ],
)
def test_an_unusable_history_is_refused_by_name(spoil, message):
    with pytest.raises(gridlens.InputError, match=message) as refusal:
        gridlens.fit_community(spoil(ROWS), HOME.config())
    assert len(refusal.value.problems) == 1


def test_drift_and_a_stuck_spell_in_the_history_are_warned_of():
    rows = HOME.telemetry("2024-04-25", 60, faults=[Fault("A", "capacity", 0.25, "2024-05-20")])
    rows.loc[100:160, "A_load_kw"] = 0.4
    notes = " ".join(gridlens.fit_community(rows, HOME.config()).notes)
    assert "already drifts in the battery of A" in notes
    assert "A_load_kw is stuck" in notes
    assert not any("drifts" in note for note in model().notes)


def test_a_loss_that_tilt_or_a_soft_limit_could_absorb_is_warned_of():
    faults = [Fault("A", "pv", 0.25, "2024-05-20"), Fault("A", "rate", 0.7, "2024-05-20")]
    notes = " ".join(gridlens.fit_community(HOME.telemetry("2024-04-25", 60, faults=faults), HOME.config()).notes)
    assert "already drifts in the pv of A" in notes
    assert "already drifts in the battery of A" in notes


def test_the_sinking_sun_of_autumn_is_no_drift():
    community = random_community(homes=3, seed=16, logs_weather=False)
    config = {"systems": {name: {"pv": f"{name}_pv_kw"} for name in "ABC"}}
    notes = gridlens.fit_community(community.telemetry("2024-09-20", 60), config).notes
    assert not any("drifts" in note for note in notes)


def test_a_state_of_charge_that_sticks_or_runs_backwards_is_named():
    stuck = ROWS.assign(A_soc_pct=ROWS["A_soc_pct"].mask(ROWS.index >= 50 * 24, 55))
    assert any("A_soc_pct is stuck from 2024-06-1" in n for n in gridlens.fit_community(stuck, HOME.config()).notes)
    config = {"systems": {"A": HOME.config()["systems"]["A"] | {"battery": None}}}
    with pytest.raises(gridlens.InputError, match="'A_soc_pct': it is reversed"):
        gridlens.fit_community(ROWS.assign(A_soc_pct=100 - ROWS["A_soc_pct"]), config)


def test_an_empty_file_is_the_empty_configuration(tmp_path):
    (tmp_path / "community.toml").touch()
    assert read_config(tmp_path / "community.toml") == read_config(None)


def test_a_battery_on_a_timer_stands_its_check_down():
    hour = ROWS["time"].dt.hour
    battery_kw = np.select([hour < 5, hour.between(12, 16)], [1.0, -1.0]) * np.random.default_rng(0).uniform(
        0.2, 1, 1440
    )
    battery_kw -= pd.Series(battery_kw).groupby(ROWS["time"].dt.date).transform("mean").to_numpy()
    rows = ROWS.assign(A_battery_kw=battery_kw, A_soc_pct=30 + 10 * battery_kw.cumsum())
    rows["A_grid_kw"] = rows["A_load_kw"] - rows["A_pv_kw"] + battery_kw
    fitted = gridlens.fit_community(rows, HOME.config())
    assert any("usual rate" in note and "does not follow" in note for note in fitted.notes)
    assert fitted.monitor(rows).alarms == []


def test_watts_and_reversed_signs_can_be_declared():
    power = [column for column in ROWS if column.endswith("_kw")]
    rows = ROWS.assign(**{column: ROWS[column] * (-1000 if "battery" in column else 1000) for column in power})
    fitted = gridlens.fit_community(rows, HOME.config() | {"power_unit": "W", "reversed": ["A_battery_kw"]})
    (capacity,) = (check.mechanism for check in fitted.guard.checks if check.mechanism.name == "capacity")
    home = HOME.homes[0]
    assert 100 / sum(capacity.gauge.weights[2:4]) == pytest.approx(home.capacity_kwh * home.efficiency, rel=0.03)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"systems": {"A": {"sock": "x"}}}, "systems.A.sock: unknown key. Use soc"),
        ({"systems": {"A": {"pv": "x"}, "B": {"pv": "x"}}}, "'x' is named twice"),
        ({"systems": {"A": {"pv": ""}}}, "name is empty"),
        ({"systems": {"A": {}}}, "names none of"),
        ({"layers": [["x"]]}, "two or more layers"),
        ({"reversed": ["x"]}, "named nowhere else"),
    ],
)
def test_a_wrong_configuration_is_refused_by_name(config, message):
    with pytest.raises(gridlens.InputError, match=message):
        read_config(config)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: model().accept(history().head(48), "A", "pv"), "too few rows"),
        (lambda: model().accept(history().assign(A_load_kw=np.nan), "A", "load"), "too few rows"),
        (lambda: model().join("A", model().config.model_copy(update={"weather": ()}), history()), "`weather` is not"),
        (lambda: read_config(None).home("A"), "Fit on a configuration with homes"),
        (lambda: model().monitor(live(days=3).eval("A_load_kw = 1000 * A_load_kw")), "looks like watts"),
        (lambda: model().monitor(live(days=3).eval("A_soc_pct = A_soc_pct / 100")), "not in percent"),
        (lambda: model().accept(history(), "Z", "pv"), "no home 'Z'"),
        (lambda: model().accept(history(), None, "pv"), "Name the home"),
        (lambda: model().monitor(history().iloc[::3]), "180 minutes apart"),
        (lambda: model().monitor(interval="soon"), "not a length of time"),
        (lambda: model().monitor().update(now="soon"), "not a time"),
    ],
)
def test_a_wrong_request_is_refused_by_name(call, message):
    with pytest.raises(gridlens.InputError, match=message):
        call()
