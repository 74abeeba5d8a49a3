"""The findings of a whole grid, and what could not be checked."""

from dataclasses import dataclass, replace

import numpy as np

from gridlens.detect.findings import LISTED, REPAIRED, Alternative, Finding, listing
from gridlens.detect.inquiry import Inquiry, Skipped
from gridlens.detect.line_findings import reconnection_advice
from gridlens.detect.model import Model
from gridlens.detect.phase_findings import assigned_phases, phase_findings, phase_notes
from gridlens.detect.rescaling import rescaled
from gridlens.detect.supply import energised_buses, tap_findings
from gridlens.detect.verdict import Method, Verdict
from gridlens.errors import InputError, Problem
from gridlens.grid.edits import Edit, Reconnect, ScaleResistance, SetPhase
from gridlens.grid.model import Grid
from gridlens.grid.readings import Readings
from gridlens.progress import Progress

_DOUBTFUL = 0.4


@dataclass(frozen=True, eq=False)
class Survey:
    """`findings` are likeliest first. `edits` repair the model, in order, and include the phases `assigned`."""

    findings: tuple[Finding, ...]
    edits: tuple[Edit, ...]
    assigned: tuple[SetPhase, ...]
    verdicts: tuple[Verdict, ...]
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]


def survey(grid: Grid, readings: Readings, model: Model, method: Method, progress: Progress) -> Survey:
    """Raise an `InputError` if no area can be checked."""
    inquiry = Inquiry(grid, readings, model, method)
    if not inquiry.dockets:
        remedy = "Check that the transformers are in service and their switches closed"
        raise InputError(Problem("the grid", "nothing feeds its low-voltage buses", remedy))
    inquiry.run(progress)
    dockets = inquiry.dockets.values()
    verdicts = tuple(docket.result for docket in dockets if isinstance(docket.result, Verdict))
    skipped = tuple(docket.result for docket in dockets if isinstance(docket.result, Skipped))
    if not verdicts:
        raise InputError(*dict.fromkeys(Problem(readings.source, skip.reason, skip.remedy) for skip in skipped))

    doubtful = [
        correction for docket in dockets if isinstance(docket.result, Skipped) for correction in docket.corrections
    ]
    found = [correction.finding for correction in inquiry.corrections if correction not in doubtful]
    found += energised_buses(grid, [docket.area for docket in dockets], readings)
    assigned, notes = [], []
    for docket in dockets:
        if isinstance(docket.result, Verdict):
            found += [
                _beside_unexplained(finding, docket.unexplained_sd) for finding in _ring_as_one(grid, docket.result)
            ]
            found += tap_findings(grid, docket.result, readings)
            if docket.changed_at is not None:
                what = "changed its behaviour" if docket.unexplained_sd else "been rewired"
                notes.append(
                    f"The area of {grid.buses.name[docket.area.bus[1]]} seems to have {what} at about "
                    f"{np.datetime_as_string(docket.changed_at, 'm')} UTC. Its findings are about the time since."
                )
            if docket.phases:
                found += phase_findings(grid, readings, inquiry.recorded, docket.phases)
                assigned += assigned_phases(grid, readings, docket.phases)
                notes += phase_notes(grid, docket.area, docket.phases, inquiry.recorded)
    found = [
        rescaled(finding, model.findings) for finding in _one_per_line(grid, found) if finding.probability >= LISTED
    ]
    edits = [edit for finding in found if finding.probability >= REPAIRED for edit in finding.edits]
    found.sort(key=lambda finding: (-round(finding.probability, 1), -finding.evidence_sd, finding.element))
    return Survey(tuple(found), (*edits, *assigned), tuple(assigned), verdicts, skipped, tuple(notes))


def _ring_as_one(grid: Grid, verdict: Verdict) -> list[Finding]:
    """The search cannot move a line of a ring, and makes up for that with other repairs on and around the ring."""
    area = verdict.evidence.area
    ring = np.union1d(area.up[area.on_ring & (area.line >= 0)], area.down[area.on_ring & (area.line >= 0)])
    names = set(grid.buses.name[np.isin(area.node_of_bus, ring)])
    near = [
        finding for finding in verdict.findings if names.intersection(finding.buses) and finding.probability >= REPAIRED
    ]
    if len(near) < 2:
        return list(verdict.findings)
    clearest = max(near, key=lambda finding: finding.evidence_sd)
    summary = (
        f"The readings contradict the model around the ring at {clearest.buses[1]}, and no single repair fits. "
        f"Check how the ring is wired, starting with {listing([finding.element for finding in near], 'and')}."
    )
    alternatives = tuple(
        Alternative(f.kind, f.element, f.repair, _DOUBTFUL / len(near)) for f in near if f is not clearest
    )
    one = replace(clearest, probability=_DOUBTFUL, summary=summary, alternatives=alternatives)
    return [one, *(finding for finding in verdict.findings if finding not in near)]


def _beside_unexplained(finding: Finding, unexplained_sd: float) -> Finding:
    """What was set aside leaves traces, so a line finding that is not far clearer may be no more than one of them."""
    if finding.evidence_sd >= 2 * unexplained_sd:
        return finding
    return replace(finding, probability=min(finding.probability, _DOUBTFUL))


def _one_per_line(grid: Grid, findings: list[Finding]) -> list[Finding]:
    """A line that was moved to another area is checked again there. What that finds refines the move."""
    moves: dict[int, int] = {}
    merged: list[Finding] = []
    for finding in findings:
        if any(earlier.id == finding.id and not earlier.edits for earlier in merged):
            continue
        edit = finding.edits[0] if finding.edits else None
        if isinstance(edit, Reconnect | ScaleResistance) and edit.line in moves:
            first = merged[moves[edit.line]]
            if finding.probability >= REPAIRED:
                merged[moves[edit.line]] = _refined(grid, first, edit)
            continue
        if isinstance(edit, Reconnect):
            moves[edit.line] = len(merged)
        merged.append(finding)
    return merged


def _refined(grid: Grid, finding: Finding, later: Reconnect | ScaleResistance) -> Finding:
    (edit,) = finding.edits
    assert isinstance(edit, Reconnect)
    if isinstance(later, Reconnect):
        edit = replace(later, old_bus=edit.old_bus)
    else:
        edit = replace(edit, length_km=edit.length_km * later.factor)
    moved, wrong, _ = finding.buses
    right = grid.buses.name[edit.new_bus]
    summary, repair = reconnection_advice(grid, edit, moved), {"bus": right, "length_km": edit.length_km}
    return replace(finding, buses=(moved, wrong, right), repair=repair, summary=summary, alternatives=(), edits=(edit,))
