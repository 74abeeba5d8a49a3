"""What `check` returns, and the files that it writes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.detect.findings import Finding
from gridlens.detect.model import Model
from gridlens.detect.survey import Survey
from gridlens.grid.area import Area
from gridlens.grid.model import LOW_VOLTAGE_KV
from gridlens.grid.readings import Readings
from gridlens.io.grids import GridFile
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.io.spreadsheet import to_csv

FORMAT = 1

_CSV_HEADERS = ("id", "kind", "element", "probability", "buses", "repair", "evidence_sd", "summary", "base_probability")


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult:
    """The findings, likeliest first, and what could and could not have been seen."""

    _grid_file: GridFile
    _readings: Readings
    _survey: Survey
    _inputs: tuple[Path, ...]
    _model: Model | None = None

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return self._survey.findings

    def __repr__(self) -> str:
        return f"<CheckResult of {self._grid_file.source}: {len(self.findings)} findings>"

    def to_dict(self) -> dict[str, Any]:
        """The content of findings.json."""
        lines, customers = self._lines(), self._grid_file.grid.customers
        shares = {
            f"{kind}_visibility": round(sum(line[f"{kind}_visibility"] for line in lines) / len(lines), 3)
            for kind in ("reroute", "impedance")
        }
        return {
            "format": FORMAT,
            "findings": [finding.to_dict() for finding in self.findings],
            "coverage": shares,
            "areas": self._areas(),
            "notes": [*self._grid_file.notes, *self._readings.notes, *self._survey.notes],
            "assigned_phases": {customers.name[edit.customer]: edit.phase for edit in self._survey.assigned},
            "buses": self._buses(),
            "lines": lines,
        }

    def save(self, folder: PathArg) -> Path:
        """Write findings.json, findings.csv, repaired.json and report.html, all or none."""
        from gridlens.report.check import check_page

        document = self.to_dict()
        rows = [
            finding | {"buses": " ".join(finding["buses"]), "repair": _in_words(finding["repair"])}
            for finding in document["findings"]
        ]
        files = {
            "findings.json": to_json(document),
            "findings.csv": to_csv(_CSV_HEADERS, ([row[header] for header in _CSV_HEADERS] for row in rows)),
            "report.html": check_page(document, self._grid_file.grid, Path(self._grid_file.source).name, self._why()),
        }
        return write_files(folder, files | self._grid_file.repaired_files(self._survey.edits), inputs=self._inputs)

    def _why(self) -> dict[str, Any]:
        """The default explanation of each finding, by its id."""
        from gridlens.explain.named import explain_findings

        if self._model is None:
            return {}
        return explain_findings(self._grid_file.grid, self._survey.verdicts, self._model.network, self.findings)

    def _buses(self) -> list[dict[str, Any]]:
        buses = self._grid_file.grid.buses
        scores = np.zeros((3, len(buses)))
        for verdict in self._survey.verdicts:
            node = verdict.evidence.area.node_of_bus
            by_node = np.stack(
                [verdict.bus_probability, verdict.gnn_probability, np.ones(len(verdict.bus_probability))]
            )
            scores[:, node >= 0] = by_node[:, node[node >= 0]]
        for finding in self.findings:
            if finding.kind == "misconnected_line" and finding.repair:
                involved = np.isin(buses.name, finding.buses)
                if finding.base_probability:
                    rescaled = scores[0, involved] * finding.probability / finding.base_probability
                    scores[0, involved] = np.minimum(rescaled, 1)
                if not scores[0, involved].all():
                    scores[0, involved] = np.maximum(scores[0, involved], finding.probability)
        low = buses.vn_kv <= LOW_VOLTAGE_KV
        return [
            {"bus": name, "probability": final, "gnn_probability": own, "checked": bool(checked)}
            for name, final, own, checked in zip(buses.name[low], *scores[:, low].round(6).tolist(), strict=True)
        ]

    def _lines(self) -> list[dict[str, Any]]:
        grid = self._grid_file.grid
        seen = np.zeros((2, len(grid.lines)))
        for verdict in self._survey.verdicts:
            branch = verdict.evidence.area.branch_of_line
            seen[:, branch >= 0] = verdict.visibility[:, branch[branch >= 0]]
        low = grid.lines.in_service & (grid.buses.vn_kv[grid.lines.from_bus] <= LOW_VOLTAGE_KV)
        return [
            {"line": name, "reroute_visibility": reroute, "impedance_visibility": impedance}
            for name, reroute, impedance in zip(grid.lines.name[low], *seen[:, low].round(3).tolist(), strict=True)
        ]

    def _areas(self) -> list[dict[str, Any]]:
        checked = [
            self._named(verdict.evidence.area)
            | {
                "checked": True,
                "meters": len(verdict.evidence.signals.meters),
                "instants": verdict.evidence.signals.steps,
                "noise_volt": float(f"{verdict.outcome.hypothesis.fit.noise_volt:.3g}"),
                "cable_scatter": round(verdict.outcome.hypothesis.scatter, 2),
            }
            for verdict in self._survey.verdicts
        ]
        return checked + [
            self._named(skip.area)
            | {"checked": False, "reason": f"{skip.reason[0].upper()}{skip.reason[1:]}. {skip.remedy}."}
            for skip in self._survey.skipped
        ]

    def _named(self, area: Area) -> dict[str, Any]:
        busbars = self._grid_file.grid.buses.name[area.bus[area.down[area.line < 0]]]
        return {"busbars": list(busbars), "buses": int(np.sum(area.node_of_bus >= 0))}


def _in_words(repair: dict[str, Any]) -> str:
    return "; ".join(f"{key} {' '.join(value) if isinstance(value, list) else value}" for key, value in repair.items())
