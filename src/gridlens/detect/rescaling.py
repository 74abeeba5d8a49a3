"""The one form that every calibration method takes: a straight line in the log odds, for each of a few groups."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
from scipy.special import expit, logit

from gridlens.detect.findings import Finding
from gridlens.detect.graph import NO_BRANCH, Graph
from gridlens.grid.area import SUPPLY
from gridlens.grid.model import Floats

Method = Literal["temperature", "platt", "histogram", "scaling-binning", "class-wise", "ratio-binned"]
METHODS: tuple[Method, ...] = get_args(Method)

_SUREST = 0.999


@dataclass(frozen=True, slots=True)
class Rescaling:
    """`edges` part the groups: by `same_class_ratio` for the ratio-binned method, and otherwise by the logit itself.

    >>> Rescaling("class-wise", (0.0,), (0.0, 1.0), (0.0, 0.0)).probability(np.array([-3.0, np.log(4)])).round(3)
    array([0.5, 0.8])
    """

    method: Method
    edges: tuple[float, ...]
    slopes: tuple[float, ...]
    shifts: tuple[float, ...]

    def __post_init__(self) -> None:
        fits = len(self.edges) + 1 == len(self.slopes) == len(self.shifts)
        finite = np.isfinite([*self.edges, *self.slopes, *self.shifts]).all()
        if not (fits and finite and all(low <= high for low, high in pairwise(self.edges))):
            raise ValueError("a rescaling needs rising edges, and a finite slope and shift for each group")

    def probability(self, logits: Floats, ratio: Floats | None = None) -> Floats:
        key = ratio if self.method == "ratio-binned" else logits
        assert key is not None
        group = np.searchsorted(self.edges, key, side="right")
        return expit(np.take(self.slopes, group) * logits + np.take(self.shifts, group))


def same_class_ratio(logits: Floats, graph: Graph) -> Floats:
    """For each bus, the mean probability that its neighbours are in the class that it is predicted to be in."""
    lines = graph.edge_index[:, graph.edge_branch != NO_BRANCH].numpy()
    one, other = lines[:, (lines != SUPPLY).all(axis=0)]
    agreement = expit(np.where(logits[one] >= 0, logits[other], -logits[other]))
    count = np.bincount(one, minlength=len(logits))
    return np.where(count > 0, np.bincount(one, agreement, len(logits)) / np.maximum(count, 1), 1.0)


def finding_logits(probability: Floats) -> Floats:
    """Bounded, because physics often says 100 %, and what goes wrong beyond 99.9 % is not in its model."""
    return logit(np.clip(probability, 1 - _SUREST, _SUREST))


def rescaled(finding: Finding, rescaling: Rescaling | None) -> Finding:
    """The finding as crews' verdicts rate it. Its alternatives lose with it, and make room where it gains."""
    before = finding.probability
    if rescaling is None:
        return finding
    after = float(rescaling.probability(finding_logits(np.array(before))))
    share = after / before if after < before else (1 - after) / max(1 - before, 1e-12)
    return replace(
        finding,
        probability=after,
        base_probability=before,
        error_probability=min(after + share * (finding.error_probability - before), 1.0),
        alternatives=tuple(replace(other, probability=share * other.probability) for other in finding.alternatives),
    )
