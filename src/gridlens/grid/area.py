"""A low-voltage area: a part of a grid that is connected below its transformers, as an electrical network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gridlens.grid.edits import LineEdit, Reconnect
from gridlens.grid.model import LOW_VOLTAGE_KV, Flags, Floats, Frozen, Grid, Ints

SUPPLY = 0
"""The node that stands for the grid above an area."""

USUAL_ZERO_RATIO = 4.0
"""That of a cable whose neutral is as thick as its phases."""

_LEAST_OHM = 1e-6


@dataclass(frozen=True, eq=False)
class Area(Frozen):
    """Nodes are buses, fused where a closed switch joins them. Branches are lines and feeds.

    A feed is a transformer or a source, as an impedance from `SUPPLY`; its `line` is -1 and `no_load_pu` its ratio.
    Branch `k` runs from node `up[k]` to node `down[k]`. The first branches form a tree in which `down[k] == k + 1`;
    any others close rings. `bus` is one bus of each node, and `node_of_bus` and `branch_of_line` are -1
    outside the area.
    `zero_ratio` is the zero-sequence over the positive-sequence resistance and reactance, as two rows, NaN where
    unknown. `open_nf` is, by node, the capacitance of the lines that hang on it with their other end open.
    """

    bus: Ints
    node_of_bus: Ints
    line: Ints
    branch_of_line: Ints
    up: Ints
    down: Ints
    length_km: Floats
    r_ohm_per_km: Floats
    x_ohm_per_km: Floats
    c_nf_per_km: Floats
    zero_ratio: Floats
    no_load_pu: Floats
    open_nf: Floats
    rated_volt: float
    frequency_hz: float

    @property
    def size(self) -> int:
        return len(self.bus)

    @cached_property
    def z_ohm(self) -> Floats:
        """Resistance and reactance of each branch, as two rows."""
        return np.stack(
            [np.maximum(self.r_ohm_per_km * self.length_km, _LEAST_OHM), self.x_ohm_per_km * self.length_km]
        )

    @cached_property
    def z0_ohm(self) -> Floats:
        return self.z_ohm * np.nan_to_num(self.zero_ratio, nan=USUAL_ZERO_RATIO)

    @cached_property
    def neutral_share(self) -> Floats:
        """The neutral's resistance and reactance over a phase's, averaged over the lines by how much they carry."""
        weight = (self.line >= 0) * self.below.sum(axis=1)
        return (self.z0_ohm - self.z_ohm) @ weight / (3 * self.z_ohm @ weight + _LEAST_OHM)

    @cached_property
    def below(self) -> Flags:
        """Branch by node: whether the tree feeds the node through the branch."""
        below = np.zeros((len(self.line), self.size), bool)
        node = ancestor = np.arange(1, self.size)
        while len(node):
            below[ancestor - 1, node] = True
            ancestor = self.up[ancestor - 1]
            node, ancestor = node[ancestor != SUPPLY], ancestor[ancestor != SUPPLY]
        return below

    @cached_property
    def _rings(self) -> Floats:
        """Ring by branch: +1 or -1 where the ring runs along the branch."""
        chords = np.arange(self.size - 1, len(self.line))
        rings = self.below[:, self.up[chords]].T.astype(float) - self.below[:, self.down[chords]].T
        rings[np.arange(len(chords)), chords] = 1.0
        return rings

    @cached_property
    def on_ring(self) -> Flags:
        return np.asarray(self._rings.any(axis=0))

    @cached_property
    def movable(self) -> Flags:
        """The lines that alone feed everything behind them, and so have an upstream end."""
        return (self.line >= 0) & ~self.on_ring

    @cached_property
    def paths(self) -> Floats:
        """Branch by node: the share of the node's current that flows through the branch.

        In rings the current divides by the size of the impedances, which is exact where they share one angle.
        """
        paths, rings = self.below.astype(float), self._rings
        if len(rings):
            weighted = rings * np.hypot(*self.z_ohm)
            paths -= rings.T @ np.linalg.solve(weighted @ rings.T, weighted @ paths)
        return paths

    @cached_property
    def sparse_paths(self) -> sparse.csr_array:
        entries = np.flatnonzero(self.paths != 0)
        starts = np.searchsorted(entries, self.size * np.arange(len(self.line) + 1))
        return sparse.csr_array((self.paths.ravel()[entries], entries % self.size, starts), self.paths.shape)

    def drop_volt(self, active_a: Floats, reactive_a: Floats, *, z_ohm: Floats | None = None) -> Floats:
        """Node by instant: the linearised voltage drop from the supply, for currents drawn at the nodes."""
        r_ohm, x_ohm = (self.z_ohm if z_ohm is None else z_ohm)[:, :, None]
        paths = self.sparse_paths
        return paths.T @ (r_ohm * (paths @ active_a) + x_ohm * (paths @ reactive_a))

    def reconnected(self, branch: int, node: int, length_km: float) -> Self:
        """A copy in which a movable branch hangs on `node`. Nodes and branches keep their numbers."""
        return replace(self, up=_with(self.up, branch, node), length_km=_with(self.length_km, branch, length_km))

    def scaled(self, branch: int, factor: float) -> Self:
        """A copy in which the resistance of a branch is `factor` times as high."""
        return replace(self, r_ohm_per_km=_with(self.r_ohm_per_km, branch, self.r_ohm_per_km[branch] * factor))

    def edited(self, edit: LineEdit) -> Self:
        branch = self.branch_of(edit.line)
        if isinstance(edit, Reconnect):
            return self.reconnected(branch, self.node_of_bus[edit.new_bus], edit.length_km)
        return self.scaled(branch, edit.factor)

    def nodes_beside(self, node: int) -> list[int]:
        return np.append(self.up[self.down == node], self.down[self.up == node]).tolist()

    def branches_beside(self, branch: int) -> list[int]:
        """The one that feeds it, and those that it feeds."""
        return np.flatnonzero((self.down == self.up[branch]) | (self.up == self.down[branch])).tolist()

    def branch_of(self, line: int) -> int:
        return int(self.branch_of_line[line])

    def end_buses(self, grid: Grid, branch: int) -> tuple[int, int]:
        """The buses at the upstream and the downstream end of a line."""
        one, other = int(grid.lines.from_bus[self.line[branch]]), int(grid.lines.to_bus[self.line[branch]])
        return (one, other) if self.node_of_bus[other] == self.down[branch] else (other, one)


def _with(values: np.ndarray, index: int, value: float) -> np.ndarray:
    values = values.copy()
    values[index] = value
    return values


def find_areas(grid: Grid, around: Sequence[int] | None = None) -> list[Area]:
    """Every low-voltage area that something feeds, or those with the buses `around`. Other buses are dead."""
    buses, lines, count = grid.buses, grid.lines, len(grid.buses)
    fused = connected_components(_graph(*grid.couplers(), count), directed=False)[1]
    live = lines.in_service & grid.closed_at("line", lines.from_bus) & grid.closed_at("line", lines.to_bus)
    live &= (fused[lines.from_bus] != fused[lines.to_bus]) & (buses.vn_kv[lines.from_bus] <= LOW_VOLTAGE_KV)
    # Sorting by name makes the numbering, and so every tie-break, independent of the order of the user's rows.
    rows = np.flatnonzero(live)
    rows = rows[np.argsort(lines.name[rows])]
    part = connected_components(_graph(fused[lines.from_bus[rows]], fused[lines.to_bus[rows]], count), False)[1][fused]
    feed_bus, feeds = _feeds(grid)
    by_name = np.argsort(buses.name)
    areas = []
    for label in dict.fromkeys(part[feed_bus].tolist()):
        if around is not None and label not in part[list(around)]:
            continue
        fed, members = part[feed_bus] == label, by_name[part[by_name] == label]
        areas.append(
            _area(grid, fused, members, rows[part[lines.from_bus[rows]] == label], feed_bus[fed], feeds[:, fed])
        )
    return areas


def _feeds(grid: Grid) -> tuple[Ints, Floats]:
    """The bus of each feed; and its resistance, reactance and no-load voltage as three rows."""
    units, vn_kv = grid.transformers, grid.buses.vn_kv
    tap = 1 + units.tap_pos * units.tap_step_percent / 100
    hv_kv, lv_kv = (
        units.vn_hv_kv * np.where(units.tap_on_hv, tap, 1),
        units.vn_lv_kv * np.where(units.tap_on_hv, 1, tap),
    )
    ohm_per_percent = 10 * lv_kv**2 / units.sn_kva
    vkx_percent = np.sqrt(np.maximum(units.vk_percent**2 - units.vkr_percent**2, 0))
    ratio = vn_kv[units.hv_bus] / hv_kv * lv_kv / vn_kv[units.lv_bus]
    live = units.in_service & grid.closed_at("transformer", units.hv_bus) & grid.closed_at("transformer", units.lv_bus)
    feeds = np.stack([ohm_per_percent * units.vkr_percent, ohm_per_percent * vkx_percent, ratio])[:, live]
    feeds = np.hstack([feeds, np.tile([[0.0], [0.0], [1.0]], len(grid.sources))])
    bus = np.concatenate([units.lv_bus[live], grid.sources.bus])
    order = np.argsort(grid.buses.name[bus], kind="stable")
    order = order[(vn_kv[bus[order]] <= LOW_VOLTAGE_KV) & grid.buses.in_service[bus[order]]]
    return bus[order], feeds[:, order]


def _area(grid: Grid, fused: Ints, members: Ints, rows: Ints, feed_bus: Ints, feeds: Floats) -> Area:
    lines, supply = grid.lines, -1
    one = np.concatenate([np.full(len(feed_bus), supply), fused[lines.from_bus[rows]]])
    other = fused[np.concatenate([feed_bus, lines.to_bus[rows]])]
    touching: dict[int, list[tuple[int, int]]] = {}
    for branch, (a, b) in enumerate(zip(one.tolist(), other.tolist(), strict=True)):
        touching.setdefault(a, []).append((branch, b))
        touching.setdefault(b, []).append((branch, a))
    reached, node_of, tree = [supply], {supply: SUPPLY}, []
    for group in reached:
        for branch, neighbour in touching[group]:
            if neighbour not in node_of:
                node_of[neighbour] = len(reached)
                reached.append(neighbour)
                tree.append(branch)
    order = np.concatenate([tree, np.setdiff1d(np.arange(len(one)), tree)]).astype(np.int64)
    ends = np.sort([[node_of[group] for group in end[order].tolist()] for end in (one, other)], axis=0)
    node_of_bus, bus = np.full(len(grid.buses), -1), np.full(len(reached), -1)
    node_of_bus[members] = [node_of[group] for group in fused[members].tolist()]
    nodes, first = np.unique(node_of_bus[members], return_index=True)
    bus[nodes] = members[first]

    def column(of_feeds: Floats | float, of_lines: Floats | Ints) -> np.ndarray:
        return np.concatenate([np.broadcast_to(of_feeds, len(feed_bus)), of_lines[rows]])[order]

    line, branch_of_line = column(-1, np.arange(len(lines))), np.full(len(lines), -1)
    branch_of_line[line[line >= 0]] = np.flatnonzero(line >= 0)
    zero_ratio = [
        column(1.0, zero / np.where(positive > 0, positive, np.nan))
        for zero, positive in ((lines.r0_ohm_per_km, lines.r_ohm_per_km), (lines.x0_ohm_per_km, lines.x_ohm_per_km))
    ]
    from_closed, to_closed = grid.closed_at("line", lines.from_bus), grid.closed_at("line", lines.to_bus)
    hangs_on = node_of_bus[np.where(from_closed, lines.from_bus, lines.to_bus)]
    hangs = lines.in_service & (from_closed != to_closed) & (hangs_on >= 0)
    return Area(
        bus=bus,
        node_of_bus=node_of_bus,
        line=line,
        branch_of_line=branch_of_line,
        up=ends[0],
        down=ends[1],
        length_km=column(1.0, lines.length_km),
        r_ohm_per_km=column(feeds[0], lines.r_ohm_per_km),
        x_ohm_per_km=column(feeds[1], lines.x_ohm_per_km),
        c_nf_per_km=column(0.0, lines.c_nf_per_km),
        zero_ratio=np.stack(zero_ratio),
        no_load_pu=column(feeds[2], np.ones(len(lines))),
        open_nf=np.bincount(hangs_on[hangs], (lines.c_nf_per_km * lines.length_km)[hangs], len(bus)).astype(float),
        rated_volt=float(grid.buses.vn_kv[feed_bus[0]] * 1000 / np.sqrt(3)),
        frequency_hz=grid.frequency_hz,
    )


def _graph(one: Ints, other: Ints, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(one)), (one, other)), shape=(size, size))
