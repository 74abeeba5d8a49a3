"""Before a line is blamed: would a switch, a meter, another area or an unknown load explain the readings better?"""

from collections.abc import Sequence

import numpy as np

from gridlens.detect.anomalies import Anomaly, anomalies_of
from gridlens.detect.borders import nearer_moves, relocations
from gridlens.detect.evidence import Evidence
from gridlens.detect.findings import Finding
from gridlens.detect.hypothesis import Hypothesis, Repair
from gridlens.detect.line_findings import edit_of
from gridlens.detect.meter_faults import gain_of_rescaling, meter_fault, scale_suspects, wrong_scale
from gridlens.detect.residuals import Residuals
from gridlens.detect.rings import ring_rivals
from gridlens.detect.situation import Correction, Scales, Situation, favoured, likeliest
from gridlens.detect.sizes import IN_PLACE
from gridlens.detect.switching import swap_log_ratio, swaps_across, swaps_near
from gridlens.detect.weighing import Suspicion
from gridlens.grid.area import Area

_LEAST_LOG_RATIO = 15.0
_LEAST_STEPS = 48
_STRAY_VARIANCE_RATIO = 2.0
_UNEXPLAINED_PROBABILITY = 0.8


def best_rival(
    situation: Situation,
    evidence: Evidence,
    everywhere: Sequence[Evidence],
    base: Hypothesis,
    repair: Repair | None,
    anomalies: Sequence[Anomaly],
) -> Correction | None:
    """A correction that, on top of `base`, explains more than `repair` does, and most of the `anomalies`."""
    grid, area = situation.grid, base.area
    repaired = base.plus(repair) if repair else base
    gain = max(repaired.log_likelihood - base.log_likelihood, 0.0)
    anomalies = [anomaly for anomaly in anomalies if anomaly.log_ratio > 0.3 * gain]
    if gain < _LEAST_LOG_RATIO and not anomalies:
        return None
    branches = [anomaly.node - 1 for anomaly in anomalies if anomaly.kind == "voltage"]
    swaps = dict.fromkeys(
        swap for branch in branches + ([repair.branch] if repair else []) for swap in swaps_near(grid, area, branch)
    )
    inside = [
        (swap.correction(grid, area), favoured(swap_log_ratio(grid, base, swap, swap.branch)))
        for swap in swaps
        if swap.branch is not None and area.node_of_bus[swap.far_bus] >= 0 and base.allows(Repair(swap.branch, -1))
    ]
    if best := likeliest(inside, max(gain, _LEAST_LOG_RATIO, *(0.8 * anomaly.log_ratio for anomaly in anomalies))):
        return best
    if evidence.signals.steps < _LEAST_STEPS:
        return None

    noise_volt = min(base.fit.noise_volt, *(phase.clean.noise_volt for phase in evidence.residuals.phases)) + 1e-6
    edits = [edit_of(grid, base.model, *made) for made in zip(repaired.repairs, repaired.sizes, strict=True)]
    scales = Scales(
        situation.edited(edits[: len(base.repairs)]), evidence.signals.instants, noise_volt, base.moments.trust
    )
    to_beat = max([_LEAST_LOG_RATIO, *(0.6 * anomaly.log_ratio for anomaly in anomalies)])
    # A meter's wrong power is a wrong current, and cannot shift the voltage of a whole branch.
    local = max([gain, *(anomaly.log_ratio for anomaly in anomalies if anomaly.alone or anomaly.kind == "current")])
    shifted = any(anomaly.log_ratio > 1.3 * local for anomaly in anomalies)
    suspects = [] if shifted else scale_suspects(evidence, base, repair, max(gain, to_beat))
    suspects = [node for node in suspects if gain_of_rescaling(base, node) > (0.5 if anomalies else 0.9) * gain]
    rivals = [wrong_scale(scales, area, node, max(gain, to_beat)) for node in suspects]
    if branches:
        rivals += swaps_across(scales, area, swaps)
    moves = [
        (correction, scales.log_ratio(correction))
        for anomaly in anomalies
        if anomaly.kind == "voltage"
        for correction in relocations(situation, evidence, everywhere, anomaly.node, customers_too=anomaly.alone)
    ]
    best_move = max(moves, key=lambda move: move[1], default=None)
    worth_climbing = max(favoured(_LEAST_LOG_RATIO), 0.5 * max(gain, to_beat))
    if best_move and favoured(best_move[1]) > max([worth_climbing, *(rival[1] for rival in rivals)]):
        moves += nearer_moves(scales, area, best_move[0])
    moves += ring_rivals(scales, base, repair, max(gain, to_beat), unexplained=bool(anomalies) and not repair)
    rivals += {move[0].finding.summary: move for move in moves}.values()
    if not rivals:
        return None
    if repair and max(log_ratio for _, log_ratio in rivals) > to_beat:
        line = Correction(Finding.unweighed("", "", (), "", {}, (edits[-1],)), (int(area.bus[1]),))
        to_beat = max(to_beat, 1.03 * scales.log_ratio(line) + _LEAST_LOG_RATIO / 2)
    return likeliest(rivals, to_beat)


def open_anomalies(hypothesis: Hypothesis, residuals: Residuals) -> list[Anomaly]:
    """With those of single meters, which the fit hides by giving them little weight."""
    found = residuals.strays(hypothesis.fitted_area()) if hypothesis.moments.trust == 1 else ()
    strays = [
        Anomaly("voltage", node, 0.5 * residuals.signals.steps * float(ratio - 1 - np.log(ratio)), alone=True)
        for node, ratio in found
        if ratio > _STRAY_VARIANCE_RATIO
    ]
    strays.sort(key=lambda anomaly: -anomaly.log_ratio)
    return sorted(anomalies_of(hypothesis) + strays[:2], key=lambda anomaly: -anomaly.log_ratio)


def lifted_out(area: Area, suspicion: Suspicion, repairs: Sequence[Repair]) -> list[Anomaly]:
    """Moving a bus and then the next line back is how the search says that only the bus's customer is elsewhere."""
    node = int(area.down[suspicion.repairs[0].branch])
    moved = [repair.branch for repair in (suspicion.repairs[0], *repairs) if repair.target != IN_PLACE]
    if suspicion.repairs[0].target == IN_PLACE or node not in area.up[moved]:
        return []
    return [Anomaly("voltage", node, float(suspicion.log_ratio[0]), alone=True)]


def set_aside(situation: Situation, evidence: Evidence, anomaly: Anomaly) -> Correction:
    """For an anomaly that nothing explains: report it as what it is, and stop trusting the readings behind it."""
    grid, area, signals, node = situation.grid, evidence.area, evidence.signals, anomaly.node
    bus, channel_node = int(area.bus[node]), area.node_of_bus[situation.readings.bus]
    name, here = grid.buses.name[bus], np.flatnonzero(channel_node == node)
    behind = np.flatnonzero((channel_node >= 0) & area.below[node - 1, channel_node])
    if anomaly.kind == "current":
        if signals.has_power[node]:
            summary = f"The meter at {name} does not show all the power drawn there. Look for a connection beside it."
        else:
            summary = (
                f"Power is drawn at or near {name}, where the model has no customer. Look for an unrecorded connection."
            )
        finding = Finding.unweighed("unmetered_load", name, (name,), summary)
        correction = Correction(finding, (bus,), here, {"p_kw": np.nan, "q_kvar": np.nan})
    elif anomaly.alone or len(np.unique(channel_node[behind])) == 1 or not area.movable[node - 1]:
        what = "does not follow its neighbours' voltage. Check the meter, and where it is connected."
        correction = meter_fault(situation, here if anomaly.alone else behind, what, v_volt=np.nan)
    else:
        line, upstream = grid.lines.name[area.line[node - 1]], grid.buses.name[area.end_buses(grid, node - 1)[0]]
        summary = (
            f"The meters behind line {line} do not follow the voltage at {upstream}, nor at any other bus nearby. "
            f"Trace the supply of {name}: it may come from a transformer or through a switch that the model lacks."
        )
        finding = Finding.unweighed("misconnected_line", line, (name, upstream), summary)
        correction = Correction(finding, (bus,), behind, {"v_volt": np.nan, "p_kw": np.nan, "q_kvar": np.nan})
    return correction.weighed(_UNEXPLAINED_PROBABILITY, anomaly.log_ratio)
