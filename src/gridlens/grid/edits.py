"""Changes to a grid model: what a repair does, and what the simulator plants."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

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


Edit = Reconnect | ScaleResistance


def edited(grid: Grid, edits: Iterable[Edit]) -> Grid:
    """A copy of `grid` with the edits made."""
    lines, switches = grid.lines, grid.switches
    for edit in edits:
        if isinstance(edit, ScaleResistance):
            lines = lines.with_row(edit.line, r_ohm_per_km=lines.r_ohm_per_km[edit.line] * edit.factor)
            continue
        end = "from_bus" if lines.from_bus[edit.line] == edit.old_bus else "to_bus"
        lines = lines.with_row(edit.line, length_km=edit.length_km, **{end: edit.new_bus})
        moves = (switches.kind == "line") & (switches.element == edit.line) & (switches.bus == edit.old_bus)
        switches = replace(switches, bus=np.where(moves, edit.new_bus, switches.bus))
    return replace(grid, lines=lines, switches=switches)
