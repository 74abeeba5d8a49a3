"""Turns a suspicion about a line into one finding, with its alternatives and a sentence to act on."""

from dataclasses import dataclass

import numpy as np

from gridlens.detect.evidence import Evidence
from gridlens.detect.findings import Alternative, Finding, listing
from gridlens.detect.hypothesis import Repair
from gridlens.detect.search import Suspicion
from gridlens.detect.sizes import IN_PLACE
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
    return Finding(
        kind=best.named.kind,
        element=best.named.element,
        probability=min(by_group[best.group], 1.0),
        buses=(downstream, upstream, best.named.repair["bus"]) if moved else (downstream, upstream),
        repair=best.named.repair,
        summary=_advice(evidence, best, upstream, downstream) + _doubts(best, others),
        error_probability=min(float(probability.sum()), 1.0),
        evidence_sd=round(float(np.sqrt(2 * max(suspicion.log_ratio[options.index(best)], 0))), 1),
        alternatives=tuple(option.named for option in others),
        edits=(best.edit,),
    )


def _option(grid: Grid, evidence: Evidence, repair: Repair, size: float, probability: float) -> _Option:
    area, (branch, target) = evidence.area, repair
    line, size = int(area.line[branch]), float(f"{size:.6g}")
    edit: LineEdit
    if target == IN_PLACE:
        edit = ScaleResistance(line, size)
        named = Alternative("wrong_impedance", grid.lines.name[line], {"factor": size}, probability)
    else:
        edit = Reconnect(line, area.end_buses(grid, branch)[0], int(area.bus[target]), size)
        change = {"bus": grid.buses.name[edit.new_bus], "length_km": size}
        named = Alternative("misconnected_line", grid.lines.name[line], change, probability)
    observed = np.union1d(np.flatnonzero(evidence.signals.has_customer), evidence.signals.meters)
    return _Option(repair, edit, named, (named.kind, (np.abs(area.paths[branch, observed]).round(6)).tobytes()))


def _advice(evidence: Evidence, best: _Option, upstream: str, downstream: str) -> str:
    line = best.named.element
    if isinstance(best.edit, Reconnect):
        count = int(evidence.area.below[best.repair.branch, evidence.signals.has_customer].sum())
        bus = best.named.repair["bus"]
        return (
            f"Line {line} is modelled at {upstream} but hangs on {bus}. Trace the cable from {downstream}, which feeds "
            f"{count} connection{'s' * (count != 1)}: expect it to reach {bus} after about "
            f"{max(1000 * best.edit.length_km, 1):.0f} m."
        )
    cause = "a bad joint, or a thinner or longer cable" if best.edit.factor > 1 else "a second or a thicker cable"
    return (
        f"Line {line} has {best.edit.factor:.2g} times its modelled resistance. "
        f"Look between {upstream} and {downstream} for {cause} than is recorded."
    )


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
