"""A low-voltage grid on a real map, as in the thesis (section 3.1.4): cables follow streets to the buildings."""

import numpy as np
from numpy.random import Generator
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats, Grid, Ints
from gridlens.io.osm import StreetMap
from gridlens.simulate.streets import BUSBAR, MAINS, SERVICES, Layout

LONGEST_SERVICE_M = 60.0
LONGEST_FEEDER_M = 700.0
LEAST_BUILDINGS = 3

_JOINT_SPACING_M = 8.0
_SITES_TRIED = 40
_BENT = 1.1


def mapped_grid(rng: Generator, street_map: StreetMap, buses: int, *, year: int = 2030) -> Grid:
    """One transformer's radial grid of at most `buses` buses, on the shortest routes to the nearest buildings."""
    points_m, streets = _with_joints(street_map)
    _, tap = _taps(street_map, points_m, np.arange(len(points_m)))
    site = _site(rng, streets, tap, buses // 2) if len(tap) else 0
    route_m, parent = dijkstra(streets, directed=False, indices=site, limit=LONGEST_FEEDER_M, return_predecessors=True)
    near, tap = _taps(street_map, points_m, np.flatnonzero(np.isfinite(route_m)))
    reached = np.argsort(route_m[tap], kind="stable")

    for count in range(min(len(reached), buses - 1), LEAST_BUILDINGS - 1, -1):
        joints = _joints(site, tap[reached[:count]], parent, route_m, points_m)
        if 1 + len(joints) + count <= buses:
            break
    else:
        message = f"no street has {LEAST_BUILDINGS} buildings within reach of a grid of {buses} buses"
        raise InputError(Problem(street_map.source, message, "Export a built-up area, or allow more buses"))

    layout, bus_at = Layout(xy_m=[points_m[site], points_m[site]]), {site: BUSBAR}
    for point, (upstream, houses) in joints.items():
        cable = MAINS[0 if houses > 40 else 2 if houses > 10 else 4]
        bus_at[point] = layout.extend(bus_at[upstream], points_m[point], cable, route_m[point] - route_m[upstream])
    for house in reached[:count]:
        layout.houses.append(layout.extend(bus_at[tap[house]], street_map.buildings_m[near[house]], SERVICES[0]))
    return layout.grid(rng, year, length_spread=0.02, rated_kv=0.4)


def _with_joints(street_map: StreetMap) -> tuple[Floats, csr_array]:
    """The streets' points with more between them, where a house can be connected, and the metres between neighbours."""
    points_m, (one, other) = street_map.points_m, street_map.segments.T
    along_m = points_m[other] - points_m[one]
    pieces = np.maximum(np.ceil(np.hypot(*along_m.T) / _JOINT_SPACING_M), 1).astype(int)
    pieces[pieces * _JOINT_SPACING_M > LONGEST_FEEDER_M * 10] = 1
    segment = np.repeat(np.arange(len(one)), pieces)
    step = np.arange(len(segment)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    inner = step > 0
    start = np.where(inner, len(points_m) + np.cumsum(inner) - 1, one[segment])
    end = np.where(step == pieces[segment] - 1, other[segment], np.roll(start, -1))
    added_m = points_m[one[segment]] + along_m[segment] * (step / pieces[segment])[:, None]
    points_m = np.vstack([points_m, added_m[inner]])
    length_m = np.maximum(np.hypot(*(points_m[start] - points_m[end]).T), 0.01)
    return points_m, coo_array((length_m, (start, end)), (len(points_m),) * 2).tocsr()


def _taps(street_map: StreetMap, points_m: Floats, usable: Ints) -> tuple[Ints, Ints]:
    """The buildings within a service line of the `usable` points, and the nearest of those points to each."""
    service_m, nearest = KDTree(points_m[usable]).query(street_map.buildings_m)
    near = np.flatnonzero(service_m <= LONGEST_SERVICE_M)
    return near, usable[nearest[near]]


def _site(rng: Generator, streets: csr_array, tap: Ints, houses: int) -> int:
    """Of some places in front of a building, the one with the shortest routes to as many buildings as are wanted."""

    def cost_m(site: int) -> float:
        route_m = dijkstra(streets, directed=False, indices=site, limit=LONGEST_FEEDER_M)[tap]
        return float(np.sort(np.minimum(route_m, 2 * LONGEST_FEEDER_M))[:houses].sum())

    return int(min(rng.permutation(np.unique(tap))[:_SITES_TRIED], key=cost_m))


def _joints(site: int, taps: Ints, parent: Ints, route_m: Floats, points_m: Floats) -> dict[int, tuple[int, int]]:
    """The points that need a bus, nearest first, each with the one that feeds it and the count of houses behind it.

    They are where a house is connected, where cables part, and where a street has bent too far to draw straight.
    """
    houses = np.bincount(taps, minlength=len(parent))
    used = {site}
    for point in taps.tolist():
        while point not in used:
            used.add(point)
            point = int(parent[point])
    outwards = sorted(used - {site}, key=lambda point: route_m[point])
    needed = (houses > 0) | (np.bincount(parent[outwards], minlength=len(parent)) > 1)
    for point in reversed(outwards):
        houses[parent[point]] += houses[point]
    joints, last = {}, {site: site}
    for point in outwards:
        upstream = last[parent[point]]
        bent = route_m[point] - route_m[upstream] > _BENT * np.hypot(*(points_m[point] - points_m[upstream]))
        last[point] = point if needed[point] or bent else upstream
        if last[point] == point:
            joints[point] = upstream, int(houses[point])
    return joints
