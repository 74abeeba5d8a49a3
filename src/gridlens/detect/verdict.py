"""The whole check of one area: the network proposes, physics verifies."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.special import expit, logit

from gridlens.detect.calibration import RepairCalibration
from gridlens.detect.evidence import Evidence
from gridlens.detect.findings import LISTED, Finding
from gridlens.detect.line_findings import line_finding, without_rejected
from gridlens.detect.model import Model
from gridlens.detect.opinion import Opinion, ask_network
from gridlens.detect.search import Outcome, search
from gridlens.detect.sizes import IN_PLACE
from gridlens.detect.visibility import visibility
from gridlens.detect.weighing import Suspicion
from gridlens.grid.model import Floats, Grid

Method = Literal["both", "physics", "network"]
METHODS: tuple[Method, ...] = get_args(Method)

_PROPOSALS = 3
_LEAST_PROPOSAL = float(logit(0.05))


@dataclass(frozen=True, eq=False)
class Verdict:
    """Probabilities have an entry per node. `visibility` has two rows by branch: for reroutes and for resistances."""

    evidence: Evidence
    outcome: Outcome
    findings: tuple[Finding, ...]
    bus_probability: Floats
    gnn_probability: Floats
    visibility: Floats


def judge(
    grid: Grid, evidence: Evidence, model: Model, method: Method = "both", rejected: Set[str] = frozenset()
) -> Verdict:
    """`physics` searches with a plain prior and no network; `network` reports its proposals unverified.

    A repair whose finding's id is among the `rejected` still explains the readings, but is not reported.
    """
    area, calibration = evidence.area, model.repairs
    opinion = (
        Opinion(np.zeros(area.size), {}, evidence.plain_prior) if method == "physics" else ask_network(model, evidence)
    )
    if method == "network":
        outcome, calibration = (
            Outcome(evidence.scans[0], evidence.residuals, _unverified(evidence, opinion)),
            RepairCalibration(),
        )
    else:
        proposals = [repair for repair, log_odds in opinion.repairs.items() if log_odds > _LEAST_PROPOSAL]
        outcome = search(evidence, opinion.prior, proposals[:_PROPOSALS])

    findings, innocent = [], np.ones(area.size)
    for suspicion in outcome.suspicions:
        probability = calibration.probabilities(suspicion.log_ratio, suspicion.log_prior)
        if rejected:
            probability = without_rejected(grid, area, suspicion, probability, rejected)
        findings.append(line_finding(grid, evidence, suspicion, probability))
        involved = np.zeros(area.size)
        for (branch, target), chance in zip(suspicion.repairs, probability, strict=True):
            involved[[area.down[branch], area.up[branch], target]] += chance * (target != IN_PLACE)
        innocent *= np.clip(1 - involved, 0, 1)
    return Verdict(
        evidence,
        outcome,
        tuple(finding for finding in findings if finding.probability >= LISTED),
        opinion.bus_probability if method == "network" else 1 - innocent,
        opinion.bus_probability,
        visibility(evidence, outcome.remaining),
    )


def _unverified(evidence: Evidence, opinion: Opinion) -> tuple[Suspicion, ...]:
    """The network's candidates as one suspicion per line, with the sizes of the scans."""
    size = {found.repair(index): size for found in evidence.scans[::-1] for index, size in enumerate(found.size)}
    suspicions = []
    for branch in dict.fromkeys(repair.branch for repair in opinion.repairs):
        repairs = tuple(repair for repair in opinion.repairs if repair.branch == branch)
        chance = expit([opinion.repairs[repair] for repair in repairs])
        log_odds = np.log(chance + 1e-30) - np.log(max(1 - chance.sum(), 1e-3))
        suspicions.append(Suspicion(repairs, np.zeros(len(repairs)), log_odds, np.array([size[r] for r in repairs])))
    return tuple(suspicions)
