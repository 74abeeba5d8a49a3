"""Changes to a grid model: what a repair does, and what the simulator plants."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gridlens.grid.model import Grid


@dataclass(frozen=True, slots=True)
class Reconnect:
    """Move the end of `line` that is at `old_bus` to `new_bus`, with its switches, and give it a new length."""

    line: int
    old_bus: int
    new_bus: int
    length_km: float


@dataclass(frozen=True, slots=True)
class ScaleResistance:
    """Multiply the resistance of `line` by `factor`."""

    line: int
    factor: float


@dataclass(frozen=True, slots=True)
class SetSwitch:
    """Close or open the row `switch` of the grid's switches."""

    switch: int
    closed: bool


@dataclass(frozen=True, slots=True)
class SetPhase:
    """Put all the power of a single-phase customer on `phase`: A, B or C."""

    customer: int
    phase: str


@dataclass(frozen=True, slots=True)
class MoveCustomer:
    """Connect a customer to `bus`."""

    customer: int
    bus: int


@dataclass(frozen=True, slots=True)
class SetTap:
    """Set a transformer's tap, counted from its neutral position."""

    transformer: int
    tap_pos: float


LineEdit = Reconnect | ScaleResistance
Edit = LineEdit | SetSwitch | SetPhase | MoveCustomer | SetTap


def edited(grid: Grid, edits: Iterable[Edit]) -> Grid:
    """A copy of `grid` with the edits made."""
    for edit in edits:
        grid = replace(grid, **_changed_tables(grid, edit))
    return grid


def _changed_tables(grid: Grid, edit: Edit) -> dict[str, Any]:
    lines, switches = grid.lines, grid.switches
    match edit:
        case Reconnect(line, old_bus, new_bus, length_km):
            end = "from_bus" if lines.from_bus[line] == old_bus else "to_bus"
            moves = (switches.kind == "line") & (switches.element == line) & (switches.bus == old_bus)
            return {
                "lines": lines.with_row(line, length_km=length_km, **{end: new_bus}),
                "switches": replace(switches, bus=np.where(moves, new_bus, switches.bus)),
            }
        case ScaleResistance(line, factor):
            return {"lines": lines.with_row(line, r_ohm_per_km=lines.r_ohm_per_km[line] * factor)}
        case SetSwitch(switch, closed):
            return {"switches": switches.with_row(switch, closed=closed)}
        case SetPhase(customer, phase):
            return {"customers": grid.customers.with_row(customer, phases=phase)}
        case MoveCustomer(customer, bus):
            return {"customers": grid.customers.with_row(customer, bus=bus)}
        case SetTap(transformer, tap_pos):
            return {"transformers": grid.transformers.with_row(transformer, tap_pos=tap_pos)}
