"""Algorithms on weighted directed graphs, given as {(source, target): weight}."""

from collections.abc import Mapping

import numpy as np

Edge = tuple[str, str]


def decycled(weights: Mapping[Edge, float]) -> dict[Edge, float]:
    """Remove the weakest link of the shortest cycle until none is left. Among cycles of one length, weakest first.

    >>> decycled({("a", "b"): 0.9, ("b", "a"): 0.2, ("b", "c"): 0.5, ("c", "a"): 0.4})
    {('a', 'b'): 0.9, ('b', 'c'): 0.5}
    """
    import networkx as nx

    if nx.is_directed_acyclic_graph(nx.DiGraph(list(weights))):
        return dict(weights)
    from scipy.sparse.csgraph import shortest_path

    edges = sorted(weights, key=lambda edge: (weights[edge], edge))
    index = {name: i for i, name in enumerate(sorted({name for edge in edges for name in edge}))}
    source, target = np.array([[index[a], index[b]] for a, b in edges], int).reshape(-1, 2).T
    linked = np.zeros((len(index), len(index)), bool)
    linked[source, target] = True
    while linked.any():
        way_back = np.where(linked[source, target], shortest_path(linked, unweighted=True)[target, source], np.inf)
        weakest = np.argmin(way_back)
        if np.isinf(way_back[weakest]):
            break
        # Two-cycles share no edge, so all of them can go in one pass.
        for k in np.flatnonzero(way_back == 1) if way_back[weakest] == 1 else ():
            linked[source[k], target[k]] = not linked[target[k], source[k]]
        linked[source[weakest], target[weakest]] = False
    return {(a, b): weight for (a, b), weight in weights.items() if linked[index[a], index[b]]}


def heaviest_path(weights: Mapping[Edge, float]) -> list[str]:
    """The path of an acyclic graph with the greatest sum, in time linear in its edges.

    >>> heaviest_path({("a", "b"): 1.0, ("b", "d"): 1.0, ("a", "c"): 1.5, ("c", "d"): 0.1})
    ['a', 'b', 'd']
    """
    import networkx as nx

    graph = nx.DiGraph()
    graph.add_weighted_edges_from((*edge, weight) for edge, weight in weights.items())
    return nx.dag_longest_path(graph)
