"""The traces from which every picture of a grid is made. Buses and lines go by name."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gridlens.grid.model import Floats, Grid
from gridlens.report.positions import BRANCH_STEP, layout

Trace = dict[str, Any]


class GridDrawing:
    def __init__(self, grid: Grid) -> None:
        self.grid, (self.xy, self.schematic) = grid, layout(grid)
        self._bus_row = {name: row for row, name in enumerate(grid.buses.name)}
        ends = zip(grid.buses.name[grid.lines.from_bus], grid.buses.name[grid.lines.to_bus], strict=True)
        self._ends = dict(zip(grid.lines.name, ends, strict=True))

    def places(self, buses: Iterable[str]) -> Floats:
        return self.xy[[self._bus_row[bus] for bus in buses]]

    def ends(self, lines: Iterable[str]) -> list[tuple[str, str]]:
        """Names that are not those of lines are passed over."""
        return [self._ends[line] for line in lines if line in self._ends]

    def segments(self, name: str, ends: Sequence[Sequence[str]], **style: Any) -> Trace:
        points: Floats = np.full((len(ends), 3, 2), np.nan)
        points[:, :2] = self.places(bus for pair in ends for bus in pair).reshape(-1, 2, 2)
        if self.schematic:
            left = points[np.arange(len(ends)), np.argmin(points[:, :2, 0], axis=1)]
            corner = np.column_stack([left[:, 0], points[:, :2, 1].sum(axis=1) - left[:, 1]])
            branches = np.isclose(np.ptp(points[:, :2, 0], axis=1), BRANCH_STEP)
            points = np.insert(points, 1, np.where(branches[:, None], corner, points[:, 0]), axis=1)
        x, y = points.reshape(-1, 2).T
        return {"name": name, "x": x, "y": y, "mode": "lines", "line": style, "hoverinfo": "skip"}

    def markers(self, name: str, buses: Sequence[str], **trace: Any) -> Trace:
        x, y = self.places(buses).T
        return {"name": name, "x": x, "y": y, "mode": "markers", "hoverinfo": "text", "hovertext": list(buses)} | trace


def plan(traces: Iterable[Trace], corners: Floats | None = None) -> dict[str, Any]:
    """A figure at equal scales and with no axes, which opens on the rectangle between two `corners` if given."""
    axes: list[dict[str, Any]] = [{"visible": False}, {"visible": False, "scaleanchor": "x"}]
    if corners is not None:
        axes = [axis | {"range": span} for axis, span in zip(axes, corners.T, strict=True)]
    return {"data": [trace for trace in traces if len(trace["x"])], "layout": {"xaxis": axes[0], "yaxis": axes[1]}}
