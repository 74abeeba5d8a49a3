import numpy as np
import pytest
import torch
from torch_geometric.explain import characterization_score

from gridlens.detect.graph import Graph
from gridlens.explain.assessment import assess, fidelity_figures, sample_buses
from gridlens.explain.categories import categories, missing_connections
from gridlens.explain.caution import agreement, notices
from gridlens.explain.explanations import NOTHING, Explanations, Ranking, explain_buses
from gridlens.explain.fidelity import characterization
from gridlens.progress import silent


def test_characterization_equals_pygs():
    plus, minus = torch.rand(2, 20, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(characterization(plus, minus, 0.25), characterization_score(plus, minus, 0.25, 0.75))


def test_fidelity_equals_masking_the_named_buses_in_the_whole_graph(subject):
    network, graph = subject
    found = explain_buses(network, graph, np.arange(1, len(graph.x)), "saliency", size=2)
    assert 0 < found.necessary.sum() < len(found.bus)
    for row, bus in enumerate(found.bus):
        named = torch.isin(torch.arange(len(graph.x)), torch.tensor(list(found.buses.of(row))))[:, None]
        whole, without, only = (network(graph.x * mask, *graph.inputs[1:])[bus] >= 0 for mask in (1, ~named, named))
        assert named.sum() == 2
        assert (found.necessary[row], found.sufficient[row]) == (bool(without != whole), bool(only == whole))


def test_the_default_beats_the_random_control_on_a_planted_error(subjects):
    network, graph = subjects["evidence"]
    figures = assess(network, [graph], ["input-x-gradient"], 0.5, silent)
    own, control = (figures["methods"][name]["flagged"]["characterization"] for name in ("input-x-gradient", "dummy"))
    assert own >= max(0.8, control + 0.2)


def test_sampled_true_negatives_stand_for_all_of_them(subjects):
    network, graph = subjects["thesis"]
    sample = sample_buses(network, [graph], true_negatives=4)
    assert sample.among("TN").sum() == 4
    assert sample.weight.sum() == pytest.approx(len(graph.x) - 1)
    figures = fidelity_figures(sample, sample.explained("saliency"))
    assert figures["wrong"]["buses"] == int(((network(*graph.inputs) >= 0) != graph.y)[1:].sum())


def test_an_answer_on_the_fence_is_unsteady_and_a_clear_one_is_not(subjects):
    network, graph = subjects["thesis"]
    distance = network(*graph.inputs)[1:].abs()
    on_fence, clear = agreement(network, graph, 1 + np.array([distance.argmin(), distance.argmax()]))
    assert on_fence < 0.9 < clear


def test_notices_are_given_only_where_they_were_measured(subjects):
    network, graph = subjects["evidence"]
    likeliest = np.repeat(int(network(*graph.inputs).argmax()), 2)
    assert notices(network, graph, likeliest, np.array([0.5, 1.0])) == ["unsteady", None]
    assert notices(*subjects["thesis"], likeliest, np.array([0.5, 1.0])) == [None, None]


def street(wrong):
    """Nodes 0 to 11 in a row, where line k joins k and k + 1."""
    up = np.arange(11)
    edge_index = np.hstack([[up, up + 1], [up + 1, up]])
    return Graph.of(edge_index=edge_index, edge_branch=np.tile(up, 2), y=np.isin(np.arange(12), wrong))


@pytest.mark.parametrize(
    ("bus", "flagged", "top_line", "named", "expected"),
    [
        (3, True, 2, [3], "FP1"),
        (3, True, 1, [3], "FP1"),
        (3, True, 3, [3], "FP3"),
        (4, True, 3, [4], "FP2"),
        (4, True, 4, [4], "FP4"),
        (4, True, NOTHING, [4], "FP4"),
        (6, True, 5, [6], "FP5"),
        (1, False, 1, [1, 2], "FN1"),
        (1, False, 1, [1, 0], "FN0"),
        (11, False, 10, [11, NOTHING], "FN2"),
        (2, True, 1, [2], ""),
    ],
)
def test_categories_follow_the_thesis(bus, flagged, top_line, named, expected):
    buses, lines = (Ranking(np.array([index]), np.ones((1, len(index)))) for index in (named, [top_line]))
    flags = np.array([flagged])
    found = Explanations(np.array([bus]), flags, buses, lines, lines, flags, flags, 0.0)
    assert categories(street([1, 2, 11]), found) == [expected]


def test_only_the_right_parent_has_a_missing_connection():
    assert np.flatnonzero(missing_connections(street([1, 2, 11]))).tolist() == [11]
