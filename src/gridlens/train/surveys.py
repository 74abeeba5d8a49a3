"""Scores the whole of `check`, kind by kind, on simulated cases under the conditions that operators have."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridlens.detect.findings import REPAIRED, Finding
from gridlens.detect.model import Model
from gridlens.detect.survey import survey
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Grid
from gridlens.io.meters import read_meters, to_meter_table
from gridlens.progress import Progress, silent
from gridlens.simulate.cases import Case, simulate_case
from gridlens.train.metrics import finding_figures
from gridlens.train.samples import setting_stream
from gridlens.train.scenarios import SURVEY_SETTINGS

Error = dict[str, Any]
"""An entry of truth.json."""


@dataclass(frozen=True, eq=False)
class Marked:
    """The findings of one case, each with the error that it names, if any. `refusal` is why `check` gave none."""

    errors: list[Error]
    findings: list[tuple[Finding, Error | None]]
    missed: list[Error]
    refusal: str | None = None
    seconds: float = 0.0


def survey_case(setting: str, index: int, seed: int = 0, own_grids: Sequence[Grid] = ()) -> Case:
    rng = setting_stream(seed, setting, index)
    return simulate_case(rng, SURVEY_SETTINGS[setting](rng), own_grids[index % len(own_grids)] if own_grids else None)


def mark(case: Case, model: Model) -> Marked:
    """Check a case, with its readings as a table. An error is used up by the likeliest finding that is raised on it."""
    errors, started, refusal = case.truth()["errors"], time.process_time(), None
    try:
        readings = read_meters(to_meter_table(case.readings, case.model), case.model)
        findings = survey(case.model, readings, model, "both", silent).findings
    except InputError as error:
        findings, refusal = (), str(error)
    left, marked = list(errors), []
    for finding in sorted(findings, key=lambda finding: -finding.probability):
        named = next((e for e in left if e["kind"] == finding.kind and finding.element in e["elements"]), None)
        marked.append((finding, named))
        if named and finding.probability >= REPAIRED:
            left.remove(named)
    return Marked(errors, marked, left, refusal, time.process_time() - started)


def score_surveys(
    model: Model, setting: str, cases: int, *, seed: int, own_grids: Sequence[Grid], progress: Progress
) -> tuple[dict[str, dict[str, Any]], list[dict[str, Any]]]:
    """Figures for `all` findings and for each kind, and every mistake. The errors of a refused case count as missed."""
    marks = []
    for index in range(cases):
        marks.append(mark(survey_case(setting, index, seed, own_grids), model))
        progress(f"Evaluating ({setting})", index + 1, cases)
    if own_grids and all(case.refusal for case in marks):
        raise InputError(Problem("the grid", "none of its cases could be checked", f"The first: {marks[0].refusal}"))
    kinds = {error["kind"] for case in marks for error in case.errors}
    kinds |= {finding.kind for case in marks for finding, _ in case.findings}
    overall = _figures(marks, kinds) | {
        "healthy": sum(not case.errors for case in marks),
        "refused": sum(bool(case.refusal) for case in marks),
        "median_s": float(np.median([case.seconds for case in marks])),
    }
    mistakes = [{"case": index} | mistake for index, case in enumerate(marks) for mistake in mistakes_of(case)]
    return {"all": overall} | {kind: _figures(marks, {kind}) for kind in sorted(kinds)}, mistakes


def mistakes_of(case: Marked) -> list[dict[str, Any]]:
    if case.refusal:
        return [{"mistake": "refused", "reason": case.refusal}]
    found = [
        {"mistake": "wrong repair" if error else "false finding", "kind": finding.kind, "element": finding.element}
        for finding, error in case.findings
        if finding.probability >= REPAIRED and (error is None or _is_repaired(finding, error) is False)
    ]
    return found + [{"mistake": "missed", "kind": e["kind"], "element": e["elements"][0]} for e in case.missed]


def _is_repaired(finding: Finding, error: Error) -> bool | None:
    """None for the kinds that have no repair to get right."""
    repair = finding.repair
    match error["kind"]:
        case "misconnected_line" | "misplaced_load":
            return repair.get("bus") in error["near"]
        case "wrong_impedance":
            return bool(0.5 < repair["factor"] / error["factor"] < 2)
        case "switch_state":
            toggle = set(repair["toggle"])
            return len(toggle) == 2 and error["toggle"][0] in toggle and toggle <= set(error["elements"])
        case "wrong_phase":
            return bool(repair["phase"] == error["right_phase"])
        case "transformer_tap":
            return bool(repair["tap_pos"] == error["tap_pos"])
    return None


def _figures(marks: Sequence[Marked], kinds: set[str]) -> dict[str, Any]:
    def raised(case: Marked) -> list[tuple[Finding, Error | None]]:
        return [(f, error) for f, error in case.findings if f.kind in kinds and f.probability >= REPAIRED]

    listed = [(f.probability, error is not None) for case in marks for f, error in case.findings if f.kind in kinds]
    probability, right = np.reshape(listed, (-1, 2)).T
    repairs = [_is_repaired(finding, error) for case in marks for finding, error in raised(case) if error]
    errors = sum(error["kind"] in kinds for case in marks for error in case.errors)
    return finding_figures(errors, probability, right > 0, np.array([r for r in repairs if r is not None])) | {
        "false_findings": sum(error is None for case in marks for _, error in raised(case)),
        "false_alarms": sum(bool(raised(case)) for case in marks if not case.errors),
    }
