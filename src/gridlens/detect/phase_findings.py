"""What the fitted phases mean for the user: findings, phases for the customers that had none, and notes."""

import numpy as np

from gridlens.detect.findings import Finding
from gridlens.detect.phases import PHASES, PhaseFit
from gridlens.grid.area import USUAL_ZERO_RATIO, Area
from gridlens.grid.edits import SetPhase
from gridlens.grid.model import Grid, Names
from gridlens.grid.readings import Readings


def phase_findings(grid: Grid, readings: Readings, recorded: Names, fit: PhaseFit) -> list[Finding]:
    """One for each load whose meter is on another phase than the record says."""
    findings = []
    for channel, probability, log_ratio in zip(fit.channels, fit.probability, fit.log_ratio, strict=True):
        best, bus = int(np.argmax(np.where(recorded[channel] == PHASES, -1, probability))), readings.bus[channel]
        loads = np.flatnonzero((grid.customers.bus == bus) & (grid.customers.phases == recorded[channel])).tolist()
        if loads and recorded[channel]:
            name, phase = grid.customers.name[loads[0]], PHASES[best]
            summary = (
                f"Customer {name} is recorded on phase {recorded[channel]}, but its voltage is that of phase {phase}. "
                f"Check its connection at {grid.buses.name[bus]}."
            )
            edits = tuple(SetPhase(load, phase) for load in loads)
            finding = Finding.unweighed("wrong_phase", name, (grid.buses.name[bus],), summary, {"phase": phase}, edits)
            findings.append(finding.weighed(float(probability[best]), log_ratio[best]))
    return findings


def assigned_phases(grid: Grid, readings: Readings, fit: PhaseFit) -> list[SetPhase]:
    """For the metered single-phase customers whose phase is not recorded."""
    phase_at = dict(zip(readings.bus[fit.channels].tolist(), fit.phases, strict=True))
    unknown = np.flatnonzero(grid.customers.phases == "").tolist()
    return [SetPhase(row, phase_at[bus]) for row in unknown if (bus := int(grid.customers.bus[row])) in phase_at]


def phase_notes(grid: Grid, area: Area, fit: PhaseFit, recorded: Names) -> list[str]:
    where, notes = f"In the area of {grid.buses.name[area.bus[1]]}", []
    if np.isnan(area.zero_ratio[0]).any():
        notes.append(
            f"{where}, lines without a zero-sequence impedance were given "
            f"{1 + fit.neutral * (USUAL_ZERO_RATIO - 1):.1f} times their positive-sequence one, as fits the readings."
        )
    elif fit.neutral != 1:
        notes.append(f"{where}, the readings show {fit.neutral:.2g} times the neutral impedance that the model gives.")
    if (recorded[fit.channels] == "").all():
        notes.append(f"{where}, no phase is recorded: those assigned only say which customers of a feeder share one.")
    return notes
