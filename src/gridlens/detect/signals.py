"""An area's readings as the physics needs them: a power at every node, and how uncertain that power is."""

from dataclasses import dataclass

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Floats, Frozen, Grid, Ints
from gridlens.grid.readings import Readings

LEAST_READINGS = 8

_POWER_ERROR = 0.01
_ASSUMED_TAN_PHI = 0.15
_LEAST_DEMAND_KW = 0.4
# An unknown load is not white noise: its errors stay alike for about this many readings, and count that much more.
_COHERENT_STEPS = 24


@dataclass(frozen=True, eq=False)
class Signals(Frozen):
    """`v_volt` and `angle_rad` have a row per node in `meters`, NaN where unknown. Angles are None if too few have one.

    `p_kw` and `q_kvar` have a row per node, with gaps and unmetered customers filled in. `doubt_kw2` has two rows:
    the variance of what is filled in, for active and reactive power. `instants` are the columns of the readings used.
    """

    instants: Ints
    meters: Ints
    v_volt: Floats
    angle_rad: Floats | None
    p_kw: Floats
    q_kvar: Floats
    doubt_kw2: Floats
    has_customer: Flags
    has_power: Flags

    @property
    def steps(self) -> int:
        return len(self.instants)

    @property
    def enough(self) -> bool:
        """Whether there are readings to spare, beyond those that the supply voltage and the noise level use up."""
        return np.count_nonzero(~np.isnan(self.v_volt)) - self.steps >= LEAST_READINGS


def signals_of(grid: Grid, area: Area, readings: Readings) -> Signals:
    """Keep the instants at which two voltages and most of the powers are known. There may be none."""
    node = area.node_of_bus[readings.bus]
    known_v, known_p = (~np.isnan(values) & (node >= 0)[:, None] for values in (readings.v_volt, readings.p_kw))
    enough = (known_v.sum(axis=0) >= 2) & (known_p.sum(axis=0) >= max(1, known_p.any(axis=1).sum() / 2))
    instants = np.flatnonzero(enough)
    with_v, with_p = (np.flatnonzero(known[:, instants].any(axis=1)) for known in (known_v, known_p))

    def rows(values: Floats, channels: Ints) -> Floats:
        return values[channels] if enough.all() else values[np.ix_(channels, instants)]

    meters, v_volt = _mean_by_node(node[with_v], rows(readings.v_volt, with_v))
    angle_deg = rows(readings.angle_deg, with_v)
    angle_rad = None
    if np.count_nonzero(~np.isnan(angle_deg)) > 0.9 * known_v[:, instants].sum():
        reference_deg = angle_deg[np.argmax(~np.isnan(angle_deg), axis=0), np.arange(len(instants))]
        angle_rad = _mean_by_node(node[with_v], np.radians((angle_deg - reference_deg + 180) % 360 - 180))[1]

    p_kw, p_doubt = _fill_gaps(rows(readings.p_kw, with_p))
    q_kvar = rows(readings.q_kvar, with_p).copy()
    no_q = np.isnan(q_kvar).all(axis=1)
    q_kvar[no_q] = _ASSUMED_TAN_PHI * np.maximum(p_kw[no_q], 0)
    q_kvar, q_doubt = _fill_gaps(q_kvar)
    coherence = min(_COHERENT_STEPS, len(instants))
    q_doubt[no_q] = coherence * _ASSUMED_TAN_PHI**2 * _mean_square(p_kw[no_q])

    power, doubt = np.zeros((2, area.size, len(instants))), np.zeros((2, area.size))
    for total, values in zip((*power, *doubt), (p_kw, q_kvar, p_doubt, q_doubt), strict=True):
        _add_by_node(total, node[with_p], values)
    customer_buses = np.concatenate([grid.customers.bus, grid.transformers.hv_bus[grid.transformers.in_service]])
    unread = np.setdiff1d(customer_buses, readings.bus[with_p])
    has_customer, has_power = (
        np.isin(np.arange(area.size), at) for at in (area.node_of_bus[customer_buses], node[with_p])
    )
    unmetered = np.isin(np.arange(area.size), area.node_of_bus[unread]) & ~has_power
    if unmetered.any() and len(with_p):
        typical = np.array([p_kw.mean(axis=0), q_kvar.mean(axis=0)])
        power[:, unmetered] = typical[:, None]
        spread_kw2 = max(float(_mean_square(p_kw).mean()), _LEAST_DEMAND_KW**2)
        doubt[:, unmetered] = coherence * spread_kw2 * np.array([[1.0], [0.1]])
    return Signals(instants, meters, v_volt, angle_rad, power[0], power[1], doubt, has_customer, has_power)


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


def _add_by_node(total: Floats, node: Ints, values: Floats) -> None:
    if len(np.unique(node)) == len(node):
        total[node] = values
    else:
        np.add.at(total, node, values)


def _mean_by_node(node: Ints, values: Floats) -> tuple[Ints, Floats]:
    nodes, slot = np.unique(node, return_inverse=True)
    if len(nodes) == len(node):
        return nodes, values[np.argsort(node)]
    total, count = np.zeros((2, len(nodes), values.shape[1]))
    np.add.at(total, slot, np.nan_to_num(values))
    np.add.at(count, slot, ~np.isnan(values))
    return nodes, total / np.where(count > 0, count, np.nan)
