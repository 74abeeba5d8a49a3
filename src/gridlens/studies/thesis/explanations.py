"""The categories of explanations (section 4.3), and the explainers compared (section 4.4)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridlens.explain.assessment import (
    GROUPS,
    category_counts,
    caution_figures,
    fidelity_figures,
    missing_connection_figures,
    sample_buses,
)
from gridlens.explain.categories import CATEGORIES
from gridlens.explain.methods import CONTROL, EXPLAINERS
from gridlens.studies.thesis.bench import Bench
from gridlens.studies.thesis.result import Cell, Claim, Experiment, Table, bars, spread

_PUBLISHED_FREQUENT = {"FP1": True, "FP2": True, "FP3": True, "FP4": False, "FP5": False, "FN1": True, "FN2": True}
_FREQUENT_SHARE = 0.15
_TRUE_NEGATIVES = 12


def run(bench: Bench) -> list[Experiment]:
    return [_categories(bench), _comparison(bench)]


def _categories(bench: Bench) -> Experiment:
    graphs, counts, missing, caution = bench.graphs("validation"), [], [], []
    for network in bench.networks:
        sample = sample_buses(network, graphs, true_negatives=0)
        found = sample.explained("saliency", bench.progress)
        counts.append(category_counts(sample, found))
        missing.append(missing_connection_figures(sample, found))
        caution.append(caution_figures(sample, found))
    total = {name: sum(count[name] for count in counts) for name in CATEGORIES}
    share = {name: total[name] / max(sum(total[k] for k in total if k[:2] == name[:2]), 1) for name in total}
    claims = [
        Claim(f"{name} is {_often(frequent)}", f"{share[name]:.0%}", (share[name] >= _FREQUENT_SHARE) == frequent)
        for name, frequent in _PUBLISHED_FREQUENT.items()
    ]
    high = [seed["high_characterization"] for seed in caution]
    wrong_with, wrong_without = (np.mean([seed[key] for seed in high]) for key in ("wrong_with", "wrong_without"))
    claims.append(
        Claim(
            "A high characterization could warn of a mistake (section 5)",
            f"{wrong_with:.0%} of such flagged buses are false alarms, and {wrong_without:.0%} of the others",
            all(seed["predicts"] for seed in high),
        )
    )
    rows: list[list[Cell]] = [
        [name, meaning, total[name], share[name], _often(_PUBLISHED_FREQUENT.get(name))]
        for name, meaning in CATEGORIES.items()
    ]
    return Experiment(
        "4.3",
        "Categories of explanations",
        f"Saliency explains every wrong answer on {len(graphs)} validation snapshots: {sum(total.values()):,} over all "
        f"seeds, where the thesis looks at 30. A rule assigns the category, and one is called frequent from "
        f"{_FREQUENT_SHARE:.0%} of the false positives, or of the false negatives.",
        claims,
        [
            Table("Figures 18 and 19: the categories", ["Category", "Rule", "Buses", "Share", "Thesis"], rows),
            Table(
                "Buses with a missing connection",
                ["Buses", "Share flagged", "Share whose explanation names another bus of the error"],
                [_spreads(missing, ("buses", "flagged", "names_the_error"))],
                "The thesis's network has no spatial edges. `gridlens evaluate-explainers` scores the shipped one's.",
            ),
            Table(
                "Section 5: possible caution notices, on flagged buses",
                ["Notice on", "Buses with it", "False alarms with it", "Without it", "Seeds on which it predicts"],
                [
                    [
                        name.replace("_", " "),
                        *_spreads([seed[name] for seed in caution], ("noticed", "wrong_with", "wrong_without")),
                        sum(seed[name]["predicts"] for seed in caution),
                    ]
                    for name in caution[0]
                ],
            ),
        ],
    )


def _comparison(bench: Bench) -> Experiment:
    graphs = bench.graphs("validation")[: 6 if bench.plan.quick else 24]
    samples = [sample_buses(network, graphs, _TRUE_NEGATIVES) for network in bench.networks]
    figures = {
        method: [fidelity_figures(sample, sample.explained(method, bench.progress)) for sample in samples]
        for method in EXPLAINERS
    }

    def cell(method: str, group: str, name: str = "characterization") -> dict[str, float]:
        return spread([seed[group][name] for seed in figures[method] if seed[group]] or [np.nan])

    def mean(method: str, group: str, name: str = "characterization") -> float:
        return cell(method, group, name)["mean"]

    best = max(EXPLAINERS, key=lambda method: mean(method, "all"))
    plus = {group: [mean(method, group, "fidelity_plus") for method in EXPLAINERS] for group in ("right", "wrong")}
    pairs = {group: (mean("gnn-explainer", group), mean("saliency", group)) for group in ("TP", "FP", "FN")}
    claims = [
        Claim(
            "Saliency has the highest characterization on all buses",
            f"{mean('saliency', 'all'):.2f}; the highest is {best} with {mean(best, 'all'):.2f}, and the control "
            f"has {mean(CONTROL, 'all'):.2f}",
            best == "saliency",
        ),
        Claim(
            "Fidelity+ is higher on wrong answers (0.70 to 0.85) than on right ones (0.01 to 0.25)",
            " against ".join(f"{min(plus[group]):.2f} to {max(plus[group]):.2f}" for group in ("wrong", "right")),
            bool(np.all(np.greater(plus["wrong"], plus["right"]))),
        ),
        Claim(
            "GNNExplainer explains TP, FP and FN better than Saliency",
            ", ".join(f"{group} {one:.2f} against {other:.2f}" for group, (one, other) in pairs.items()),
            all(one > other for one, other in pairs.values()),
        ),
    ]
    splits = [(group, name) for name in ("fidelity_plus", "fidelity_minus") for group in ("right", "wrong")]
    times = {method: spread([seed["ms_per_bus"] for seed in figures[method]]) for method in EXPLAINERS}
    outcomes = list(GROUPS["all"])
    return Experiment(
        "4.4",
        "Explainers compared",
        f"Each explainer's mask is its top 5 buses, and masking zeroes a bus's features. On {len(graphs)} validation "
        f"snapshots every flagged or labelled bus is explained, and {_TRUE_NEGATIVES} true negatives of each, weighted "
        "to stand for all. The thesis multiplies by soft masks, so only its orderings can be compared. The dummy is "
        "the random control.",
        claims,
        [
            Table(
                "Figure 21: fidelity",
                ["Explainer", "Fidelity+, right", "Fidelity+, wrong", "Fidelity-, right", "Fidelity-, wrong", "ms/bus"],
                [[method, *(cell(method, *split) for split in splits), times[method]] for method in EXPLAINERS],
            ),
            Table(
                "Figure 22: characterization by outcome",
                ["Explainer", *(f"{group} ({sum(int(s.among(group).sum()) for s in samples)})" for group in outcomes)],
                [[method, *(cell(method, group) for group in outcomes)] for method in EXPLAINERS],
                "In brackets: the buses explained, over all seeds.",
            ),
        ],
        [
            bars(
                "Figure 20: characterization",
                list(EXPLAINERS),
                {f"{group} answers": [cell(m, group) for m in EXPLAINERS] for group in ("right", "wrong", "all")},
                "Characterization",
            )
        ],
    )


def _spreads(by_seed: Sequence[dict[str, Any]], names: Sequence[str]) -> list[Cell]:
    return [spread([seed[name] for seed in by_seed]) for name in names]


def _often(frequent: bool | None) -> str:
    return "" if frequent is None else "frequent" if frequent else "rare"
