"""Turns a suspicion about a line into one finding, with its alternatives and a sentence to act on."""

from collections.abc import Set
from dataclasses import dataclass, replace

import numpy as np

from gridlens.detect.evidence import Evidence
from gridlens.detect.findings import Alternative, Finding, deviations, finding_id, listing
from gridlens.detect.hypothesis import Repair
from gridlens.detect.sizes import IN_PLACE
from gridlens.detect.weighing import Suspicion
from gridlens.grid.area import Area
from gridlens.grid.edits import LineEdit, Reconnect, ScaleResistance
from gridlens.grid.model import Floats, Grid

_LEAST_ALTERNATIVE = 0.02
_LEAST_MENTIONED = 0.1


@dataclass(frozen=True, slots=True)
class _Option:
    repair: Repair
    edit: LineEdit
    named: Alternative
    group: tuple[str, bytes]


def line_finding(grid: Grid, evidence: Evidence, suspicion: Suspicion, probability: Floats) -> Finding:
    """Lines that feed the same customers and meters are one group; the likeliest repair of the likeliest group wins."""
    options = [
        _option(grid, evidence, repair, size, chance)
        for repair, size, chance in zip(suspicion.repairs, suspicion.sizes.tolist(), probability.tolist(), strict=True)
    ]
    by_group: dict[tuple[str, bytes], float] = {}
    for option in options:
        by_group[option.group] = by_group.get(option.group, 0.0) + option.named.probability
    best = max(options, key=lambda option: (by_group[option.group], option.named.probability))
    others = [option for option in options if option is not best and option.named.probability >= _LEAST_ALTERNATIVE]
    others.sort(key=lambda option: -option.named.probability)
    upstream, downstream = grid.buses.name[list(evidence.area.end_buses(grid, best.repair.branch))]
    moved = isinstance(best.edit, Reconnect)
    sections = np.flatnonzero(evidence.area.branch_of_line == best.repair.branch)
    return Finding(
        kind=best.named.kind,
        element=best.named.element,
        probability=min(by_group[best.group], 1.0),
        buses=(downstream, upstream, best.named.repair["bus"]) if moved else (downstream, upstream),
        repair=best.named.repair,
        summary=_advice(grid, best, upstream, downstream) + _doubts(best, others),
        error_probability=min(float(probability.sum()), 1.0),
        evidence_sd=deviations(suspicion.log_ratio[options.index(best)]),
        alternatives=tuple(option.named for option in others),
        edits=(best.edit,) if moved else tuple(replace(best.edit, line=line) for line in sections.tolist()),
    )


def without_rejected(grid: Grid, area: Area, suspicion: Suspicion, probability: Floats, rejected: Set[str]) -> Floats:
    """What a crew has ruled out passes its probability to the alternatives that were worth listing, and to no error."""
    kinds = ("wrong_impedance" if target == IN_PLACE else "misconnected_line" for _, target in suspicion.repairs)
    names = grid.lines.name[area.line[[repair.branch for repair in suspicion.repairs]]]
    out = np.array([finding_id(kind, name) in rejected for kind, name in zip(kinds, names, strict=True)])
    if not out.any():
        return probability
    kept = np.where(out | (probability < _LEAST_ALTERNATIVE), 0.0, probability)
    return kept / (1 - probability[out].sum() + _LEAST_ALTERNATIVE)


def edit_of(grid: Grid, area: Area, repair: Repair, size: float) -> LineEdit:
    line, size = int(area.line[repair.branch]), float(f"{size:.6g}")
    if repair.target == IN_PLACE:
        return ScaleResistance(line, size)
    return Reconnect(line, area.end_buses(grid, repair.branch)[0], int(area.bus[repair.target]), size)


def reconnection_advice(grid: Grid, edit: Reconnect, moved: str) -> str:
    wrong, right = grid.buses.name[[edit.old_bus, edit.new_bus]]
    return (
        f"{_called(grid.lines.name[edit.line])} is modelled at {wrong} but hangs on {right}. "
        f"Trace the cable from {moved}: expect it to reach {right} after about {max(1000 * edit.length_km, 1):.0f} m."
    )


def _option(grid: Grid, evidence: Evidence, repair: Repair, size: float, probability: float) -> _Option:
    edit = edit_of(grid, evidence.area, repair, size)
    if isinstance(edit, ScaleResistance):
        named = Alternative("wrong_impedance", grid.lines.name[edit.line], {"factor": edit.factor}, probability)
    else:
        change = {"bus": grid.buses.name[edit.new_bus], "length_km": edit.length_km}
        named = Alternative("misconnected_line", grid.lines.name[edit.line], change, probability)
    observed = np.union1d(np.flatnonzero(evidence.signals.has_customer), evidence.signals.meters)
    feeds = np.abs(evidence.area.paths[repair.branch, observed]).round(6)
    return _Option(repair, edit, named, (named.kind, feeds.tobytes()))


def _advice(grid: Grid, best: _Option, upstream: str, downstream: str) -> str:
    edit = best.edit
    if isinstance(edit, Reconnect):
        return reconnection_advice(grid, edit, downstream)
    cause = "a bad joint, or a thinner or longer cable" if edit.factor > 1 else "a second or a thicker cable"
    return (
        f"{_called(best.named.element)} has {edit.factor:.2g} times its modelled resistance. "
        f"Look between {upstream} and {downstream} for {cause} than is recorded."
    )


def _called(line: str) -> str:
    return line if "line" in line.lower() else f"Line {line}"


def _doubts(best: _Option, others: list[_Option]) -> str:
    """The alternatives that a crew should know of, as sentences."""
    likely = [option.named for option in others if option.named.probability >= _LEAST_MENTIONED]
    same = [named for named in likely if (named.kind, named.element) == (best.named.kind, best.named.element)]
    buses = [named.repair["bus"] for named in same]
    lines = dict.fromkeys(
        f"{'the resistance' if named.kind == 'wrong_impedance' else 'the connection'} of {named.element}"
        for named in likely
        if named not in same
    )
    sentences = [f" It could also end at {listing(buses)}."] if buses else []
    return "".join(sentences + ([f" Failing that, check {listing(list(lines))}."] if lines else []))
