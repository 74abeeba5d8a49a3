"""Graphs side by side as one, and the network's pass over them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import torch
from torch import Tensor
from torch_geometric.nn import GATv2Conv

from gridlens.detect.graph import Graph
from gridlens.detect.network import Attention, Network


def batches(graphs: Sequence[Graph], size: int, device: torch.device) -> Iterator[Graph]:
    return (batch_of(graphs[first : first + size]).to(device) for first in range(0, len(graphs), size))


def batch_of(graphs: Sequence[Graph]) -> Graph:
    """As PyG's `Batch`, without what it keeps to take the graphs apart again."""
    parts = [graph.to_dict() for graph in graphs]
    firsts = list(accumulate((len(part["x"]) for part in parts[:-1]), initial=0))
    joined = {
        name: torch.cat([part[name] + first for part, first in zip(parts, firsts, strict=True)], dim=1)
        if name.endswith("_index")
        else torch.cat([part[name] for part in parts])
        for name in parts[0]
    }
    return Graph(**joined, num_graphs=len(parts))


def final_state(network: Network, batch: Graph) -> Tensor:
    """The output of the last attention layer. A CPU runs the layers as compiled loops, and a GPU as PyG has them."""
    return network.embeddings(*batch.inputs, _compiled(batch) if batch.x.is_cpu else None)[-1]


def _compiled(batch: Graph) -> Attention:
    """Most attributes of an edge are zero, so its term is summed from the others."""
    from gridlens.explain.kernels import CompiledAttention, Wiring

    head, order = batch.edge_index[1].sort(stable=True)
    edge_attr = torch.zeros(len(order), 1) if batch.edge_attr is None else batch.edge_attr[order]
    arc, term = edge_attr.nonzero().T
    first_arc = torch.searchsorted(head, torch.arange(len(batch.x) + 1))
    first_entry = torch.searchsorted(arc.contiguous(), torch.arange(len(order) + 1))
    wiring = Wiring(first_arc, batch.edge_index[0, order], first_entry, term.contiguous(), edge_attr[arc, term])

    def attend(layer: GATv2Conv, x: Tensor) -> Tensor:
        terms = torch.zeros_like(layer.bias)[None] if layer.lin_edge is None else layer.lin_edge.weight.T
        inputs = layer.lin_l(x), layer.lin_r(x), torch.ones(len(order)), terms, layer.att.flatten()
        return CompiledAttention.apply(*inputs, layer, wiring) + layer.bias

    return attend
