"""What every explainer gives, and how that becomes a ranking of buses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gridlens.explain.forward import FieldNetwork

MASK_SIZE = 5
"""How many buses an explanation names, unless told otherwise."""


class Masks(NamedTuple):
    """The attribution of each row of the fields, by feature or in one column, and of each arc."""

    rows: Tensor
    arcs: Tensor

    @property
    def row_weight(self) -> Tensor:
        return self.rows.abs().sum(dim=1)


Explainer = Callable[[FieldNetwork, int], Masks]
"""Called with the network on some fields, and a seed."""


def drawn(draw: Callable[..., Tensor], shape: Sequence[int], generator: torch.Generator, like: Tensor) -> Tensor:
    """Random numbers on the device of `like`. They are drawn on the CPU, so that every device gets the same."""
    return draw(shape, generator=generator, device="cpu").to(like.device)


def ranks(weight: Tensor, owner: Tensor) -> Tensor:
    """Each entry's place among those of its owner, heaviest first. Ties go to the earlier entry.

    >>> ranks(torch.tensor([0.2, 0.1, 0.9, 0.1]), torch.tensor([0, 1, 0, 1])).tolist()
    [1, 0, 0, 1]
    """
    order = weight.argsort(descending=True, stable=True)
    grouped, regroup = owner[order].sort(stable=True)
    place = torch.arange(len(owner), device=owner.device) - torch.searchsorted(grouped, grouped)
    return torch.empty_like(place).scatter_(0, order[regroup], place)


def heaviest(weight: Tensor, owner: Tensor, count: int) -> Tensor:
    """A hard mask of each owner's `count` heaviest entries, less any that weigh nothing."""
    return (ranks(weight, owner) < count) & (weight > 0)
