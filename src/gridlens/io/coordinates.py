"""Planar metres from coordinates whose unit the file does not state."""

from dataclasses import dataclass

import numpy as np

from gridlens.errors import InputError, Problem, import_extra
from gridlens.grid.model import Floats, Lines
from gridlens.io.wording import quoted

_METRES_PER_DEGREE = 111_195.0
_MOST_STRETCH = 50.0
_FAR_FROM_ORIGIN_M = 100_000.0


@dataclass(frozen=True, slots=True)
class Plane:
    """Metres east and north of a point on Earth.

    >>> [round(float(degrees), 3) for degrees in Plane(8.0, 60.0).lon_lat(np.float64(556), np.float64(1112))]
    [8.01, 60.01]
    """

    lon_deg: float
    lat_deg: float

    def metres(self, lon_deg: Floats, lat_deg: Floats) -> tuple[Floats, Floats]:
        return (lon_deg - self.lon_deg) * self._east_m_per_deg, (lat_deg - self.lat_deg) * _METRES_PER_DEGREE

    def lon_lat(self, x_m: Floats, y_m: Floats) -> tuple[Floats, Floats]:
        return self.lon_deg + x_m / self._east_m_per_deg, self.lat_deg + y_m / _METRES_PER_DEGREE

    @property
    def _east_m_per_deg(self) -> float:
        return float(_METRES_PER_DEGREE * np.cos(np.radians(self.lat_deg)))


def to_lon_lat(x: Floats, y: Floats, crs: str) -> tuple[Floats, Floats]:
    """WGS 84 from easting and northing, or longitude and latitude, in `crs`. NaN stays NaN."""
    if crs.upper() not in ("EPSG:4326", "WGS84", "OGC:CRS84", "URN:OGC:DEF:CRS:OGC:1.3:CRS84"):
        pyproj = import_extra("pyproj", "gis")
        pyproj.network.set_network_enabled(False)
        try:
            x, y = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
        except pyproj.exceptions.ProjError:
            message = f"{quoted(crs)} is not a known coordinate system"
            raise InputError(Problem("crs", message, "Give its code, such as EPSG:25832")) from None
    if ((np.abs(x) > 180) | (np.abs(y) > 90)).any():
        message = f"the grid's coordinates do not lie in {quoted(crs)}"
        raise InputError(Problem("crs", message, "Name their own system with --crs, such as EPSG:25832"))
    return x, y


def to_metres(x: Floats, y: Floats, lines: Lines, crs: str | None) -> tuple[Floats, Floats, Plane | None, list[str]]:
    """Project places on Earth around their middle, and leave other coordinates as they are; with notes.

    With no `crs`, numbers in the range of degrees may also be metres or a sketch. The lines' lengths tell which.
    """
    known = (np.abs(x) < 1e9) & (np.abs(y) < 1e9)
    at_origin = (x == 0) & (y == 0)
    placed = known & ~at_origin
    if not placed.any() or (np.ptp(x[known]) == 0 and np.ptp(y[known]) == 0 and len(x) > 1):
        return np.full(len(x), np.nan), np.full(len(x), np.nan), None, ["The model has no bus coordinates."]
    x, y = np.where(known, x, np.nan), np.where(known, y, np.nan)
    if crs:
        x, y = to_lon_lat(np.where(placed, x, np.nan), np.where(placed, y, np.nan), crs)
    middle_x, middle_y = float(np.median(x[placed])), float(np.median(y[placed]))
    origin_m, plane = np.hypot(middle_x, middle_y), None
    if np.nanmax(np.abs(x)) <= 180 and np.nanmax(np.abs(y)) <= 90:
        east_m, north_m = Plane(middle_x, middle_y).metres(x, y)
        as_degrees = _stretch(east_m, north_m, lines)
        spans_little = max(np.ptp(x[placed]), np.ptp(y[placed])) < 1
        if crs or (spans_little if as_degrees is None else as_degrees < _MOST_STRETCH):
            x, y, origin_m, plane = east_m, north_m, origin_m * _METRES_PER_DEGREE, Plane(middle_x, middle_y)
    # Exports write 0, 0 for a place that nobody surveyed.
    if origin_m > _FAR_FROM_ORIGIN_M:
        x, y = np.where(at_origin, np.nan, x), np.where(at_origin, np.nan, y)
    notes = []
    if missing := np.isnan(x).sum():
        notes.append(f"Coordinates are missing for {missing:,} of {len(x):,} buses.")
    stretch = _stretch(x, y, lines)
    if stretch is not None and not 0.4 < stretch < 2:
        notes.append(f"The coordinates are not to scale: buses are {stretch:.2g} times their line's length apart.")
    return x, y, plane, notes


def _stretch(x_m: Floats, y_m: Floats, lines: Lines) -> float | None:
    """The typical distance between a line's ends, as a multiple of its length."""
    drawn_m = np.hypot(x_m[lines.from_bus] - x_m[lines.to_bus], y_m[lines.from_bus] - y_m[lines.to_bus])
    usable = (drawn_m > 0) & (lines.length_km > 0)
    return float(np.median(drawn_m[usable] / (1000 * lines.length_km[usable]))) if usable.any() else None
