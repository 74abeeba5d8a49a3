"""What `map.js` draws of a checked grid. Buses and lines go by their row in the grid."""

from typing import Any

import numpy as np

from gridlens.grid.model import LOW_VOLTAGE_KV, Grid
from gridlens.io.connections import live_lines
from gridlens.report.positions import BRANCH_STEP, layout

_LEAST_WEIGHT = 0.1
_MOST_ALTERNATIVES = 5


class GridMap:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.bus, self.line, self.switch = (
            {name: row for row, name in enumerate(table.name)} for table in (grid.buses, grid.lines, grid.switches)
        )

    def data(self, document: dict[str, Any], explanations: dict[str, Any], *, to_scale: bool) -> dict[str, Any]:
        """`document` is the content of findings.json."""
        grid, lines, (xy, schematic) = self.grid, self.grid.lines, layout(self.grid)
        xy[grid.buses.vn_kv > LOW_VOLTAGE_KV] = np.nan
        lengths = np.hypot(*(xy[lines.from_bus] - xy[lines.to_bus]).T)
        unit = float(np.median(lengths[lengths > 0])) if (lengths > 0).any() else 1.0
        x, y = np.round(100 * (xy - np.nanmin(xy, axis=0)) / unit).T.tolist()
        checked = np.isin(lines.from_bus, [self.bus[bus["bus"]] for bus in document["buses"] if bus["checked"]])
        seen = {line["line"]: (line["reroute_visibility"], line["impedance_visibility"]) for line in document["lines"]}
        columns = (lines.name, lines.from_bus.tolist(), lines.to_bus.tolist(), live_lines(grid), checked)
        return {
            "schematic": schematic,
            "branchStep": 100 * BRANCH_STEP / unit,
            "metresPerUnit": unit / 100 if to_scale and not schematic else None,
            "buses": [[name, *map(_whole, place)] for name, *place in zip(grid.buses.name, x, y, strict=True)],
            "lines": [
                [name, one, other, "open" if not live else seen.get(name, "unchecked") if judged else "unchecked"]
                for name, one, other, live, judged in zip(*columns, strict=True)
            ],
            "couplers": np.column_stack(grid.couplers()).tolist(),
            "customers": list(zip(grid.customers.name, grid.customers.bus.tolist(), strict=True)),
            "busbars": [self.bus[bus] for area in document["areas"] for bus in area["busbars"]],
            "findings": [self._scene(finding, explanations.get(finding["id"])) for finding in document["findings"]],
            "nextMeters": [
                {"bus": self.bus[meter["bus"]], "lines": [self.line[line] for line in meter["lines"]]}
                for meter in document["next_meters"]
            ],
        }

    def switched_lines(self, finding: dict[str, Any], *, closed: bool) -> list[int]:
        """The lines of the switches to toggle that the model has in this state."""
        switches = self.grid.switches
        rows = [self.switch[name] for name in finding["repair"].get("toggle", [])]
        return [int(switches.element[r]) for r in rows if switches.closed[r] == closed and switches.kind[r] == "line"]

    def proposed(self, finding: dict[str, Any]) -> list[list[int]]:
        """The two buses of the connection that the model lacks, if the repair makes one."""
        target = finding["repair"].get("bus")
        return [] if target is None else [[self.bus[finding["buses"][0]], self.bus[target]]]

    def blamed_lines(self, finding: dict[str, Any]) -> list[int]:
        """Those that are not as the model has them. An alternative will do for a finding."""
        if finding["kind"] in ("misconnected_line", "wrong_impedance"):
            return [self.line[finding["element"]]]
        return self.switched_lines(finding, closed=True)

    def _scene(self, finding: dict[str, Any], explanation: dict[str, Any] | None) -> dict[str, Any]:
        others = finding["alternatives"][:_MOST_ALTERNATIVES]
        same = [other for other in others if (other["kind"], other["element"]) == (finding["kind"], finding["element"])]
        blamed = self.blamed_lines(finding)
        return {
            "kind": finding["kind"],
            "likely": finding["probability"] >= 0.5,
            "buses": [self.bus[bus] for bus in finding["buses"]],
            "wrong": blamed,
            "closed": self.switched_lines(finding, closed=False),
            "right": self.proposed(finding),
            "otherEnds": [ends for other in same for ends in self.proposed(finding | other)],
            "otherLines": sorted({line for other in others for line in self.blamed_lines(other)}.difference(blamed)),
            "weighedBuses": _weighed(explanation["buses"], self.bus) if explanation else [],
            "weighedLines": _weighed(explanation["lines"], self.line) if explanation else [],
        }


def _weighed(weights: dict[str, float], rows: dict[str, int]) -> list[tuple[int, float]]:
    return [(rows[name], weight) for name, weight in weights.items() if weight >= _LEAST_WEIGHT]


def _whole(value: float) -> int | None:
    return int(value) if value == value else None
