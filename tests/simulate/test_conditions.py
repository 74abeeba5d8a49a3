"""Towns, phases, partial meters and faulty ones."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pandapower as pp
import pytest

import gridlens
from gridlens.grid.edits import edited
from gridlens.grid.topology import find_areas
from gridlens.io.meters import read_meters, to_meter_table
from gridlens.io.pandapower import to_pandapower_json
from gridlens.simulate.cases import simulate_case
from gridlens.simulate.scenario import PERFECT, Metering, Scenario

EXACT = Metering(0.0, 0.0, 0.0, 0.0, 0.0)
SOUND = Scenario(buses=30, steps=96, reroutes=0, scatter=0.0, metering=EXACT)
TOWN = replace(SOUND, transformers=3, reroutes=2, wrong_impedances=1, moved_open_points=2, misplaced_branches=1)


@pytest.mark.parametrize("seed", range(10))
def test_the_repairs_in_any_order_give_the_true_town(seed):
    scenario = replace(TOWN, steps=4, single_phase_share=0.6, wrong_phases=2, wrong_taps=1, misplaced_loads=seed % 2)
    case = simulate_case(seed, replace(scenario, closed_rings=seed % 2, metering=replace(EXACT, medium_voltage=True)))
    repaired = edited(case.model, [edit for error in case.errors[::-1] for edit in error.edits])
    for table in ("lines", "switches", "customers", "transformers"):
        for name, true in vars(getattr(case.true_grid, table)).items():
            compare = np.testing.assert_allclose if true.dtype == float else np.testing.assert_array_equal
            compare(getattr(getattr(repaired, table), name), true)
    for grid in (case.model, case.true_grid):
        assert sum(area.size - 1 for area in find_areas(grid)) == 90
        assert len(find_areas(grid)) == 3
    assert len(case.errors) >= 6


def test_a_towns_voltages_and_feeds_are_pandapowers():
    case = simulate_case(1, replace(TOWN, steps=1, closed_rings=1, metering=replace(PERFECT, feed=True)))
    assert Counter(error.kind for error in case.errors) == +Counter(TOWN.errors)
    net, readings = pp.from_json_string(to_pandapower_json(case.true_grid)), case.readings
    net.load["in_service"] = net.sgen["in_service"] = False
    pp.create_loads(net, readings.bus, readings.p_kw[:, 0] / 1000, readings.q_kvar[:, 0] / 1000)
    rated_volt, rows = find_areas(case.model)[0].rated_volt, [list(readings.bus).index(bus) for bus in net.trafo.lv_bus]
    net.ext_grid["vm_pu"] = readings.v_volt[rows].mean() / rated_volt
    pp.runpp(net, numba=False)
    ratio = readings.v_volt[:, 0] / rated_volt / net.res_bus.vm_pu.to_numpy()[readings.bus]
    for area in find_areas(case.true_grid):
        assert np.ptp(ratio[area.node_of_bus[readings.bus] >= 0]) * rated_volt < 0.03
    np.testing.assert_allclose(readings.feed_kw[rows, 0], -1000 * net.res_trafo.p_lv_mw, atol=0.01)


def test_single_phase_voltages_are_pandapowers():
    case = simulate_case(2, replace(SOUND, steps=1, single_phase_share=1.0, metering=replace(EXACT, per_phase=True)))
    lines, readings = case.true_grid.lines, case.readings
    lines = replace(lines, r0_ohm_per_km=4 * lines.r_ohm_per_km, x0_ohm_per_km=4 * lines.x_ohm_per_km)
    net = pp.from_json_string(to_pandapower_json(replace(case.true_grid, lines=lines)))
    net.asymmetric_load["in_service"] = net.asymmetric_sgen["in_service"] = False
    net.trafo["mag0_percent"] = 1e6
    phase_at = dict(zip(case.true_grid.customers.bus, case.true_grid.customers.phases, strict=True))
    phases = [phase_at.get(bus, phase).lower() for bus, phase in zip(readings.bus, readings.phase, strict=True)]
    for bus, phase, p_kw, q_kvar in zip(readings.bus, phases, readings.p_kw[:, 0], readings.q_kvar[:, 0], strict=True):
        pp.create_asymmetric_load(net, bus, **{f"p_{phase}_mw": p_kw / 1000, f"q_{phase}_mvar": q_kvar / 1000})
    measured_pu = readings.v_volt[:, 0] / find_areas(case.model)[0].rated_volt
    net.ext_grid["vm_pu"] = measured_pu[-3:].mean()
    pp.runpp_3ph(net, numba=False)
    solved_pu = [net.res_bus_3ph.loc[bus, f"vm_{phase}_pu"] for bus, phase in zip(readings.bus, phases, strict=True)]
    assert np.ptp(measured_pu - solved_pu) < 0.03 * np.ptp(measured_pu)


def test_meters_read_only_what_they_are_said_to():
    metering = replace(EXACT, busbar=False, reactive=False, power_only_share=0.3, voltage_only_share=0.2)
    readings = simulate_case(0, replace(SOUND, buses=500, steps=2, metering=metering)).readings
    assert np.isnan(readings.v_volt[:, 0]).mean() == pytest.approx(0.3, abs=0.07)
    assert np.isnan(readings.p_kw[:, 0]).mean() == pytest.approx(0.2, abs=0.07)
    assert np.isnan(readings.q_kvar).all() and np.isnan(readings.feed_kw).all()


def test_voltage_on_another_interval_is_a_mean_over_it():
    fine = simulate_case(0, replace(SOUND, steps=288, step_minutes=5)).readings
    case = simulate_case(0, replace(SOUND, metering=replace(EXACT, voltage_minutes=10)))
    minute = (case.readings.time - case.readings.time[0]) // np.timedelta64(1, "m")
    assert (np.isnan(case.readings.v_volt) == (minute % 10 > 0)).all()
    assert (np.isnan(case.readings.p_kw) == (minute % 15 > 0)).all()
    assert case.readings.time[0] == fine.time[0]
    read = read_meters(to_meter_table(case.readings, case.model), case.model)
    for name in ("v_volt", "p_kw"):
        means = getattr(fine, name).reshape(len(fine.bus), 48, 6).mean(axis=2)
        np.testing.assert_allclose(getattr(read, name)[np.argsort(read.bus)], means[np.argsort(fine.bus)], atol=1e-3)


def test_a_faulty_meter_spoils_its_own_readings_only():
    metering = replace(EXACT, feed=True)
    case = simulate_case(0, replace(SOUND, meter_faults=("sign", "stuck"), metering=metering))
    readings, names = case.readings, list(case.model.buses.name[case.readings.bus])
    reversed_row, stuck_row = (names.index(error.element) for error in case.errors)
    feed_kw, p_kw = np.nansum(readings.feed_kw, axis=0), readings.p_kw
    losses_kw = feed_kw - p_kw.sum(axis=0) + 2 * p_kw[reversed_row]
    assert (losses_kw > 0).all() and losses_kw.sum() < 0.05 * np.abs(p_kw).sum()
    assert np.flatnonzero(np.ptp(readings.v_volt[:, 48:], axis=1) == 0).tolist() == [stuck_row]


def test_before_a_change_the_wiring_is_as_modelled():
    case = simulate_case(0, replace(SOUND, reroutes=1, change_at=0.25, signal_sd=(1e4, np.inf)))
    (area,), readings = find_areas(case.model), case.readings
    nodes, amps = area.node_of_bus[readings.bus], np.zeros((2, area.size, 96))
    amps[:, nodes] = np.stack([readings.p_kw, readings.q_kvar]) * 1000 / 3 / readings.v_volt
    misfit = (readings.v_volt + area.drop_volt(*amps)[nodes]).std(axis=0)
    assert len(case.errors) == 1
    assert case.changed_at == readings.time[24]
    assert misfit[:24].max() < 0.1 * np.median(misfit[24:])


def test_every_kind_of_error_is_written_to_the_truth(tmp_path):
    errors = dict.fromkeys(("wrong_impedances", "moved_open_points", "misplaced_loads", "wrong_phases"), 1)
    errors |= dict.fromkeys(("wrong_taps", "energised_buses", "unmetered_loads"), 1) | {"meter_faults": ["clock"]}
    gridlens.simulate_grid(tmp_path, transformers=3, buses=60, days=2, single_phase_share=0.5, **errors)
    truth = json.loads((tmp_path / "truth.json").read_text())
    assert sorted(error["kind"] for error in truth["errors"]) == sorted(SOUND.errors)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"days": 0}, "no reading"),
        ({"days": float("nan")}, "out of range"),
        ({"wrong_phases": 1}, "single-phase"),
        ({"misplaced_branches": 1}, "two transformers"),
        ({"meter_faults": ["rust"]}, "no such meter fault"),
        ({"snapshot": True, "change_at": 0.5}, "one instant"),
        ({"buses": 20, "days": 1, "wrong_taps": 2}, "only 1 of 2"),
    ],
)
def test_what_cannot_be_simulated_is_refused(tmp_path, options, words):
    with pytest.raises(gridlens.InputError, match=words):
        gridlens.simulate_grid(tmp_path / "case", **options)
    assert not (tmp_path / "case").exists()
