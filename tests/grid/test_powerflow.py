from dataclasses import replace

import numpy as np
import pandapower as pp
import pytest

from gridlens.grid.edits import Reconnect, edited
from gridlens.grid.powerflow import NoPowerFlowError, power_flow
from gridlens.grid.simplify import simplified
from gridlens.grid.topology import find_areas
from gridlens.io.grids import read_grid
from gridlens.simulate.streets import Style, street_grid


def awkward_net(second_transformer):
    """A tap, a coupler, a ring, parallel lines, a line open at one end, one out of service, and an island."""
    net = pp.create_empty_network()
    mv = pp.create_bus(net, 20, index=500)
    bus = [pp.create_bus(net, 0.4, index=7 * (10 - number)) for number in range(10)]
    pp.create_ext_grid(net, mv, vm_pu=1.02)
    for lv, tap_pos in [(bus[0], -1), (bus[6], 0)][: 1 + second_transformer]:
        tap = {"tap_side": "hv", "tap_neutral": 0, "tap_step_percent": 2.5, "tap_changer_type": "Ratio"}
        pp.create_transformer_from_parameters(net, mv, lv, 0.4, 20, 0.4, 1.2, 4, 0, 0, tap_pos=tap_pos, **tap)
    pp.create_switch(net, bus[0], bus[1], "b")
    for one, other in [(1, 2), (2, 3), (3, 4), (4, 2), (5, 1), (5, 6), (6, 7), (7, 4), (7, 3), (8, 9)]:
        pp.create_line(net, bus[one], bus[other], 0.04 + 0.01 * other, "NAYY 4x150 SE")
    net.line.loc[0, "parallel"] = 2
    net.line.loc[8, "in_service"] = False
    pp.create_switch(net, bus[4], 7, "l", closed=False)
    for number in (1, 3, 4, 6, 7):
        pp.create_load(net, bus[number], 0.0)
    return net


@pytest.mark.parametrize("second_transformer", [False, True])
def test_batch_agrees_with_pandapower(second_transformer):
    net = awkward_net(second_transformer)
    (area,) = find_areas(read_grid(net).grid)
    p_kw, q_kvar = np.random.default_rng(0).normal(10, 15, (2, len(net.load), 3))
    by_node = np.zeros((2, area.size, 3))
    by_node[:, area.node_of_bus[net.bus.index.get_indexer(net.load.bus)]] = p_kw, q_kvar
    volt = power_flow(area, *by_node, np.full(3, 1.02))
    inside = area.node_of_bus >= 0
    for step in range(3):
        net.load["p_mw"], net.load["q_mvar"] = p_kw[:, step] / 1000, q_kvar[:, step] / 1000
        pp.runpp(net, numba=False, tolerance_mva=1e-10)
        expected = net.res_bus.vm_pu * np.exp(1j * np.radians(net.res_bus.va_degree))
        assert list(inside) == list(expected.notna() & (net.bus.vn_kv < 1))
        np.testing.assert_allclose(volt[area.node_of_bus[inside], step] / area.rated_volt, expected[inside], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_linear_drop_is_the_limit_of_the_power_flow_in_rings_too(seed):
    rng = np.random.default_rng(seed)
    grid = street_grid(rng, 150, style=replace(Style.random(rng), tie_share=1.0, ring_share=1.0, block_m=60))
    (area,) = find_areas(grid)
    area = replace(area, c_nf_per_km=0 * area.c_nf_per_km)
    assert area.on_ring.any()
    p_kw = rng.random((area.size, 2)) * 0.01 * (area.bus >= 0)[:, None]
    exact = area.rated_volt - np.abs(power_flow(area, p_kw, 0.3 * p_kw, np.ones(2), tolerance_pu=1e-11))
    amps = p_kw * 1000 / (3 * area.rated_volt)
    np.testing.assert_allclose(area.drop_volt(amps, 0.3 * amps), exact, atol=0.01 * exact.max())


def test_editing_an_area_equals_editing_its_grid():
    grid = street_grid(np.random.default_rng(1), 40)
    (area,) = find_areas(grid)
    branch = int(np.flatnonzero(area.movable)[-1])
    edit = Reconnect(int(area.line[branch]), area.end_buses(grid, branch)[0], int(area.bus[2]), 0.05)
    by_bus = []
    for changed in (area.edited(edit), find_areas(edited(grid, [edit]))[0]):
        p_kw = np.where(changed.bus >= 0, changed.bus % 3, 0.0)[:, None]
        by_bus.append(power_flow(changed, p_kw, 0 * p_kw, np.ones(1))[changed.node_of_bus[1:]])
    np.testing.assert_allclose(*by_bus, atol=1e-5)


def test_an_impossible_load_has_no_solution():
    (area,) = find_areas(street_grid(np.random.default_rng(0), 20))
    with pytest.raises(NoPowerFlowError):
        power_flow(area, np.full((area.size, 1), 1e4), np.zeros((area.size, 1)), np.ones(1))


def test_a_grid_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        street_grid(np.random.default_rng(0), 20).lines.length_km[0] = 1


@pytest.mark.parametrize("seed", range(4))
def test_a_thinned_out_area_has_the_same_voltages(seed):
    rng = np.random.default_rng(seed)
    style = replace(Style.random(rng), spacing_m=3, empty_share=0.9, tie_share=0.5, ring_share=0.5, block_m=60)
    grid = street_grid(rng, 400, style=style)
    (area,) = find_areas(grid)
    thin = simplified(area, np.isin(area.bus, grid.customers.bus))
    assert thin.size < 0.6 * area.size
    volts = []
    for each in (area, thin):
        p_kw = np.zeros((3, each.size, 1))
        p_kw[grid.customers.bus % 3, each.node_of_bus[grid.customers.bus]] = 2.0
        volts.append(power_flow(each, p_kw, 0.3 * p_kw, np.ones(1))[:, each.node_of_bus[grid.customers.bus]])
    np.testing.assert_allclose(*volts, atol=2e-3)


def test_an_unbalanced_batch_agrees_with_pandapower():
    net = pp.create_empty_network()
    bus = pp.create_buses(net, 3, 0.4)
    pp.create_ext_grid(net, bus[0], s_sc_max_mva=1e6, rx_max=0.1, x0x_max=1, r0x0_max=0.1)
    zero = {"r0_ohm_per_km": 0.9, "x0_ohm_per_km": 0.2, "c0_nf_per_km": 0}
    pp.create_lines_from_parameters(net, bus[:2], bus[1:], 0.2, 0.3, 0.08, 0, 0.2, **zero)
    pp.create_asymmetric_load(net, bus[2], p_a_mw=0.006, p_c_mw=-0.002, q_a_mvar=0.001)
    pp.runpp_3ph(net, numba=False)
    (area,) = find_areas(read_grid(net).grid)
    p_kw, q_kvar = np.zeros((2, 3, area.size, 1))
    p_kw[:, area.node_of_bus[2], 0], q_kvar[0, area.node_of_bus[2]] = [6, 0, -2], 1
    volt_pu = np.abs(power_flow(area, p_kw, q_kvar, np.ones(1)))[:, area.node_of_bus, 0] / area.rated_volt
    np.testing.assert_allclose(volt_pu.T, net.res_bus_3ph[["vm_a_pu", "vm_b_pu", "vm_c_pu"]], atol=1e-5)
