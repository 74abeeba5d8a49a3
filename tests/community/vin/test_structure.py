import json

import numpy as np
import pandas as pd
import pytest

from gridlens.community.config import read_config
from gridlens.community.knowledge import TOTALS, energy_components
from gridlens.community.structure import Structure, fit_structure
from gridlens.simulate.community import Fault, random_community

COMMUNITY = random_community(seed=3)
CONFIG = read_config(COMMUNITY.config())


def rows(start, days, *faults, community=COMMUNITY, **options):
    return community.telemetry(start, days, faults=faults, **options).set_index("time")


@pytest.fixture(scope="module")
def structure():
    return fit_structure(rows("2023-04-01", 120), CONFIG)


@pytest.mark.parametrize(
    ("home", "how", "level", "root"),
    [("A", "rate", 0.7, "A_soc_pct"), ("B", "capacity", 0.3, "B_soc_pct"), ("C", "meter", 0.2, "C_grid_kw")],
)
def test_a_planted_fault_lowers_the_similarity_and_is_the_root(structure, home, how, level, root):
    fault = Fault(home, how, level, "2024-05-15")
    result = structure.analyse(rows("2024-05-01", 40, fault))
    assert (result["system"], result["root"]) == (home, root) and root in result["hot_path"]
    assert np.corrcoef(result["spearman"], -fault.progress(pd.DatetimeIndex(result["time"])))[0, 1] > 0.7


def test_finer_rows_are_taken_as_hourly_means_and_a_silent_home_blinds_no_other(structure):
    live = rows("2024-05-01", 15, Fault("A", "rate", 0.9, "2024-04-01"), interval_min=15)
    live = live.drop(columns=list(CONFIG.systems["C"].channels.values())).drop(live.index[500:540])
    result = json.loads(json.dumps(structure.analyse(live), allow_nan=False))
    assert len(result["time"]) == 15 * 24 - 99 and result["system"] == "A"


@pytest.mark.parametrize("length", [0, 99])
def test_less_than_a_window_gives_an_empty_result(structure, length):
    result = structure.analyse(rows("2024-05-01", 5)[:length])
    assert (result["time"], result["hot_path"], result["system"]) == ([], [], None)


def test_saving_changes_nothing(structure):
    document, arrays = structure.to_state()
    loaded, live = Structure.from_state(json.loads(json.dumps(document)), arrays, CONFIG), rows("2024-05-01", 6)
    assert loaded.analyse(live) == structure.analyse(live)


def test_a_smaller_battery_can_be_accepted(structure):
    live = rows("2024-05-01", 45, Fault("B", "capacity", 0.4, "2024-01-01"))
    accepted = structure.accept(live[:720])
    before, after = ({n["name"]: n["misfit"] for n in s.analyse(live[720:])["nodes"]} for s in (structure, accepted))
    assert after["B_soc_pct"] < before["B_soc_pct"] / 2


def test_the_lighter_forests_of_many_homes_still_find_the_root(monkeypatch):
    for module in ("knowledge", "structure"):
        monkeypatch.setattr(f"gridlens.community.{module}.MAX_LINKED_HOMES", 2)
    monkeypatch.setattr("gridlens.community.structure._MAX_ROWS_OF_MANY_HOMES", 1000)
    light = fit_structure(rows("2023-04-01", 120), CONFIG)
    assert light.analyse(rows("2024-05-01", 20, Fault("B", "pv", 0.4, "2024-05-08", 1)))["root"] == "B_pv_kw"


def test_a_home_that_left_is_gone_from_the_network(structure):
    smaller = CONFIG.model_copy(update={"systems": {name: CONFIG.systems[name] for name in "AB"}})
    live = rows("2024-05-01", 6)
    result = structure.reconfigured(smaller).analyse(live[list(smaller.columns)])
    assert result["time"] and not any(node["name"].startswith("C_") for node in result["nodes"])


def test_one_home_without_weather():
    home = random_community(1, seed=1, logs_weather=False, logs_battery=True)
    structure = fit_structure(rows("2023-05-01", 60, community=home), read_config(home.config()))
    live = rows("2024-06-01", 20, Fault("A", "rate", 0.7, "2024-06-03"), community=home)
    assert structure.analyse(live)["root"] == "A_battery_kw"


def test_above_ten_homes_a_model_sees_its_own_home_and_the_totals():
    config = read_config(random_community(11).config())
    inputs = {c.target: set(c.inputs) for c in energy_components(config, {*config.columns, *TOTALS.values()})}
    assert inputs["K_soc_pct"] == {"K_pv_kw", "K_load_kw", *TOTALS.values()}


def test_with_no_configuration_only_related_variables_are_linked():
    time = pd.date_range("2024-01-01", periods=400, freq="1s", tz="UTC")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), time, ["x", "noise"])
    assert fit_structure(table, read_config(None)).analyse(table)["time"] == []
    assert fit_structure(table.assign(y=2 * table.x), read_config(None)).network.targets == ("x", "y")
