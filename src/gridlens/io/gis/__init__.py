"""Plain tables of buses, lines and other elements, as a GIS exports them."""

from gridlens.io.gis.layers import by_kind, from_files, from_geojson, from_workbook, layer_files
from gridlens.io.gis.read import read_layers

__all__ = ["by_kind", "from_files", "from_geojson", "from_workbook", "layer_files", "read_layers"]
