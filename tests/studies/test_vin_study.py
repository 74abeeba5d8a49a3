import json
from dataclasses import replace

import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

from gridlens import reproduce_vin
from gridlens.community.vin import PAPER, Network, SymbolicRegression, analyse, fit_network, learners, noise
from gridlens.simulate.community import random_community
from gridlens.simulate.vessels import LAYERS, two_vessels
from gridlens.studies import vin_published
from gridlens.studies.vin import shared_analyses
from gridlens.studies.vin_runs import Plan, runs

NETWORKS = [*(f"{kind} {model}" for kind in ("STM", "CCN", "CAN", "KSN") for model in ("LR", "SR", "RFR")), "KSN MX"]


def test_the_full_plan_is_the_papers_24_runs_under_both_readings(monkeypatch):
    monkeypatch.setattr("gridlens.studies.vin_runs._table", lambda community, start, days, fault: start)
    faults = [(run.fault, run.rows) for run in runs(random_community(), Plan()) if run.fault]
    assert len({(f.system, f.level, f.how) for f, _ in faults}) == len(faults) == 48
    assert all(250 <= (f.start - start) / pd.Timedelta(hours=1) <= 2160 - 250 for f, start in faults)


def test_sharing_windows_between_networks_changes_no_result():
    history, live, method = two_vessels(200), two_vessels(60, seed=1), replace(PAPER, window=20)
    whole = fit_network(history, "ccn", models="linear")
    layered = fit_network(history, layers=LAYERS, models="linear")
    mixed = Network((*layered.mechanisms[:2], *whole.mechanisms[-2:]))
    networks = {"CCN LR": whole, "KSN LR": layered, "CAN LR": whole.acyclic(), "KSN MX": mixed}
    for name, analysis in shared_analyses(networks, live, method):
        pd.testing.assert_frame_equal(analysis.impacts, analyse(networks[name], live, method).impacts)


@pytest.mark.parametrize("as_published", [True, False])
def test_claims_agree_only_with_results_like_the_papers(as_published):
    def score(name):
        good = name.startswith("KSN") == as_published
        r = 0.7 * good + 0.2 * (name == "KSN RFR")
        return {"mean_spearman_r": r, "mean_ndcg_r": r, "root": 1.0 if good else 0.3}

    assert {c["agrees"] for c in vin_published.claims({name: score(name) for name in NETWORKS})} == {as_published}


def test_a_small_study_scores_every_network_and_finds_dead_batteries(tmp_path, monkeypatch):
    # Two-tree forests keep this quick.
    small = RandomForestRegressor(n_estimators=2, max_depth=6)
    named = learners._named
    monkeypatch.setattr(learners, "_named", lambda name: small if name == "forest" else named(name))
    monkeypatch.setattr(noise, "_FOREST", noise._FOREST | {"n_estimators": 2, "max_depth": 6})
    pytest.importorskip("pyoperon")
    search = SymbolicRegression(members=1, population=50, evaluations=200, rows=100)
    plan = Plan(
        history_days=20,
        live_days=15,
        onset_after_h=50,
        ramp_h=100,
        levels=(1.0,),
        healthy_runs=0,
        folds=2,
        symbolic=search,
    )
    study = reproduce_vin(tmp_path, plan=plan)
    results = json.loads((tmp_path / "results.json").read_text())
    assert set(results["scores"]["rate"]) == set(results["scores"]["flow"]) == {*NETWORKS, "gridlens"}
    assert results["table_1"]["Grid diff global"]["LR"] < 0.001  # it is a sum
    assert results["scores"]["rate"]["gridlens"]["root"] >= 2 / 3
    scores = study.tables()["scores"].set_index(["fault", "network"])
    assert scores["root"]["rate", "gridlens"] == results["scores"]["rate"]["gridlens"]["root"]
    assert (tmp_path / "report.html").read_text().count('<div class="figure"') == len(study.figures()) == 9
