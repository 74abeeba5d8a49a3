"""A low-voltage area: a part of a grid that is connected below its transformers, as an electrical network."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gridlens.grid.edits import LineEdit, Reconnect
from gridlens.grid.model import Flags, Floats, Frozen, Grid, Ints
from gridlens.grid.tree import add_upwards, leaves_first, summed_downwards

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
    def _tree(self) -> tuple[Ints, Ints]:
        up = self.up[: self.size - 1].copy()
        return up, leaves_first(up)

    @cached_property
    def _tree_paths(self) -> Floats:
        paths = np.eye(len(self.line), self.size, 1)
        add_upwards(paths, *self._tree)
        return paths

    @cached_property
    def below(self) -> Flags:
        """Branch by node: whether the tree feeds the node through the branch."""
        return self._tree_paths > 0

    @cached_property
    def _rings(self) -> Floats:
        """Ring by branch: +1 or -1 where the ring runs along the branch."""
        chords = np.arange(self.size - 1, len(self.line))
        rings = self.below[:, self.up[chords]].T.astype(float) - self.below[:, self.down[chords]].T
        rings[np.arange(len(chords)), chords] = 1.0
        return rings

    @cached_property
    def on_ring(self) -> Flags:
        return np.asarray(self._rings.any(axis=0)) if self.meshed else np.zeros(len(self.line), bool)

    @cached_property
    def movable(self) -> Flags:
        """The lines that alone feed everything behind them, and so have an upstream end."""
        return (self.line >= 0) & ~self.on_ring

    @cached_property
    def _circling(self) -> tuple[Floats, Floats]:
        """Two factors of what circles in the branches of the rings, for each ampere that the tree sends through one.

        The current divides by the size of the impedances, which is exact where they share one angle.
        """
        rings = self._rings[:, self.on_ring]
        weighted = rings * np.hypot(*self.z_ohm)[self.on_ring]
        return rings.T, -np.linalg.solve(weighted @ rings.T, weighted)

    @property
    def meshed(self) -> bool:
        return len(self.line) >= self.size

    @cached_property
    def paths(self) -> Floats:
        """Branch by node: the share of the node's current that flows through the branch."""
        return self.through(np.eye(self.size)) if self.meshed else self._tree_paths

    @cached_property
    def intake(self) -> Floats:
        """Node by branch: what gives a node's current from the flows."""
        nodes = np.arange(self.size)[:, None]
        return (nodes == self.down) * 1.0 - (nodes == self.up)

    def through(self, drawn: Floats, nodes: Ints | None = None) -> Floats:
        """`paths[:, nodes] @ drawn` in linear time: the flow in each branch, for what is drawn at the nodes."""
        flow = np.zeros((len(self.line) + 1, drawn.shape[1]))
        if nodes is None:
            flow[: self.size] = drawn
        elif len(set(nodes.tolist())) == len(nodes):
            flow[nodes] = drawn
        else:
            np.add.at(flow, nodes, drawn)
        flow = flow[1:]
        add_upwards(flow, *self._tree)
        if self.meshed:
            rings, share = self._circling
            flow[self.on_ring] += rings @ (share @ flow[self.on_ring])
        return flow

    def along(self, by_branch: Floats, weight: Floats) -> Floats:
        """`(paths.T * weight) @ by_branch` in linear time: for each node, the sum along its path from the supply."""
        by_branch, circling = np.ascontiguousarray(by_branch), np.zeros((0, 0))
        if self.meshed:
            rings, share = self._circling
            circling = share.T @ ((rings.T * weight[self.on_ring]) @ by_branch[self.on_ring])
        return summed_downwards(by_branch, weight.copy(), circling, self.on_ring, *self._tree)

    def drop_volt(
        self, active_a: Floats, reactive_a: Floats, /, *, nodes: Ints | None = None, z_ohm: Floats | None = None
    ) -> Floats:
        """Node by instant: the linearised voltage drop from the supply, for currents drawn at the nodes."""
        r_ohm, x_ohm = self.z_ohm if z_ohm is None else z_ohm
        drop = self.along(self.through(active_a, nodes), r_ohm)
        drop += self.along(self.through(reactive_a, nodes), x_ohm)
        return drop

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
