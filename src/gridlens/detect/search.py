"""Finds the set of repairs that best explains the readings, and weighs each against its alternatives."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from gridlens.detect.evidence import NEAREST, Evidence
from gridlens.detect.hypothesis import Hypothesis, Repair
from gridlens.detect.priors import Prior
from gridlens.detect.residuals import Residuals
from gridlens.detect.scan import Scan, scan
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.model import Floats

_WORTH_KEEPING = -0.3
_WORTH_TRYING = -2.5
_WORTH_SOLVING_AGAIN = 8.0
_BENDS_TRACES = 200.0
_NEXT_TO_LINES = 1
_MOST_ROUNDS = 8
_MOST_REPAIRS = 8
_NODES_PER_REPAIR = 25


@dataclass(frozen=True, eq=False)
class Suspicion:
    """One suspected error: the repairs that could explain it, best first, each given all the other repairs."""

    repairs: tuple[Repair, ...]
    log_ratio: Floats
    log_prior: Floats
    sizes: Floats

    @property
    def log_odds(self) -> Floats:
        return self.log_ratio + self.log_prior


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
        if same_count and hypothesis.log_likelihood - before.log_likelihood < _WORTH_SOLVING_AGAIN:
            break
    return Outcome(remaining, residuals, tuple(suspicions[r] for r in remaining.base.repairs if r in suspicions))


def _grown(
    hypothesis: Hypothesis, known: tuple[Scan, ...], prior: Prior, proposals: list[Repair], until: float
) -> Hypothesis:
    """Add repairs while they are worth it, and `until` one has that log ratio."""
    while len(hypothesis.repairs) < _MOST_REPAIRS + hypothesis.area.size // _NODES_PER_REPAIR:
        found = next((found for found in known if found.base.repairs == hypothesis.repairs), None)
        suspicion, best = _weigh(found or scan(hypothesis), prior, proposals, thorough=False)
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
        suspicion, hypothesis = _weigh(scan(without), prior, [repair], thorough=True)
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


def _weigh(
    found: Scan, prior: Prior, proposals: list[Repair], *, thorough: bool
) -> tuple[Suspicion | None, Hypothesis]:
    """Fit the best few repairs exactly, then the neighbours of those that do well. Also return the best fit."""
    base = found.base
    starts, margin, budget = (8, 5.0, 36) if thorough else (3, 0.0, 16)
    # Priors are dear to compute and never favour a repair, so hopeless ones go without.
    hopeful = np.flatnonzero(found.log_ratio > max(_WORTH_TRYING, 0.5 * found.log_ratio.max(initial=0) - 20))
    log_odds = np.full(len(found.branch), -np.inf)
    log_odds[hopeful] = found.log_ratio[hopeful] + prior(found.branch[hopeful], found.target[hopeful])
    order = np.argsort(-log_odds, kind="stable")
    order = order[log_odds[order] > max(_WORTH_TRYING, 0.5 * log_odds.max(initial=0) - 8)]
    other_lines = order[np.sort(np.unique(2 * found.branch[order] + (found.target[order] == IN_PLACE), True)[1])]
    queue = proposals + [found.repair(index) for index in (*order[:starts], *other_lines[:starts])]
    if thorough and base.moments.trust < 1:
        # A scan does not see how a move changes the patterns of unmetered customers, so it misjudges the targets.
        same_line = np.flatnonzero(found.branch == proposals[0].branch)
        queue += [found.repair(index) for index in same_line.tolist()]

    tried: dict[Repair, tuple[float, float, float]] = {}
    expanded: set[Repair] = set()
    best, best_odds = base, -np.inf
    while queue := [repair for repair in dict.fromkeys(queue) if repair not in tried and base.allows(repair)]:
        for repair, log_prior in zip(queue, prior(*np.array(queue).T), strict=True):
            candidate = base.plus(repair)
            log_ratio = candidate.log_likelihood - base.log_likelihood
            tried[repair] = (log_ratio, log_prior, candidate.sizes[-1])
            if log_ratio + log_prior > best_odds:
                best, best_odds = candidate, log_ratio + log_prior
        ranked = sorted(tried.keys() - expanded, key=lambda repair: (-sum(tried[repair][:2]), repair))
        queue = []
        for repair in ranked:
            if sum(tried[repair][:2]) < max(best_odds - margin, _WORTH_TRYING) or queue:
                break
            if len(tried) < budget or repair == best.repairs[-1]:
                expanded.add(repair)
                queue = [near for near in _neighbours(base, repair) if near not in tried and base.allows(near)]
    if not tried:
        return None, base
    repairs = sorted(tried, key=lambda repair: (-sum(tried[repair][:2]), repair))
    return Suspicion(tuple(repairs), *np.array([tried[repair] for repair in repairs]).T), best


def _neighbours(base: Hypothesis, repair: Repair) -> list[Repair]:
    """The same repair one line further up or down, and the same line on a node next to the target."""
    area, (branch, target) = base.area, repair
    nodes = [] if target == IN_PLACE else area.nodes_beside(target)
    return [Repair(branch, node) for node in nodes] + [Repair(line, target) for line in area.branches_beside(branch)]
