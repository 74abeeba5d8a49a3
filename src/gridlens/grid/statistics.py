"""The figures by which the shapes of grids are compared."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from gridlens.grid.area import Area


def topology_statistics(area: Area) -> dict[str, float]:
    """Of the buses and closed lines of an area, with the supply and its transformer as one more of each.

    `diameter` and `mean_path` are the longest and the mean shortest path between two buses, counted in lines.
    """
    links = coo_array((np.ones(len(area.up)), (area.up, area.down)), (area.size, area.size))
    hops = shortest_path(links.tocsr(), directed=False, unweighted=True)
    return {
        "buses": area.size,
        "lines": len(area.up),
        "mean_degree": round(2 * len(area.up) / area.size, 2),
        "diameter": int(hops.max()),
        "mean_path": round(float(hops.sum()) / (area.size * (area.size - 1)), 2),
    }
