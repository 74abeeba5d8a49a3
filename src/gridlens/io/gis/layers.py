"""Finding the table of each kind of element: among files, sheets or GeoJSON features."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats
from gridlens.io.cells import as_name, header_key
from gridlens.io.draft import number
from gridlens.io.files import read_json
from gridlens.io.gis.columns import HEADERS
from gridlens.io.sheets import TABLE_SUFFIXES, Sheet, check_shape, sheet_names
from gridlens.io.table import Table, read_table
from gridlens.io.wording import listing

_NAMES = {
    "bus": ("buses", "busses", "bus", "nodes", "node"),
    "line": ("lines", "line", "cables", "cable", "branches"),
    "transformer": ("transformers", "transformer", "trafos", "trafo"),
    "customer": ("loads", "load", "customers", "customer"),
    "switch": ("switches", "switch"),
    "source": ("sources", "source"),
    "line_type": ("line_types", "cable_types", "linetypes"),
}
_KIND_OF = {name: kind for kind, names in _NAMES.items() for name in names}
_BY_SHAPE = {"Point": "bus", "LineString": "line", "MultiLineString": "line"}


@dataclass(frozen=True, slots=True)
class Layer:
    """`shapes` has the vertices of each row, where the file has geometry."""

    table: Table
    shapes: list[Floats] = field(default_factory=list)
    crs: str | None = None


def layer_files(folder: Path) -> dict[str, Path]:
    files = [path for path in sorted(folder.glob("*")) if path.suffix.lower() in (*TABLE_SUFFIXES, ".geojson", ".json")]
    return {kind: folder / name for kind, name in by_kind((path.name for path in files), str(folder)).items()}


def from_files(files: Mapping[str, Path]) -> dict[str, Layer]:
    layers: dict[str, Layer] = {}
    for kind, path in files.items():
        if path.suffix.lower().endswith("json"):
            layers |= from_geojson(read_json(path), str(path), kind)
        else:
            layers[kind] = Layer(read_table(path, expect=HEADERS, allow_empty=True))
    return layers


def from_workbook(path: Path) -> dict[str, Layer]:
    sheets = by_kind(sheet_names(path), str(path))
    return {
        kind: Layer(read_table(path, expect=HEADERS, sheet=name, allow_empty=True)) for kind, name in sheets.items()
    }


def from_geojson(document: Any, source: str, kind: str | None = None) -> dict[str, Layer]:
    """With no `kind`, a feature's is its property `layer`. Failing that, points are buses and lines are lines."""
    found: dict[str, list[tuple[int, dict[str, Any], Floats]]] = defaultdict(list)
    try:
        crs = as_name(((document.get("crs") or {}).get("properties") or {}).get("name")) or None
        for index, feature in enumerate(document["features"], 1):
            cells = {header_key(key): value for key, value in (feature.get("properties") or {}).items()}
            geometry = feature.get("geometry") or {"type": None, "coordinates": []}
            points = geometry["coordinates"]
            points = {"Point": [points], "LineString": points, "MultiPoint": points}.get(geometry["type"], [])
            if geometry["type"] == "MultiLineString":
                points = [point for part in geometry["coordinates"] for point in part]
            own = kind or _KIND_OF.get(header_key(as_name(cells.get("layer"))), _BY_SHAPE.get(geometry["type"]))
            shape = np.array([[number(point[0]), number(point[1])] for point in points]).reshape(-1, 2)
            if own:
                found[own].append((index, {"fid": feature.get("id", index), **cells}, shape))
    except (TypeError, LookupError, AttributeError) as error:
        raise InputError(
            Problem(source, "this is not a GeoJSON FeatureCollection, or it is damaged", "Export it again")
        ) from error
    return {own: _layer(source, features, crs) for own, features in found.items()}


def _layer(source: str, features: list[tuple[int, dict[str, Any], Floats]], crs: str | None) -> Layer:
    headers = list(dict.fromkeys(header for _, cells, _ in features for header in cells))
    check_shape(source, len(features), len(headers))
    columns: list[Any] = [[cells.get(header) for _, cells, _ in features] for header in headers]
    columns.append([index for index, _, _ in features])  # So that no row is dropped as empty.
    sheet = Sheet([*headers, ""], columns, lambda row: f"feature {features[row][0]}", ".")
    return Layer(Table(source, sheet, None), [shape for _, _, shape in features], crs)


def by_kind(names: Iterable[str], source: str) -> dict[str, str]:
    found = defaultdict(list)
    for name in names:
        if kind := _KIND_OF.get(header_key(name.partition(".")[0])):
            found[kind].append(name)
    for kind, rivals in found.items():
        if len(rivals) > 1:
            raise InputError(Problem(source, f"{listing(rivals)} are each a {kind} table", "Keep one of them"))
    return {kind: rivals[0] for kind, rivals in found.items()}
