"""Explainers compared on labelled graphs (section 4.4), and their mistakes counted by category (section 4.3)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.stats import fisher_exact

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.explain.categories import (
    CATEGORIES,
    categories,
    missing_connections,
    names_another,
    without_spatial_edges,
)
from gridlens.explain.caution import LEAST_AGREEMENT, agreement
from gridlens.explain.explanations import Explanations, explain_buses
from gridlens.explain.fidelity import scores
from gridlens.explain.methods import CONTROL, DEFAULT, beside
from gridlens.grid.model import Flags, Floats, Ints
from gridlens.progress import Progress, silent

GROUPS = {
    "all": ("TP", "FP", "FN", "TN"),
    "flagged": ("TP", "FP"),
    "right": ("TP", "TN"),
    "wrong": ("FP", "FN"),
    **{outcome: (outcome,) for outcome in ("TP", "FP", "FN", "TN")},
}

_SIGNIFICANCE = 0.01
_TRUE_NEGATIVES = 4


@dataclass(frozen=True, eq=False)
class Sample:
    """Buses of labelled graphs, with the network's answers. A bus stands for `weight` buses of its `outcome`."""

    network: Network
    graphs: list[Graph]
    buses: list[Ints]
    logit: Floats
    outcome: np.ndarray
    weight: Floats

    def among(self, group: str) -> Flags:
        return np.isin(self.outcome, GROUPS[group])

    def explained(self, method: str, progress: Progress = silent) -> list[Explanations]:
        found = []
        for seed, (graph, buses) in enumerate(zip(self.graphs, self.buses, strict=True)):
            found.append(explain_buses(self.network, graph, buses, method, seed=seed))
            progress(f"Explaining ({method})", seed + 1, len(self.graphs))
        return found


def assess(
    network: Network, graphs: Sequence[Graph], methods: Sequence[str], plus_weight: float, progress: Progress
) -> dict[str, Any]:
    """Every figure of this module. Those that need one method use the default if it is listed, or else the first."""
    sample, main = sample_buses(network, graphs, _TRUE_NEGATIVES), DEFAULT if DEFAULT in methods else methods[0]
    found = {method: sample.explained(method, progress) for method in dict.fromkeys([*methods, CONTROL])}
    figures = {
        "methods": {method: fidelity_figures(sample, one, plus_weight) for method, one in found.items()},
        "categories_by": main,
        "categories": category_counts(sample, found[main]),
        "caution": caution_figures(sample, found[main]),
        "missing_connections": missing_connection_figures(sample, found[main]),
    }
    if network.architecture.preset == "evidence":
        blind = sample_buses(network, [without_spatial_edges(graph) for graph in graphs], 0)
        figures["missing_connections_without_spatial_edges"] = missing_connection_figures(blind, blind.explained(main))
    return figures


@torch.no_grad()
def sample_buses(network: Network, graphs: Sequence[Graph], true_negatives: int) -> Sample:
    """Every bus that is flagged or labelled, and from each graph that many of the others, which are nearly all."""
    rng, kept, chosen = np.random.default_rng(0), [], []
    columns: list[tuple[np.ndarray, ...]] = [(np.zeros(0), np.zeros(0, str), np.zeros(0))]
    for graph in graphs:
        logit, is_bus = network(*beside(network, graph).inputs).cpu().numpy(), graph.y_weight.numpy() == 1
        outcome = np.array([["TN", "FN"], ["FP", "TP"]])[(logit >= 0).astype(int), graph.y.long().numpy()]
        healthy = np.flatnonzero(is_bus & (outcome == "TN"))
        drawn = rng.permutation(healthy)[:true_negatives]
        if len(buses := np.concatenate([np.flatnonzero(is_bus & (outcome != "TN")), drawn])):
            kept.append(graph)
            chosen.append(buses)
            weight = np.where(outcome[buses] == "TN", len(healthy) / max(len(drawn), 1), 1.0)
            columns.append((logit[buses], outcome[buses], weight))
    return Sample(network, kept, chosen, *map(np.concatenate, zip(*columns, strict=True)))


def fidelity_figures(sample: Sample, found: Sequence[Explanations], plus_weight: float = 0.5) -> dict[str, Any]:
    """The `scores` of each of the `GROUPS`, or None for one with no bus, and the explainer's CPU time."""
    necessary, sufficient = _joined(found, "necessary"), _joined(found, "sufficient")
    figures: dict[str, Any] = {"ms_per_bus": 1000 * sum(one.seconds for one in found) / max(len(necessary), 1)}
    for group in GROUPS:
        rows = sample.among(group)
        figures[group] = None
        if rows.any():
            figures[group] = scores(necessary[rows], sufficient[rows], plus_weight, sample.weight[rows])
            figures[group]["buses"] = int(rows.sum())
    return figures


def category_counts(sample: Sample, found: Sequence[Explanations]) -> dict[str, int]:
    counts = Counter(name for graph, one in zip(sample.graphs, found, strict=True) for name in categories(graph, one))
    return {name: counts[name] for name in CATEGORIES}


def missing_connection_figures(sample: Sample, found: Sequence[Explanations]) -> dict[str, float]:
    """Of the right parents to which no line leads: the share flagged, and the share explained by the error's buses."""
    count, flagged, named = 0, 0, 0
    for graph, one in zip(sample.graphs, found, strict=True):
        rows = missing_connections(graph)[one.bus]
        count, flagged = count + int(rows.sum()), flagged + int(one.flagged[rows].sum())
        named += int(names_another(one, graph.y.numpy() > 0)[rows].sum())
    return {"buses": count, "flagged": flagged / max(count, 1), "names_the_error": named / max(count, 1)}


def caution_figures(sample: Sample, found: Sequence[Explanations]) -> dict[str, dict[str, Any]]:
    """How often flagged buses are false alarms with each possible notice and without, and whether it predicts them."""
    flagged = sample.among("flagged")
    shares = [
        agreement(sample.network, graph, one.bus[one.flagged])
        for graph, one in zip(sample.graphs, found, strict=True)
        if one.flagged.any()
    ]
    characterized = (_joined(found, "necessary") & _joined(found, "sufficient"))[flagged]
    notices = {
        "high_characterization": characterized,
        "low_characterization": ~characterized,
        "low_agreement": np.concatenate([np.zeros(0), *shares]) < LEAST_AGREEMENT,
    }
    return {name: _as_predictor(noticed, sample.outcome[flagged] == "FP") for name, noticed in notices.items()}


def _as_predictor(noticed: Flags, wrong: Flags) -> dict[str, Any]:
    table = [[int(np.sum(side & wrong)), int(np.sum(side & ~wrong))] for side in (noticed, ~noticed)]
    return {
        "noticed": sum(table[0]),
        "not_noticed": sum(table[1]),
        "wrong_with": table[0][0] / max(sum(table[0]), 1),
        "wrong_without": table[1][0] / max(sum(table[1]), 1),
        "predicts": bool(fisher_exact(table, alternative="greater").pvalue < _SIGNIFICANCE),
    }


def _joined(found: Sequence[Explanations], name: str) -> Flags:
    return np.concatenate([np.zeros(0, bool), *(getattr(one, name) for one in found)])
