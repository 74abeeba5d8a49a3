"""Finds the areas of a grid, from its lines and the state of its switches."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gridlens.grid.area import SUPPLY, Area
from gridlens.grid.model import LOW_VOLTAGE_KV, Floats, Grid, Ints


def find_areas(grid: Grid, around: Sequence[int] | None = None) -> list[Area]:
    """Every low-voltage area that something feeds, or those with the buses `around`. Other buses are dead."""
    buses, lines, count = grid.buses, grid.lines, len(grid.buses)
    couplers = grid.couplers()
    fused = _parts(*couplers, count) if len(couplers[0]) else np.arange(count)
    from_closed, to_closed = grid.closed_at("line", lines.from_bus), grid.closed_at("line", lines.to_bus)
    live = lines.in_service & from_closed & to_closed
    live &= (fused[lines.from_bus] != fused[lines.to_bus]) & (buses.vn_kv[lines.from_bus] <= LOW_VOLTAGE_KV)
    rows, hanging = np.flatnonzero(live), np.flatnonzero(lines.in_service & (from_closed != to_closed))
    open_nf = np.bincount(
        np.where(from_closed, lines.from_bus, lines.to_bus)[hanging],
        lines.c_nf_per_km[hanging] * lines.length_km[hanging],
        count,
    ).astype(float)
    part = _parts(fused[lines.from_bus[rows]], fused[lines.to_bus[rows]], count)[fused]
    feed_bus, feeds = _feeds(grid)
    areas = []
    for label in dict.fromkeys(part[feed_bus].tolist()):
        if around is not None and label not in part[list(around)]:
            continue
        fed, members, inside = (
            part[feed_bus] == label,
            np.flatnonzero(part == label),
            rows[part[lines.from_bus[rows]] == label],
        )
        # Sorting by name makes the numbering, and so every tie-break, independent of the order of the user's rows.
        members, inside = members[np.argsort(buses.name[members])], inside[np.argsort(lines.name[inside])]
        areas.append(_area(grid, fused, members, inside, feed_bus[fed], feeds[:, fed], open_nf))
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


def _area(grid: Grid, fused: Ints, members: Ints, rows: Ints, feed_bus: Ints, feeds: Floats, open_nf: Floats) -> Area:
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
    order = np.array(tree + sorted(set(range(len(one))).difference(tree)), np.int64)
    ends = np.sort([[node_of[group] for group in end[order].tolist()] for end in (one, other)], axis=0)
    node_of_bus, bus = np.full(len(grid.buses), -1), np.full(len(reached), -1)
    node_of_bus[members] = [node_of[group] for group in fused[members].tolist()]
    nodes, first = np.unique(node_of_bus[members], return_index=True)
    bus[nodes] = members[first]

    def column(of_feeds: Floats | float, of_lines: Floats | Ints) -> np.ndarray:
        return np.concatenate([np.full(len(feed_bus), of_feeds), of_lines[rows]])[order]

    line, branch_of_line = column(-1, np.arange(len(lines))), np.full(len(lines), -1)
    branch_of_line[line[line >= 0]] = np.flatnonzero(line >= 0)
    zero_ratio = [
        column(1.0, zero / np.where(positive > 0, positive, np.nan))
        for zero, positive in ((lines.r0_ohm_per_km, lines.r_ohm_per_km), (lines.x0_ohm_per_km, lines.x_ohm_per_km))
    ]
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
        open_nf=np.bincount(node_of_bus[members], open_nf[members], len(bus)).astype(float),
        rated_volt=float(grid.buses.vn_kv[feed_bus[0]] * 1000 / np.sqrt(3)),
        frequency_hz=grid.frequency_hz,
    )


def _parts(one: Ints, other: Ints, size: int) -> Ints:
    """For each of `size` points, a label that those joined by these links share."""
    links = sparse.csr_array((np.ones(len(one)), (one, other)), shape=(size, size))
    return connected_components(links, directed=False)[1]
