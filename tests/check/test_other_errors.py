"""Errors that are not in a line: each must be named for what it is, and no line blamed."""

from dataclasses import fields, replace

import numpy as np
import pytest
from check.planting import TIME, changed, checked, findings_of, readings_of, village, with_open_tie

from gridlens.grid.edits import MoveCustomer, Reconnect, SetPhase, SetSwitch, edited
from gridlens.grid.topology import find_areas
from gridlens.simulate import profiles

SEEDS = [0, 1]


def far_home(grid):
    (area,) = find_areas(grid)
    homes = grid.customers.bus[grid.customers.kind == "load"]
    return int(homes[np.argmax(area.below.sum(axis=0)[area.node_of_bus[homes]])])


def times(factor):
    return dict.fromkeys(("p_kw", "q_kvar"), lambda values: factor * values)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (times(-1), "sign reversed"),
        (times(10), "times the power"),
        ({"v_volt": lambda volt: 0 * volt + 231.4}, "stuck"),
        (dict.fromkeys(("v_volt", "p_kw", "q_kvar"), lambda values: np.roll(values, 4)), "60 minutes ahead"),
    ],
)
def test_a_faulty_meter(seed, changes, words):
    grid = village(seed)
    found = findings_of(grid, changed(readings_of(grid, seed), bus := far_home(grid), **changes))
    assert list(found) == [("meter_fault", grid.buses.name[bus])]
    assert words in next(iter(found.values())).summary


@pytest.mark.parametrize("seed", SEEDS)
def test_a_load_that_nobody_meters(seed):
    grid = village(seed)
    joint = int(grid.lines.from_bus[grid.lines.to_bus == far_home(grid)][0])
    extra_kw = 4 * profiles.heat_pump_kw(np.random.default_rng(9), 1, TIME)[0]
    ((kind, bus),) = findings_of(grid, readings_of(grid, seed, extra_kw={joint: extra_kw}))
    row = list(grid.buses.name).index(bus)
    assert kind == "unmetered_load"
    assert np.hypot(grid.buses.x_m[row] - grid.buses.x_m[joint], grid.buses.y_m[row] - grid.buses.y_m[joint]) < 40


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
    (area,) = find_areas(model)
    far = far_home(model)
    depth = area.below.sum(axis=0)[area.node_of_bus[model.customers.bus]]
    customer = int(np.argmin(np.where(np.isin(area.node_of_bus[model.customers.bus], area.up), depth, 99)))
    # Its meter is read under the name of the recorded bus, while the customer at the right bus keeps its own.
    readings = readings_of(edited(model, [MoveCustomer(customer, far)]), seed)
    buses = readings.bus.copy()
    buses[np.flatnonzero(buses == far)[0]] = model.customers.bus[customer]
    assert list(findings_of(model, replace(readings, bus=buses))) == [
        ("misplaced_load", model.customers.name[customer])
    ]


def single_phase(seed):
    grid = village(seed)
    phases = np.random.default_rng(seed).choice(list("ABC"), len(grid.customers)).astype(object)
    return replace(grid, customers=replace(grid.customers, phases=phases))


@pytest.mark.parametrize("seed", SEEDS)
def test_wrong_phases(seed):
    truth = single_phase(seed)
    wrong = {row: "ABC"[("ABC".index(truth.customers.phases[row]) + 1) % 3] for row in (8, 15, 27)}
    found = findings_of(edited(truth, [SetPhase(*item) for item in wrong.items()]), readings_of(truth, seed))
    expected = {("wrong_phase", truth.customers.name[row]): truth.customers.phases[row] for row in wrong}
    assert {key: finding.repair.get("phase") for key, finding in found.items()} == expected


def test_phases_that_are_not_recorded_are_assigned():
    truth = single_phase(0)
    unknown = range(0, 30, 3)
    result = checked(edited(truth, [SetPhase(row, "") for row in unknown]), readings_of(truth, 0))
    assert not result.findings
    assert result.to_dict()["assigned_phases"] == {
        truth.customers.name[row]: truth.customers.phases[row] for row in unknown
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rewiring_in_the_middle_of_the_readings_is_dated(seed):
    model = with_open_tie(village(seed), second_transformer=False)
    truth = edited(model, [SetSwitch(len(model.switches) - 1, True), SetSwitch(len(model.switches) - 6, False)])
    before, after = readings_of(model, seed), readings_of(truth, seed)
    result = checked(model, replace(after, v_volt=np.hstack([before.v_volt[:, :240], after.v_volt[:, 240:]])))
    assert [finding.element for finding in result.findings if finding.probability >= 0.5] == ["S-tie"]
    assert any(f"rewired at about {str(TIME[240])[:10]}" in note for note in result.to_dict()["notes"])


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


def with_meter(readings, bus, v_volt):
    row = {field.name: np.full((1, len(TIME)), np.nan) for field in fields(readings)[3:-2]}
    row |= {"bus": [bus], "phase": np.array(["ABC"], object), "v_volt": v_volt[None]}
    return replace(readings, **{name: np.concatenate([getattr(readings, name), new]) for name, new in row.items()})


@pytest.mark.parametrize("modelled_tap", [0.0, 2.0])
def test_a_tap_is_judged_by_the_voltage_above_the_transformer(modelled_tap):
    truth = village(0)
    model = replace(truth, transformers=truth.transformers.with_row(0, tap_pos=modelled_tap))
    readings = with_meter(readings_of(truth, 0), 0, np.full(len(TIME), 1.02 * 20_000 / np.sqrt(3)))
    expected = {("transformer_tap", "T0"): {"tap_pos": 0.0}} if modelled_tap else {}
    assert {key: finding.repair for key, finding in findings_of(model, readings).items()} == expected


def test_a_live_meter_on_a_dead_bus():
    truth = village(0)
    line = int(np.flatnonzero(truth.lines.to_bus == truth.customers.bus[0])[0])
    found = findings_of(replace(truth, lines=truth.lines.with_row(line, in_service=False)), readings_of(truth, 0))
    assert list(found) == [("energised_bus", truth.buses.name[truth.customers.bus[0]])]
