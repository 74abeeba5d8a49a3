"""Where to draw each bus."""

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.model import Floats, Grid
from gridlens.grid.topology import find_areas


def bus_positions(grid: Grid) -> Floats:
    """Bus by x and y: the coordinates, or a schematic where most buses have none. NaN where a bus has no place."""
    xy, areas = np.column_stack([grid.buses.x_m, grid.buses.y_m]), find_areas(grid)
    fed = np.any([area.node_of_bus >= 0 for area in areas], axis=0)
    schematic, left = np.isnan(xy[fed, 0]).mean() > 0.5, 0.0
    if schematic:
        xy[:] = np.nan
    for area in areas:
        by_node = _tree(area) + np.array([left, 0]) if schematic else _beside_parents(area, xy[area.bus])
        left = by_node[:, 0].max() + 2
        lacking = (area.node_of_bus >= 0) & np.isnan(xy[:, 0])
        xy[lacking] = by_node[area.node_of_bus[lacking]]
    return xy


def _tree(area: Area) -> Floats:
    """The supply on top, the ends of the lines side by side, and every other node above those that it feeds."""
    below = area.below[: area.size - 1]
    leaves = np.flatnonzero(~np.isin(np.arange(area.size), area.up[: area.size - 1]))
    fed = below[:, leaves[np.lexsort(below[::-1][:, leaves])]]
    x = np.append(len(leaves) / 2, fed @ np.arange(len(leaves)) / fed.sum(axis=1))
    depth = below.sum(axis=0)
    return np.column_stack([x, -depth * max(1, 0.5 * len(leaves) / depth.max())])


def _beside_parents(area: Area, xy: Floats) -> Floats:
    xy[area.bus < 0] = np.nan
    for node in np.flatnonzero(np.isnan(xy[1:, 0])) + 1:
        xy[node] = xy[area.up[node - 1]]
    return xy
