"""Finds the set of repairs that best explains the readings."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from gridlens.detect.evidence import NEAREST, Evidence
from gridlens.detect.hypothesis import Hypothesis, Repair
from gridlens.detect.priors import Prior
from gridlens.detect.residuals import Residuals
from gridlens.detect.scan import Scan, scan
from gridlens.detect.sizes import IN_PLACE
from gridlens.detect.weighing import Suspicion, weigh

_WORTH_KEEPING = -0.3
_WORTH_SOLVING_AGAIN = 8.0
_BENDS_TRACES = 200.0
_NEXT_TO_LINES = 1
_MOST_ROUNDS = 8
_MOST_REPAIRS = 8
_NODES_PER_REPAIR = 25


@dataclass(frozen=True, eq=False)
class Outcome:
    """`remaining` is a scan of the repaired area, and `residuals` are from a power flow of it."""

    remaining: Scan
    residuals: Residuals
    suspicions: tuple[Suspicion, ...]

    @property
    def hypothesis(self) -> Hypothesis:
        return self.remaining.base


def search(evidence: Evidence, prior: Prior, proposals: list[Repair]) -> Outcome:
    """Add repairs one at a time; re-solve the power flow; try to undo or replace each; repeat until nothing changes."""
    first, residuals = evidence.scans[0], evidence.residuals
    # In an unbalanced area a large error bends all traces, so the power flow is solved again before more is added.
    until = np.inf if evidence.signals.balanced else _BENDS_TRACES
    hypothesis = _grown(first.base, evidence.scans, prior, proposals, until)
    if not hypothesis.repairs:
        return Outcome(first, residuals, ())
    for _ in range(_MOST_ROUNDS):
        hypothesis, residuals = hypothesis.verified(residuals)
        before = hypothesis
        hypothesis, suspicions = _revised(hypothesis, prior)
        if (fewer := _pruned(hypothesis, suspicions, prior)) is not hypothesis:
            hypothesis, suspicions = _revised(fewer, prior)
        if unhelped := _unhelped(hypothesis, suspicions):
            without = _revised(unhelped, prior)
            hypothesis, suspicions = max(
                (hypothesis, suspicions), without, key=lambda state: _log_odds(state[0], prior)
            )
        remaining = scan(hypothesis, nearest=NEAREST)
        hypothesis = _grown(hypothesis, (remaining,), prior, [], until)
        same_count = len(before.repairs) == len(remaining.base.repairs) == len(hypothesis.repairs)
        hopeless = len(remaining.base.repairs) >= _most_repairs(hypothesis)
        if hopeless or (same_count and hypothesis.log_likelihood - before.log_likelihood < _WORTH_SOLVING_AGAIN):
            break
    return Outcome(remaining, residuals, tuple(suspicions[r] for r in remaining.base.repairs if r in suspicions))


def _most_repairs(hypothesis: Hypothesis) -> int:
    return _MOST_REPAIRS + hypothesis.area.size // _NODES_PER_REPAIR


def _grown(
    hypothesis: Hypothesis, known: tuple[Scan, ...], prior: Prior, proposals: list[Repair], until: float
) -> Hypothesis:
    """Add repairs while they are worth it, and `until` one has that log ratio."""
    while len(hypothesis.repairs) < _most_repairs(hypothesis):
        found = next((found for found in known if found.base.repairs == hypothesis.repairs), None)
        suspicion, best = weigh(found or scan(hypothesis), prior, proposals, thorough=False)
        if suspicion is None or logsumexp(suspicion.log_odds) < _WORTH_KEEPING:
            break
        hypothesis, proposals = best.tuned(), []
        if suspicion.log_ratio[0] > until:
            break
    return hypothesis


def _revised(hypothesis: Hypothesis, prior: Prior) -> tuple[Hypothesis, dict[Repair, Suspicion]]:
    suspicions = {}
    for repair in hypothesis.repairs:
        without = hypothesis.minus(repair)
        if without is None:
            continue
        suspicion, hypothesis = weigh(scan(without), prior, [repair], thorough=True)
        if suspicion is None or logsumexp(suspicion.log_odds) < _WORTH_KEEPING:
            hypothesis = without
        else:
            suspicions[suspicion.repairs[0]] = suspicion
    return hypothesis, suspicions


def _pruned(hypothesis: Hypothesis, suspicions: dict[Repair, Suspicion], prior: Prior) -> Hypothesis:
    """Repairs that only make up for each other cannot be undone one at a time. So undo the weakest ones together."""
    if len(hypothesis.repairs) < 3:
        return hypothesis
    candidates, waiting = [hypothesis], []
    for repair in _weakest_first(hypothesis, suspicions)[:-1]:
        waiting.append(repair)
        # One may have to go before another can, or a part of the area would be cut off.
        while undone := next(((made, rest) for made in waiting if (rest := candidates[-1].minus(made))), None):
            waiting.remove(undone[0])
            candidates.append(undone[1])
    return max(candidates, key=lambda candidate: _log_odds(candidate, prior))


def _unhelped(hypothesis: Hypothesis, suspicions: dict[Repair, Suspicion]) -> Hypothesis | None:
    """The hypothesis without a repair that may only correct the aim of a clearer one, whose target it lies next to."""
    area, repairs = hypothesis.area, _weakest_first(hypothesis, suspicions)
    for rank, (branch, target) in enumerate(repairs):
        aims = [clearer.target for clearer in repairs[rank + 1 :] if clearer.target != IN_PLACE]
        ends = [hypothesis.model.up[branch], area.down[branch], area.up[branch]]
        apart = (area.below[:, aims, None] ^ area.below[:, None, ends]).sum(axis=0)
        if (apart <= _NEXT_TO_LINES).any():
            return hypothesis.minus(Repair(branch, target))
    return None


def _weakest_first(hypothesis: Hypothesis, suspicions: dict[Repair, Suspicion]) -> list[Repair]:
    return sorted(hypothesis.repairs, key=lambda made: suspicions[made].log_ratio[0] if made in suspicions else 0)


def _log_odds(hypothesis: Hypothesis, prior: Prior) -> float:
    return hypothesis.log_likelihood + (float(prior(*hypothesis.columns).sum()) if hypothesis.repairs else 0.0)
