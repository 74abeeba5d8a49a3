"""Labelled graphs. Every sample has a grid of its own, so splitting the samples splits the grids."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from gridlens.detect import graph
from gridlens.detect.evidence import Evidence, gather_evidence
from gridlens.detect.hypothesis import Repair
from gridlens.detect.phases import fit_phases, recorded_phases, with_phases
from gridlens.detect.priors import REROUTE_SHARE, distance_prior
from gridlens.detect.signals import Signals, signals_of
from gridlens.detect.situation import Situation
from gridlens.detect.sizes import IN_PLACE
from gridlens.detect.snapshot import unscanned_evidence
from gridlens.errors import InputError, Problem
from gridlens.grid.area import Area
from gridlens.grid.edits import LineEdit, Reconnect
from gridlens.grid.geometry import geometry_of
from gridlens.grid.model import Flags, Grid, Ints
from gridlens.grid.topology import find_areas
from gridlens.simulate.cases import Case, odd_grid, simulate_case
from gridlens.simulate.errors import plant_line_errors
from gridlens.simulate.planting import PlantedError, Planting
from gridlens.simulate.scenario import Scenario
from gridlens.simulate.streets import with_rough_coordinates
from gridlens.train.scenarios import LINE_SETTINGS, SURVEY_SETTINGS, random_scenario, snapshot_scenario

Split = Literal["training", "validation", "calibration", "test"]
Kind = Literal["evidence", "layout", "thesis"]
Arrays = dict[str, np.ndarray]

_STREAMS = ("training", "validation", "calibration", "test", "evidence", "layout", "thesis")
_SAMPLED_PAIRS = 250
_TRIES = 25


def stream(seed: int, split: Split, kind: Kind, index: int) -> Generator:
    """Independent random numbers for each sample: no grid occurs in two splits."""
    return np.random.default_rng([seed, _STREAMS.index(split), _STREAMS.index(kind), index])


def setting_stream(seed: int, setting: str, index: int) -> Generator:
    """For one case of a setting of `evaluate`."""
    return stream(seed, "test", "evidence", index).spawn(1 + [*LINE_SETTINGS, *SURVEY_SETTINGS].index(setting))[-1]


def draw_case(
    rng: Generator, setting: Callable[[Generator], Scenario], grids: Sequence[Grid] = (), *, scanned: bool = True
) -> tuple[Case, Evidence]:
    """A case with enough meters to judge, on a generated grid or one of `grids`, and its evidence.

    Of a town, one area is taken, with its errors.
    """
    for _ in range(_TRIES):
        case = simulate_case(rng, setting(rng), grids[int(rng.integers(len(grids)))] if grids else None)
        for area in find_areas(case.model):
            area, signals = _signals(case, area)
            if signals.enough:
                case = replace(case, errors=tuple(e for e in case.errors if area.branch_of(line_edit(e).line) >= 0))
                gather = gather_evidence if scanned else unscanned_evidence
                return case, gather(area, geometry_of(case.model, area), signals)
    remedy = "Give a grid with three or more customers under one transformer"
    raise InputError(Problem("the grid", "it has too few customers to be checked", remedy))


def _signals(case: Case, area: Area) -> tuple[Area, Signals]:
    """As `check` sees them, with the phases and the neutral's impedance fitted."""
    recorded = recorded_phases(case.model, case.readings)
    situation = Situation(case.model, replace(case.readings, phase=recorded))
    if (recorded != "ABC").any() and (phases := fit_phases(situation, area, recorded)):
        situation, area = with_phases(situation, area, phases)
    return area, signals_of(situation.grid, area, situation.readings)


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


def line_edit(error: PlantedError) -> LineEdit:
    (edit,) = error.edits
    assert isinstance(edit, LineEdit)
    return edit


def true_repairs(area: Area, errors: Sequence[PlantedError]) -> list[Repair]:
    edits = [line_edit(error) for error in errors]
    targets = [int(area.node_of_bus[edit.new_bus]) if isinstance(edit, Reconnect) else IN_PLACE for edit in edits]
    return [Repair(area.branch_of(edit.line), target) for edit, target in zip(edits, targets, strict=True)]


def _layout_sample(rng: Generator) -> Arrays:
    """A model with several errors and no readings. Wrong repairs are too many to list, so they are sampled."""
    scenario = random_scenario(rng)
    count = 2 + min(scenario.buses // 25, 5)
    reroutes = int(rng.binomial(count, REROUTE_SHARE))
    planting = Planting(rng, odd_grid(rng, replace(scenario, transformers=1)))
    plant_line_errors(planting, find_areas(planting.grid)[0], reroutes, count - reroutes)
    model, errors = with_rough_coordinates(rng, planting.model), planting.errors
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
