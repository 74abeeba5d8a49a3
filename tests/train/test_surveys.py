import json
from dataclasses import replace

import numpy as np
import pytest

import gridlens
from gridlens.detect.model import load_model
from gridlens.io.pandapower import to_pandapower_json
from gridlens.simulate.cases import simulate_case
from gridlens.simulate.scenario import Metering, Scenario
from gridlens.simulate.streets import street_grid
from gridlens.train.metrics import finding_figures
from gridlens.train.surveys import mark, mistakes_of


def test_figures_by_hand():
    figures = finding_figures(4, np.array([0.9, 0.9, 0.6, 0.2]), np.array([1, 1, 0, 1], bool), np.array([True, False]))
    expected = {"errors": 4, "precision": 2 / 3, "recall": 0.5, "f1": 4 / 7, "repair": 0.5, "finding_ece": 0.4}
    assert figures == pytest.approx(expected)


def test_each_sort_of_mistake_is_told_apart():
    scenario = Scenario(buses=30, steps=96, reroutes=0, wrong_taps=1, metering=Metering(medium_voltage=True))
    case = simulate_case(0, scenario)
    (tap,) = case.errors

    def mistakes(case, *errors):
        return [entry["mistake"] for entry in mistakes_of(mark(replace(case, errors=errors), load_model()))]

    assert mistakes(case, tap) == []
    assert mistakes(case, replace(tap, details={"tap_pos": 9.0})) == ["wrong repair"]
    assert mistakes(case, replace(tap, element="T9")) == ["false finding", "missed"]
    assert mistakes(simulate_case(0, replace(scenario, steps=2)), tap) == ["refused"]


def test_a_setting_is_scored_by_kind(tmp_path):
    result = gridlens.evaluate_network(settings=["meters"], cases=2, out=tmp_path)
    assert json.loads((tmp_path / "evaluation.json").read_text()) == result
    figures = result["settings"]["meters"]
    assert figures["meter_fault"]["errors"] == figures["all"]["errors"] > 0
    assert figures["meter_fault"]["f1"] > 0.5
    assert result.tables()["meters"].set_index("kind")["f1"]["meter_fault"] == figures["meter_fault"]["f1"]


@pytest.mark.parametrize("setting", ["snapshot", "meters"])
def test_a_grid_that_is_too_small_is_refused(tmp_path, setting):
    (tmp_path / "grid.json").write_text(to_pandapower_json(street_grid(np.random.default_rng(0), 2)))
    with pytest.raises(gridlens.InputError, match="the grid"):
        gridlens.evaluate_network(settings=[setting], cases=2, grids=[tmp_path / "grid.json"])
