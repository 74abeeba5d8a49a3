"""What reading a grid gives, whatever its format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gridlens.errors import Problem
from gridlens.grid.edits import Edit
from gridlens.grid.model import LOW_VOLTAGE_KV, Grid
from gridlens.io.coordinates import Plane, to_metres
from gridlens.io.mistakes import checked
from gridlens.io.omitted import Omitted, Unchecked, unchecked_areas
from gridlens.io.wording import listing

Repairs = Callable[[Grid, Sequence[Edit]], dict[str, str]]
"""Files by name, from the grid in its file's own coordinates and the edits to make."""


@dataclass(frozen=True, eq=False)
class GridFile:
    """A grid, what was assumed in reading it, and the way back to the user's own files.

    `inputs` are the paths that were read. `plane` leads from the buses' metres back to longitude and latitude, and
    is None where the coordinates do not say where on Earth the grid is. `unchecked` are the areas that hold an
    element which is not supported.
    """

    grid: Grid
    notes: tuple[str, ...]
    source: str
    inputs: tuple[Path, ...]
    plane: Plane | None
    unchecked: tuple[Unchecked, ...]
    _repairs: Callable[[Sequence[Edit]], dict[str, str]] = field(repr=False)

    def repaired_files(self, edits: Iterable[Edit]) -> dict[str, str]:
        """Content by file name: `repaired.json` for pandapower, and the repairs in the grid's own format."""
        return self._repairs(list(edits))

    def repaired_json(self, edits: Iterable[Edit]) -> str:
        return self.repaired_files(edits)["repaired.json"]


def grid_file(
    grid: Grid,
    source: str,
    inputs: Iterable[Path],
    notes: Iterable[str],
    problems: Sequence[Problem],
    omitted: Sequence[Omitted],
    repairs: Repairs,
    crs: str | None,
) -> GridFile:
    """From a grid whose coordinates are still those of its file. Raises the reader's `problems` and the model's."""
    unchecked = unchecked_areas(grid, omitted, source) if len(grid.buses) else []
    left = grid.buses.vn_kv <= LOW_VOLTAGE_KV
    for area in unchecked:
        left[area.buses] = False
    if problems or not left.any():
        problems = [*problems, *(area.problem for area in unchecked)]
    grid, oddities = checked(grid, source, problems)
    oddities += [
        f"The area of {area.problem.place} cannot be checked: {area.problem.message} "
        f"(bus {listing(grid.buses.name[area.buses], 3)}). {area.problem.remedy}."
        for area in unchecked
    ]
    x_m, y_m, plane, coordinate_notes = to_metres(grid.buses.x_m, grid.buses.y_m, grid.lines, crs)
    placed = replace(grid, buses=replace(grid.buses, x_m=x_m, y_m=y_m))
    return GridFile(
        placed,
        (*notes, *oddities, *coordinate_notes),
        source,
        tuple(inputs),
        plane,
        tuple(unchecked),
        partial(repairs, grid),
    )
