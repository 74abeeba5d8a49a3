"""The thesis's categories of explanations for wrong answers (section 4.3.2), assigned by rule."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from gridlens.detect.graph import NO_BRANCH, Graph
from gridlens.explain.explanations import NOTHING, Explanations
from gridlens.grid.model import Flags, Ints

CATEGORIES = {
    "FP1": "A neighbour is the real error, and the top line leads to it",
    "FP2": "The real error is close by, and the top line leads towards it",
    "FP3": "A neighbour is the real error, but the top line leads elsewhere",
    "FP4": "The real error is close by, but the top line leads elsewhere",
    "FP5": "No real error is close by",
    "FN1": "The explanation narrows the search: it names another bus of the error",
    "FN2": "It names none, and the bus has a missing connection",
    "FN0": "It names none, for another reason",
}
"""FN0 is not the thesis's, whose two categories leave these cases out."""

_CLOSE_HOPS = 3


def categories(graph: Graph, found: Explanations) -> list[str]:
    """The category of each explained bus of a labelled graph, and an empty string where the answer is right."""
    wrong, (branch, ends) = graph.y.numpy() > 0, _lines(graph)
    lines = sparse.csr_matrix((np.ones(len(branch)), tuple(ends)), (len(wrong), len(wrong)))
    to_error = shortest_path(lines, unweighted=True, indices=np.flatnonzero(wrong)).min(axis=0, initial=np.inf)
    missing, names = missing_connections(graph), [""] * len(found.bus)
    for row in np.flatnonzero(found.flagged != wrong[found.bus]):
        bus = found.bus[row]
        if wrong[bus]:
            names[row] = "FN1" if names_another(found, wrong)[row] else "FN2" if missing[bus] else "FN0"
        elif to_error[bus] > _CLOSE_HOPS:
            names[row] = "FP5"
        else:
            top = ends[:, branch == found.lines.items[row, 0]]
            from_bus = shortest_path(lines, unweighted=True, indices=bus)
            leads = np.any(from_bus[top[0]] + 1 + to_error[top[1]] == to_error[bus]) or wrong[top].all(axis=0).any()
            names[row] = (("FP4", "FP2"), ("FP3", "FP1"))[int(to_error[bus] == 1)][int(leads)]
    return names


def missing_connections(graph: Graph) -> Flags:
    """The labelled nodes with no line to another: the right parents, to which the model does not lead."""
    wrong, (source, target) = graph.y.numpy() > 0, _lines(graph)[1]
    return wrong & ~np.isin(np.arange(len(wrong)), target[wrong[source]])


def names_another(found: Explanations, wrong: Flags) -> Flags:
    """Whether each explanation names a labelled node other than the one that it explains."""
    named = found.buses.items
    return np.asarray((wrong[named] & (named != NOTHING) & (named != found.bus[:, None])).any(axis=1))


def without_spatial_edges(graph: Graph) -> Graph:
    """A copy of a graph of the evidence preset that has only its lines."""
    kept, copy = graph.edge_branch != NO_BRANCH, graph.clone()
    copy.edge_index, copy.edge_attr = graph.edge_index[:, kept], graph.edge_attr[kept]
    copy.edge_branch = graph.edge_branch[kept]
    return copy


def _lines(graph: Graph) -> tuple[Ints, Ints]:
    """The branch and the two ends of every edge that is a line, in both directions."""
    is_line = graph.edge_branch != NO_BRANCH
    return graph.edge_branch[is_line].numpy(), graph.edge_index[:, is_line].numpy()
