"""Plain mistakes in a grid model, whatever format it came in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import LOW_VOLTAGE_KV, Flags, Grid, Table
from gridlens.io.connections import feed_buses, live_parts
from gridlens.io.wording import counted, listing

_LONGEST_LV_LINE_KM = 20.0
_MOST_LV_LINE_OHM = 100.0
_POSITIVE = {"buses": ("vn_kv",), "transformers": ("sn_kva", "vn_hv_kv", "vn_lv_kv", "vk_percent")}
_NOT_NEGATIVE = {
    "lines": ("length_km", "r_ohm_per_km", "x_ohm_per_km", "c_nf_per_km"),
    "transformers": ("vkr_percent", "pfe_kw", "i0_percent"),
}
_NOUNS = {"buses": "bus", "lines": "line", "transformers": "transformer", "switches": "switch", "sources": "source"}

Mistake = tuple[str, Flags, str]
"""The table, its rows that are wrong, and how."""


class ModelError(InputError):
    """The model could be read, but has mistakes. `grid` is good for its names, not for calculating."""

    grid: Grid


def checked(grid: Grid, source: str, problems: Sequence[Problem]) -> tuple[Grid, list[str]]:
    """Raise the reader's `problems` together with the model's. Else give the grid, and notes on what is odd in it.

    A reference that the reader could not resolve, and has reported, is -1.
    """
    if not len(grid.buses):
        raise InputError(Problem(source, "the grid has no buses", "Export the whole model"))
    problems = list(problems)
    if not (grid.buses.vn_kv[grid.buses.in_service] <= LOW_VOLTAGE_KV).any():
        message = f"no bus in service is low voltage, with vn_kv of {LOW_VOLTAGE_KV:g} or less"
        problems.append(Problem(source, message, "Give a low-voltage grid, with voltages in kV"))
    if not len(grid.sources):
        remedy = "Add one (in pandapower, an ext_grid) at the transformer's medium-voltage bus"
        problems.append(Problem(source, "no source is in service, so nothing feeds the grid", remedy))
    with np.errstate(all="ignore"):
        for kind, wrong, message in (*_values(grid), *_lines(grid), *_transformers(grid), *_others(grid)):
            table = getattr(grid, kind)
            if (wrong := wrong & getattr(table, "in_service", True)).any():
                place = f"{_NOUNS[kind]} {listing(table.name[wrong])}"
                problems.append(Problem(source, message, "Correct it in the model", place))
    # An island alone is no reason to refuse: meters on it show whether it is live.
    island = grid.buses.name[_unfed(grid)]
    unfed = f"no transformer or source feeds {counted(len(island), 'low-voltage bus')}"
    if problems:
        if len(island) and len(grid.sources):
            problems.append(Problem(source, unfed, "Connect what should be live", f"bus {listing(island)}"))
        error = ModelError(*dict.fromkeys(problems))
        error.grid = grid
        raise error
    notes = [f"In the model, {unfed} ({listing(island)})."] if len(island) else []
    if (loop := grid.lines.in_service & (grid.lines.from_bus == grid.lines.to_bus)).any():
        notes.append(f"A line with both ends on one bus was left out ({listing(grid.lines.name[loop])}).")
        grid = replace(grid, lines=replace(grid.lines, in_service=grid.lines.in_service & ~loop))
    return replace(grid, **{kind: _harmless(kind, getattr(grid, kind)) for kind in _POSITIVE | _NOT_NEGATIVE}), notes


def _values(grid: Grid) -> Iterator[Mistake]:
    for limits, least, fault in ((_POSITIVE, 1e-9, "zero or negative"), (_NOT_NEGATIVE, 0, "negative")):
        for kind, columns in limits.items():
            for column in columns:
                values = getattr(getattr(grid, kind), column)
                yield kind, ~np.isfinite(values), f"{column} is missing or not a number"
                yield kind, values < least, f"{column} is {fault}"


def _lines(grid: Grid) -> Iterator[Mistake]:
    lines, vn_kv = grid.lines, np.append(grid.buses.vn_kv, np.nan)
    low = vn_kv[lines.from_bus] <= LOW_VOLTAGE_KV
    ohm = np.hypot(lines.r_ohm_per_km, lines.x_ohm_per_km) * lines.length_km
    yield "lines", np.abs(vn_kv[lines.from_bus] - vn_kv[lines.to_bus]) > 0, "the line joins buses of different vn_kv"
    yield "lines", (lines.r0_ohm_per_km < 0) | (lines.x0_ohm_per_km < 0), "the zero-sequence impedance is negative"
    yield (
        "lines",
        low & (lines.length_km > _LONGEST_LV_LINE_KM),
        f"the low-voltage line is over {_LONGEST_LV_LINE_KM:g} km long, as if metres were given as km",
    )
    yield "lines", low & (ohm > _MOST_LV_LINE_OHM), f"the low-voltage line has over {_MOST_LV_LINE_OHM:g} ohm"


def _transformers(grid: Grid) -> Iterator[Mistake]:
    units, vn_kv = grid.transformers, np.append(grid.buses.vn_kv, np.nan)
    yield "transformers", (units.hv_bus == units.lv_bus) & (units.hv_bus >= 0), "both windings are on one bus"
    yield "transformers", units.vkr_percent > units.vk_percent, "vkr_percent exceeds vk_percent"
    yield "transformers", units.vk_percent >= 100, "vk_percent is 100 or more"
    for side, ratio in (("hv", units.vn_hv_kv / vn_kv[units.hv_bus]), ("lv", units.vn_lv_kv / vn_kv[units.lv_bus])):
        yield "transformers", (ratio < 0.7) | (ratio > 1.4), f"vn_{side}_kv is far from its bus's vn_kv"
    change_percent = np.abs(units.tap_pos * units.tap_step_percent)
    yield "transformers", ~(change_percent < 50), "the tap changes the voltage by half or more"


def _others(grid: Grid) -> Iterator[Mistake]:
    switches, lines, units, vn_kv = grid.switches, grid.lines, grid.transformers, np.append(grid.buses.vn_kv, np.nan)
    for kind, ends in (("line", (lines.from_bus, lines.to_bus)), ("transformer", (units.hv_bus, units.lv_bus))):
        one, other = (np.append(end, -1)[np.where(switches.kind == kind, switches.element, -1)] for end in ends)
        astray = (switches.bus != one) & (switches.bus != other) & (np.min([one, other, switches.bus], axis=0) >= 0)
        yield "switches", astray & ~switches.closed, f"the open switch's bus is at neither end of its {kind}"
    joined = np.where((switches.kind == "bus") & switches.closed, switches.element, -1)
    yield (
        "switches",
        np.abs(vn_kv[switches.bus] - vn_kv[joined]) > 0,
        "the closed switch joins buses of different vn_kv",
    )
    yield "sources", ~(np.abs(grid.sources.vm_pu - 1) <= 0.5), "vm_pu is not a voltage in per unit"


def _unfed(grid: Grid) -> Flags:
    part = live_parts(grid)
    return ~np.isin(part, part[feed_buses(grid)]) & grid.buses.in_service & (grid.buses.vn_kv <= LOW_VOLTAGE_KV)


def _harmless(kind: str, table: Table) -> Any:
    """Elements out of service may lack values, which must not upset arithmetic on whole columns."""
    fill = dict.fromkeys(_POSITIVE.get(kind, ()), 1.0) | dict.fromkeys(_NOT_NEGATIVE.get(kind, ()), 0.0)
    columns = {column: getattr(table, column) for column in fill}
    return replace(table, **{c: np.where(np.isfinite(v) & (v > 0), v, fill[c]) for c, v in columns.items()})
