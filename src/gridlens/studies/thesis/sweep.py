"""What the thesis leaves to future work (section 5): sparsity and consistency, and the sweep over the architecture."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.explain.fields import receptive_fields
from gridlens.explain.forward import FieldNetwork
from gridlens.explain.gradients import saliency
from gridlens.studies.thesis.bench import THESIS, Bench
from gridlens.studies.thesis.explainability import fine_tuned, measures, smallest, table
from gridlens.studies.thesis.result import Experiment, Table
from gridlens.train.explanation_loss import ExplanationTerms, inconsistency, mask_mass

_TERMS = {
    "Plain": None,
    "Sparsity 0.05": ExplanationTerms(sparsity=0.05),
    "Consistency 0.3": ExplanationTerms(consistency=0.3),
}
_EPOCHS = 3
_VARIANTS: dict[str, dict[str, Any]] = {
    f"3 layers, relu, {_EPOCHS} epochs": {},
    **{f"{layers} layer{'s' * (layers > 1)}": {"layers": layers} for layers in (1, 2, 4)},
    **{activation: {"activation": activation} for activation in ("leaky_relu", "elu", "tanh")},
    **{f"{epochs} epoch{'s' * (epochs > 1)}": {"epochs": epochs} for epochs in (1, 6)},
}


def run(bench: Bench) -> Experiment:
    training, test = smallest(bench, 32 if bench.plan.quick else 200), bench.graphs("test")[:160]
    shaped = {
        name: [
            measures(network, test, 12) | _shape(network, test[:16])
            for network in fine_tuned(bench, terms, 1, training, 0.002)
        ]
        for name, terms in _TERMS.items()
    }
    return Experiment(
        "5",
        "Sparsity, consistency and the architecture",
        f"The thesis proposes these and gives no results. Every network here sees only {len(training)} snapshots, so "
        "compare the rows of a table with each other. Explanations are Saliency's, on all buses of the test grids.",
        tables=[
            table(
                "Equations 29 and 30: one epoch of fine-tuning",
                shaped,
                "Mask mass is the sum of an explanation's bus weights, of which the highest is 1. Inconsistency is how "
                "far those weights move when the input changes a little.",
            ),
            _sweep(bench, training, test),
        ],
    )


def _shape(network: Network, graphs: list[Graph]) -> dict[str, float]:
    batch = Batch.from_data_list(graphs)
    (fields,) = receptive_fields(network, batch, np.flatnonzero(batch.y_weight.numpy()), batched=False)
    run = FieldNetwork(network, fields)
    weight = saliency(run, 0).row_weight
    change = inconsistency(run, weight, torch.Generator().manual_seed(0))
    return {"Mask mass": mask_mass(run, weight).item(), "Inconsistency": change.item()}


def _sweep(bench: Bench, training: list[Graph], test: list[Graph]) -> Table:
    def trained(seed: int, name: str, epochs: int = _EPOCHS, **shape: Any) -> Network:
        network, schedule = (
            bench.untrained(seed, replace(THESIS, **shape)),
            replace(bench.schedule(seed), epochs=epochs),
        )
        return bench.fit(network, schedule, name, training=training, validation=bench.graphs("validation")[:4])[0]

    rows = {
        name: [measures(trained(seed, name, **variant), test, 12) for seed in range(bench.plan.seeds)]
        for name, variant in _VARIANTS.items()
    }
    return table("Layers, activation and epochs, with the plain loss", rows, "Each row changes one thing in the first.")
