"""Where to draw each bus."""

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.model import LOW_VOLTAGE_KV, Floats, Grid
from gridlens.grid.topology import find_areas

BRANCH_STEP = 1
"""In a schematic, a line whose ends are this far apart in x branches off: it goes down, and then right."""
_ROW = 1.5
_GAP = 5.0
_ASPECT = 1.4


def bus_positions(grid: Grid) -> Floats:
    """Bus by x and y: the coordinates, or a schematic where most buses have none. NaN where a bus has no place."""
    return layout(grid)[0]


def layout(grid: Grid) -> tuple[Floats, bool]:
    """The positions, and whether they are a schematic."""
    xy, low = np.column_stack([grid.buses.x_m, grid.buses.y_m]), grid.buses.vn_kv <= LOW_VOLTAGE_KV
    if schematic := bool(np.isnan(xy[low & grid.buses.in_service, 0]).mean() > 0.5):
        xy[:], areas = np.nan, find_areas(grid)
        for area, by_node in zip(areas, _packed([_feeders(area) for area in areas]), strict=True):
            inside = area.node_of_bus >= 0
            xy[inside] = by_node[area.node_of_bus[inside]]
    _beside_neighbours(grid, xy, np.array([0.5, _ROW / 2]) * schematic)
    if schematic and (rest := low & np.isnan(xy[:, 0])).any():
        xy[rest] = np.column_stack([2.0 * np.arange(rest.sum()), np.full(rest.sum(), _GAP)])
    return xy, schematic


def _feeders(area: Area) -> Floats:
    """A one-line diagram, fed from the left. The longest way on stays in its row, and each side branch gets the
    highest free row below. Taking the branches from the far end first keeps them from crossing.
    """
    parents, height = area.up[: area.size - 1].tolist(), [0] * area.size
    children: list[list[int]] = [[] for _ in range(area.size)]
    for node in range(area.size - 1, 0, -1):
        children[parents[node - 1]].append(node)
        height[parents[node - 1]] = max(height[parents[node - 1]], height[node] + 1)
    xy, rows_used, waiting = np.zeros((area.size, 2)), np.zeros(2 * height[0] + 2, int), [(0, 0)]
    while waiting:
        node, column = waiting.pop()
        span = slice(column, column + 2 * height[node] + 2)
        rows_used[span] = row = rows_used[span].max() + 1
        for column in range(column + BRANCH_STEP, span.stop, 2):  # noqa: B020
            xy[node] = column, -_ROW * row
            if children[node]:
                node, *others = sorted(children[node], key=lambda child: -height[child])
                waiting += [(other, column) for other in others]
    return xy - xy[0]


def _packed(diagrams: list[Floats]) -> list[Floats]:
    """One below the other, in columns that together have about the shape of a screen."""
    sizes = [np.ptp(xy, axis=0) + _GAP for xy in diagrams]
    tallest = np.sqrt(sum(size.prod() for size in sizes) / _ASPECT)
    left, down, width, placed = 0.0, 0.0, 0.0, []
    for xy, size in zip(diagrams, sizes, strict=True):
        if down >= tallest:
            left, down, width = left + width, 0.0, 0.0
        placed.append(xy + np.array([left, -down]))
        down, width = down + size[1], max(width, size[0])
    return placed


def _beside_neighbours(grid: Grid, xy: Floats, offset: Floats) -> None:
    """Give each bus with no place that of a neighbour, in as many rounds as it takes."""
    one, other = (
        np.append(*ends) for ends in zip((grid.lines.from_bus, grid.lines.to_bus), grid.couplers(), strict=True)
    )
    one, other = np.append(one, other), np.append(other, one)
    while (reached := np.isnan(xy[one, 0]) & ~np.isnan(xy[other, 0])).any():
        xy[one[reached]] = xy[other[reached]] + offset
