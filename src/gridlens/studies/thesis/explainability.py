"""How the experiments on training for explainability fine-tune a network, and what they measure on it."""

import time
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from torch_geometric.data import Batch

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.explain.assessment import fidelity_figures, sample_buses
from gridlens.explain.methods import CONTROL
from gridlens.studies.thesis.bench import THESIS, Bench
from gridlens.studies.thesis.result import Cell, Table, spread
from gridlens.train.explanation_loss import ExplanationLoss, ExplanationTerms
from gridlens.train.loop import Loss, batch_loss, bus_logits
from gridlens.train.metrics import f1_score
from gridlens.train.recipe import Recipe

_TRUE_NEGATIVES = 40
_TIMED_STEPS = 5
_SMALL_BUSES = 150


def fine_tuned(
    bench: Bench, terms: ExplanationTerms | None, epochs: int, training: Sequence[Graph], rate: float | None = None
) -> list[Network]:
    """A copy of each seed's network, trained on as `train --start` does."""
    networks, validation = [], bench.graphs("validation")[: max(len(training) // 16, 1)]
    for seed, network in enumerate(bench.networks):
        schedule = Recipe(THESIS, len(training), epochs, bench.schedule(seed).seed + 500, start="trained").schedule
        schedule = replace(schedule, learning_rate=rate or schedule.learning_rate)
        loss: Loss = ExplanationLoss(terms) if terms else batch_loss
        networks.append(deepcopy(network))
        bench.fit(networks[-1], schedule, "fine-tuning", loss=loss, training=training, validation=validation)
    return networks


def smallest(bench: Bench, count: int) -> list[Graph]:
    """Training snapshots of the two small grids, which give the most steps for their cost."""
    return [graph for graph in bench.graphs("training") if len(graph.x) < _SMALL_BUSES][:count]


def measures(network: Network, graphs: Sequence[Graph], explained: int = 40) -> dict[str, float]:
    """F1 on all of the graphs, and the characterization of all buses on the first few."""
    logits, labels = bus_logits(network, graphs)
    figures = {"F1": f1_score(logits >= 0, labels)}
    if explained:
        sample = sample_buses(network, graphs[:explained], _TRUE_NEGATIVES)
        for name, method in (("Characterization", "saliency"), ("Random control", CONTROL)):
            figures[name] = fidelity_figures(sample, sample.explained(method))["all"]["characterization"]
    return figures


def table(title: str, rows: Mapping[str, Sequence[Mapping[str, float]]], note: str = "") -> Table:
    """From each row's figures by seed."""
    columns = list(next(iter(rows.values()))[0])
    cells: list[list[Cell]] = [
        [name, *(spread([seed[key] for seed in seeds]) for key in columns)] for name, seeds in rows.items()
    ]
    return Table(title, ["Network", *columns], cells, note)


def with_meters_missing(graphs: Sequence[Graph], share: float) -> list[Graph]:
    """Copies in which a random share of the buses has zeros for its features, which is how no meter is coded."""
    generator, copies = torch.Generator().manual_seed(0), [graph.clone() for graph in graphs]
    for graph in copies:
        graph.x[torch.rand(len(graph.x), generator=generator) < share] = 0
    return copies


def step_seconds(network: Network, graphs: Sequence[Graph], terms: ExplanationTerms) -> tuple[float, float]:
    """The least CPU time for the loss of one batch and its gradient: plain, and with the terms."""
    network, batch = deepcopy(network).train(), Batch.from_data_list(list(graphs))

    def seconds(loss: Loss) -> float:
        started = time.process_time()
        loss(network, batch).backward()
        return time.process_time() - started

    plain, extended = zip(
        *((seconds(batch_loss), seconds(ExplanationLoss(terms))) for _ in range(_TIMED_STEPS)), strict=True
    )
    return min(plain), min(extended)
