"""Scores a model on grids that it was not trained on: the network alone, physics alone, and both."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from gridlens.detect.calibration import RepairCalibration
from gridlens.detect.evidence import Evidence
from gridlens.detect.findings import REPAIRED, Finding
from gridlens.detect.model import Model
from gridlens.detect.verdict import METHODS, judge
from gridlens.detect.weighing import Suspicion
from gridlens.grid.edits import LineEdit, Reconnect
from gridlens.grid.model import Flags, Floats, Grid
from gridlens.progress import Progress
from gridlens.simulate.planting import PlantedError
from gridlens.train.metrics import calibration_error, f1_score, finding_figures
from gridlens.train.samples import bus_labels, draw_case, line_edit, setting_stream, stream, true_repairs
from gridlens.train.scenarios import LINE_SETTINGS

_ERRORS_PER_AREA = 0.1


@dataclass(frozen=True, eq=False)
class _Marks:
    """One method's answer to one case. `placed` is whether a right finding's bus is the right one or next to it."""

    errors: int
    probability: Floats
    right: Flags
    placed: list[bool]
    bus_probability: Floats
    gnn_probability: Floats
    bus_label: Flags
    seconds: float


def compare_methods(
    model: Model, setting: str, cases: int, *, seed: int, own_grids: Sequence[Grid], progress: Progress
) -> dict[str, dict[str, Any]]:
    """Figures by method, each over the same `cases` cases of the test split."""
    marks = []
    for index in range(cases):
        marks.append(_mark_case(model, setting, seed, own_grids, index))
        progress(f"Evaluating ({setting})", index + 1, cases)
    return dict(zip(METHODS, map(_figures, zip(*marks, strict=True)), strict=True))


def calibrate_repairs(model: Model, cases: int, *, seed: int, progress: Progress) -> RepairCalibration:
    """The temperature and offset under which the true repairs of the calibration split are likeliest.

    Most of those cases have an error and most real areas have none, so the offset is held down to a real rate.
    """
    trials: list[tuple[Suspicion, Flags]] = []
    for index in range(cases):
        setting = LINE_SETTINGS[("faint", "week", "mixed")[index % 3]]
        case, evidence = draw_case(stream(seed, "calibration", "thesis", index), setting)
        truth = true_repairs(evidence.area, case.errors)
        for suspicion in judge(case.model, evidence, model).outcome.suspicions:
            trials.append((suspicion, np.array([repair in truth for repair in suspicion.repairs])))
        progress("Calibrating findings", index + 1, cases)

    def loss(parameters: Floats) -> float:
        calibration, total = RepairCalibration(np.exp(parameters[0]), parameters[1]), float(parameters @ parameters)
        for suspicion, right in trials:
            chances = calibration.probabilities(suspicion.log_ratio, suspicion.log_prior)
            # The floor keeps a search that missed the truth altogether from deciding the fit.
            total -= np.log(1e-3 + (chances[right].sum() if right.any() else 1 - chances.sum()))
        return total

    log_temperature, offset = minimize(loss, np.zeros(2), method="Nelder-Mead").x
    return RepairCalibration(float(np.exp(log_temperature)), float(min(offset, np.log(_ERRORS_PER_AREA))))


def _mark_case(model: Model, setting: str, seed: int, own_grids: Sequence[Grid], index: int) -> list[_Marks]:
    case, evidence = draw_case(setting_stream(seed, setting, index), LINE_SETTINGS[setting], own_grids)
    is_bus, marks = evidence.area.bus >= 0, []
    for method in METHODS:
        started = time.process_time()
        verdict = judge(case.model, evidence, model, method)
        seconds = time.process_time() - started
        left, right, placed = list(case.errors), [], []
        findings = sorted(verdict.findings, key=lambda finding: -finding.probability)
        for finding in findings:
            error = next(filter(partial(_is_found_by, evidence, finding), left), None)
            right.append(error is not None)
            if error and finding.probability >= REPAIRED:
                left.remove(error)
                placed += _placement(evidence, finding.edits[0], line_edit(error))
        marks.append(
            _Marks(
                errors=len(case.errors),
                probability=np.array([finding.probability for finding in findings]),
                right=np.array(right, bool),
                placed=placed,
                bus_probability=verdict.bus_probability[is_bus],
                gnn_probability=verdict.gnn_probability[is_bus],
                bus_label=bus_labels(evidence.area, case.errors)[is_bus],
                seconds=seconds,
            )
        )
    return marks


def _is_found_by(evidence: Evidence, finding: Finding, error: PlantedError) -> bool:
    """Right in kind, and on a line that feeds the same customers."""
    area, edit, repair = evidence.area, finding.edits[0], line_edit(error)
    if not isinstance(edit, type(repair)):
        return False
    found, true = np.abs(area.paths[[area.branch_of(edit.line), area.branch_of(repair.line)]])
    return np.allclose(found[evidence.signals.has_customer], true[evidence.signals.has_customer])


def _placement(evidence: Evidence, found: object, true: LineEdit) -> list[bool]:
    if not (isinstance(found, Reconnect) and isinstance(true, Reconnect)):
        return []
    area = evidence.area
    ends = set(area.node_of_bus[[found.new_bus, true.new_bus]].tolist())
    return [len(ends) == 1 or any({up, down} == ends for up, down in zip(area.up, area.down, strict=True))]


def _figures(marks: Sequence[_Marks]) -> dict[str, Any]:
    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(mark, name) for mark in marks])

    label, healthy = joined("bus_label"), [mark for mark in marks if not mark.errors]
    errors = sum(mark.errors for mark in marks)
    return finding_figures(errors, joined("probability"), joined("right"), joined("placed")) | {
        "healthy": len(healthy),
        "false_alarms": sum(bool((mark.probability >= REPAIRED).any()) for mark in healthy),
        "bus_f1": f1_score(joined("bus_probability") >= 0.5, label),
        "gnn_f1": f1_score(joined("gnn_probability") >= 0.5, label),
        "gnn_ece": calibration_error(joined("gnn_probability"), label),
        "median_s": float(np.median([mark.seconds for mark in marks])),
    }
