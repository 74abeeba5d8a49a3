"""The files in grid-1 were written by the first release, and are never made anew. expected.json has its answers."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

import gridlens
from gridlens.api.crew_sheet import CrewSheet
from gridlens.detect.graph import Graph
from gridlens.detect.model import load_model

STORED = Path(__file__).with_name("grid-1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


def assert_fit_is_stored(slopes, shifts):
    assert list(slopes) == pytest.approx(EXPECTED["rescaling"]["slopes"], rel=1e-3)
    assert list(shifts) == pytest.approx(EXPECTED["rescaling"]["shifts"], rel=1e-3)


@pytest.mark.parametrize("name", ["model", "calibrated"])
def test_a_model_gives_the_probabilities_that_it_gave(name):
    arrays = safetensors.numpy.load_file(STORED / "run/data/validation-evidence-0-1.safetensors")
    graph = Graph.of(**{key.split("/")[1]: array for key, array in arrays.items()})
    model = load_model(STORED / f"{name}.safetensors")
    assert model.node_probability(model.network(*graph.inputs), graph)[:8] == pytest.approx(EXPECTED[name], rel=1e-4)


def test_a_calibrated_model_checks_a_grid_with_its_calibration(tmp_path):
    case = gridlens.simulate_grid(tmp_path, buses=40, days=2, seed=1)
    model = load_model(STORED / "calibrated.safetensors")
    assert_fit_is_stored(model.findings.slopes, model.findings.shifts)
    finding = gridlens.check(case / "grid.json", case / "meters.parquet", model=model).findings[0]
    assert finding.element in json.loads((case / "truth.json").read_text())["errors"][0]["elements"]
    assert finding.probability != finding.base_probability


def test_a_stopped_run_resumes_to_the_end_that_it_would_have_had(tmp_path):
    run, stages = shutil.copytree(STORED / "run", tmp_path / "run"), []
    options = {"cases": 2, "epochs": 2, "seed": EXPECTED["seed"], "workers": 1, "device": "cpu"}
    model = gridlens.train_network(
        run, start=STORED / "model.safetensors", progress=lambda stage, *_: stages.append(stage), **options
    )
    assert stages.count("Training") == 1
    assert not any(stage.startswith("Generating training") for stage in stages)
    first, second = EXPECTED["history"]
    assert model.card["history"][0] == first
    # The step that was left changes the loss by 0.002, and dropout by far less.
    assert model.card["history"][1]["validation_loss"] == pytest.approx(second["validation_loss"], abs=3e-4)


def test_verdicts_give_the_calibration_that_they_gave():
    document = gridlens.calibrate_findings(STORED / "findings.csv", STORED / "model.safetensors").to_dict()
    assert document["positives"] == EXPECTED["confirmed"]
    assert_fit_is_stored(document["rescaling"]["slopes"], document["rescaling"]["shifts"])


def test_a_crews_sheet_keeps_its_verdicts_for_the_next_check():
    with (STORED / "findings.csv").open(encoding="utf-8") as file:
        verdicts = {row["id"]: row["verdict"] == "confirmed" for row in csv.DictReader(file) if row["verdict"]}
    assert set(verdicts.values()) == {True, False}
    assert CrewSheet.read([STORED / "findings.csv"]).confirmed == verdicts
