"""Confidence calibration (section 4.1, figures 5 to 9), with the further methods of section 5."""

from typing import Any

import numpy as np
from scipy.special import expit

from gridlens.detect.rescaling import METHODS
from gridlens.studies.thesis.bench import Bench
from gridlens.studies.thesis.result import Cell, Claim, Experiment, Figure, Table, spread
from gridlens.train.calibration import cross_validated, fit_rescaling
from gridlens.train.reliability import reliability
from gridlens.train.scores import bus_scores

Runs = dict[str, list[dict[str, Any]]]
"""By method, the `reliability` of each seed."""

_PUBLISHED_ECE_PERCENT = {"uncalibrated": 0.18, "histogram": 1.76, "temperature": 0.08}
_PERCENTAGES = {"ece": "ECE", "noise": "By chance", "flagged_ece": "ECE from 0.1", "flagged_noise": "By chance"}


def run(bench: Bench) -> Experiment:
    validation: Runs = {}
    test: Runs = {}
    for network in bench.networks:
        seen, new = (bus_scores(network, bench.graphs(part)) for part in ("validation", "test"))
        answers = {"uncalibrated": (expit(seen.logits), expit(new.logits))}
        for method in METHODS:
            answers[method] = (
                cross_validated(method, seen),
                fit_rescaling(method, seen).probability(new.logits, new.ratio),
            )
        answers["base rate everywhere"] = (
            np.full(len(seen.case), seen.labels.mean()),
            np.full(len(new.case), seen.labels.mean()),
        )
        for name, pair in answers.items():
            for runs, scores, answer in zip((validation, test), (seen, new), pair, strict=True):
                runs.setdefault(name, []).append(reliability(answer, scores.labels, scores.case))
    titles = {"histogram": "Figures 5 to 7: histogram binning", "temperature": "Figures 8 and 9: temperature scaling"}
    return Experiment(
        "4.1",
        "Calibration",
        "As in the thesis, the methods are fitted and judged on the validation grids, but here by five-fold "
        f"cross-validation over the snapshots. The thesis has 100 seeds, and this run {bench.plan.seeds}.",
        _claims(validation),
        [
            _table("Calibration on the validation grids", validation, _PUBLISHED_ECE_PERCENT),
            _table("The same fits on the test grids, which are smaller and so have more errors per bus", test, {}),
        ],
        [
            Figure(
                title,
                "reliability",
                {name: _over_seeds(validation[name]) for name in ("uncalibrated", method)},
                "Error bars are the standard deviation over the seeds.",
            )
            for method, title in titles.items()
        ],
    )


def _table(title: str, runs: Runs, published: dict[str, float]) -> Table:
    rows = []
    for name, by_seed in runs.items():
        row: list[Cell] = [name, *(spread([100 * one[key] for one in by_seed]) for key in _PERCENTAGES)]
        row[3:] = row[3:] if by_seed[0]["flagged_count"] else [None, None]
        rows.append([*row, spread([one["f1"] for one in by_seed]), *([published.get(name)] if published else [])])
    columns = ["Method", *(f"{label}, %" for label in _PERCENTAGES.values()), "F1", "ECE, thesis, %"]
    note = f"{runs['uncalibrated'][0]['count']:,} buses. By chance is the ECE that exact probabilities would show."
    return Table(title, columns[: len(rows[0])], rows, note)


def _over_seeds(by_seed: list[dict[str, Any]]) -> list[dict[str, float]]:
    bins, pooled = [row for one in by_seed for row in one["bins"]], []
    for start in sorted({row["from"] for row in bins}):
        rows = [row for row in bins if row["from"] == start]
        share, sd = spread([row["frequency"] for row in rows]).values()
        pooled.append(
            {"from": start, "count": sum(row["count"] for row in rows) / len(by_seed), "frequency": share}
            | {"confidence": spread([row["confidence"] for row in rows])["mean"], "low": share - sd, "high": share + sd}
        )
    return pooled


def _claims(runs: Runs) -> list[Claim]:
    ece = {name: 100 * np.mean([one["ece"] for one in by_seed]) for name, by_seed in runs.items()}
    plain, binned, scaled = ece["uncalibrated"], ece["histogram"], ece["temperature"]

    def gaps(name: str) -> list[float]:
        flagged = [row for one in runs[name] for row in one["bins"] if row["from"] > 0]
        return [row["frequency"] - row["confidence"] for row in flagged] or [0.0]

    above = float(np.mean(np.array(gaps("uncalibrated")) > 0))
    before, after = (100 * np.abs(gaps(name)).mean() for name in ("uncalibrated", "histogram"))
    first = float(np.mean([one["bins"][0]["count"] / one["count"] for one in runs["uncalibrated"]]))
    return [
        Claim("Uncalibrated, the ECE is as low as 0.18 %", f"{plain:.2f} %", plain <= 0.18),
        Claim("Most buses are in the first bin", f"{100 * first:.0f} %", first > 0.5),
        Claim("The curve lies above the diagonal", f"in {100 * above:.0f} % of the bins from 0.1", above > 0.5),
        Claim("Histogram binning brings the curve closer", f"mean gap {before:.1f} to {after:.1f} %", after < before),
        Claim("Histogram binning raises the ECE, to 1.76 %", f"{plain:.2f} to {binned:.2f} %", binned > plain),
        Claim("Temperature scaling lowers the ECE", f"{plain:.2f} to {scaled:.2f} %", scaled < plain),
        Claim("Temperature scaling reaches 0.08 %", f"{scaled:.2f} %", scaled <= 0.08),
    ]
