"""The eight explainers of the thesis (section 3.5.3), by name."""

from collections.abc import Iterator
from copy import copy

import torch
from torch_geometric.utils import scatter

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.errors import InputError, Problem, check_choice
from gridlens.explain import gradients
from gridlens.explain.fields import receptive_fields
from gridlens.explain.forward import FieldNetwork
from gridlens.explain.gnn_explainer import gnn_explainer
from gridlens.explain.masks import Explainer, Masks, drawn
from gridlens.grid.model import Ints

CONTROL = "dummy"
DEFAULT = "input-x-gradient"

_NEED_RELU = ("deconvolution", "guided-backprop")
_WORTH_COMPILING = 64
"""Fewer buses than this are explained before the compiled kernels would have loaded."""


@torch.no_grad()
def attention(run: FieldNetwork, seed: int) -> Masks:
    """Each edge's highest attention in any head and layer. A bus weighs as much as the heaviest edge that leaves it."""
    network, fields = run.network, run.fields
    _, edge_index, edge_attr, layout = inputs = fields.graph.inputs
    weights = []
    for layer, state in enumerate(network.embeddings(*inputs)[:-1]):
        state = state if layout is None else network.norms[layer](state)
        weights.append(network.convolutions[layer](state, edge_index, edge_attr, return_attention_weights=True)[1][1])
    arcs = torch.cat(weights, dim=1).amax(dim=1)[fields.edge]
    return Masks(scatter(arcs, fields.tail, dim_size=len(fields.node), reduce="max")[:, None], arcs)


def dummy(run: FieldNetwork, seed: int) -> Masks:
    """The random control. It chooses within each receptive field, which is harder to beat than the whole grid."""
    fields, generator = run.fields, torch.Generator().manual_seed(seed)
    rows = drawn(torch.rand, (len(fields.graph.x), 1), generator, fields.node)[fields.node]
    return Masks(rows, drawn(torch.rand, (fields.graph.num_edges,), generator, fields.edge)[fields.edge])


EXPLAINERS: dict[str, Explainer] = {
    "saliency": gradients.saliency,
    "input-x-gradient": gradients.input_x_gradient,
    "integrated-gradients": gradients.integrated_gradients,
    "deconvolution": gradients.deconvolution,
    "guided-backprop": gradients.guided_backprop,
    "gnn-explainer": gnn_explainer,
    "attention": attention,
    CONTROL: dummy,
}


def methods_for(network: Network) -> list[str]:
    return [name for name in EXPLAINERS if network.architecture.activation == "relu" or name not in _NEED_RELU]


def explainer_for(network: Network, method: str) -> Explainer:
    """Raise an `InputError` if there is no such method, or it would be meaningless on this network."""
    check_choice("method", method, EXPLAINERS)
    if method not in methods_for(network):
        message = f"it is defined for ReLU networks, and this one uses {network.architecture.activation}"
        raise InputError(Problem(f"method {method!r}", message, "Choose another method"))
    return EXPLAINERS[method]


def beside(network: Network, graph: Graph) -> Graph:
    """The graph on the network's device."""
    return copy(graph).to(network.device)


def field_networks(network: Network, graph: Graph, buses: Ints) -> Iterator[FieldNetwork]:
    """What explainers are called with, for the nodes `buses` in batches."""
    graph = beside(network, graph)
    for fields in receptive_fields(network, graph, buses):
        yield FieldNetwork(network, fields, compiled=len(buses) >= _WORTH_COMPILING and graph.x.is_cpu)
