"""What reading a grid gives, whatever its format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gridlens.errors import Problem
from gridlens.grid.edits import Edit
from gridlens.grid.model import Grid
from gridlens.io.coordinates import Plane, to_metres
from gridlens.io.mistakes import checked

Repairs = Callable[[Grid, Sequence[Edit]], dict[str, str]]
"""Files by name, from the grid in its file's own coordinates and the edits to make."""


@dataclass(frozen=True, eq=False)
class GridFile:
    """A grid, what was assumed in reading it, and the way back to the user's own files.

    `inputs` are the paths that were read. `plane` leads from the buses' metres back to longitude and latitude, and
    is None where the coordinates do not say where on Earth the grid is.
    """

    grid: Grid
    notes: tuple[str, ...]
    source: str
    inputs: tuple[Path, ...]
    plane: Plane | None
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
    repairs: Repairs,
    crs: str | None,
) -> GridFile:
    """From a grid whose coordinates are still those of its file. Raises the reader's `problems` and the model's."""
    grid, oddities = checked(grid, source, problems)
    x_m, y_m, plane, coordinate_notes = to_metres(grid.buses.x_m, grid.buses.y_m, grid.lines, crs)
    placed = replace(grid, buses=replace(grid.buses, x_m=x_m, y_m=y_m))
    return GridFile(
        placed, (*notes, *oddities, *coordinate_notes), source, tuple(inputs), plane, partial(repairs, grid)
    )
