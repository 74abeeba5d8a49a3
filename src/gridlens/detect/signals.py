"""An area's readings as the physics needs them: a power at every node, and how uncertain that power is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Floats, Frozen, Grid, Ints
from gridlens.grid.powerflow import Phasors
from gridlens.grid.readings import Readings

ALL_PHASES = 3
"""The phase of a meter that measures all three, beside 0, 1 and 2 for A, B and C."""

_BLOCK_STEPS = 2048
_LEAST_METERS = 3
_LEAST_READINGS = 8
_POWER_ERROR = 0.01
_SPLIT_DOUBT = 1.0
_ASSUMED_TAN_PHI = 0.15
# An unknown load is not white noise: its errors stay alike for about this many readings, and count that much more.
_COHERENT_STEPS = 24


@dataclass(frozen=True, eq=False)
class Signals(Frozen):
    """`v_volt` and `angle_rad` have a row per voltage meter, NaN where unknown. Angles are None if too few have one.

    A meter is at a node in `meters`, on a phase in `meter_phase`, and is the row `channels` of the readings, whose
    columns `instants` are used. `kva` is the complex power by phase, node and instant, with one phase for the total
    in a balanced area. Its gaps are filled in, with errors whose variance is `doubt_kw2`, active and reactive. The
    `unmetered` nodes have an estimated power.
    """

    instants: Ints
    channels: Ints
    meters: Ints
    meter_phase: Ints
    v_volt: Floats
    angle_rad: Floats | None
    kva: Phasors
    doubt_kw2: Floats
    has_customer: Flags
    has_power: Flags
    unmetered: Ints

    @property
    def steps(self) -> int:
        return len(self.instants)

    @property
    def balanced(self) -> bool:
        return len(self.kva) == 1

    def during(self, block: slice) -> "Signals":
        angle_rad = None if self.angle_rad is None else self.angle_rad[:, block]
        v_volt, kva = self.v_volt[:, block], self.kva[:, :, block]
        return replace(self, instants=self.instants[block], v_volt=v_volt, angle_rad=angle_rad, kva=kva)

    @cached_property
    def loaded(self) -> Ints:
        """The nodes at which power is drawn, in order."""
        return np.flatnonzero(self.has_power | np.isin(np.arange(len(self.has_power)), self.unmetered))

    @property
    def enough(self) -> bool:
        """Whether there are readings to spare, beyond those that the supply voltage and the noise level use up."""
        spare = np.count_nonzero(~np.isnan(self.v_volt)) - len(self.kva) * self.steps
        return len(self.meters) >= _LEAST_METERS and int(spare) >= _LEAST_READINGS


def in_blocks(steps: int) -> list[slice]:
    """Long series are worked through in parts, which keeps the temporary arrays small."""
    return [slice(start, start + _BLOCK_STEPS) for start in range(0, steps, _BLOCK_STEPS)]


def phase_index(phases: np.ndarray) -> Ints:
    return np.select([phases == phase for phase in "ABC"], [0, 1, 2], ALL_PHASES)


def signals_of(grid: Grid, area: Area, readings: Readings, instants: Ints | None = None) -> Signals:
    """By default, keep the instants at which two voltages and most of the powers are known. There may be none."""
    inside = np.flatnonzero(area.node_of_bus[readings.bus] >= 0)
    inside = inside[np.lexsort((readings.phase[inside].astype(str), area.node_of_bus[readings.bus[inside]]))]
    node, phase = area.node_of_bus[readings.bus[inside]], phase_index(readings.phase[inside])
    if instants is None:
        known_v, known_p = ~np.isnan(readings.v_volt[inside]), ~np.isnan(readings.p_kw[inside])
        most_powers = known_p.sum(axis=0) >= max(1, known_p.any(axis=1).sum() / 2)
        instants = np.flatnonzero((known_v.sum(axis=0) >= 2) & most_powers)
    whole = len(instants) == len(readings.time)

    def rows(values: Floats, which: Flags | slice = slice(None)) -> Floats:
        return values[inside[which]] if whole else values[np.ix_(inside[which], instants)]

    known_v = ~np.isnan(rows(readings.v_volt))
    with_v, with_p = (np.asarray(known.any(axis=1)) for known in (known_v, ~np.isnan(rows(readings.p_kw))))
    balanced = bool((phase == ALL_PHASES).all())

    angle_deg, angle_rad = rows(readings.angle_deg, with_v), None
    if balanced and np.count_nonzero(~np.isnan(angle_deg)) > 0.9 * known_v.sum():
        reference_deg = angle_deg[np.argmax(~np.isnan(angle_deg), axis=0), np.arange(len(instants))]
        angle_rad = np.radians((angle_deg - reference_deg + 180) % 360 - 180)

    metered_kva, metered_doubt = _filled_power(rows(readings.p_kw, with_p), rows(readings.q_kvar, with_p))
    phases = 1 if balanced else 3
    kva, doubt = np.zeros((phases, area.size, len(instants)), complex), np.zeros((phases, area.size, 2))
    if not balanced and len(instants):
        # Of a three-phase total it is not known how it divides among the phases.
        total = metered_kva[whole_rows := phase[with_p] == ALL_PHASES]
        metered_doubt[whole_rows] += _SPLIT_DOUBT * np.column_stack([(total.real**2).mean(1), (total.imag**2).mean(1)])
    for on in np.unique(phase[with_p]).tolist():
        these, where = np.flatnonzero(phase[with_p] == on), slice(None) if on == ALL_PHASES else slice(on, on + 1)
        share = 1 / phases if on == ALL_PHASES else 1.0
        # Fused buses can put several meters on one node, and those take turns.
        while len(these):
            nodes, first = np.unique(node[with_p][these], return_index=True)
            kva[where, nodes] += share * metered_kva[these[first]]
            doubt[where, nodes] += share**2 * metered_doubt[these[first]]
            these = np.delete(these, first)

    customer_buses = np.concatenate([grid.customers.bus, grid.transformers.hv_bus[grid.transformers.in_service]])
    has_customer, has_power = (
        np.isin(np.arange(area.size), at) for at in (area.node_of_bus[customer_buses], node[with_p])
    )
    unmetered = np.flatnonzero(has_customer & ~has_power)
    if len(unmetered) and with_p.any():
        fed = np.count_nonzero(~np.isnan(readings.feed_kw[inside]), axis=1) > 0
        feed_kva = (rows(readings.feed_kw, fed) + 1j * np.nan_to_num(rows(readings.feed_kvar, fed))).sum(axis=0)
        measured = np.isfinite(feed_kva) & (len(np.unique(node[fed])) == len(np.unique(area.down[area.line < 0])))
        each = np.where(measured, (feed_kva - metered_kva.sum(axis=0)) / len(unmetered), metered_kva.mean(axis=0))
        kva[:, unmetered] = each / phases
    kva.flags.writeable = False
    return Signals(
        instants=instants,
        channels=inside[with_v],
        meters=node[with_v],
        meter_phase=phase[with_v],
        v_volt=rows(readings.v_volt, with_v),
        angle_rad=angle_rad,
        kva=kva,
        doubt_kw2=doubt,
        has_customer=has_customer,
        has_power=has_power,
        unmetered=unmetered,
    )


def _filled_power(p_kw: Floats, q_kvar: Floats) -> tuple[Phasors, Floats]:
    """The complex power without gaps, and for each row the variance of its active and its reactive errors."""
    p_kw, p_doubt = _fill_gaps(p_kw)
    no_q = np.count_nonzero(~np.isnan(q_kvar), axis=1) == 0
    q_kvar, q_doubt = _fill_gaps(np.where(no_q[:, None], _ASSUMED_TAN_PHI * np.maximum(p_kw, 0), q_kvar))
    q_doubt[no_q] = min(_COHERENT_STEPS, p_kw.shape[1]) * _ASSUMED_TAN_PHI**2 * _mean_square(p_kw[no_q])
    return p_kw + 1j * q_kvar, np.column_stack([p_doubt, q_doubt])


def _fill_gaps(values: Floats) -> tuple[Floats, Floats]:
    """Interpolate each row over its gaps. Also return the variance of its errors, spread over all instants."""
    filled, steps = values.copy(), values.shape[1]
    row, column = np.nonzero(np.isnan(values))
    starts = np.ones(len(row), bool)
    starts[1:] = (row[1:] != row[:-1]) | (column[1:] != column[:-1] + 1)
    gap = np.cumsum(starts) - 1
    first, length = column[starts][gap], np.bincount(gap)[gap]
    before = values[row, np.where(first > 0, first - 1, np.minimum(first + length, steps - 1))]
    after = np.where(first + length < steps, values[row, np.minimum(first + length, steps - 1)], before)
    filled[row, column] = before + (after - before) * (column - first + 1) / (length + 1)
    missed = np.bincount(row, np.minimum(length, _COHERENT_STEPS), len(values)) / max(steps, 1)
    return filled, (missed + (_POWER_ERROR**2 if steps > 1 else 0)) * _mean_square(filled)


def _mean_square(values: Floats) -> Floats:
    """Of each row's changes over time; of the values themselves in a single snapshot."""
    return values.var(axis=1) if values.shape[1] > 1 else (values**2).sum(axis=1)
