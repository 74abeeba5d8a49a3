import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from gridlens.cli import app
from gridlens.community import vin
from gridlens.community.config import read_config
from gridlens.community.structure import fit_structure
from gridlens.simulate.vessels import AREA_M2, clogging, two_vessels


@pytest.fixture(scope="module")
def network():
    components = [
        vin.Component("pipe_l_s", ("level_1_m", "level_2_m"), ({"level_1_m": 1, "level_2_m": -1},)),
        vin.Component("drain_1_l_s", ("level_1_m",)),
        vin.Component("drain_2_l_s", ("level_2_m",)),
    ]
    return vin.fit_components(two_vessels(1500), components)


def changes(network, rows):
    return vin.analyse(network, rows).changes()


def test_the_vessels_conserve_water_and_a_blocked_pipe_carries_none():
    rows = two_vessels(3000, clog=1.0, clog_row=1500, noise=0)
    net_l = 60 * (rows.inflow_1_l_s + rows.inflow_2_l_s - rows.drain_1_l_s - rows.drain_2_l_s).sum()
    stored_l = 1000 * AREA_M2 * (rows.level_1_m.iloc[-1] + rows.level_2_m.iloc[-1] - 2)
    assert net_l == pytest.approx(stored_l, abs=100)  # of 360,000 litres that pass
    assert rows.pipe_l_s[:1500].mean() > 0.1 and (rows.pipe_l_s[1750:] == 0).all()


def test_similarity_follows_the_clog_and_the_path_stops_at_the_pipe(network):
    analysis = vin.analyse(network, two_vessels(1200, clog=0.5, clog_row=500, seed=1))
    assert np.corrcoef(analysis.similarity.spearman, -clogging(1200, 0.5, 500)[99:])[0, 1] > 0.6  # of only four edges
    assert analysis.changes().root == "pipe_l_s" != analysis.changes().hot_path[0]


def test_a_labelled_fault_is_recognised_at_another_size(network):
    def leaking(size, seed):
        return two_vessels(400, seed=seed).assign(drain_1_l_s=lambda rows: rows.drain_1_l_s * size)

    states = vin.FaultStates().with_state("clog", changes(network, two_vessels(500, clog=0.9, seed=1)))
    assert states.match(changes(network, leaking(0.7, 2))) is None
    states = states.with_state("leak", changes(network, leaking(0.7, 2)))
    states = vin.FaultStates.from_dict(json.loads(json.dumps(states.to_dict())))
    assert states.match(changes(network, two_vessels(500, clog=0.4, seed=3))) == "clog"
    assert states.match(changes(network, leaking(0.9, 4))) == "leak"
    assert states.match(changes(network, two_vessels(500, seed=5))) is None


def test_an_accepted_change_is_normal_and_the_next_one_shows(network):
    def settled(clog, seed):
        return two_vessels(1250, clog=clog, seed=seed)[250:]

    accepted = network.accepted(settled(0.4, 1), ["pipe_l_s"])
    misfit = [
        vin.analyse(n, settled(c, 2)).misfit.pipe_l_s.mean()
        for n, c in [(network, 0.4), (accepted, 0.4), (accepted, 0.8)]
    ]
    assert misfit[1] < 1 < 2 < min(misfit[0], misfit[2])
    assert accepted.mechanism("drain_1_l_s") is network.mechanism("drain_1_l_s")


def test_the_commands_files_lead_to_the_pipe(tmp_path):
    sizes = ["--history-rows", "1500", "--live-rows", "900"]
    assert CliRunner().invoke(app, ["simulate", "vessels", "--out", str(tmp_path), *sizes]).exit_code == 0
    history, live = (pd.read_parquet(tmp_path / f"{name}.parquet").set_index("time") for name in ("history", "live"))
    result = fit_structure(history, read_config(tmp_path / "community.toml")).analyse(live)
    assert result["root"] == json.loads((tmp_path / "truth.json").read_text())["fault"]["variable"]
    assert result["system"] is None and len(result["time"]) == 801
