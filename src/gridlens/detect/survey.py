"""The findings of a whole grid, and what could not be checked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
from scipy.special import softmax

from gridlens.detect.docket import Docket, Skipped
from gridlens.detect.findings import LISTED, REPAIRED, Alternative, Finding, deviations, listing
from gridlens.detect.inquiry import Inquiry
from gridlens.detect.line_findings import line_finding, reconnection_advice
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
_FEW_METERS = 2
_PLAIN_SD = 8.0
_NEAR_LINES = 4


@dataclass(frozen=True, eq=False)
class Survey:
    """`findings` are likeliest first. `edits` repair the model, in order, and include the phases `assigned`."""

    findings: tuple[Finding, ...]
    edits: tuple[Edit, ...]
    assigned: tuple[SetPhase, ...]
    verdicts: tuple[Verdict, ...]
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]


def survey(
    grid: Grid,
    readings: Readings,
    model: Model,
    method: Method,
    progress: Progress,
    confirmed: Mapping[str, bool] = MappingProxyType({}),
) -> Survey:
    """`confirmed` has the crews' verdicts by the finding's id. Raise an `InputError` if no area can be checked."""
    inquiry = Inquiry(grid, readings, model, method, {key for key, right in confirmed.items() if not right})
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
        if isinstance(verdict := docket.result, Verdict):
            lines = [_beside_unexplained(finding, docket.unexplained_sd) for finding in _tangles_as_one(grid, verdict)]
            phases = phase_findings(grid, readings, inquiry.recorded, docket.phases) if docket.phases else []
            found += [*_apart_from_each_other(grid, verdict, lines, phases), *tap_findings(grid, verdict, readings)]
            if docket.changed_at is not None:
                found = _dated(found, docket, verdict, docket.changed_at)
                what = "changed its behaviour" if docket.unexplained_sd else "been rewired"
                notes.append(
                    f"The area of {grid.buses.name[docket.area.bus[1]]} seems to have {what} at about "
                    f"{np.datetime_as_string(docket.changed_at, 'm')} UTC. Its findings are about the time since."
                )
            notes += _still_contradicted(grid, verdict, confirmed)
            if docket.spikes:
                notes.append(
                    f"In the area of {grid.buses.name[docket.area.bus[1]]}, instants with a power that its lines could "
                    f"not carry were left out: {docket.spikes}."
                )
            if docket.phases:
                assigned += assigned_phases(grid, readings, docket.phases)
                notes += phase_notes(grid, docket.area, docket.phases, inquiry.recorded)
    found = [
        rescaled(finding, model.findings)
        for finding in _one_per_line(grid, found)
        if finding.probability >= LISTED and confirmed.get(finding.id, True)
    ]
    edits = [edit for one in found if one.probability >= REPAIRED or one.id in confirmed for edit in one.edits]
    found.sort(key=lambda finding: (-round(finding.probability, 1), -finding.evidence_sd, finding.element))
    return Survey(tuple(found), (*edits, *assigned), tuple(assigned), verdicts, skipped, tuple(notes))


def _tangles_as_one(grid: Grid, verdict: Verdict) -> list[Finding]:
    """What the search has no repair for, it makes up for with several in one place: at a ring or a bad neutral."""
    area, findings = verdict.evidence.area, list(verdict.findings)
    ring = np.isin(np.arange(area.size), [ends[area.on_ring & (area.line >= 0)] for ends in (area.up, area.down)])
    places = [(ring, 2)]
    if not verdict.evidence.signals.balanced:
        nodes = (area.node_of_bus[grid.buses.name == finding.buses[1]] for finding in findings)
        places += [((area.below ^ area.below[:, node]).sum(axis=0) <= _NEAR_LINES, 3) for node in nodes]
    for place, least in places:
        names = set(grid.buses.name[np.isin(area.node_of_bus, np.flatnonzero(place))])
        near = [one for one in findings if names.intersection(one.buses) and one.probability >= REPAIRED]
        if len(near) >= least:
            findings = [_as_one(near), *(finding for finding in findings if finding not in near)]
    return findings


def _as_one(findings: list[Finding]) -> Finding:
    clearest = max(findings, key=lambda finding: finding.evidence_sd)
    summary = (
        f"The readings contradict the model around {clearest.buses[1]}, and no single repair fits. Check the wiring "
        f"and the joints there, starting with {listing([finding.element for finding in findings], 'and')}."
    )
    others = (finding for finding in findings if finding is not clearest)
    alternatives = tuple(Alternative(f.kind, f.element, f.repair, _DOUBTFUL / len(findings)) for f in others)
    return replace(clearest, probability=_DOUBTFUL, summary=summary, alternatives=alternatives)


def _still_contradicted(grid: Grid, verdict: Verdict, confirmed: Mapping[str, bool]) -> list[str]:
    """That a crew found nothing on one line does not make the model right."""
    plain = (one for one in verdict.outcome.suspicions if confirmed and deviations(one.log_ratio[0]) > _PLAIN_SD)
    findings = (line_finding(grid, verdict.evidence, one, softmax(one.log_odds)) for one in plain)
    return [
        f"A crew rejected the finding on {finding.element}, but the readings still contradict the model near "
        f"{finding.buses[0]}, by {finding.evidence_sd:.0f} standard deviations."
        for finding in findings
        if not confirmed.get(finding.id, True)
    ]


def _dated(findings: list[Finding], docket: Docket, verdict: Verdict, changed_at: np.datetime64) -> list[Finding]:
    """The change is taken to be the area's clearest finding. The others may be older."""
    own = {finding.id for finding in (*verdict.findings, *(correction.finding for correction in docket.corrections))}
    clearest = max((one for one in findings if one.id in own), key=lambda one: one.evidence_sd, default=None)
    since = f"{np.datetime_as_string(changed_at, 's')}+00:00"
    return [replace(finding, since=since) if finding is clearest else finding for finding in findings]


def _apart_from_each_other(grid: Grid, verdict: Verdict, lines: list[Finding], phases: list[Finding]) -> list[Finding]:
    """A wrong phase and a wrong line at one and the same customer are more likely one error that fits neither."""
    area, meters, entangled = verdict.evidence.area, verdict.evidence.signals.meters, set()
    for line in (finding for finding in lines if phases and finding.probability >= REPAIRED):
        behind = area.below[area.branch_of(int(np.argmax(grid.lines.name == line.element)))]
        if behind[meters].sum() <= _FEW_METERS:
            buses = set(grid.buses.name[np.isin(area.node_of_bus, np.flatnonzero(behind))])
            for phase in (one for one in phases if one.probability >= REPAIRED and one.buses[0] in buses):
                entangled |= {line.id, phase.id}
    return [replace(one, probability=_DOUBTFUL) if one.id in entangled else one for one in (*lines, *phases)]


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
