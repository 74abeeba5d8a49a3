"""The two sides of one repair: the areas that it touches, and where their customers and meters are."""

from dataclasses import replace

import numpy as np

from gridlens.detect.consequences.operation import Observed, Rows
from gridlens.grid.area import Area
from gridlens.grid.edits import Edit, MoveCustomer, SetPhase
from gridlens.grid.model import Grid, Ints
from gridlens.grid.readings import Readings
from gridlens.grid.topology import find_areas


def common_areas(one: Grid, other: Grid, buses: Ints) -> tuple[list[Area], list[Area], Ints]:
    """The areas around `buses` under two wirings, widened until both hold the same buses; and those buses."""
    while True:
        areas = find_areas(one, buses.tolist()), find_areas(other, buses.tolist())
        held = [np.any([area.node_of_bus >= 0 for area in side], axis=0) for side in areas]
        inside = np.flatnonzero(held[0] | held[1])
        if np.array_equal(*held) or np.isin(inside, buses).all():
            return *areas, inside
        buses = inside


def with_customer(observed: Observed, grid: Grid, readings: Readings, edit: Edit | None, *, made: bool) -> Observed:
    """A customer's meter, and its power, go with it to the other phase or bus. Other edits change nothing here."""
    if not isinstance(edit, SetPhase | MoveCustomer):
        return observed
    old_bus, old_phase = grid.customers.bus[edit.customer], grid.customers.phases[edit.customer]
    rows = readings.bus[observed.channels] == old_bus
    bus, phase = observed.volt.bus.copy(), observed.volt.phase.copy()
    if isinstance(edit, MoveCustomer):
        bus[rows] = edit.bus if made else old_bus
    else:
        rows &= np.isin(readings.phase[observed.channels], ["ABC", old_phase])
        phase[rows] = "ABC".index(edit.phase if made else old_phase)
    kva = metered_kva(readings, observed.channels[rows], observed.instants)
    moved = Rows(observed.volt.bus[rows], observed.volt.phase[rows], -kva), Rows(bus[rows], phase[rows], kva)
    return replace(observed, kva=Rows.joined(observed.kva, *moved), volt=Rows(bus, phase, observed.volt.values))


def metered_kva(readings: Readings, channels: Ints, instants: Ints) -> np.ndarray:
    """The complex power as it was read, with its gaps bridged."""
    cells = np.ix_(channels, instants)
    kva = readings.p_kw[cells] + 1j * np.nan_to_num(readings.q_kvar[cells])
    for row, known in zip(kva, ~np.isnan(kva), strict=True):
        row[:] = np.interp(instants, instants[known], row[known]) if known.any() else 0
    return kva
