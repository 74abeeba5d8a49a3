import json

import numpy as np
import pytest

from gridlens.api.study_results import ThesisStudy
from gridlens.grid.statistics import topology_statistics
from gridlens.grid.topology import find_areas
from gridlens.report.thesis_study import thesis_report
from gridlens.studies import thesis
from gridlens.studies.thesis import calibration, detection, embeddings
from gridlens.studies.thesis.bench import Bench, Plan
from gridlens.studies.thesis.grids import ORIGINALS, stand_in

TINY = Plan(quick=True, seeds=2, epochs=1, training=4, validation=10, test=4)


@pytest.mark.parametrize("original", ORIGINALS, ids=lambda original: original.name)
def test_each_stand_in_has_the_published_shape(original):
    statistics = topology_statistics(find_areas(stand_in(original, 2040))[0])
    assert statistics["buses"] == original.buses
    assert statistics["mean_degree"] == pytest.approx(original.mean_degree, abs=0.05)
    assert statistics["diameter"] == pytest.approx(original.diameter, rel=0.25)
    assert statistics["mean_path"] == pytest.approx(original.mean_path, rel=0.25)


def test_the_parts_share_no_grid_and_each_snapshot_has_one_error():
    bench = Bench(TINY)
    sizes = {part: {len(graph.y) for graph in bench.graphs(part)} for part in ("training", "validation", "test")}
    assert sizes == {"training": {80, 115, 349, 266}, "validation": {282, 188}, "test": {26, 105}}
    assert all(graph.y.sum() == 3 for graph in bench.graphs("validation"))


def test_the_voltage_difference_is_measured_less_pandapowers_expectation():
    pandapower = pytest.importorskip("pandapower")
    from gridlens.detect.features import thesis_features
    from gridlens.io.pandapower import to_pandapower_json

    case, evidence = Bench(TINY).case("test", 0)
    net, readings = pandapower.from_json_string(to_pandapower_json(case.model)), case.readings
    net.load["in_service"] = net.sgen["in_service"] = False
    pandapower.create_loads(net, readings.bus, readings.p_kw[:, 0] / 1000, readings.q_kvar[:, 0] / 1000)
    pandapower.runpp(net, numba=False, tolerance_mva=1e-10)
    gap = readings.v_volt[:, 0] / readings.v_volt[0, 0] - net.res_bus.vm_pu[readings.bus] / net.res_bus.vm_pu[1]
    ours = np.sinh(thesis_features(evidence)[evidence.area.node_of_bus[readings.bus], 2])
    assert np.corrcoef(gap, ours)[0, 1] > 0.95


def test_results_are_strict_json_that_the_report_draws(monkeypatch):
    monkeypatch.setattr(thesis, "EXPERIMENTS", (detection.run, calibration.run, embeddings.run))
    results = json.loads(json.dumps(thesis.run_study(TINY), allow_nan=False))
    page, study = thesis_report(results), ThesisStudy(results)
    for experiment in results["experiments"]:
        assert all(len(row) == len(table["columns"]) for table in experiment["tables"] for row in table["rows"])
        assert all(figure["title"] in page for figure in experiment["figures"])
    assert not results["experiments"][0]["claims"][0]["agrees"], "four snapshots cannot train the network"
    assert len(study.tables()["claims"]) == sum(len(experiment["claims"]) for experiment in results["experiments"])
    assert page.count('<div class="figure"') == len(study.figures())
