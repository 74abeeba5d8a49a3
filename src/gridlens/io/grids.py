"""The one way in for a grid, which picks the format."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.io import gis
from gridlens.io.cgmes import read_cgmes
from gridlens.io.files import MAX_GRID_BYTES, checked_size, read_json
from gridlens.io.gridfile import GridFile
from gridlens.io.opendss import read_opendss
from gridlens.io.pandapower import read_pandapower
from gridlens.io.power_grid_model import read_power_grid_model
from gridlens.io.sheets import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, sheet_names

__all__ = ["GRID_SUFFIXES", "GridFile", "is_grid", "read_grid"]

GRID_SUFFIXES = (".json", ".geojson", ".dss", ".xml", ".zip")


def read_grid(source: Any, *, crs: str | None = None) -> GridFile:
    """Read a file, a folder or a pandapower net in memory. `crs` names the coordinate system, such as "EPSG:25832".

    Formats: pandapower, OpenDSS, power-grid-model, CGMES, and tables of buses and lines. All plain mistakes in the
    model are raised together.
    """
    if not isinstance(source, str | PathLike):
        return read_pandapower(source, crs=crs)
    # Arithmetic on a wrong value gives NaN or infinity, which is then listed as a mistake.
    with np.errstate(all="ignore"):
        path = Path(source)
        return _from_folder(path, crs) if path.is_dir() else _from_file(path, crs)


def is_grid(source: Any) -> bool:
    """Whether the names of the files say that this is a grid, and not readings."""
    if not isinstance(source, str | PathLike):
        return isinstance(source, dict)
    path = Path(source)
    if path.is_dir():
        return (
            "line" in gis.layer_files(path)
            or not any(file.suffix.lower() in TABLE_SUFFIXES for file in path.glob("*"))
            or any(path.glob("*.[dD][sS][sS]"))
        )
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return "line" in gis.by_kind(sheet_names(path), str(path))
    return path.suffix.lower() in GRID_SUFFIXES


def _from_file(path: Path, crs: str | None) -> GridFile:
    checked_size(path, MAX_GRID_BYTES)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".dss":
        return read_opendss(path, crs)
    if suffix in (".xml", ".zip"):
        return read_cgmes([path], str(path), crs)
    if suffix in (*TABLE_SUFFIXES, ".geojson") and path in (files := gis.layer_files(path.parent)).values():
        return gis.read_layers(gis.from_files(files), str(path.parent), list(files.values()), crs)
    if suffix in WORKBOOK_SUFFIXES:
        return gis.read_layers(gis.from_workbook(path), str(path), [path], crs)
    if suffix in TABLE_SUFFIXES:
        remedy = "The grid comes before the meters. Name tables of a grid buses and lines, and give their folder"
        raise InputError(Problem(str(path), "one table is not a grid", remedy))
    document = read_json(path)
    if isinstance(document, dict) and "features" in document:
        return gis.read_layers(gis.from_geojson(document, str(path)), str(path), [path], crs)
    if isinstance(document, dict) and "is_batch" in document:
        return read_power_grid_model(document, path, crs)
    return read_pandapower(path, crs=crs, document=document)


def _from_folder(folder: Path, crs: str | None) -> GridFile:
    paths = sorted(folder.glob("*"))
    if masters := [path for path in paths if path.name.lower() == "master.dss"]:
        return read_opendss(masters[0], crs)
    files = gis.layer_files(folder)
    if not files and (profiles := [path for path in paths if path.suffix.lower() in (".xml", ".zip")]):
        return read_cgmes(profiles, str(folder), crs)
    return gis.read_layers(gis.from_files(files), str(folder), list(files.values()), crs)
