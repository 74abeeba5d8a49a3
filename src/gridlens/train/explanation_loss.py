"""Training for explainability: the thesis's terms for characterization (eq. 26), sparsity (29) and consistency (30)."""

from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus
from torch_geometric.utils import scatter

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.errors import check_choice, check_ranges
from gridlens.explain.caution import CHANGE
from gridlens.explain.fidelity import characterization, masked_logits
from gridlens.explain.fields import Fields, receptive_fields
from gridlens.explain.forward import FieldNetwork
from gridlens.explain.gradients import gradient
from gridlens.explain.masks import MASK_SIZE, drawn, heaviest
from gridlens.train.loop import batch_loss

Form = Literal["smooth", "indicator"]

_EXCUSED_SHARE = 0.3
_TINY = 1e-12


@dataclass(frozen=True, slots=True)
class ExplanationTerms:
    """What is added to the mean cross-entropy of the buses. Explanations are Saliency's, as in the thesis.

    `alpha` weighs one less the characterization, in which fidelity+ has `plus_weight`; `learnable` trains both. The
    `indicator` form is eq. 26 as written: it counts changed answers, so it has no gradient for the network. The
    `smooth` form is the cross-entropy of the same two events. Each step explains a random `share` of the buses.
    """

    alpha: float = 0.0
    plus_weight: float = 0.5
    learnable: bool = False
    form: Form = "smooth"
    sparsity: float = 0.0
    consistency: float = 0.0
    share: float = 0.1

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The smooth form has no upper bound, so a negative weight on it would diverge."""
        alpha = (-1 if self.form == "indicator" else 0, 1)
        return {"alpha": alpha, "plus_weight": (0, 1), "sparsity": (0, 10), "consistency": (0, 10), "share": (0, 1)}

    def __post_init__(self) -> None:
        check_ranges(**{name: (getattr(self, name), *limits) for name, limits in self.ranges.items()})
        check_choice("form", self.form, get_args(Form))


class ExplanationLoss(nn.Module):
    """A loss for `fit_network`. Its cost is linear in the number of buses: each is explained on its receptive field."""

    def __init__(self, terms: ExplanationTerms) -> None:
        super().__init__()
        self.terms = terms
        self.alpha = nn.Parameter(torch.tensor(float(terms.alpha)), terms.learnable)
        self.plus_weight = nn.Parameter(torch.tensor(float(terms.plus_weight)), terms.learnable)

    @torch.no_grad()
    def weights(self) -> dict[str, float]:
        """Put the two weights back into their ranges, which a step may have left, and give their values."""
        return {name: value.clamp_(*self.terms.ranges[name]).item() for name, value in self.named_parameters()}

    def forward(self, network: Network, batch: Graph) -> Tensor:
        self.weights()
        # A stream of its own leaves dropout as it is in plain training, and validation the same in every epoch.
        generator = torch.Generator().manual_seed(torch.initial_seed() if network.training else 0)
        task, buses = batch_loss(network, batch), (batch.y_weight == 1).nonzero().flatten()
        if not len(buses):
            return task
        chosen = buses[
            torch.randperm(len(buses), generator=generator, device="cpu")[: 1 + int(self.terms.share * len(buses))]
        ]
        (fields,) = receptive_fields(network, batch, chosen.cpu().numpy(), batched=False)
        # The task loss is a sum over each grid's buses, where the thesis's is a mean.
        return task + self._penalty(FieldNetwork(network, fields), generator) * len(buses) / batch.num_graphs

    def _penalty(self, run: FieldNetwork, generator: torch.Generator) -> Tensor:
        terms, fields = self.terms, run.fields
        shaped = bool(terms.sparsity or terms.consistency)
        quick = FieldNetwork(run.network, fields, compiled=fields.graph.x.is_cpu)
        weight = gradient(run if shaped else quick, fields.x, differentiable=shaped).row_weight
        penalty = weight.new_zeros(())
        if terms.alpha or terms.learnable:
            chosen = heaviest(weight.detach(), fields.owner, MASK_SIZE)
            penalty = penalty + self.alpha * self._shortfall(run, quick.flagged, chosen)
        if terms.sparsity:
            penalty = penalty + terms.sparsity * mask_mass(run, weight)
        if terms.consistency:
            penalty = penalty + terms.consistency * inconsistency(run, weight, generator)
        return penalty

    def _shortfall(self, run: FieldNetwork, flagged: Tensor, chosen: Tensor) -> Tensor:
        """One less the characterization, or its smooth stand-in."""
        if self.terms.form == "indicator":
            with torch.no_grad():
                plus, minus = (((logits >= 0) != flagged).float().mean() for logits in masked_logits(run, chosen))
            return 1 - characterization(plus, minus, self.plus_weight)
        # Sigmoids in place of the indicators would be flat at the confident answers, which are nearly all.
        without, only = ((2.0 * flagged - 1) * logits for logits in masked_logits(run, chosen))
        needed = softplus(without) * (flagged | _visibly_masked(run.fields, chosen))
        return (self.plus_weight * needed + (1 - self.plus_weight) * softplus(-only)).mean()


def _visibly_masked(fields: Fields, chosen: Tensor) -> Tensor:
    """Whether much is removed from a field and much is left.

    Any other masked field looks like a real, healthy one. Asking the network to flag it would teach false alarms.
    """
    size = fields.x.square().sum(dim=1)
    removed, left = (scatter(size * part, fields.owner, reduce="max") for part in (chosen, ~chosen))
    contrast = torch.minimum(removed, left)
    return contrast > contrast.quantile(_EXCUSED_SHARE)


def mask_mass(run: FieldNetwork, weight: Tensor) -> Tensor:
    """Eq. 29, as a mean over the fields: the sum of the buses' weights, of which the highest is 1.

    Raw gradients would not do, because a network can shrink those without using fewer buses.
    """
    return _relative(run, weight).sum() / len(run.fields)


def inconsistency(run: FieldNetwork, weight: Tensor, generator: torch.Generator) -> Tensor:
    """Eq. 30, as a mean over pairs of a field and a slightly changed copy: cosine similarity times squared distance."""
    fields, x = run.fields, run.fields.x
    changed = x * torch.exp(CHANGE * drawn(torch.randn, x.shape, generator, x))
    other = gradient(run, changed, differentiable=True).row_weight

    def by_field(values: Tensor) -> Tensor:
        return scatter(values, fields.owner, dim_size=len(fields))

    lengths = (by_field(x.square().sum(dim=1)) * by_field(changed.square().sum(dim=1))).sqrt()
    similarity = by_field((x * changed).sum(dim=1)) / (lengths + _TINY)
    return (similarity * by_field((_relative(run, weight) - _relative(run, other)).square())).mean()


def _relative(run: FieldNetwork, weight: Tensor) -> Tensor:
    owner = run.fields.owner
    return weight / (scatter(weight, owner, dim_size=len(run.fields), reduce="max")[owner] + _TINY)
