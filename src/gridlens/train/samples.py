"""Labelled graphs. Every sample has a grid of its own, so splitting the samples splits the grids."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from gridlens.detect import graph
from gridlens.detect.evidence import Evidence, gather_evidence
from gridlens.detect.hypothesis import Repair
from gridlens.detect.priors import REROUTE_SHARE, distance_prior
from gridlens.detect.signals import signals_of
from gridlens.detect.sizes import IN_PLACE
from gridlens.detect.snapshot import unscanned_evidence
from gridlens.grid.area import Area
from gridlens.grid.edits import Reconnect
from gridlens.grid.geometry import geometry_of
from gridlens.grid.model import Flags, Grid, Ints
from gridlens.grid.topology import find_areas
from gridlens.simulate.cases import Case, Scenario, odd_grid, plant_errors, simulate_case
from gridlens.simulate.errors import PlantedError
from gridlens.simulate.streets import with_rough_coordinates
from gridlens.train.scenarios import random_scenario, snapshot_scenario

Split = Literal["training", "validation", "calibration", "test"]
Kind = Literal["evidence", "layout", "thesis"]
Arrays = dict[str, np.ndarray]

_STREAMS = ("training", "validation", "calibration", "test", "evidence", "layout", "thesis")
_SAMPLED_PAIRS = 250


def stream(seed: int, split: Split, kind: Kind, index: int) -> Generator:
    """Independent random numbers for each sample: no grid occurs in two splits."""
    return np.random.default_rng([seed, _STREAMS.index(split), _STREAMS.index(kind), index])


def draw_case(
    rng: Generator, setting: Callable[[Generator], Scenario], grids: Sequence[Grid] = (), *, scanned: bool = True
) -> tuple[Case, Evidence]:
    """A case with enough meters to judge, on a generated grid or one of `grids`, and its evidence."""
    for _ in range(100):
        case = simulate_case(rng, setting(rng), grids[int(rng.integers(len(grids)))] if grids else None)
        for area in find_areas(case.model):
            signals = signals_of(case.model, area, case.readings)
            if signals.enough:
                gather = gather_evidence if scanned else unscanned_evidence
                return case, gather(area, geometry_of(case.model, area), signals)
    raise ValueError("the grids have too few customers to simulate meters on")


def sample(seed: int, split: Split, kind: Kind, index: int, own_grids: Sequence[Grid] = ()) -> Arrays:
    """The arrays of a `Graph`, with labels `y` and `pair_y` and their weights. Every other one is on an own grid."""
    rng = stream(seed, split, kind, index)
    if kind == "layout":
        return _layout_sample(rng)
    setting = snapshot_scenario if kind == "thesis" else random_scenario
    case, evidence = draw_case(rng, setting, own_grids if index % 2 else (), scanned=kind != "thesis")
    if kind == "thesis":
        return thesis_sample(case, evidence)
    area, arrays = evidence.area, graph.evidence_arrays(evidence)
    right = _is_among(arrays["pair_branch"], arrays["pair_target"], true_repairs(area, case.errors))
    return arrays | _labels(area, case) | {"pair_y": right, "pair_weight": np.ones(len(right))}


def thesis_sample(case: Case, evidence: Evidence) -> Arrays:
    return graph.thesis_arrays(evidence) | _labels(evidence.area, case)


def _labels(area: Area, case: Case) -> Arrays:
    return {"y": bus_labels(area, case.errors), "y_weight": (area.bus >= 0).astype(float)}


def bus_labels(area: Area, errors: Sequence[PlantedError]) -> Flags:
    return np.isin(np.arange(area.size), area.node_of_bus[[bus for error in errors for bus in error.buses]])


def true_repairs(area: Area, errors: Sequence[PlantedError]) -> list[Repair]:
    edits = [error.repair for error in errors]
    targets = [int(area.node_of_bus[edit.new_bus]) if isinstance(edit, Reconnect) else IN_PLACE for edit in edits]
    return [Repair(area.branch_of(edit.line), target) for edit, target in zip(edits, targets, strict=True)]


def _layout_sample(rng: Generator) -> Arrays:
    """A model with several errors and no readings. Wrong repairs are too many to list, so they are sampled."""
    scenario = random_scenario(rng)
    count = 2 + min(scenario.buses // 25, 5)
    reroutes = int(rng.binomial(count, REROUTE_SHARE))
    grid = odd_grid(rng, scenario)
    scenario = replace(scenario, reroutes=reroutes, wrong_impedances=count - reroutes)
    model, _, errors = plant_errors(rng, grid, find_areas(grid)[0], scenario)
    model = with_rough_coordinates(rng, model)
    (area,) = find_areas(model)
    geometry = geometry_of(model, area)
    prior, right = distance_prior(area, geometry), true_repairs(area, errors)

    possible = np.column_stack([area.line >= 0, geometry.allowed & (np.arange(area.size) != area.up[:, None])])
    branch, target = np.nonzero(possible)
    target -= 1
    is_right = _is_among(branch, target, right)
    chance = np.where(is_right, 1.0, np.minimum(_SAMPLED_PAIRS * np.exp(prior(branch, target)), 1))
    kept = rng.random(len(chance)) < chance
    branch, target = branch[kept], target[kept]
    has_customer = np.isin(np.arange(area.size), area.node_of_bus[model.customers.bus])
    return (
        graph.layout_arrays(area, geometry, has_customer)
        | graph.pairs(area, geometry, branch, target, prior(branch, target) + np.log(count))
        | {"y": np.zeros(area.size, bool), "y_weight": np.full(area.size, 0.1)}
        | {"pair_y": is_right[kept], "pair_weight": 1 / chance[kept] / np.sqrt(count)}
    )


def _is_among(branch: Ints, target: Ints, repairs: list[Repair]) -> Flags:
    among = np.zeros(len(branch), bool)
    for repair in repairs:
        among |= (branch == repair.branch) & (target == repair.target)
    return among
