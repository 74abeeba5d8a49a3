"""Weighs the repairs that could explain one error against each other, by exact fits."""

from dataclasses import dataclass

import numpy as np

from gridlens.detect.hypothesis import Hypothesis, Repair
from gridlens.detect.priors import Prior
from gridlens.detect.scan import Scan
from gridlens.detect.sizes import IN_PLACE
from gridlens.grid.model import Floats

_WORTH_TRYING = -2.5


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


def weigh(found: Scan, prior: Prior, proposals: list[Repair], *, thorough: bool) -> tuple[Suspicion | None, Hypothesis]:
    """Fit the best few repairs exactly, then the neighbours of those that do well. Also return the best fit."""
    base = found.base
    starts, margin, budget = (8, 5.0, 36) if thorough else (3, 0.0, 16)
    # Priors are dear to compute and never favour a repair, so hopeless ones go without.
    scanned = np.where(base.hidden[found.branch], -np.inf, found.log_ratio)
    hopeful = np.flatnonzero(scanned > max(_WORTH_TRYING, 0.5 * scanned.max(initial=0) - 20))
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
