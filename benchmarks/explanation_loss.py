"""The explanation loss on the thesis's preset: its cost by grid size, and what it does to the network.

python benchmarks/explanation_loss.py [--seeds 3]

With --seeds 0 only the cost is measured. Times are CPU seconds. Exits with 1 if a target is missed.
"""

import argparse
import sys
from dataclasses import replace

import numpy as np

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.report.thesis_study import cell_text
from gridlens.studies.thesis.bench import SNAPSHOT, THESIS, Bench, Plan
from gridlens.studies.thesis.explainability import step_seconds
from gridlens.studies.thesis.explanation_loss import TUNED, smooth_form
from gridlens.train.samples import draw_case, thesis_sample

MOST_RATIO, MOST_EXPONENT = 3, 1.15
SIZES = (100, 200, 400, 800, 1600)


def cost():
    print(f"{'buses':>6} {'plain ms':>9} {'with the loss':>14} {'ratio':>6}")
    rows = []
    for buses in SIZES:
        scenario = replace(SNAPSHOT, buses=buses)
        graph = Graph.of(
            **thesis_sample(*draw_case(np.random.default_rng(buses), lambda _, s=scenario: s, scanned=False))
        )
        plain, extended = step_seconds(Network(THESIS), [graph] * 4, TUNED)
        rows.append((len(graph.x) - 1, plain, extended))
        print(f"{rows[-1][0]:6} {1000 * plain:9.1f} {1000 * extended:14.1f} {extended / plain:6.2f}", flush=True)
    buses, plain, extended = np.transpose(rows)
    exponent = np.polyfit(np.log(buses), np.log(extended), 1)[0]
    print(f"The time grows as the size to the power {exponent:.2f}.")
    return (extended / plain).max() <= MOST_RATIO and exponent <= MOST_EXPONENT


def effect(seeds):
    experiment = smooth_form(Bench(Plan(seeds=seeds)))
    for table in experiment.tables[:2]:
        print(f"\n{table.title}")
        for name, *cells in (table.columns, *table.rows):
            print(f"{name:28}", *(f"{cell_text(cell):>18}" for cell in cells))
    return all(claim.agrees for claim in experiment.claims[:2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = parser.parse_args().seeds
    sys.exit(not all([cost(), not seeds or effect(seeds)]))
