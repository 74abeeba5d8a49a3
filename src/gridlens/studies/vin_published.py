"""What the VIN paper reports, and whether a reproduction bears it out.

The paper's box plots come without numbers, so only what its table and text state is compared.
"""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

TABLE_1 = {
    "PV production": {"LR": 0.076, "SR": 0.060, "RFR": 0.056},
    "Power consumption": {"LR": 0.931, "SR": 0.855, "RFR": 0.791},
    "Battery SOC": {"LR": 0.193, "SR": 0.184, "RFR": 0.114},
    "Grid diff": {"LR": 0.176, "SR": 0.104, "RFR": 0.110},
    "Grid diff global": {"LR": 0.000, "SR": 0.000, "RFR": 0.012},
}
ROOTS = {"KSN MX": 23 / 24, "CCN SR": 8 / 24, "STM RFR": 6 / 24}
BEST_R = 0.8


def claims(scores: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each statement of section 6.3 beside what was measured. `scores` is by network, for one reading of the fault."""

    def having(figure: str, *prefixes: str) -> dict[str, float]:
        return {name: score[figure] for name, score in scores.items() if name.startswith(prefixes)}

    def claim(text: str, measured: str, agrees: bool) -> dict[str, Any]:
        return {"claim": text, "measured": measured, "agrees": bool(agrees)}

    simple = ("STM", "CCN", "CAN")
    found = []
    for measure, label in (("mean_spearman_r", "Spearman"), ("mean_ndcg_r", "NDCG")):
        r = having(measure, "KSN", *simple)
        best, forest = max(r, key=r.__getitem__), r["KSN RFR"]
        structured, plain = fmean(having(measure, "KSN").values()), fmean(having(measure, *simple).values())
        found += [
            claim(f"{label}: KSN RFR has a mean R over {BEST_R}", f"{forest:.2f}", forest > BEST_R),
            claim(f"{label}: KSN RFR is the best network", f"{best}, {r[best]:.2f}", best == "KSN RFR"),
            claim(f"{label}: KSNs beat the others", f"{structured:.2f} against {plain:.2f}", structured > plain),
        ]
    structured_roots, simple_roots = having("root", "KSN").values(), having("root", *simple).values()
    mixed, least, most = scores["KSN MX"]["root"], min(structured_roots), max(simple_roots)
    return [
        *found,
        claim("KSN MX finds 96 % of the roots", f"{100 * mixed:.0f} %", mixed >= ROOTS["KSN MX"]),
        claim("Every KSN finds at least 83 %", f"{100 * least:.0f} % at least", least >= 20 / 24),
        claim("The others find at most 62.5 %", f"{100 * most:.0f} % at most", most <= 15 / 24),
    ]
