import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandapower as pp
import pandas as pd
import pytest

from gridlens.errors import InputError
from gridlens.grid.edits import MoveCustomer, Reconnect, ScaleResistance, SetPhase, SetSwitch, SetTap, edited
from gridlens.io.inputs import read_inputs
from gridlens.io.pandapower import read_pandapower, to_pandapower_json

MOVE_L3_TO_B4 = Reconnect(line=2, old_bus=3, new_bus=5, length_km=0.112)


def saved(net, tmp_path):
    (tmp_path / "grid.json").write_text(net if isinstance(net, str) else pp.to_json(net))
    return tmp_path / "grid.json"


def voltages(net):
    pp.runpp(net, numba=False, calculate_voltage_angles=True)
    return net.res_bus.loc[net.bus.index, ["vm_pu", "va_degree"]].to_numpy()


def assert_same(one, other):
    for kind in ("buses", "lines", "transformers", "switches", "sources", "customers"):
        tables = [pd.DataFrame(vars(getattr(grid, kind))) for grid in (one, other)]
        pd.testing.assert_frame_equal(*tables, atol=1e-6)


def as_version_2(net):
    """The same net in the layout of pandapower 2.14."""
    places = [json.loads(geo)["coordinates"] for geo in net.bus.pop("geo")]
    net["bus_geodata"] = pd.DataFrame(places, net.bus.index, ["x", "y"]).assign(coords=None)[::-1]
    net["line_geodata"] = pd.DataFrame({"coords": [[places[4], places[3]]]}, [8])
    del net.line["geo"], net.trafo["tap_changer_type"]
    net.trafo["tap_phase_shifter"] = False
    document = json.loads(pp.to_json(net))
    document["_object"].update(version="2.14.11", format_version="2.14.0")
    return json.dumps(document)


def test_a_file_and_a_net_in_memory_agree_and_are_not_changed(net, original_net, tmp_path):
    from_memory = read_pandapower(net)
    assert_same(read_pandapower(saved(net, tmp_path)).grid, from_memory.grid)
    from_memory.repaired_json([MOVE_L3_TO_B4])
    assert pp.to_json(net) == pp.to_json(original_net)
    assert from_memory.notes == ()
    net.line.loc[3, "length_km"] = 9.0
    assert pp.from_json_string(from_memory.repaired_json([])).line.length_km.max() == 0.05


@pytest.mark.parametrize(
    "tap",
    [
        {"tap_pos": 2},
        {"tap_pos": 2, "tap_changer_type": None},
        {"tap_pos": np.nan},
        {"tap_pos": 1, "tap_neutral": 2, "tap_side": "lv"},
    ],
)
def test_pandapower_solves_what_was_read_and_written_like_the_original(net, tap):
    for column, value in {**tap, "parallel": 2}.items():
        net.trafo[column] = value
    net.line.loc[14, "parallel"] = 3
    net.load["scaling"] = 0.5
    extra = pp.create_bus(net, 0.4)
    pp.create_switch(net, 5, extra, "b")
    pp.create_storage(net, extra, 0.007, 0.01)
    pp.create_asymmetric_load(net, 30, p_b_mw=0.003)
    pp.create_motor(net, 30, 0.009, cos_phi=1, efficiency_percent=90, loading_percent=50)
    pp.create_load(net, 30, 1.0, in_service=False)
    pp.create_line(net, 5, 20, 0.1, "NAYY 4x50 SE", in_service=False)
    pp.create_switch(net, 5, pp.create_line(net, 5, 2_000_000, 0.1, "NAYY 4x50 SE"), "l", closed=False)
    grid = read_pandapower(net).grid
    again = pp.from_json_string(to_pandapower_json(grid), convert=True)
    np.testing.assert_allclose(voltages(again), voltages(net), atol=1e-7)
    assert sorted(read_pandapower(again).grid.customers.phases) == ["ABC"] * 7 + ["B"]


def test_version_2_has_its_own_coordinates_and_taps(net, tmp_path):
    net.trafo["tap_pos"] = 1
    expected = read_pandapower(net).grid
    old = read_pandapower(saved(as_version_2(net), tmp_path))
    assert_same(old.grid, expected)
    drawn = json.loads(json.loads(old.repaired_json([MOVE_L3_TO_B4]))["_object"]["line_geodata"]["_object"])
    np.testing.assert_allclose(drawn["data"][0][0], net.bus_geodata.loc[[2_000_000, 5], ["x", "y"]].to_numpy(float))


@pytest.mark.parametrize(
    ("place", "scale"),
    [
        (None, 1),
        (lambda x, y: (x + 412_000, y + 5_600_000), 1),
        (lambda x, y: (x, y), 1),
        (lambda x, y: (x / 50, y / 50), 0.02),
    ],
    ids=["degrees", "projected", "local", "sketch"],
)
def test_coordinates_become_metres(net, place, scale):
    east, north = np.array([0, 0, 50, 100, 150, 50]), np.array([0, 0, 0, 0, 0, 50])
    if place:
        net.bus["geo"] = [json.dumps({"coordinates": point}) for point in np.column_stack(place(east, north)).tolist()]
    read = read_pandapower(net)
    np.testing.assert_allclose(read.grid.buses.x_m - read.grid.buses.x_m[0], scale * east, atol=0.01)
    np.testing.assert_allclose(read.grid.buses.y_m - read.grid.buses.y_m[0], scale * north, atol=0.01)
    assert any("not to scale" in note for note in read.notes) == (scale != 1)


def test_missing_and_placeholder_coordinates_are_unknown(net):
    net.bus.loc[[30, 5], "geo"] = [None, '{"coordinates": [0, 0], "type": "Point"}']
    assert np.isnan(read_pandapower(net).grid.buses.x_m).tolist() == [False, False, True, False, False, True]
    net.bus["geo"] = None
    assert np.isnan(read_pandapower(net).grid.buses.x_m).all()


def test_the_index_stands_in_for_missing_and_repeated_names(net):
    net.bus["name"] = ["MV", None, "twin", "twin", 5, ""]
    net.sgen["name"] = "H2"
    grid = read_pandapower(net).grid
    assert grid.buses.name.tolist() == ["MV", "7", "30", "20", "5", "bus 5"]
    assert grid.customers.name.tolist() == ["H2", "H3", "H4a", "H4b", "sgen H2"]


def test_all_plain_mistakes_are_listed_at_once(net, tmp_path):
    net.line.loc[3, "to_bus"] = 99
    net.line.loc[8, "r_ohm_per_km"] = np.nan
    net.line.loc[40, "x_ohm_per_km"] = -0.1
    net.line.loc[14, "length_km"] = 0.0
    net.load.loc[0, "bus"] = 98
    net.switch.loc[0, "element"] = 97
    net.trafo["vkr_percent"] = 50.0
    net.ext_grid["in_service"] = False
    with pytest.raises(InputError) as caught:
        read_pandapower(saved(net, tmp_path))
    places = {problem.place for problem in caught.value.problems}
    assert places == {"line 'L2'", "line 'L3'", "line 'L4'", "load 'H2'", "switch 'S1'", "transformer 'T'", ""}
    assert "to_bus refers to bus '99', which does not exist" in str(caught.value)


def test_other_elements_are_refused_at_low_voltage_and_simplified_above(net):
    high, third, far = pp.create_bus(net, 110), pp.create_bus(net, 10), pp.create_bus(net, 20)
    net.ext_grid["bus"] = high
    pp.create_transformer3w(net, high, far, third, "63/25/38 MVA 110/20/10 kV")
    pp.create_impedance(net, far, 900, 0.01, 0.01, 1)
    pp.create_shunt(net, 30, -0.01, name="capacitor")
    read = read_pandapower(net)
    assert sorted(read.grid.sources.bus) == [6, 7, 8]
    assert np.ravel(read.grid.couplers()).tolist() == [8, 0]
    assert all(any(kind in note for note in read.notes) for kind in ("trafo3w", "impedance", "shunt 'capacitor'"))
    pp.create_impedance(net, 5, 20, 0.01, 0.01, 1, name="choke")
    with pytest.raises(InputError, match=r"impedance 'choke': .* not supported at low voltage"):
        read_pandapower(net)


@pytest.mark.parametrize("drawn_backwards", [False, True])
def test_a_repair_changes_only_what_it_must(net, tmp_path, drawn_backwards):
    b2, b3, b4 = (json.loads(net.bus.geo[bus])["coordinates"] for bus in (20, 2_000_000, 5))
    step = -1 if drawn_backwards else 1
    net.line.loc[8, "geo"] = json.dumps({"coordinates": [b3, [8.002, 60.0], b2][::step], "type": "LineString"})
    net.line["r_ohm_per_km"] = 1
    net.line["owner"] = "Müller"
    edits = [MOVE_L3_TO_B4, ScaleResistance(1, 3.25)]
    path = saved(net, tmp_path)
    read = read_pandapower(path)
    text = read.repaired_json(edits)

    expected = pp.from_json(str(path))
    expected.line.loc[8, ["to_bus", "length_km"]] = [5, 0.112]
    expected.line.loc[8, "geo"] = json.dumps({"coordinates": [b3, [8.002, 60.0], b4][::step], "type": "LineString"})
    expected.line["r_ohm_per_km"] = np.where(expected.line.index == 3, 3.25, 1.0)
    expected.switch.loc[0, "bus"] = 5
    repaired = pp.from_json_string(text)
    for kind in ("line", "switch"):
        pd.testing.assert_frame_equal(repaired[kind], expected[kind])
    before, after = (json.loads(content)["_object"] for content in (path.read_text(), text))
    assert [key for key in before if before[key] != after[key]] == ["switch", "line"]
    assert read.repaired_json([]) == path.read_text()
    assert_same(read_pandapower(saved(text, tmp_path)).grid, edited(read.grid, edits))


def test_switches_phases_customers_and_taps_are_repaired_as_by_hand(net):
    net.trafo["tap_neutral"] = net.trafo["tap_pos"] = 3
    pp.create_asymmetric_load(net, 30, p_b_mw=0.003, name="single")
    read = read_pandapower(net)
    row = read.grid.customers.name.tolist().index
    edits = [SetSwitch(1, False), SetTap(0, -2), SetPhase(row("single"), "C"), SetPhase(row("PV"), "A")]
    edits += [SetPhase(row("H2"), "B"), MoveCustomer(row("H2"), 5)]

    net.switch.loc[1, "closed"], net.trafo["tap_pos"] = False, 1
    net.asymmetric_load[["p_b_mw", "p_c_mw"]] = 0.0, 0.003
    net.load.loc[0, "in_service"] = net.sgen["in_service"] = False
    pp.create_asymmetric_load(net, 5, p_b_mw=0.01)
    pp.create_asymmetric_sgen(net, 20, p_a_mw=0.004)
    for text in (read.repaired_json(edits), to_pandapower_json(edited(read.grid, edits))):
        repaired = pp.from_json_string(text, convert=True)
        np.testing.assert_allclose(voltages(repaired), voltages(net), atol=1e-7)
        for kind in ("asymmetric_load", "asymmetric_sgen"):
            power = ["p_a_mw", "p_b_mw", "p_c_mw"]
            assert sorted(repaired[kind][power].to_numpy().tolist()) == sorted(net[kind][power].to_numpy().tolist())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:500], "not JSON, or it is damaged"),
        (lambda text: "[1, 2]", "not a pandapower grid"),
        (lambda text: "[" * 200_000, "nested too deeply"),
        (lambda text: text.replace('"format_version": "3', '"format_version": "4'), r"format '4\..*' is newer"),
        (lambda text: text.replace('\\"index\\":[14,', '\\"index\\":['), "the table 'line' is damaged"),
        (lambda text: text.replace('\\"index\\":[14,', '\\"index\\":[3,'), "repeats the index '3'"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(original_net, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_pandapower(saved(change(pp.to_json(original_net)), tmp_path))


def test_reading_imports_neither_pandapower_nor_what_the_file_names(original_net, tmp_path):
    path = saved(pp.to_json(original_net).replace("pandas.core.frame", "this"), tmp_path)
    script = (
        "import sys; from gridlens.io.pandapower import *; read = read_pandapower(sys.argv[1]);"
        "read.repaired_json([]); to_pandapower_json(read.grid); print({'this', 'pandapower'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "set()\n"


def test_a_source_stands_in_for_a_low_voltage_winding_unless_it_shares_its_area(net, solve):
    other = pp.create_bus(net, 10)
    ratings = {"vn_hv_kv": 20, "vn_mv_kv": 10, "vn_lv_kv": 0.4, "pfe_kw": 0, "i0_percent": 0}
    for side in ("hv", "mv", "lv"):
        ratings |= {f"sn_{side}_mva": 0.4, f"vk_{side}_percent": 4, f"vkr_{side}_percent": 1}
    pp.create_transformer3w_from_parameters(net, 900, other, 7, name="T3", **ratings)
    with pytest.raises(InputError, match=r"trafo3w 'T3': .* not supported beside another supply"):
        read_pandapower(net)
    net.trafo["in_service"] = False
    pp.runpp(net, numba=False)
    grid, theirs = read_pandapower(net).grid, dict(zip(net.bus.name, net.res_bus.vm_pu, strict=True))
    ours = solve(replace(grid, sources=grid.sources.with_row(0, vm_pu=theirs["LV"])))
    assert ours == pytest.approx({bus: theirs[bus] * 400 / 3**0.5 for bus in ("LV", "B1", "B2", "B3", "B4")}, abs=0.002)


def test_mistakes_of_the_model_and_unknown_meters_are_listed_together(net, meter_table):
    net.line.loc[3, "r_ohm_per_km"] = -1
    net.load.loc[0, "bus"] = 99
    with pytest.raises(InputError) as raised:
        read_inputs(net, meter_table.replace({"B3": "X3"}))
    assert [problem.place for problem in raised.value.problems] == ["load 'H2'", "line 'L2'", "row 9"]
    assert "1 meter matches no bus of the grid ('X3')" in str(raised.value)
