"""Time to the same validation F1: gridlens's training beside a stock PyG loop, on the same network and data.

python benchmarks/training_speed.py [--cases 400] [--epochs 6] [--seeds 2] [--stock-rate 0.002] [--data FOLDER]

The stock loop is DataLoader, GATv2Conv and Adam, with the same loss and batch size. Its best F1 is the goal. gridlens
lowers its rate over the epochs that it is given, and is given two thirds as many. Times are CPU seconds on one thread,
with validation and without compiling. --data keeps the samples; it can be the data folder of `gridlens train`.
Exits with 1 if gridlens takes more than half of the time.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch_geometric.loader import DataLoader

from gridlens.detect.network import Architecture, Network
from gridlens.progress import silent
from gridlens.train.dataset import graphs
from gridlens.train.loop import fit_network
from gridlens.train.metrics import f1_score
from gridlens.train.recipe import Recipe

MOST_SHARE = 0.5
VALIDATION_CASES = 200


def stock_loop(network, training, validation, schedule):
    """The validation F1 and the time so far, after each epoch."""
    network.dropout = torch.nn.Dropout(network.dropout.p)
    optimiser, started = torch.optim.Adam(network.parameters(), schedule.learning_rate), time.process_time()
    for _ in range(schedule.epochs):
        network.train()
        for batch in DataLoader(training, schedule.batch_size, shuffle=True):
            state = network.embeddings(*batch.inputs)[-1]
            pairs = network.pair_logits(state, batch.pair_index, batch.pair_attr, batch.pair_offset)
            loss = cross_entropy(network.bus_logits(state), batch.y, batch.y_weight, reduction="sum")
            loss += cross_entropy(pairs, batch.pair_y, batch.pair_weight, reduction="sum")
            optimiser.zero_grad()
            (loss / batch.num_graphs).backward()
            optimiser.step()
        with torch.no_grad():
            scored = DataLoader(validation, schedule.batch_size)
            both = [torch.stack([network.eval()(*b.inputs), b.y])[:, b.y_weight == 1] for b in scored]
        logits, labels = torch.cat(both, dim=1).numpy()
        yield f1_score(logits >= 0, labels > 0), time.process_time() - started


def own_loop(network, training, validation, schedule):
    started, stamps = time.process_time(), []
    history = fit_network(
        network, training, validation, schedule, folder=None, progress=lambda *_: stamps.append(time.process_time())
    )
    # An epoch and its validation are over by the end of the next one's first step.
    ends = [*stamps[:: len(stamps) // schedule.epochs][1:], time.process_time()]
    return [(row["validation_f1"], end - started) for row, end in zip(history, ends, strict=True)]


def main(cases, epochs, seeds, stock_rate, data):
    torch.set_num_threads(1)
    with TemporaryDirectory() as scratch:
        options = {"seed": 0, "own_grids": (), "workers": 1, "progress": silent}
        folder = data or Path(scratch)
        training = graphs(folder, "training", "evidence", cases, **options)
        training += graphs(folder, "training", "layout", cases // 2, **options)
        validation = graphs(folder, "validation", "evidence", VALIDATION_CASES, **options)
    own_loop(Network(Architecture()), training[:8], validation[:8], Recipe(Architecture(), 8, 1, 0).schedule)
    curves = {stock_loop: [], own_loop: []}
    for seed in range(seeds):
        for loop, found in curves.items():
            torch.manual_seed(seed)
            schedule = Recipe(Architecture(), cases, max(2 * epochs // 3, 1), seed).schedule
            if loop is stock_loop:
                schedule = replace(schedule, epochs=epochs, learning_rate=stock_rate)
            found.append(list(loop(Network(Architecture()), training, validation, schedule)))
    stock, own = (np.mean(found, axis=0) for found in curves.values())
    print(f"F1 and seconds after each epoch, as the mean of {seeds} seeds")
    for name, curve in (("stock", stock), ("gridlens", own)):
        print(f"{name:8}", *(f"{f1:7.3f} {seconds:5.1f}" for f1, seconds in curve))
    goal, stock_s = stock[stock[:, 0].argmax()]
    own_s = min((seconds for f1, seconds in own if f1 >= goal), default=np.inf)
    print(f"F1 {goal:.3f} after {own_s:.1f} s, against {stock_s:.1f} s: {own_s / stock_s:.2f} of the time")
    return own_s <= MOST_SHARE * stock_s


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--stock-rate", type=float, default=0.002)
    parser.add_argument("--data", type=Path)
    sys.exit(not main(**vars(parser.parse_args())))
