"""The network on receptive fields. Each layer computes only the rows that the next one reads."""

from collections.abc import Callable, Iterable
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torch_geometric.nn import GATv2Conv
from torch_geometric.utils import scatter, softmax

from gridlens.detect.network import Network
from gridlens.explain.fields import Fields
from gridlens.explain.resistance import ResistanceNetwork

Rectifier = Callable[[Tensor], Tensor]


class FieldNetwork:
    """Gives the logit of each explained bus, without dropout. The network itself is only read.

    `compiled` is several times faster, but takes a moment to load, runs on the CPU alone, and gives first derivatives
    for the inputs and none for the weights.
    """

    def __init__(self, network: Network, fields: Fields, *, compiled: bool = False) -> None:
        self.network, self.fields, self.compiled = network, fields, compiled
        self._rich = network.architecture.preset == "evidence"
        self._convolutions: list[GATv2Conv] = list(network.convolutions)

    @cached_property
    def flagged(self) -> Tensor:
        """The network's answers on the whole input."""
        with torch.no_grad():
            return self(self.fields.x) >= 0

    def __call__(self, x: Tensor, arc_mask: Tensor | None = None, relu: Rectifier = torch.relu) -> Tensor:
        """`x` has a row per row of the fields, `arc_mask` scales the messages, and `relu` stands in for each ReLU."""
        network, fields = self.network, self.fields
        arc_mask = x.new_ones(len(fields.edge)) if arc_mask is None else arc_mask
        if self._rich:
            x = _through(network.encoder, torch.cat([roles := self._roles(x, arc_mask), self._layout], dim=1), relu)
        for layer, rows in enumerate(fields.within[network.architecture.layers - 1 :: -1]):
            update = self._attend(layer, network.norms[layer](x) if self._rich else x, rows, arc_mask)
            update = _through([network.activations[layer]], update, relu)
            x = x[:rows] + update if self._rich else update
        if isinstance(network, ResistanceNetwork):
            x = network.head_input(x, roles)
        head = network.bus_head
        return _through(head if isinstance(head, nn.Sequential) else [head], x, relu).squeeze(-1)

    def _roles(self, x: Tensor, arc_mask: Tensor) -> Tensor:
        arc, head, tail, edge_attr = self._role_arcs
        message = self.network.roles.message(x.index_select(0, head), x.index_select(0, tail), edge_attr)
        return scatter(message * arc_mask[arc, None], head, dim_size=self.fields.within[-2])

    def _attend(self, layer: int, x: Tensor, rows: int, arc_mask: Tensor) -> Tensor:
        fields, convolution = self.fields, self._convolutions[layer]
        left, right, arcs = convolution.lin_l(x), convolution.lin_r(x[:rows]), int(fields.first_arc[rows])
        terms, term_of_arc = self._edge_terms
        if self.compiled:
            from gridlens.explain.kernels import CompiledAttention, Wiring

            weights = terms[layer].detach(), convolution.att.detach().flatten()
            wiring = Wiring(fields.first_arc, fields.tail, torch.arange(arcs + 1), term_of_arc, torch.ones(arcs))
            return CompiledAttention.apply(left, right, arc_mask, *weights, convolution, wiring) + convolution.bias
        head, by_head = fields.head[:arcs], (arcs, convolution.heads, convolution.out_channels)
        sent = left.index_select(0, fields.tail[:arcs])
        mixed = sent + right.index_select(0, head)
        if self._rich:
            mixed = mixed + terms[layer].index_select(0, term_of_arc[:arcs])
        score = (leaky_relu(mixed, convolution.negative_slope).view(by_head) * convolution.att).sum(dim=-1)
        weight = softmax(score, head, num_nodes=rows) * arc_mask[:arcs, None]
        return scatter((sent.view(by_head) * weight[..., None]).flatten(1), head, dim_size=rows) + convolution.bias

    @cached_property
    def _layout(self) -> Tensor:
        return self.fields.graph.layout[self.fields.node[: self.fields.within[-2]]]

    @cached_property
    def _role_arcs(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The arcs that can carry evidence, with their heads, tails and attributes. About half of them cannot."""
        fields, (edge_attr, of_arc) = self.fields, self._distinct_edges
        ones = edge_attr.new_ones(len(edge_attr), fields.graph.x.shape[1])
        arc = self.network.roles.message(ones, ones, edge_attr).any(dim=1)[of_arc].nonzero().flatten()
        return arc, fields.head[arc], fields.tail[arc], edge_attr.index_select(0, of_arc[arc])

    @cached_property
    def _distinct_edges(self) -> tuple[Tensor, Tensor]:
        edge, of_arc = self.fields.edge.unique(return_inverse=True)
        return self.fields.graph.edge_attr[edge], of_arc

    @cached_property
    def _edge_terms(self) -> tuple[list[Tensor], Tensor]:
        """By layer, what each distinct edge's attributes add to the attention; and each arc's row in that."""
        convolutions = self._convolutions
        if not self._rich:
            return [torch.zeros_like(layer.bias)[None] for layer in convolutions], torch.zeros_like(self.fields.edge)
        edge_attr, of_arc = self._distinct_edges
        return [layer.lin_edge(edge_attr) for layer in convolutions], of_arc


def _through(modules: Iterable[nn.Module], x: Tensor, relu: Rectifier) -> Tensor:
    for module in modules:
        x = relu(x) if isinstance(module, nn.ReLU) else module(x)
    return x
