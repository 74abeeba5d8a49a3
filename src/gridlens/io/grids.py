"""The one way in for a grid, which picks the format."""

from typing import Any

from gridlens.io.gridfile import GridFile
from gridlens.io.pandapower import read_pandapower

__all__ = ["GridFile", "read_grid"]


def read_grid(source: Any, *, crs: str | None = None) -> GridFile:
    """Read a path, or a pandapower net in memory. `crs` names the coordinate system, such as "EPSG:25832"."""
    return read_pandapower(source, crs=crs)
