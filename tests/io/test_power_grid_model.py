import json
from dataclasses import replace

import pytest
from power_grid_model import PowerGridModel
from power_grid_model.utils import json_deserialize, json_serialize

from gridlens.errors import InputError
from gridlens.grid.edits import SetPhase, edited
from gridlens.io.grids import read_grid


def branch(id, name, one, other, **values):
    return {"id": id, "name": name, "from_node": one, "to_node": other, "from_status": 1, "to_status": 1} | values


@pytest.fixture
def path(tmp_path):
    cable = {"r1": 0.03, "x1": 0.008, "c1": 2e-8, "tan1": 0.0}
    wires = {
        f"{part}_{a}{b}": values[a == b]
        for part, values in (("r", (0.005, 0.04)), ("x", (0.06, 0.07)))
        for i, a in enumerate("abcn")
        for b in "abcn"[: i + 1]
    }
    unit = {
        "u1": 20e3,
        "u2": 410.0,
        "sn": 4e5,
        "uk": 0.04,
        "pk": 4e3,
        "i0": 0.0,
        "p0": 0.0,
        "winding_from": 2,
        "winding_to": 1,
        "clock": 5,
    }
    tap = {"tap_side": 0, "tap_pos": 2, "tap_nom": 3, "tap_min": 5, "tap_max": 1, "tap_size": 400.0}
    load = {"status": 1, "type": 0, "q_specified": 0.0}
    data = {
        "node": [
            {"id": i, "name": name, "u_rated": 400.0 if i else 20e3}
            for i, name in enumerate(["MV", "LV", "B1", "B2", "B3", "B4"])
        ],
        "transformer": [branch(10, "T", 0, 1, **unit, **tap)],
        "line": [
            branch(11, "L1", 1, 2, **cable),
            branch(13, "L3", 4, 3, **cable),
            branch(14, "tie", 5, 4, **cable, to_status=0),
        ],
        "asym_line": [branch(12, "L2", 2, 3, **wires, c0=1e-9, c1=1e-9)],
        "link": [branch(15, "coupler", 1, 5)],
        "source": [{"id": 20, "node": 0, "status": 1, "u_ref": 1.02, "sk": 1e15}],
        "sym_load": [{"id": 21, "name": "H2", "node": 3, "p_specified": 3e4} | load],
        "sym_gen": [{"id": 22, "name": "PV", "node": 2, "p_specified": 8e3} | load],
        "asym_load": [load | {"id": 23, "name": "H3", "node": 4, "p_specified": [0, 9e3, 0], "q_specified": [0, 0, 0]}],
    }
    document = {"version": "1.0", "type": "input", "is_batch": False, "attributes": {}, "data": data}
    (tmp_path / "input.json").write_text(json.dumps(document))
    return tmp_path / "input.json"


def their_volts(text):
    volts = PowerGridModel(json_deserialize(text)).calculate_power_flow()["node"]["u"][1:] / 3**0.5
    return pytest.approx(volts.tolist(), abs=0.002)


@pytest.mark.parametrize("compact", [None, False, True])
def test_the_power_flow_is_that_of_power_grid_model(path, solve, compact):
    if compact is not None:
        path.write_text(json_serialize(json_deserialize(path.read_text()), use_compact_list=compact))
    grid = read_grid(path).grid
    assert list(solve(grid).values()) == their_volts(path.read_text())
    assert sorted(grid.customers.phases) == ["ABC", "ABC", "B"]
    assert grid.buses.name[1] == ("LV" if compact is None else "1")


def test_power_grid_model_solves_the_repaired_file(path, solve, every_edit):
    file = read_grid(path)
    edits = [*every_edit(file.grid, "tie to"), SetPhase(0, "A"), SetPhase(2, "C")]
    text = file.repaired_files(edits)["repaired.pgm.json"]
    assert list(solve(edited(file.grid, edits)).values()) == their_volts(text)
    assert json_deserialize(text)["asym_load"]["p_specified"].tolist() == [[0, 0, 9e3], [3e4, 0, 0]]


def test_an_update_is_not_a_grid(path):
    path.write_text(path.read_text().replace('"input"', '"update"'))
    with pytest.raises(InputError, match="not a single power-grid-model input"):
        read_grid(path)


def test_damaged_files(path, fuzz):
    fuzz(path, lambda: read_grid(path).repaired_files([]), 150)


@pytest.mark.parametrize("status", [1, 0])
def test_below_three_windings_the_drops_are_those_of_power_grid_model(path, solve, status):
    document = json.loads(path.read_text())
    data = document["data"]
    del data["transformer"]
    data["node"].append({"id": 6, "name": "other", "u_rated": 400.0})
    unit = {"id": 10, "node_1": 0, "node_2": 1, "node_3": 6, "status_1": 1, "status_2": 1, "status_3": status}
    unit |= {"u1": 20e3, "u2": 400.0, "u3": 400.0, "i0": 0.0, "p0": 0.0, "clock_12": 0, "clock_13": 0}
    unit |= {f"{name}_{n}": value for name, value in (("sn", 4e5), ("winding", 1)) for n in "123"}
    unit |= {f"{name}_{n}": value for name, value in (("uk", 0.04), ("pk", 4e3)) for n in ("12", "13", "23")}
    unit |= {f"tap_{name}": 0 for name in ("side", "pos", "min", "max", "size")}
    data["three_winding_transformer"] = [unit]
    path.write_text(json.dumps(document))
    theirs = their_volts(path.read_text()).expected
    grid = read_grid(path).grid
    ours = solve(replace(grid, sources=grid.sources.with_row(0, vm_pu=theirs[0] * 3**0.5 / 400)))
    assert [ours[bus] for bus in ("LV", "B1", "B2", "B3", "B4")] == pytest.approx(theirs[:5], abs=0.002)
    assert ("other" in ours) == (theirs[5] > 0)
