"""Explaining every bus of a 300-bus grid, beside PyG's `Explainer` bus by bus, and whether the masks agree.

python benchmarks/explain_speed.py [--stock-buses 3]

PyG takes up to half an hour a method for all buses, and the same time for each, so it explains a few and its time is
scaled. Times are CPU seconds on one thread, after a first call. Exits with 1 if a target is missed.
"""

import argparse
import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from gridlens.detect.graph import Graph, evidence_arrays
from gridlens.detect.model import load_model
from gridlens.explain.methods import EXPLAINERS, field_networks
from gridlens.train.samples import draw_case, stream
from gridlens.train.scenarios import week_scenario

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from explain.stock import on_whole_graph, stock_explainer, stock_masks

LEAST_RATIO, MOST_MB, MOST_GAP = 50, 2048, 0.01
METHODS = {"saliency": 10, "integrated-gradients": 1, "gnn-explainer": 1}
"""With how often each is repeated, since a short time is a noisy one."""


def main(stock_buses):
    torch.set_num_threads(1)
    _, evidence = draw_case(
        stream(0, "test", "evidence", 0), lambda rng: replace(week_scenario(rng), buses=300, reroutes=1)
    )
    network, graph = load_model().network, Graph.of(**evidence_arrays(evidence))
    buses, rng = np.arange(1, len(graph.x)), np.random.default_rng(0)
    compared = [1 + int(network(*graph.inputs)[1:].argmax()), *rng.choice(buses, stock_buses - 1, replace=False)]

    def ours(method):
        return [(run.fields, EXPLAINERS[method](run, 0)) for run in field_networks(network, graph, buses)]

    ours("saliency")
    stock_masks(stock_explainer(network, "saliency"), graph, 1)
    print(f"{len(buses)} buses\n{'method':>21} {'gridlens s':>11} {'PyG s':>8} {'ratio':>6} {'largest gap':>12}")
    met = True
    for method, repeats in METHODS.items():
        stock, started = stock_explainer(network, method), time.process_time()
        found = [ours(method) for _ in range(repeats)][-1]
        between = time.process_time()
        references = [stock_masks(stock, graph, bus) for bus in compared * repeats]
        own_s, stock_s = (between - started) / repeats, (time.process_time() - between) / len(references) * len(buses)
        gap = max(relative_gap(found, bus, masks) for bus, masks in zip(compared, references, strict=False))
        met &= stock_s / own_s >= LEAST_RATIO and gap <= MOST_GAP
        print(f"{method:>21} {own_s:11.2f} {stock_s:8.1f} {stock_s / own_s:6.0f} {gap:12.1e}", flush=True)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Peak memory, PyG's runs included: {peak_mb:.0f} MB")
    return met and peak_mb <= MOST_MB


def relative_gap(found, bus, reference):
    """The largest difference in the node mask or the edge mask, over that mask's largest value."""
    fields, masks = next((fields, masks) for fields, masks in found if bus in fields.node[: len(fields)])
    own = on_whole_graph(fields, masks, fields.node.tolist().index(bus))
    return max(
        ((one - other).abs().max() / other.abs().max()).item() for one, other in zip(own, reference, strict=True)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock-buses", type=int, default=3)
    sys.exit(not main(parser.parse_args().stock_buses))
