"""What reading a grid gives, whatever its format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gridlens.grid.edits import Edit
from gridlens.grid.model import Grid
from gridlens.io.coordinates import Plane, to_metres

Repairs = Callable[[Sequence[Edit]], dict[str, str]]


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
    _repairs: Repairs = field(repr=False)

    def repaired_files(self, edits: Iterable[Edit]) -> dict[str, str]:
        """Content by file name: `repaired.json` for pandapower, and the repairs in the grid's own format."""
        return self._repairs(list(edits))

    def repaired_json(self, edits: Iterable[Edit]) -> str:
        return self.repaired_files(edits)["repaired.json"]


def grid_file(
    grid: Grid, source: str, inputs: Iterable[Path], notes: Iterable[str], repairs: Repairs, crs: str | None
) -> GridFile:
    """From a grid whose coordinates are still those of its file."""
    x_m, y_m, plane, coordinate_notes = to_metres(grid.buses.x_m, grid.buses.y_m, grid.lines, crs)
    grid = replace(grid, buses=replace(grid.buses, x_m=x_m, y_m=y_m))
    return GridFile(grid, (*notes, *coordinate_notes), source, tuple(inputs), plane, repairs)
