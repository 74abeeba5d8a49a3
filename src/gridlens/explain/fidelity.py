"""Whether an explanation is necessary and sufficient for the network's answer (Amara et al. 2022; eq. 23 to 25).

Masks are hard and of one size, and masking a bus sets its row of the input to zero. Under soft masks, whose total
differs from one explainer to the next, a random explainer can win.
"""

import numpy as np
import torch
from torch import Tensor

from gridlens.explain.forward import FieldNetwork
from gridlens.grid.model import Flags, Floats


def masked_logits(run: FieldNetwork, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """Each explained bus's logit without the `chosen` rows of its field, and with only those."""
    x = run.fields.x
    return run(x * ~chosen[:, None]), run(x * chosen[:, None])


def characterization(plus: Tensor, minus: Tensor, plus_weight: Tensor | float = 0.5) -> Tensor:
    """The weighted harmonic mean of fidelity+ and one less fidelity-. A part with no weight is left out; 0/0 is 0.

    >>> characterization(torch.tensor([1.0, 0.25, 0.0]), torch.tensor([0.0, 0.25, 1.0])).tolist()
    [1.0, 0.375, 0.0]
    >>> characterization(torch.tensor(0.0), torch.tensor(0.25), plus_weight=0.0).item()
    0.75
    """
    plus, sufficiency = plus + 1e-12, 1 - minus + 1e-12
    mean = plus * sufficiency / (plus_weight * sufficiency + (1 - plus_weight) * plus)
    return mean * (mean > 1e-9)


def scores(
    necessary: Flags, sufficient: Flags, plus_weight: float = 0.5, weight: Floats | None = None
) -> dict[str, float]:
    """The three figures of one or more explanations together.

    >>> scores(np.array([True, False]), np.array([True, True]))
    {'fidelity_plus': 0.5, 'fidelity_minus': 0.0, 'characterization': 0.6667}
    """
    plus, minus = torch.from_numpy(np.average([necessary, ~sufficient], axis=1, weights=weight))
    figures = (round(figure.item(), 4) for figure in (plus, minus, characterization(plus, minus, plus_weight)))
    return dict(zip(("fidelity_plus", "fidelity_minus", "characterization"), figures, strict=True))
