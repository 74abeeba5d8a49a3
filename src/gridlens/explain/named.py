"""Explanations of a checked grid's buses, in the user's own names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gridlens.detect.findings import Finding
from gridlens.detect.graph import Graph, evidence_arrays, thesis_arrays
from gridlens.detect.network import Network
from gridlens.detect.verdict import Verdict
from gridlens.explain.caution import agreement, notices
from gridlens.explain.explanations import Explanations, explain_buses
from gridlens.explain.fidelity import scores
from gridlens.explain.masks import MASK_SIZE
from gridlens.explain.methods import DEFAULT
from gridlens.explain.resistance import resistance_network
from gridlens.grid.edits import ScaleResistance
from gridlens.grid.model import Grid, Ints
from gridlens.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Question:
    """Some `buses` of one area, as rows of the grid's table, and the network's input for that area."""

    grid: Grid
    verdict: Verdict
    network: Network
    graph: Graph
    buses: Ints

    @property
    def nodes(self) -> Ints:
        return self.verdict.evidence.area.node_of_bus[self.buses]

    def about(self, finding: Finding) -> "Question":
        """For a wrong resistance, the question is about the network's score for that, not for a wrong connection."""
        edit, evidence = next(iter(finding.edits), None), self.verdict.evidence
        if not isinstance(edit, ScaleResistance) or self.network.architecture.preset != "evidence":
            return self
        return replace(
            self, network=resistance_network(self.network, evidence, self.graph, evidence.area.branch_of(edit.line))
        )

    def answer(
        self, method: str = DEFAULT, size: int = MASK_SIZE, seed: int = 0, progress: Progress = silent
    ) -> Explanations:
        return explain_buses(self.network, self.graph, self.nodes, method, size=size, seed=seed, progress=progress)

    def in_words(self, found: Explanations, plus_weight: float = 0.5) -> list[dict[str, Any]]:
        """The entries of explanations.json."""
        area, bus_name, line_name = self.verdict.evidence.area, self.grid.buses.name, self.grid.lines.name
        shares, cautions, entries = np.full(len(self.buses), np.nan), np.full(len(self.buses), None), []
        if len(nodes := found.bus[found.flagged]):
            shares[found.flagged] = agreement(self.network, self.graph, nodes)
            cautions[found.flagged] = notices(self.network, self.graph, nodes, shares[found.flagged])
        for row, (bus, node) in enumerate(zip(self.buses, found.bus, strict=True)):
            flagged, necessary, sufficient = bool(found.flagged[row]), found.necessary[[row]], found.sufficient[[row]]
            buses = {area.bus[k] if k != node else bus: w for k, w in found.buses.of(row).items() if area.bus[k] >= 0}
            links = [(area.bus[list(divmod(link, area.size))], weight) for link, weight in found.links.of(row).items()]
            entries.append(
                {
                    "bus": bus_name[bus],
                    "flagged": flagged,
                    "gnn_probability": round(float(self.verdict.gnn_probability[node]), 6),
                    "probability": round(float(self.verdict.bus_probability[node]), 6),
                    "buses": _relative({bus_name[named]: weight for named, weight in buses.items()}),
                    "lines": _relative(
                        {line_name[area.line[k]]: w for k, w in found.lines.of(row).items() if area.line[k] >= 0}
                    ),
                    "links": [{"buses": list(bus_name[ends]), "weight": round(weight, 4)} for ends, weight in links],
                    **scores(necessary, sufficient, plus_weight),
                    "agreement": float(shares[row]) if flagged else None,
                    "caution": cautions[row],
                }
            )
        return entries


def questions(grid: Grid, verdicts: Sequence[Verdict], network: Network, buses: Ints) -> Iterator[Question]:
    """One for each area that holds some of `buses`."""
    arrays = thesis_arrays if network.architecture.preset == "thesis" else evidence_arrays
    for verdict in verdicts:
        if len(here := buses[verdict.evidence.area.node_of_bus[buses] >= 0]):
            yield Question(grid, verdict, network, Graph.of(**arrays(verdict.evidence)), here)


def explain_findings(
    grid: Grid, verdicts: Sequence[Verdict], network: Network, findings: Sequence[Finding]
) -> dict[str, Any]:
    """The default explanation of each finding whose first bus lies in a checked area, by the finding's id."""
    entries = {}
    for finding in findings:
        for question in questions(grid, verdicts, network, np.flatnonzero(grid.buses.name == finding.buses[0])):
            question = question.about(finding)
            (entries[finding.id],) = question.in_words(question.answer())
    return entries


def _relative(weights: dict[str, float]) -> dict[str, float]:
    top = max(weights.values(), default=1.0)
    return {name: float(f"{weight / top:.4g}") for name, weight in weights.items()}
