"""The caution notice (section 5): whether an answer survives small changes to its input, and has a short reason."""

import torch

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.explain.explanations import explain_buses
from gridlens.explain.masks import drawn
from gridlens.explain.methods import DEFAULT, beside, field_networks
from gridlens.grid.model import Floats, Ints

TRIALS = 16
CHANGE = 0.2
"""Each input number is scaled by a log-normal factor of this spread."""
LEAST_AGREEMENT = 0.9
"""An answer with less agreement gets the notice."""


@torch.no_grad()
def agreement(network: Network, graph: Graph, buses: Ints, *, change: float = CHANGE, seed: int = 0) -> Floats:
    """For each of one or more nodes, the share of slightly changed inputs on which the network answers the same."""
    graph = beside(network, graph)
    noise = drawn(torch.randn, (TRIALS, *graph.x.shape), torch.Generator().manual_seed(seed), graph.x)
    changed, shares = graph.x * torch.exp(change * noise), []
    for run in field_networks(network, graph, buses):
        same = [(run(x[run.fields.node]) >= 0) == run.flagged for x in changed]
        shares.append(torch.stack(same).float().mean(dim=0))
    return torch.cat(shares).cpu().double().numpy()


def notices(network: Network, graph: Graph, flagged: Ints, shares: Floats) -> list[str | None]:
    """For flagged nodes with this `agreement`: `unsteady`, `unexplained` or nothing.

    Each of the two is measured to predict false alarms on the evidence preset, so no other preset gets them. The
    thesis proposes a notice for a high characterization, but it is a low one that goes with mistakes.
    """
    if network.architecture.preset != "evidence":
        return [None] * len(flagged)
    found = explain_buses(network, graph, flagged, DEFAULT)
    return [
        "unsteady" if share < LEAST_AGREEMENT else None if explained else "unexplained"
        for share, explained in zip(shares, found.necessary & found.sufficient, strict=True)
    ]
