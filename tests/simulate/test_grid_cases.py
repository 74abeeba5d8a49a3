from dataclasses import replace

import numpy as np
import pandapower as pp
import pytest

from gridlens.grid.edits import edited
from gridlens.grid.topology import find_areas
from gridlens.io.pandapower import to_pandapower_json
from gridlens.simulate import profiles
from gridlens.simulate.cases import simulate_case
from gridlens.simulate.scenario import PERFECT, Metering, Scenario
from gridlens.simulate.streets import street_grid

SNAPSHOT = Scenario(buses=40, steps=1, scatter=0.0, reroutes=2, wrong_impedances=1, metering=PERFECT)


@pytest.mark.parametrize("seed", range(20))
def test_every_bus_is_fed(seed):
    buses = 20 + 29 * seed
    (area,) = find_areas(street_grid(np.random.default_rng(seed), buses))
    assert np.sum(area.node_of_bus >= 0) == buses


def pandapower_mismatch_volt(grid, readings):
    net = pp.from_json_string(to_pandapower_json(grid))
    net.load["in_service"] = net.sgen["in_service"] = False
    pp.create_loads(net, readings.bus, readings.p_kw[:, 0] / 1000, readings.q_kvar[:, 0] / 1000)
    for _ in range(6):
        pp.runpp(net, numba=False, tolerance_mva=1e-10)
        volt = (net.res_bus.vm_pu * net.bus.vn_kv * 1000 / np.sqrt(3)).to_numpy()[readings.bus]
        net.ext_grid["vm_pu"] *= readings.v_volt.mean() / volt.mean()
    return np.abs(volt - readings.v_volt[:, 0]).max()


@pytest.mark.parametrize("seed", range(3))
def test_the_recorded_repairs_lead_to_the_grid_that_was_measured(seed):
    case = simulate_case(seed, SNAPSHOT)
    assert len(case.errors) == 3
    assert pandapower_mismatch_volt(edited(case.model, [error.edits[0] for error in case.errors]), case.readings) < 1e-4
    assert pandapower_mismatch_volt(case.model, case.readings) > 1e-3


def test_errors_go_into_the_truth_as_often_as_into_the_model():
    scenario, in_truth = replace(SNAPSHOT, buses=20, reroutes=1, wrong_impedances=0), 0
    grid = street_grid(np.random.default_rng(0), 20)
    for seed in range(60):
        in_truth += np.array_equal(simulate_case(seed, scenario, grid).model.lines.from_bus, grid.lines.from_bus)
    assert 20 <= in_truth <= 40


def test_meters_have_the_stated_errors():
    exact = Metering(0.0, 0.0, 0.0, 0.0, 0.0)
    noisy, true = (simulate_case(3, Scenario(buses=60, reroutes=0, metering=m)).readings for m in (Metering(), exact))
    error_volt = noisy.v_volt - true.v_volt
    assert np.nanstd(error_volt, axis=1).mean() == pytest.approx(np.hypot(0.23, 0.1 / np.sqrt(12)), rel=0.03)
    assert np.nanmean(error_volt, axis=1).std() == pytest.approx(0.0015 * true.v_volt.mean(), rel=0.35)
    assert np.isnan(error_volt).mean() == pytest.approx(0.01, rel=0.25)


def test_later_years_have_higher_peaks():
    peaks = [
        np.nanmax(simulate_case(0, Scenario(buses=80, year=year, reroutes=0, steps=192)).readings.p_kw, axis=1).mean()
        for year in (2022, 2030, 2040)
    ]
    assert peaks == sorted(peaks)


def test_pv_follows_the_sun():
    time = np.datetime64("2030-01-01", "ns") + np.timedelta64(1, "h") * np.arange(8760)
    share = profiles.pv_share(np.random.default_rng(0), 3, time).reshape(3, 365, 24)
    assert share[:, :, 0].max() == 0
    assert share[:, 150:200].sum() > 3 * share[:, :25].sum() + 3 * share[:, -25:].sum()
    assert 800 < share.sum() / 3 < 1500
