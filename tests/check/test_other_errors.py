"""Errors that are not in a line: each must be named for what it is, and no line blamed."""

from dataclasses import replace

import numpy as np
import pytest
from check.planting import TIME, changed, checked, findings_of, planted, readings_of, surveyed, village, with_open_tie

from gridlens.grid.edits import Reconnect, SetSwitch, edited
from gridlens.grid.topology import find_areas
from gridlens.simulate import profiles
from gridlens.simulate.scenario import Metering

SEEDS = [0, 1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("fault", "words"),
    [("sign", "sign reversed"), ("scale", "times the power"), ("stuck", "stuck"), ("clock", "minutes")],
)
def test_a_faulty_meter(seed, fault, words):
    case, expected = planted(seed, meter_faults=(fault,), signal_sd=(20.0, np.inf))
    found = findings_of(case.model, case.readings)
    assert found.keys() == expected.keys()
    (finding,), (details,) = found.values(), expected.values()
    assert words in finding.summary
    if ahead := details.get("minutes_ahead"):
        assert f"{abs(ahead)} minutes {'ahead' if ahead > 0 else 'behind'}" in finding.summary


@pytest.mark.parametrize("seed", SEEDS)
def test_a_load_that_nobody_meters(seed):
    case, _ = planted(seed, unmetered_loads=1, signal_sd=(50.0, np.inf))
    ((kind, bus),) = findings_of(case.model, case.readings)
    assert kind == "unmetered_load"
    assert bus in case.truth()["errors"][0]["elements"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("second_transformer", [False, True])
def test_a_moved_open_point(seed, second_transformer):
    model = with_open_tie(village(seed), second_transformer)
    tie, opened = len(model.switches) - 1, len(model.switches) - 4
    found = findings_of(model, readings_of(edited(model, [SetSwitch(tie, True), SetSwitch(opened, False)]), seed))
    assert list(found) == [("switch_state", "S-tie")]
    assert found["switch_state", "S-tie"].repair == {"toggle": list(model.switches.name[[tie, opened]])}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_house_recorded_under_the_wrong_transformer(seed):
    model = with_open_tie(village(seed), second_transformer=True)
    lines, tie = model.lines, len(model.lines) - 1
    joints = lines.to_bus[model.switches.element[:-3]]
    line = int(np.flatnonzero(np.isin(lines.from_bus, joints) & np.isin(lines.to_bus, model.customers.bus))[-1])
    truth = edited(model, [Reconnect(line, lines.from_bus[line], lines.to_bus[tie], 0.06)])
    found = findings_of(model, readings_of(truth, seed))
    assert list(found) == [("misconnected_line", lines.name[line])]
    (right_area,) = find_areas(model, [lines.to_bus[tie]])
    assert right_area.node_of_bus[found["misconnected_line", lines.name[line]].edits[0].new_bus] >= 0


@pytest.mark.parametrize("seed", SEEDS)
def test_a_customer_recorded_at_the_wrong_bus_of_a_model_without_service_lines(seed):
    model = village(seed, 50, houses_per_joint=0.0)
    model = replace(model, lines=replace(model.lines, r_ohm_per_km=np.full(len(model.lines), 0.8)))
    case, expected = planted(seed, model, misplaced_loads=1)
    assert findings_of(case.model, case.readings).keys() == expected.keys()


@pytest.mark.parametrize("seed", SEEDS)
def test_wrong_phases(seed):
    case, expected = planted(seed, single_phase_share=1.0, wrong_phases=3)
    found = findings_of(case.model, case.readings)
    assert {key: {"right_phase": finding.repair.get("phase")} for key, finding in found.items()} == expected


def test_phases_that_are_not_recorded_are_assigned():
    case, _ = planted(0, single_phase_share=1.0, unrecorded_phase_share=0.3)
    result = checked(case.model, case.readings)
    assert not result.findings
    assert result.to_dict()["assigned_phases"] == case.truth()["unrecorded_phases"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rewiring_in_the_middle_of_the_readings_is_dated(seed):
    grid = with_open_tie(village(seed), second_transformer=False)
    case, expected = planted(seed, grid, moved_open_points=1, change_at=0.6, signal_sd=(25.0, np.inf))
    result = checked(case.model, case.readings)
    assert [(finding.kind, finding.element) for finding in result.findings if finding.probability >= 0.5] == [*expected]
    assert any(f"rewired at about {str(case.changed_at)[:10]}" in note for note in result.to_dict()["notes"])


def test_a_branch_fed_from_outside_the_model_is_not_given_a_repair():
    grid = with_open_tie(village(0), second_transformer=False)
    (area,) = find_areas(grid)
    line, readings = grid.switches.element[-5], readings_of(grid, 0)
    behind = area.below[area.branch_of(line), area.node_of_bus[readings.bus]]
    other_supply_volt = 2 * profiles.wander(np.random.default_rng(1), 1, TIME, hours=3)
    found = findings_of(grid, replace(readings, v_volt=readings.v_volt + behind[:, None] * other_supply_volt))
    assert {key: finding.repair for key, finding in found.items()} == {("misconnected_line", grid.lines.name[line]): {}}


@pytest.mark.parametrize("seed", range(4))
def test_unmetered_customers_raise_nothing(seed):
    grid = village(seed)
    assert not findings_of(grid, readings_of(grid, seed, metered_share=0.5))


@pytest.mark.parametrize("wrong_taps", [0, 1])
def test_a_tap_is_judged_by_the_voltage_above_the_transformer(wrong_taps):
    case, expected = planted(0, wrong_taps=wrong_taps, metering=Metering(medium_voltage=True))
    assert {key: finding.repair for key, finding in findings_of(case.model, case.readings).items()} == expected


def test_a_live_meter_on_a_dead_bus():
    case, expected = planted(0, energised_buses=1)
    assert findings_of(case.model, case.readings).keys() == expected.keys()


def with_ring(seed):
    model = with_open_tie(village(seed), second_transformer=False)
    return edited(model, [SetSwitch(len(model.switches) - 1, True)])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_ring_that_is_open_in_the_field(seed):
    model = with_ring(seed)
    found = findings_of(model, readings_of(edited(model, [SetSwitch(2, False)]), seed))
    assert {key: finding.repair for key, finding in found.items()} == {
        ("switch_state", model.switches.name[2]): {"toggle": [model.switches.name[2]]}
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_line_of_a_ring_on_another_bus(seed):
    model = with_ring(seed)
    lines, (line, tie) = model.lines, model.switches.element[[3, -1]]
    truth = edited(model, [Reconnect(line, lines.from_bus[line], lines.to_bus[tie], 0.03)])
    found = findings_of(model, readings_of(truth, seed))
    assert list(found) == [("misconnected_line", lines.name[line])]


def test_one_absurd_reading_does_not_cost_the_area():
    case, expected = planted(0, reroutes=1, signal_sd=(20.0, np.inf))
    spike = {"p_kw": lambda p_kw: np.where(np.arange(p_kw.shape[1]) == 100, 3000.0, p_kw)}
    result = surveyed(case.model, changed(case.readings, case.readings.bus[-3], **spike))
    assert [(finding.kind, finding.element) for finding in result.findings if finding.probability >= 0.5] == [*expected]
    assert any("could not carry were left out: 1." in note for note in result.notes)
