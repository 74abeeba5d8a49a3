"""Planted faults are the reference: each must be named, sized and costed, and nothing else accused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from community.homes import COMMUNITY, ONSET, START, live, model, named, sudden

import gridlens
from gridlens.simulate.community import Fault, random_community

DAY = pd.Timedelta(days=1)


def test_healthy_homes_raise_nothing_and_say_what_was_watched():
    monitor = model().monitor(live(days=45))
    assert monitor.alarms == []
    watched = {(check.system, check.component) for check in monitor.checks if check.state == "watching"}
    assert watched >= {(home, part) for home in "ABC" for part in ("pv", "battery", "meter")}


@pytest.mark.parametrize(
    ("how", "level", "part", "size", "within"),
    [
        ("pv", 0.25, "pv", -0.25, 0.04),
        ("capacity", 0.3, "battery", -0.3, 0.04),
        ("meter", 0.2, "meter", 0.2, 0.02),
        ("meter", 0.03, "meter", 0.03, 0.01),
        ("rate", 0.7, "battery", -0.7, 0.15),
        ("flow", 0.5, "battery", -0.5, 0.1),
    ],
)
def test_a_fault_is_named_and_sized_and_no_neighbour_accused(how, level, part, size, within):
    monitor = model().monitor(live(sudden("B", how, level)))
    assert named(monitor) == [("fault", "B", part)]
    alarm = monitor.alarms[0]
    assert ONSET <= alarm.time < ONSET + 6 * DAY
    assert abs(alarm.onset - ONSET) < 3 * DAY
    assert alarm.size == pytest.approx(size, abs=within)


def test_the_energy_of_a_pv_fault_is_what_the_healthy_twin_made_more():
    healthy, faulty = live(), live(sudden("A", "pv", 0.3))
    lost_kwh = (healthy["A_pv_kw"] - faulty["A_pv_kw"]).sum()
    alarm = (monitor := model().monitor(faulty)).alarms[0]
    assert alarm.energy_kwh == alarm.to_dict()["energy_lost_kwh"] == pytest.approx(lost_kwh, rel=0.15)
    judged = monitor.behaviour(alarm).dropna()
    twin_kw = healthy.set_index("time")["A_pv_kw"][judged.index]
    assert judged["expected_kw"].sum() == pytest.approx(twin_kw.sum(), rel=0.05)


@pytest.mark.parametrize(("how", "level"), [("capacity", 0.6), ("rate", 0.9), ("flow", 0.5)])
def test_a_battery_is_expected_to_do_what_its_healthy_twin_did(how, level):
    metered, fault = replace(COMMUNITY, logs_battery=True), sudden("B", how, level)
    healthy, faulty = (metered.telemetry(START, 30, faults=faults).set_index("time") for faults in ([], [fault]))
    lost_kwh = (faulty["B_battery_kw"].clip(upper=0) - healthy["B_battery_kw"].clip(upper=0)).sum()
    (alarm,) = (monitor := model().monitor(live(fault))).alarms
    assert alarm.energy_lost_kwh == pytest.approx(lost_kwh, rel=0.15)
    off_pct = monitor.behaviour(alarm)[ONSET:].sub(healthy["B_soc_pct"], axis=0).abs().mean()
    assert off_pct["expected_soc_pct"] < 0.6 * off_pct["observed_soc_pct"]


def test_a_wrong_reading_loses_no_energy():
    (alarm,) = model().monitor(live(sudden("B", "meter", 0.2), days=12)).alarms
    assert alarm.energy_kwh > alarm.energy_lost_kwh == 0


def test_using_more_is_a_change_and_no_fault():
    assert named(model().monitor(live(sudden("C", "habit", 0.6), days=40))) == [("change", "C", "load")]


def test_two_faults_at_once_are_both_named():
    monitor = model().monitor(live(sudden("A", "pv", 0.3), sudden("C", "meter", 0.1)))
    assert sorted(named(monitor)) == [("fault", "A", "pv"), ("fault", "C", "meter")]


@pytest.mark.parametrize(
    ("column", "gain", "subject"),
    [
        ("B_pv_kw", 0.8, ("B", "pv")),
        ("B_load_kw", 0.7, ("B", "meter")),
        ("B_grid_kw", 0.0, ("B", "meter")),
        ("total_grid_kw", 1.1, (None, "meter")),
    ],
)
def test_a_wrong_sensor_does_not_accuse_the_battery(column, gain, subject):
    rows = live()
    rows.loc[rows["time"] >= ONSET, column] *= gain
    assert [found[1:] for found in named(model().monitor(rows)) if found[0] == "fault"] == [subject]


@pytest.mark.parametrize("how", ["pv", "meter", "rate"])
def test_an_alarm_clears_after_the_repair(how):
    (alarm,) = model().monitor(live(sudden("A", how, 0.6, lasting_days=8), days=36)).alarms
    assert ONSET + 8 * DAY < alarm.cleared < ONSET + 18 * DAY


def test_a_silent_home_raises_no_data_until_it_is_back():
    rows = live()
    rows.loc[rows["time"].between(ONSET, ONSET + 3 * DAY, inclusive="left"), rows.columns.str.startswith("B_")] = np.nan
    (alarm,) = model().monitor(rows).alarms
    assert (alarm.kind, alarm.system, alarm.onset, alarm.cleared) == ("no_data", "B", ONSET, ONSET + 3 * DAY)


@pytest.mark.parametrize("padding", ["zeros", "the last row"])
def test_an_outage_that_the_logger_pads_is_no_data_and_no_fault(padding):
    rows = live(days=20)
    outage, own = rows["time"].between(ONSET, ONSET + 5 * DAY, inclusive="left"), rows.columns.str.startswith("B_")
    rows.loc[outage, own] = 0 if padding == "zeros" else rows.loc[outage, own].iloc[0].to_numpy()
    (alarm,) = model().monitor(rows).alarms
    assert (alarm.kind, alarm.system, alarm.column, alarm.cleared) == ("no_data", "B", None, ONSET + 5 * DAY)


@pytest.mark.parametrize(("column", "part"), [("A_grid_kw", "meter"), ("B_load_kw", "meter"), ("C_pv_kw", "pv")])
def test_a_sensor_that_is_turned_round_is_called_reversed(column, part):
    rows = live(days=16)
    rows.loc[rows["time"] >= ONSET, column] *= -1
    (alarm,) = (alarm for alarm in model().monitor(rows).alarms if alarm.kind == "fault")
    assert (alarm.system, alarm.component) == (column[0], part)
    assert "is reversed" in alarm.summary


@pytest.mark.parametrize(("column", "value"), [("A_load_kw", 0.7), ("A_soc_pct", 55), ("irradiance_wm2", 800)])
def test_a_stuck_sensor_is_named_and_accuses_nothing(column, value):
    rows = live()
    rows.loc[rows["time"] >= ONSET, column] = value
    assert [(alarm.kind, alarm.column) for alarm in model().monitor(rows).alarms] == [("no_data", column)]


def test_a_raised_reserve_is_a_change():
    homes = (replace(COMMUNITY.homes[0], reserve=0.6), *COMMUNITY.homes[1:])
    assert named(model().monitor(replace(COMMUNITY, homes=homes).telemetry(START, 30))) == [("change", "A", "battery")]


def test_sixty_days_of_summer_watch_the_autumn_through_gaps():
    fault = Fault("C", "capacity", 0.3, "2025-10-05", 1)
    rows = COMMUNITY.telemetry("2025-09-15", 75, faults=[fault]).sample(frac=0.9, random_state=0)
    assert named(model().monitor(rows)) == [("fault", "C", "battery")]


def test_a_day_of_rows_is_reported_as_not_observable_yet():
    states = {check.state for check in model().monitor(live(days=1)).checks if check.component == "load"}
    assert states == {"not observable yet"}


@pytest.mark.parametrize(
    ("community", "interval_min", "how", "part"),
    [
        (random_community(1, 3, logs_weather=False, logs_battery=True), 5, "capacity", "battery"),
        (random_community(1, 3), 45, "pv", "pv"),
        (random_community(2, 5, logs_weather=False), 120, "pv", "pv"),
        (replace(COMMUNITY, meters_sharing=False), 60, "rate", "battery"),
    ],
)
def test_other_sizes_columns_and_intervals(community, interval_min, how, part):
    fitted = gridlens.fit_community(
        community.telemetry("2024-04-25", 60, interval_min=interval_min), community.config()
    )
    rows = community.telemetry(START, 25, faults=[sudden("A", how, 0.6)], interval_min=interval_min)
    assert named(fitted.monitor(rows)) == [("fault", "A", part)]
