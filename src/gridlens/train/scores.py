"""A network's raw answers beside the truth, as calibration takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.detect.rescaling import same_class_ratio
from gridlens.grid.model import Flags, Floats, Ints
from gridlens.train.batches import batches, final_state


@dataclass(frozen=True, eq=False)
class Scores:
    """An entry per bus or finding. Entries of one `case` are not independent: one error labels three buses."""

    logits: Floats
    labels: Flags
    ratio: Floats
    case: Ints

    def __getitem__(self, rows: Flags) -> "Scores":
        return Scores(*(getattr(self, field.name)[rows] for field in fields(self)))


@torch.no_grad()
def bus_scores(network: Network, graphs: Sequence[Graph]) -> Scores:
    states = (final_state(network, batch) for batch in batches(graphs, 8, network.eval().device))
    logits = torch.cat([network.bus_logits(state) for state in states]).cpu().double()
    parts = []
    for case, (graph, own) in enumerate(zip(graphs, logits.split([len(graph.y) for graph in graphs]), strict=True)):
        ratio = same_class_ratio(own.numpy(), graph)
        columns = (own.numpy(), graph.y.numpy() > 0, ratio, np.full(len(own), case))
        parts.append([column[graph.y_weight.numpy() == 1] for column in columns])
    return Scores(*map(np.concatenate, zip(*parts, strict=True)))
