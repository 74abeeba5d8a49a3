import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app
from gridlens.detect.graph import Graph
from gridlens.detect.model import load_model
from gridlens.explain.embeddings import fragments, layer_states, likeness, project
from gridlens.train.samples import sample


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = gridlens.simulate_grid(tmp_path_factory.mktemp("embed"), buses=30, days=4, noise_volt=0.02, seed=3)
    return folder / "grid.json", folder / "meters.parquet", folder / "truth.json"


@pytest.mark.parametrize("method", ["pca", "t-sne"])
def test_planted_clusters_stay_apart(method):
    rng, group = np.random.default_rng(0), np.arange(120) % 3
    states = 30 * np.eye(16)[group] + rng.normal(size=(120, 16))
    xy = project(states, method, perplexity=20)
    assert likeness(xy, np.arange(120), group) == pytest.approx((1.0, 39 / 119))
    assert fragments(xy) == 3
    np.testing.assert_array_equal(xy, project(states, method, perplexity=20))


def test_copies_of_a_bus_are_no_cluster():
    rng, bus = np.random.default_rng(0), np.arange(2000) % 400
    found, chance = likeness(rng.normal(size=(400, 2))[bus], bus, bus % 2)
    assert found == pytest.approx(chance, abs=0.06)


def test_the_last_layer_is_what_the_answer_is_read_from():
    network, graph = load_model().network, Graph.of(**sample(0, "test", "layout", 1))
    read = network.bus_logits(torch.tensor(layer_states(network, [graph, graph]), dtype=torch.float32))
    torch.testing.assert_close(read, network(*graph.inputs).repeat(2), atol=1e-4, rtol=1e-4)


def test_training_gathers_the_planted_error(files, tmp_path):
    grid, meters, truth = map(str, files)
    options = ["--truth", truth, "--untrained", "--method", "pca", "--out", str(tmp_path)]
    assert CliRunner().invoke(app, ["embed", grid, meters, *options], catch_exceptions=False).exit_code == 0
    document = json.loads((tmp_path / "embeddings.json").read_text())
    marked = np.array(document["names"] * document["samples"])[np.array(document["colours"]["label"], bool)]
    assert set(marked) == set(json.loads(files[2].read_text())["errors"][0]["buses"])
    trained, untrained = (view["error_likeness"] for view in document["views"])
    assert trained > untrained + 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": 4}, "no such layer"),
        ({"methods": ["som"]}, "no such method"),
        ({"perplexities": [0]}, "perplexity 0"),
        ({"bus": "nowhere"}, "'nowhere'"),
        ({"samples": 0}, "out of range"),
    ],
)
def test_bad_options_are_refused(files, options, message):
    with pytest.raises(gridlens.InputError, match=message):
        gridlens.embed(*files[:2], **options)


def test_a_file_that_is_no_truth_is_refused(files):
    with pytest.raises(gridlens.InputError, match="not a list of planted errors"):
        gridlens.embed(*files[:2], truth=files[0], samples=1)


def test_a_one_feature_model_learns_from_that_feature_alone(tmp_path):
    feature = "v_magnitude_difference"
    gridlens.train_network(tmp_path, preset="thesis", only_feature=feature, cases=8, epochs=1, workers=1)
    network, graph = load_model(tmp_path).network, Graph.of(**sample(0, "test", "thesis", 0))
    x = graph.x.requires_grad_()
    network(x, graph.edge_index).sum().backward()
    assert (x.grad.abs().sum(dim=0) > 0).tolist() == [False, False, True, False]


def test_umap_keeps_planted_clusters_apart():
    if not find_spec("umap"):
        pytest.skip("umap-learn is not installed")
    script = """
import numpy as np
from gridlens.explain.embeddings import likeness, project
group = np.arange(36) % 3
states = 30 * np.eye(8)[group] + np.random.default_rng(0).normal(size=(36, 8))
assert likeness(project(states, "umap", perplexity=5), np.arange(36), group)[0] > 0.95
"""
    # Interpreted, since compiling UMAP takes far longer than running it on so few points.
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
