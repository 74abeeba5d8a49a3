from itertools import pairwise, permutations

import networkx as nx
import numpy as np
import pytest

from gridlens.community.vin import change_network
from gridlens.community.vin.graph import decycled, heaviest_path


def random_graph(seed):
    rng = np.random.default_rng(seed)
    return {edge: rng.random() for edge in permutations("abcdef", 2) if rng.random() < 0.6}


@pytest.mark.parametrize("seed", range(10))
def test_decycling_equals_listing_every_cycle(seed):
    weights = random_graph(seed)
    graph = nx.DiGraph(list(weights))
    while cycles := list(nx.simple_cycles(graph)):
        links = ((len(cycle), weights[edge], edge) for cycle in cycles for edge in pairwise([*cycle, cycle[0]]))
        graph.remove_edge(*min(links)[2])
    assert set(decycled(weights)) == set(graph.edges)


@pytest.mark.parametrize("seed", range(10))
def test_the_hot_path_is_the_best_of_all_paths(seed):
    weights = decycled(random_graph(seed))
    graph = nx.DiGraph(list(weights))
    paths = (path for ends in permutations(graph, 2) for path in nx.all_simple_paths(graph, *ends))
    assert heaviest_path(weights) == max(paths, key=lambda path: sum(weights[edge] for edge in pairwise(path)))


def test_the_hot_path_is_found_among_too_many_paths_to_list():
    weights = {(f"{k}.{i}", f"{k + 1}.{j}"): 1.0 + (i == j == 2) for k in range(40) for i in range(5) for j in range(5)}
    assert heaviest_path(weights) == [f"{k}.2" for k in range(41)]


def test_edges_get_the_papers_four_kinds():
    before = {("a", "b"): 0.5, ("a", "c"): 0.5, ("a", "d"): 0.5, ("a", "e"): 0.01, ("a", "f"): 0.01}
    after = {("a", "b"): 0.55, ("a", "c"): 0.9, ("a", "d"): 0.01, ("a", "e"): 0.3, ("a", "f"): 0.02}
    edges = change_network(before, after, {}, min_impact=0.05, tolerance=0.1).edges
    assert {e.target: e.kind for e in edges} == {"b": "unchanged", "c": "changed", "d": "removed", "e": "new"}
