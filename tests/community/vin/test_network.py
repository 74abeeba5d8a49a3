import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

from gridlens import InputError
from gridlens.community import vin
from gridlens.community.vin.storage import from_state, to_state

LAYERS = [["u", "v"], ["w"], ["z"]]


def chain(rows=300):
    rng = np.random.default_rng(0)
    u, v, noise_w, noise_z = rng.normal(size=(4, rows))
    w = 3 * u + noise_w
    return pd.DataFrame({"u": u, "v": v, "w": w, "z": w + 0.1 * noise_z})


def linear(kind="ksn", rows=300, **options):
    return vin.fit_network(chain(rows), kind, layers=LAYERS, models="linear", **options)


def test_impacts_match_the_closed_form():
    # Shuffling an independent input raises the MSE by twice its weight squared, and w has a variance of 10.
    impacts = linear(rows=4000).impacts()
    assert (impacts["u", "w"], impacts["v", "w"]) == pytest.approx((1.8, 0.0), abs=0.08)


def test_each_kind_has_its_shape():
    assert linear("stm", target="z").edges == (("u", "z"), ("v", "z"), ("w", "z"))
    assert len(linear("ccn").edges) == 12
    acyclic = nx.DiGraph(linear("can").edges)
    assert nx.is_directed_acyclic_graph(acyclic) and acyclic.to_undirected().has_edge("w", "z")
    assert set(linear("ksn").edges) == {("u", "w"), ("v", "w"), ("u", "z"), ("v", "z"), ("w", "z")}


def test_mixed_models_take_the_best_for_each_variable():
    data = chain().assign(z=lambda d: np.sign(d.w) * np.sign(d.v))
    network = vin.fit_network(data, "ksn_mx", layers=LAYERS, models=["linear", "forest"], folds=3)
    assert [m.learner for m in network.mechanisms] == ["linear", "forest"]


def test_thresholds_drop_poor_models_and_weak_edges():
    assert set(linear(min_impact=0.05).edges) == {("u", "w"), ("w", "z")}
    assert linear(max_nmse=0.05).targets == ("z",)


def test_pruning_hides_an_edge_and_refitting_hands_its_work_to_others():
    def keep(source, target):
        return (source, target) != ("w", "z")

    hidden, refitted = linear().pruned(keep), linear().pruned(keep, refit=chain(), models="linear")
    assert hidden.edges == refitted.edges and ("w", "z") not in hidden.edges
    assert hidden.impacts()["u", "z"] < 0.01 and refitted.impacts()["u", "z"] > 1.5


def test_graphml_reads_back():
    network = linear()
    graph = nx.parse_graphml(network.to_graphml(min_impact=0.05))
    assert nx.get_edge_attributes(graph, "weight") == pytest.approx(network.impacts(0.05))
    assert graph.nodes["z"]["model"] == "linear"


@pytest.fixture(scope="module")
def interacting():
    data = pd.DataFrame(np.random.default_rng(0).choice([-1.0, 1.0], (2000, 3)), columns=list("abc"))
    data["y"] = data.a * data.b + data.c
    return data, vin.fit_network(data, "stm", target="y", models=vin.Physical("a * b + c"))


def test_shapley_impacts_split_an_interaction_that_permutation_counts_twice(interacting):
    data, network = interacting
    assert list(network.impacts().values()) == pytest.approx([1, 1, 1], abs=0.08)
    assert list(vin.shapley_impacts(network, data).values()) == pytest.approx([0.5, 0.5, 1], abs=0.12)


def test_the_h_statistic_is_1_for_a_product_and_0_for_a_sum(interacting):
    data, network = interacting
    strength = vin.h_statistic(network, data, "y", samples=400).to_dict()
    assert strength == pytest.approx({("a", "b"): 1, ("a", "c"): 0, ("b", "c"): 0}, abs=0.03)


@pytest.mark.parametrize("model", ["linear", "forest", vin.Physical("3 * u"), vin.SymbolicRegression(evaluations=300)])
def test_a_saved_network_gives_the_same_answers(model, tmp_path):
    if isinstance(model, vin.SymbolicRegression):
        pytest.importorskip("pyoperon")
    network = vin.fit_network(chain(), layers=LAYERS, models=model, folds=0)
    loaded = vin.load_network(vin.save_network(network, tmp_path / "network.vin"))
    pd.testing.assert_frame_equal(vin.analyse(loaded, chain()).impacts, vin.analyse(network, chain()).impacts)


def test_a_model_that_needs_pickle_is_refused_by_name():
    with pytest.raises(InputError, match="KNeighborsRegressor cannot be saved"):
        to_state(vin.fit_network(chain(), layers=LAYERS, models=KNeighborsRegressor(), folds=0))


def test_damaged_and_newer_files_are_refused(tmp_path):
    document, arrays = to_state(linear())
    with pytest.raises(InputError, match="format 2"):
        from_state(document | {"format": 2}, arrays)
    with pytest.raises(InputError, match="whole network"):
        from_state(json.loads(json.dumps(document).replace('"Linear"', '"Popen"')), arrays)
    for name, array in arrays.items():
        with pytest.raises(InputError, match="whole network"):
            from_state(document, arrays | {name: array + 10**6 if array.dtype.kind == "u" else array[:-1]})
    (tmp_path / "text").write_text("not a network")
    for name in ("text", "absent"):
        with pytest.raises(InputError, match=name):
            vin.load_network(tmp_path / name)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (chain(), {}, "two or more `layers`"),
        (chain(), {"kind": "stm", "target": "q"}, "`target`"),
        (chain(), {"layers": [["u"], ["q"]]}, "no column 'q'"),
        (chain().assign(w="high"), {"layers": LAYERS}, "not all numbers"),
        (chain(20), {"layers": LAYERS}, "only 20 rows"),
        (chain(), {"layers": LAYERS, "models": "oracle"}, "'oracle' is unknown"),
        (chain(), {"layers": LAYERS, "models": []}, "no model"),
        (chain(), {"layers": LAYERS, "models": "linear", "max_nmse": 0.0}, "no edge"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(InputError, match=message):
        vin.fit_network(data, **options)


def test_torch_is_never_imported():
    program = "import sys, gridlens.community.structure, gridlens.api.reproduce; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
