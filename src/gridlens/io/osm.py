"""Reads the streets and buildings of an OpenStreetMap extract."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem, import_extra
from gridlens.grid.model import Floats, Ints
from gridlens.io.coordinates import Plane
from gridlens.io.files import checked_size, damaged

_MOST_BYTES = 100 * 2**20
_LEAST_FLOOR_M2 = 30.0
_STREETS = {"residential", "living_street", "unclassified", "service", "pedestrian", "road", "track"}
_STREETS |= {f"{rank}{link}" for rank in ("primary", "secondary", "tertiary") for link in ("", "_link")}
_UNSUPPLIED = {"no", "garage", "garages", "carport", "shed", "roof", "hut", "ruins", "greenhouse", "construction"}


@dataclass(frozen=True, eq=False)
class StreetMap:
    """`points_m` and `buildings_m` are rows of x and y, and each row of `segments` joins two points."""

    source: str
    plane: Plane
    points_m: Floats
    segments: Ints
    buildings_m: Floats


def read_street_map(path: Path) -> StreetMap:
    """From .osm, .osm.pbf, .osm.gz or .osm.bz2. Streets that the extract cuts off are kept as far as they go."""
    osmium = import_extra("osmium", "osm")
    checked_size(path, _MOST_BYTES)
    places: dict[int, tuple[float, float]] = {}
    segments: set[tuple[int, int]] = set()
    outlines: list[Floats] = []
    try:
        for item in osmium.FileProcessor(path).with_areas().with_filter(osmium.filter.KeyFilter("highway", "building")):
            if item.is_way() and item.tags.get("highway") in _STREETS:
                known = {node.ref: (node.lon, node.lat) for node in item.nodes if node.location.valid()}
                places |= known
                pairs = (sorted(pair) for pair in pairwise(node.ref for node in item.nodes))
                segments |= {(one, other) for one, other in pairs if one != other and one in known and other in known}
            elif item.is_area() and item.tags.get("building", "no") not in _UNSUPPLIED:
                outlines += _outlines(item)[:1]
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise damaged(str(path), "an OpenStreetMap file", error) from error
    if not segments or not outlines:
        message = f"it has no {'buildings' if segments else 'streets'}"
        raise InputError(Problem(str(path), message, "Export a built-up area, with its ways and their nodes"))
    ids = np.array(sorted(places))
    degrees = np.array([places[node] for node in ids.tolist()])
    plane = Plane(*np.median(degrees, axis=0).tolist())
    outlines = [np.column_stack(plane.metres(*outline.T)) for outline in outlines]
    buildings_m = [outline[:-1].mean(axis=0) for outline in outlines if _floor_m2(outline) >= _LEAST_FLOOR_M2]
    points_m = np.column_stack(plane.metres(*degrees.T))
    return StreetMap(
        str(path), plane, points_m, np.searchsorted(ids, sorted(segments)), np.reshape(buildings_m, (-1, 2))
    )


def _outlines(area: Any) -> list[Floats]:
    return [np.array([(node.lon, node.lat) for node in ring]) for ring in area.outer_rings()]


def _floor_m2(outline_m: Floats) -> float:
    x, y = outline_m.T
    return float(abs(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2)
