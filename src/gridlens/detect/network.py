"""The graph attention network (GATv2; Brody, Alon and Yahav 2022), in the shipped form and as the thesis has it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATv2Conv, MessagePassing

from gridlens.detect.features import EVIDENCE, LAYOUT, PAIR, SUPPORT, THESIS
from gridlens.detect.graph import EDGE

Preset = Literal["evidence", "thesis"]
Attention = Callable[[GATv2Conv, Tensor], Tensor]

_ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "elu": nn.ELU, "tanh": nn.Tanh}
_PAIR_WIDTH = 48
_BASE_RATE_LOGIT = -4.0


@dataclass(frozen=True, slots=True)
class Architecture:
    """The sizes default to the thesis's (table 4)."""

    preset: Preset = "evidence"
    layers: int = 3
    heads: int = 8
    head_width: int = 16
    dropout: float = 0.0118
    activation: Literal["relu", "leaky_relu", "elu", "tanh"] = "relu"

    @property
    def features(self) -> tuple[str, ...]:
        return THESIS if self.preset == "thesis" else (*EVIDENCE, *LAYOUT, *EDGE, *PAIR)


class Roles(MessagePassing):
    """Hands each line's evidence to the three buses that the thesis labels: its own, its parent and its targets.

    The readings enter the network only here, along edges, so a mask on a line removes that line's evidence.
    """

    width = len(EVIDENCE) + 2 * len(SUPPORT)

    def __init__(self) -> None:
        super().__init__(aggr="sum")

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def message(self, x_i: Tensor, x_j: Tensor, edge_attr: Tensor) -> Tensor:
        from_parent, from_child, from_mover = edge_attr[:, 0:1], edge_attr[:, 1:2], edge_attr[:, 2:3]
        move, share = x_j[:, : len(SUPPORT)], edge_attr[:, -len(SUPPORT) :]
        return torch.cat([from_parent * x_i, from_child * move, from_mover * share * move], dim=1)


class RareDropout(nn.Dropout):
    """For a small rate: draws the gaps between the dropped units, on the CPU so that every device drops the same."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        enough = round(1.2 * self.p * x.numel()) + 100
        dropped = torch.empty(enough, dtype=torch.int64, device="cpu").geometric_(self.p).cumsum(0) - 1
        return (x.flatten() / (1 - self.p)).index_fill_(0, dropped[dropped < x.numel()].to(x.device), 0).view_as(x)


class Network(nn.Module):
    """Gives each bus the logit that it is a moved bus, its wrong parent or its right parent.

    The evidence preset also scores candidate repairs. With `x` all zeros, those scores are its prior.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        width, rich = architecture.heads * architecture.head_width, architecture.preset == "evidence"
        # One module per use: guided backpropagation hooks modules, and goes wrong silently where one is shared.
        activation = _ACTIVATIONS[architecture.activation]
        self.convolutions = nn.ModuleList(
            GATv2Conv(
                width if rich or layer else len(THESIS),
                architecture.head_width,
                heads=architecture.heads,
                edge_dim=len(EDGE) if rich else None,
                add_self_loops=False,
            )
            for layer in range(architecture.layers)
        )
        self.activations = nn.ModuleList(activation() for _ in range(architecture.layers))
        self.dropout = RareDropout(architecture.dropout)
        self.bus_head: nn.Module = nn.Linear(width, 1)
        if rich:
            self.roles = Roles()
            self.encoder = nn.Sequential(nn.Linear(Roles.width + len(LAYOUT), width), activation())
            self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(architecture.layers))
            self.bus_head = nn.Sequential(nn.Linear(width, _PAIR_WIDTH), activation(), nn.Linear(_PAIR_WIDTH, 1))
            self.pair_nodes = nn.Linear(width, 3 * _PAIR_WIDTH)
            self.pair_input = nn.Linear(len(PAIR), _PAIR_WIDTH)
            self.pair_head = nn.Sequential(
                activation(), nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH), activation(), nn.Linear(_PAIR_WIDTH, 1)
            )
        nn.init.constant_(list(self.bus_head.parameters())[-1], _BASE_RATE_LOGIT)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, layout: Tensor | None = None
    ) -> Tensor:
        return self.bus_logits(self.embeddings(x, edge_index, edge_attr, layout)[-1])

    def embeddings(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor | None = None,
        layout: Tensor | None = None,
        attention: Attention | None = None,
    ) -> list[Tensor]:
        """The input to the attention layers, and the output of each. `attention` runs a layer in place of PyG."""
        attend = attention or (lambda convolution, state: convolution(state, edge_index, edge_attr))
        if layout is not None:
            x = self.encoder(torch.cat([self.roles(x, edge_index, edge_attr), layout], dim=1))
        states = [x]
        for layer, (convolution, activation) in enumerate(zip(self.convolutions, self.activations, strict=True)):
            if layout is None:
                x = self.dropout(activation(attend(convolution, x)))
            else:
                x = x + self.dropout(activation(attend(convolution, self.norms[layer](x))))
            states.append(x)
        return states

    def bus_logits(self, state: Tensor) -> Tensor:
        return self.bus_head(state).squeeze(-1)

    def pair_logits(self, state: Tensor, pair_index: Tensor, pair_attr: Tensor, pair_offset: Tensor) -> Tensor:
        """The log odds that each candidate repair is right, as a correction to its plain prior."""
        if pair_index.is_cpu and pair_index.shape[1] < len(state):
            used, pair_index = pair_index.unique(return_inverse=True)
            state = state.index_select(0, used)
        by_role = self.pair_nodes(state).chunk(3, dim=1)
        nodes = sum(role.index_select(0, index) for role, index in zip(by_role, pair_index, strict=True))
        return pair_offset + self.pair_head(nodes + self.pair_input(pair_attr)).squeeze(-1)
