"""Planar metres from coordinates whose unit the file does not state."""

import numpy as np

from gridlens.grid.model import Floats, Lines

_METRES_PER_DEGREE = 111_195.0
_MOST_STRETCH = 50.0
_FAR_FROM_ORIGIN_M = 100_000.0


def to_metres(x: Floats, y: Floats, lines: Lines) -> tuple[Floats, Floats, list[str]]:
    """Project longitude and latitude around their middle, and leave other coordinates as they are; with notes.

    Numbers in the range of degrees may also be metres or a sketch. The lines' lengths tell which.
    """
    known = (np.abs(x) < 1e9) & (np.abs(y) < 1e9)
    at_origin = (x == 0) & (y == 0)
    placed = known & ~at_origin
    if not placed.any() or (np.ptp(x[known]) == 0 and np.ptp(y[known]) == 0 and len(x) > 1):
        return np.full(len(x), np.nan), np.full(len(x), np.nan), ["The model has no bus coordinates."]
    x, y = np.where(known, x, np.nan), np.where(known, y, np.nan)
    middle_x, middle_y = np.median(x[placed]), np.median(y[placed])
    origin_m = np.hypot(middle_x, middle_y)
    if np.nanmax(np.abs(x)) <= 180 and np.nanmax(np.abs(y)) <= 90:
        east_m = (x - middle_x) * _METRES_PER_DEGREE * np.cos(np.radians(middle_y))
        north_m = (y - middle_y) * _METRES_PER_DEGREE
        as_degrees = _stretch(east_m, north_m, lines)
        spans_little = max(np.ptp(x[placed]), np.ptp(y[placed])) < 1
        if spans_little if as_degrees is None else as_degrees < _MOST_STRETCH:
            x, y, origin_m = east_m, north_m, origin_m * _METRES_PER_DEGREE
    # Exports write 0, 0 for a place that nobody surveyed.
    if origin_m > _FAR_FROM_ORIGIN_M:
        x, y = np.where(at_origin, np.nan, x), np.where(at_origin, np.nan, y)
    notes = []
    if missing := np.isnan(x).sum():
        notes.append(f"Coordinates are missing for {missing:,} of {len(x):,} buses.")
    stretch = _stretch(x, y, lines)
    if stretch is not None and not 0.4 < stretch < 2:
        notes.append(f"The coordinates are not to scale: buses are {stretch:.2g} times their line's length apart.")
    return x, y, notes


def _stretch(x_m: Floats, y_m: Floats, lines: Lines) -> float | None:
    """The typical distance between a line's ends, as a multiple of its length."""
    drawn_m = np.hypot(x_m[lines.from_bus] - x_m[lines.to_bus], y_m[lines.from_bus] - y_m[lines.to_bus])
    usable = (drawn_m > 0) & (lines.length_km > 0)
    return float(np.median(drawn_m[usable] / (1000 * lines.length_km[usable]))) if usable.any() else None
