"""GNNExplainer (Ying, Bourgeois, You, Zitnik and Leskovec 2019), with PyG's coefficients and a loss per field."""

from math import sqrt

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from gridlens.explain.forward import FieldNetwork
from gridlens.explain.masks import Masks, drawn

EPOCHS = 100

_LEARNING_RATE = 0.01
_ROW_SIZE, _ROW_ENTROPY, _ARC_SIZE, _ARC_ENTROPY = 1.0, 0.1, 0.005, 1.0
_TINY = 1e-15


def gnn_explainer(run: FieldNetwork, seed: int, epochs: int = EPOCHS) -> Masks:
    """Learn small, decisive masks under which each answer stays. Every field starts from the same random draw."""
    fields, x, answer = run.fields, run.fields.x, run.flagged.float()
    generator, nodes = torch.Generator().manual_seed(seed), len(fields.graph.x)
    rows = 0.1 * drawn(torch.randn, (nodes,), generator, x)[fields.node]
    arcs = sqrt(2 / nodes) * drawn(torch.randn, (fields.graph.num_edges,), generator, x)[fields.edge]
    # Adam treats each entry on its own, so one optimiser for all fields equals one for each.
    odds = torch.cat([rows, arcs]).requires_grad_()
    optimiser, sizes = torch.optim.Adam([odds], lr=_LEARNING_RATE), [len(rows), len(arcs)]
    size_cost = entropy_cost = matters = torch.zeros_like(odds)
    for epoch in range(epochs):
        with torch.enable_grad():
            mask = odds.sigmoid()
            row_mask, arc_mask = mask.split(sizes)
            entropy = -mask * torch.log(mask + _TINY) - (1 - mask) * torch.log(1 - mask + _TINY)
            loss = cross_entropy(run(x * row_mask[:, None], arc_mask), answer, reduction="sum")
            (odds.grad,) = torch.autograd.grad(loss + size_cost @ mask + entropy_cost @ entropy, odds)
        optimiser.step()
        if epoch == 0:
            matters = (odds.grad != 0).float()
            row_matters, arc_matters = matters.split(sizes)
            row_share, arc_share = _shares(row_matters, fields.owner), _shares(arc_matters, fields.arc_owner)
            size_cost = torch.cat([_ROW_SIZE * row_share, _ARC_SIZE * arc_matters])
            entropy_cost = torch.cat([_ROW_ENTROPY * row_share, _ARC_ENTROPY * arc_share])
    rows, arcs = (odds.detach().sigmoid() * matters).split(sizes)
    return Masks(rows[:, None], arcs)


def _shares(counted: Tensor, owner: Tensor) -> Tensor:
    """The weights that average over the counted entries of each owner."""
    return counted / owner.bincount(counted).clamp(min=1)[owner]
