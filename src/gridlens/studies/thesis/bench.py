"""What all experiments share: the size of the study, its snapshots, and the thesis's network trained once per seed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np
import torch

from gridlens.detect.evidence import Evidence
from gridlens.detect.graph import Graph
from gridlens.detect.network import Architecture, Network
from gridlens.progress import Progress, silent
from gridlens.simulate.cases import Case
from gridlens.simulate.profiles import UPTAKE
from gridlens.simulate.scenario import PERFECT, Metering, Scenario
from gridlens.studies.thesis.grids import ORIGINALS, Part, stand_in
from gridlens.train.loop import Loss, Schedule, batch_loss, fit_network
from gridlens.train.recipe import Recipe
from gridlens.train.samples import draw_case, thesis_sample

THESIS = Architecture("thesis")
SNAPSHOT = Scenario(steps=1, scatter=0.0, signal_sd=(0.0, np.inf), metering=PERFECT)
"""One exact instant, and one rerouted line."""

_EPOCH_CHOOSERS = 72


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The size of the study. `training`, `validation` and `test` count snapshots, each with an error of its own."""

    quick: bool = False
    seeds: int = 3
    epochs: int = 6
    training: int = 600
    validation: int = 480
    test: int = 480
    seed: int = 0


QUICK = Plan(quick=True, seeds=2, epochs=3, training=180, validation=72, test=96)


@dataclass(eq=False)
class Bench:
    """Everything is made on first use and then kept. An experiment that trains a shared network on copies it first."""

    plan: Plan
    progress: Progress = silent
    _graphs: dict[tuple[Part, Metering], list[Graph]] = field(default_factory=dict)

    def case(self, part: Part, index: int, metering: Metering = PERFECT) -> tuple[Case, Evidence]:
        """Snapshots go round the part's grids, and then round the years."""
        originals = [original for original in ORIGINALS if original.part == part]
        year = list(UPTAKE)[index // len(originals) % len(UPTAKE)]
        rng = np.random.default_rng([self.plan.seed, get_args(Part).index(part), index])
        scenario = replace(SNAPSHOT, year=year, metering=metering)
        return draw_case(rng, lambda _: scenario, [stand_in(originals[index % len(originals)], year)], scanned=False)

    def graphs(self, part: Part, metering: Metering = PERFECT) -> list[Graph]:
        """The labelled graph of each `case`. Another `metering` keeps the grids and the loads."""
        if (part, metering) not in self._graphs:
            count, graphs = getattr(self.plan, part), []
            for index in range(count):
                graphs.append(Graph.of(**thesis_sample(*self.case(part, index, metering))))
                self.progress(f"Simulating {part} snapshots", index + 1, count)
            self._graphs[part, metering] = graphs
        return self._graphs[part, metering]

    @cached_property
    def trained(self) -> list[tuple[Network, list[dict[str, float]]]]:
        """For each seed, the thesis's network and its history by epoch."""
        return [self.fit(self.untrained(seed), self.schedule(seed), f"seed {seed}") for seed in range(self.plan.seeds)]

    @property
    def networks(self) -> list[Network]:
        return [network for network, _ in self.trained]

    def untrained(self, seed: int, architecture: Architecture = THESIS) -> Network:
        torch.manual_seed(self.schedule(seed).seed)
        return Network(architecture).eval()

    def schedule(self, seed: int) -> Schedule:
        return Recipe(THESIS, self.plan.training, self.plan.epochs, 1000 * self.plan.seed + seed).schedule

    def fit(
        self,
        network: Network,
        schedule: Schedule,
        name: str,
        *,
        loss: Loss = batch_loss,
        training: Sequence[Graph] = (),
        validation: Sequence[Graph] = (),
    ) -> tuple[Network, list[dict[str, float]]]:
        """Train `network` in place, by default on all of the training snapshots."""
        history = fit_network(
            network,
            training or self.graphs("training"),
            validation or self.graphs("validation")[:_EPOCH_CHOOSERS],
            schedule,
            folder=None,
            progress=lambda stage, done, total: self.progress(f"{stage} ({name})", done, total),
            loss=loss,
        )
        return network, history
