"""Checks every area of a grid, and says what could not be checked."""

from dataclasses import dataclass

import numpy as np

from gridlens.detect.evidence import gather_evidence
from gridlens.detect.findings import REPAIRED, Finding
from gridlens.detect.model import Model
from gridlens.detect.signals import signals_of
from gridlens.detect.verdict import Method, Verdict, judge
from gridlens.errors import InputError, Problem
from gridlens.grid.area import Area, find_areas
from gridlens.grid.geometry import geometry_of
from gridlens.grid.model import Grid
from gridlens.grid.powerflow import NoPowerFlowError
from gridlens.grid.readings import Readings
from gridlens.progress import Progress

LARGEST_AREA = 4000
"""Buses under one transformer. Time and memory grow with the square of this."""

_STEPS_IN_A_DAY = 96


@dataclass(frozen=True, eq=False)
class Skipped:
    """An area that could not be checked."""

    area: Area
    reason: str
    remedy: str


@dataclass(frozen=True, eq=False)
class Survey:
    verdicts: tuple[Verdict, ...]
    skipped: tuple[Skipped, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        found = (finding for verdict in self.verdicts for finding in verdict.findings)
        return tuple(sorted(found, key=lambda f: (-round(f.probability, 3), -f.evidence_sd, f.element)))


def survey(grid: Grid, readings: Readings, model: Model, method: Method, progress: Progress) -> Survey:
    """Raise an `InputError` if no area can be checked."""
    areas, results = find_areas(grid), []
    if not areas:
        remedy = "Check that the transformers are in service and their switches closed"
        raise InputError(Problem("the grid", "nothing feeds its low-voltage buses", remedy))
    for done, area in enumerate(areas, 1):
        results.append(_check_area(grid, area, readings, model, method))
        progress("Checking areas", done, len(areas))
    verdicts = tuple(result for result in results if isinstance(result, Verdict))
    skipped = tuple(result for result in results if isinstance(result, Skipped))
    if not verdicts:
        raise InputError(*dict.fromkeys(Problem(readings.source, skip.reason, skip.remedy) for skip in skipped))
    return Survey(verdicts, skipped)


def _check_area(grid: Grid, area: Area, readings: Readings, model: Model, method: Method) -> Verdict | Skipped:
    if area.size > LARGEST_AREA:
        reason = f"the area has {area.size - 1:,} buses, and the limit is {LARGEST_AREA:,}"
        return Skipped(area, reason, "Join the sections of cable between which nothing is connected")
    signals = signals_of(grid, area, readings)
    if not signals.enough or not (area.line >= 0).any():
        reason = "there is too little data to judge: too few instants have power and voltage from several meters"
        return Skipped(area, reason, "Give a day or more of power and voltage from at least three meters")
    try:
        verdict = judge(grid, gather_evidence(area, geometry_of(grid, area), signals), model, method)
    except NoPowerFlowError:
        reason = "the modelled lines cannot carry the measured power"
        return Skipped(area, reason, "Check the units of the power, of the lengths and of the impedances")
    seen = float(np.mean(verdict.visibility.max(axis=0)[area.line >= 0]))
    if seen < (0.1 if signals.steps < _STEPS_IN_A_DAY else 0.005) and not any(
        finding.probability >= REPAIRED for finding in verdict.findings
    ):
        reason = f"there is too little data to judge: an error would show on {seen:.0%} of the lines"
        return Skipped(area, reason, "Give more days of readings, from a time when the grid is loaded")
    return verdict
