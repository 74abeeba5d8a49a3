"""The calibration of `gnn_probability` on generated grids that no training, validation or calibration has seen.

Meters are realistic: noisy, rounded and with gaps, over half a day to four weeks, at half to all of the customers.

    python benchmarks/calibration.py [--model FILE] [--cases 2500]
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np
from scipy.special import expit

from gridlens.detect.graph import Graph
from gridlens.detect.model import Model, load_model
from gridlens.train.reliability import reliability
from gridlens.train.samples import sample, stream
from gridlens.train.scenarios import random_scenario
from gridlens.train.scores import bus_scores


def metered_cases() -> Iterator[Graph]:
    """The test split, less its exact snapshots."""
    for index in count():
        if random_scenario(stream(0, "test", "evidence", index)).steps > 1:
            yield Graph.of(**sample(0, "test", "evidence", index))


def report(model: Model, graphs: Sequence[Graph]) -> None:
    scores = bus_scores(model.network, graphs)
    print(f"{len(graphs):,} grids, {len(scores.case):,} buses, {scores.labels.sum():,} of them wrongly connected")
    print("Targets: an ECE of 0.04 % on all buses, and of 3 % on those scored 0.1 or more")
    for name, probability in {
        "the model": model.bus_probability(scores.logits, scores.ratio),
        "uncalibrated": expit(scores.logits),
        "base rate": np.full(len(scores.case), scores.labels.mean()),
    }.items():
        row = reliability(probability, scores.labels, scores.case)
        print(
            f"{name:13} ECE {row['ece']:.3%} (by chance {row['noise']:.3%}); on {row['flagged_count']:,} buses from "
            f"0.1, {row['flagged_ece']:.2%} (by chance {row['flagged_noise']:.2%}); F1 {row['f1']:.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--cases", type=int, default=2500)
    options = parser.parse_args()
    report(load_model(options.model), list(islice(metered_cases(), options.cases)))
