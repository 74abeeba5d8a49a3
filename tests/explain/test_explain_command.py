import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app
from gridlens.detect.model import Model
from gridlens.detect.network import Architecture, Network
from gridlens.explain.methods import DEFAULT, EXPLAINERS
from gridlens.report.drawing import GridDrawing
from gridlens.report.explain import explanation_picture


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    gridlens.simulate_grid(folder, buses=40, days=2, noise_volt=0.05, seed=1)
    return folder


@pytest.fixture(scope="module")
def files(folder):
    return str(folder / "grid.json"), str(folder / "meters.parquet")


@pytest.fixture(scope="module")
def error(folder):
    return json.loads((folder / "truth.json").read_text())["errors"][0]


def test_the_command_explains_the_flagged_buses_by_the_planted_line(files, error, tmp_path):
    outcome = CliRunner().invoke(app, ["explain", *files, "--out", str(tmp_path)], catch_exceptions=False)
    document = json.loads((tmp_path / "explanations.json").read_text())
    entries = {entry["bus"]: entry for entry in document["explanations"]}
    flagged = {bus["bus"] for bus in gridlens.check(*files).to_dict()["buses"] if bus["gnn_probability"] >= 0.5}
    assert (outcome.exit_code, document["format"], document["method"], set(entries)) == (0, 1, DEFAULT, flagged)
    moved = entries[error["buses"][0]]
    assert next(iter(moved["lines"].items())) == (error["line"], 1.0)
    assert len(moved["buses"]) <= 5
    assert (moved["fidelity_plus"], moved["fidelity_minus"], moved["characterization"]) == (1, 0, 1)
    assert document == gridlens.explain_grid(*files).to_dict()
    assert "random control" in (tmp_path / "report.html").read_text()


def test_checks_report_explains_the_finding(files, error, tmp_path):
    page = (gridlens.check(*files).save(tmp_path) / "report.html").read_text()
    assert f"Lines that matter:</b> {error['line']}&nbsp;" in page


def test_every_bus_with_a_users_own_weights(files, subjects, tmp_path):
    result = gridlens.explain_grid(*files, method="attention", every_bus=True, model=Model(subjects["thesis"][0]))
    checked = [bus["bus"] for bus in gridlens.check(*files).to_dict()["buses"] if bus["checked"]]
    assert sorted(entry["bus"] for entry in result.explanations) == sorted(checked)
    assert all(name in (result.save(tmp_path) / "report.html").read_text() for name in checked[-2:])


def test_a_network_that_flags_nothing_gives_an_empty_list(files, tmp_path):
    result = gridlens.explain_grid(*files, model=Model(Network(Architecture("thesis")).eval()))
    assert result.explanations == []
    assert "nothing to explain" in (result.save(tmp_path) / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lime"}, f"no such method. Choose from {', '.join(EXPLAINERS)}"),
        ({"buses": "B1x"}, "'B1x': the grid has no such bus.* B1"),
        ({"size": 0}, "size 0: this is out of range"),
        ({"plus_weight": float("nan")}, "plus_weight nan"),
        ({"model": __file__}, "not a gridlens model"),
    ],
)
def test_bad_options_are_refused_with_a_remedy(files, options, message):
    with pytest.raises(gridlens.InputError, match=message):
        gridlens.explain_grid(*files, **options)


def test_names_stay_text_and_buses_need_no_place(planted):
    grid = planted[0].model
    names = grid.buses.name.copy()
    names[3] = "</script><b>"
    grid = replace(grid, buses=replace(grid.buses, name=names, x_m=grid.buses.x_m * float("nan")))
    entry = {"bus": names[3], "buses": {names[3]: 1.0}, "lines": {}, "links": []}
    assert "<b>" not in explanation_picture(GridDrawing(grid), entry)
