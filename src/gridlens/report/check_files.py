"""The findings for other programs: as rows for a spreadsheet, and as features for a GIS."""

from typing import Any

import numpy as np

from gridlens.grid.model import Grid
from gridlens.io.coordinates import Plane
from gridlens.report.check_map import GridMap

COLUMNS = (
    *("id", "kind", "element", "probability", "buses", "repair", "evidence_sd", "summary", "base_probability"),
    *("voltage_error_volt", "loading_element", "loading_modelled_a", "loading_repaired_a"),
    *("loading_modelled_percent", "loading_repaired_percent", "hidden_violations", "since", "on_record"),
    *("verdict", "comment"),
)
_MOST_NAMED = 5


def finding_rows(findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each with all `COLUMNS`; None where it has nothing to say."""
    rows = []
    for finding in findings:
        row = finding | {"buses": " ".join(finding.get("buses", [])), "repair": _in_words(finding.get("repair", {}))}
        if impact := finding.get("impact"):
            loading, hidden = impact["loading"], impact["hidden_violations"]
            named = [f"{violation['kind']} {violation['element']}" for violation in hidden[:_MOST_NAMED]]
            row["hidden_violations"] = "; ".join(
                named + [f"{len(hidden) - len(named)} more"] * (len(hidden) > len(named))
            )
            row |= {"voltage_error_volt": impact["voltage"]["error_volt"], "loading_element": loading["element"]}
            for unit in ("a", "percent"):
                row |= {f"loading_{side}_{unit}": value for side, value in (loading[f"peak_{unit}"] or {}).items()}
        rows.append({column: row.get(column) for column in COLUMNS})
    return rows


def finding_features(findings: list[dict[str, Any]], grid: Grid, plane: Plane) -> dict[str, Any]:
    """GeoJSON: a point for each finding, and a straight line for each connection as modelled and as proposed."""
    grid_map, lines, features = GridMap(grid), grid.lines, []

    def ends(rows: list[int]) -> list[list[int]]:
        return np.column_stack([lines.from_bus[rows], lines.to_bus[rows]]).tolist()

    for finding, row in zip(findings, finding_rows(findings), strict=True):
        place = lon_lat(grid, plane, grid_map.bus[finding["buses"][0]])
        shapes = [("finding", place and {"type": "Point", "coordinates": place})]
        proposed = grid_map.proposed(finding) + ends(grid_map.switched_lines(finding, closed=False))
        for role, pairs in (("modelled", ends(grid_map.blamed_lines(finding))), ("proposed", proposed)):
            places = [[lon_lat(grid, plane, bus) for bus in pair] for pair in pairs]
            shapes += [(role, {"type": "LineString", "coordinates": pair}) for pair in places if all(pair)]
        features += [
            {"type": "Feature", "geometry": shape, "properties": {"role": role} | row} for role, shape in shapes
        ]
    return {"type": "FeatureCollection", "format": 1, "features": features}


def lon_lat(grid: Grid, plane: Plane | None, bus: int) -> list[float] | None:
    """None where it is not known."""
    if plane is None or np.isnan(grid.buses.x_m[bus] + grid.buses.y_m[bus]):
        return None
    return [round(float(degrees), 7) for degrees in plane.lon_lat(grid.buses.x_m[bus], grid.buses.y_m[bus])]


def _in_words(repair: dict[str, Any]) -> str:
    return "; ".join(f"{key} {' '.join(value) if isinstance(value, list) else value}" for key, value in repair.items())
