"""The report of `check`: the verdict, the grid with its findings and blind spots, and a work order for each."""

from typing import Any

import numpy as np

from gridlens.detect.consequences import Comparison
from gridlens.grid.model import Grid
from gridlens.io.coordinates import Plane
from gridlens.report import palette
from gridlens.report.chart import Curve, chart, legend
from gridlens.report.check_files import lon_lat
from gridlens.report.check_map import GridMap
from gridlens.report.page import render


def check_page(
    document: dict[str, Any],
    grid: Grid,
    plane: Plane | None,
    title: str,
    explanations: dict[str, Any],
    comparisons: dict[str, Comparison],
) -> str:
    """`document` is the content of findings.json. `explanations`, as in explanations.json, go by the finding's id."""
    grid_map = GridMap(grid)
    findings = [
        finding
        | {
            "on_record": _on_record(grid, finding),
            "place": lon_lat(grid, plane, grid_map.bus[finding["buses"][0]]),
            "explanation": explanations.get(finding["id"]),
            "evidence": _evidence(grid, comparisons[finding["id"]]) if finding["id"] in comparisons else None,
        }
        for finding in document["findings"]
    ]
    drawing = grid_map.data(document, explanations, to_scale=plane is not None)
    context: dict[str, Any] = document | {"findings": findings}
    return render("check.html", name=title, drawing=drawing, **context)


def voltage_curves(comparison: Comparison) -> list[Curve]:
    """Measured first, then as many of the expected ones as there are."""
    curves = (
        ("Measured", comparison.measured_volt, palette.GREY, False, 3.5),
        ("Expected by the model", comparison.modelled_volt, palette.BAD, True, 1.5),
        ("Expected after the repair", comparison.repaired_volt, palette.BLUE, False, 1.3),
    )
    return [Curve(name, volt, *style) for name, volt, *style in curves if volt is not None]  # type: ignore[arg-type]


def _evidence(grid: Grid, comparison: Comparison) -> dict[str, Any]:
    names, curves = grid.buses.name[comparison.buses], voltage_curves(comparison)
    x = names if comparison.by_bus else comparison.time
    gaps = [
        Curve(curve.name, gap, curve.colour, curve.dashed)
        for curve, gap in zip(curves[1:], comparison.gaps_volt, strict=True)
    ]
    return {
        "buses": list(dict.fromkeys(names)),
        "by_bus": comparison.by_bus,
        "start": np.datetime_as_string(comparison.time[0], "m"),
        "offset_counts": comparison.offset_counts,
        "misfits_volt": comparison.misfits_volt,
        "legend": legend(curves, dots=comparison.by_bus),
        "voltages": chart(x, curves, label="Measured and expected voltage", unit="V"),
        "gaps": chart(x, gaps, label="Measured less expected voltage", unit="V", height=110) if gaps else None,
    }


def _on_record(grid: Grid, finding: dict[str, Any]) -> dict[str, Any]:
    """What the model says of the finding's element."""
    name, lines = finding["element"], grid.lines
    match finding["kind"]:
        case "misconnected_line" | "wrong_impedance":
            row = np.argmax(lines.name == name)
            return {"length_m": 1000 * lines.length_km[row], "r_ohm": lines.length_km[row] * lines.r_ohm_per_km[row]}
        case "switch_state":
            rows = [np.argmax(grid.switches.name == switch) for switch in finding["repair"]["toggle"]]
            columns = grid.switches.name, grid.buses.name[grid.switches.bus], grid.switches.closed
            return {"switches": list(zip(*(column[rows] for column in columns), strict=True))}
        case "wrong_phase":
            return {"phase": grid.customers.phases[np.argmax(grid.customers.name == name)]}
        case "transformer_tap":
            return {"tap_pos": grid.transformers.tap_pos[np.argmax(grid.transformers.name == name)]}
    return {}
