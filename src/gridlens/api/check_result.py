"""What `check` returns, and the files that it writes."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gridlens.api.check_coverage import area_entries, bus_entries, line_entries, next_meter_entries, readings_entry
from gridlens.api.crew_sheet import CrewSheet
from gridlens.api.display import Displayed
from gridlens.detect.consequences import Comparison, Consequence, consequences
from gridlens.detect.findings import LINE_KINDS, Finding
from gridlens.detect.model import Model
from gridlens.detect.survey import Survey
from gridlens.grid.readings import Readings
from gridlens.io.grids import GridFile
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.report.check_files import COLUMNS, finding_features, finding_rows

FORMAT = 1
SHEET = "findings.csv"

_GEOJSON = "findings.geojson"


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult(Displayed):
    """The findings, likeliest first, and what could and could not have been seen.

    `tables()` has `findings`, `buses`, `lines` and `areas`. `figures()` has `map`, and each finding's measured and
    expected voltages under its id.
    """

    _grid_file: GridFile
    _readings: Readings
    _survey: Survey
    _inputs: tuple[Path, ...]
    _sheet: CrewSheet
    _model: Model | None = None

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return self._survey.findings

    def __repr__(self) -> str:
        return f"<CheckResult of {self._grid_file.source}: {len(self.findings)} findings>"

    def to_dict(self) -> dict[str, Any]:
        """The content of findings.json."""
        grid, survey = self._grid_file.grid, self._survey
        lines, confirmed = line_entries(grid, survey), self._sheet.confirmed
        shares = {
            f"{kind}_visibility": round(sum(line[f"{kind}_visibility"] for line in lines) / len(lines), 3)
            for kind in ("reroute", "impedance")
        }
        return {
            "format": FORMAT,
            "findings": [
                finding.to_dict()
                | {"impact": deepcopy(self._consequences[finding.id].impact)}
                | {"verdict": "confirmed" if finding.id in confirmed else None}
                for finding in self.findings
            ],
            "rejected": self._sheet.rejected,
            "coverage": shares,
            "next_meters": deepcopy(self._next_meters),
            "readings": readings_entry(grid, self._readings),
            "areas": area_entries(grid, survey),
            "notes": [*self._grid_file.notes, *self._readings.notes, *survey.notes],
            "assigned_phases": {grid.customers.name[edit.customer]: edit.phase for edit in survey.assigned},
            "buses": bus_entries(grid, survey),
            "lines": lines,
        }

    def save(self, folder: PathArg) -> Path:
        """Write findings.json, findings.csv, repaired.json and report.html, all or none.

        findings.geojson comes with them where the grid's place on Earth is known; else an earlier one is removed.
        What crews wrote in an earlier findings.csv in the folder is kept.
        """
        document, grid_file = self.to_dict(), self._grid_file
        earlier = CrewSheet.read(filter(Path.is_file, [Path(folder, SHEET)]))
        files = {
            "findings.json": to_json(document),
            SHEET: earlier.overwritten(self._sheet.remarks.values()).to_csv(document["findings"], grid_file.grid),
            "report.html": self._page(),
        }
        if grid_file.plane:
            files[_GEOJSON] = to_json(finding_features(document["findings"], grid_file.grid, grid_file.plane))
        folder = write_files(folder, files | grid_file.repaired_files(self._survey.edits), inputs=self._inputs)
        stale = folder / _GEOJSON
        if not grid_file.plane and stale.is_file() and stale.resolve() not in map(Path.resolve, self._inputs):
            stale.unlink()
        return folder

    @cached_property
    def _next_meters(self) -> list[dict[str, Any]]:
        return next_meter_entries(self._grid_file.grid, self._survey)

    @cached_property
    def _consequences(self) -> dict[str, Consequence]:
        return consequences(self._grid_file.grid, self._readings, self._survey)

    @property
    def _comparisons(self) -> dict[str, Comparison]:
        return {key: found.comparison for key, found in self._consequences.items() if found.comparison}

    def _page(self) -> str:
        from gridlens.report.check import check_page

        grid, plane, title = self._grid_file.grid, self._grid_file.plane, Path(self._grid_file.source).name
        return check_page(self.to_dict(), grid, plane, title, self._why(), self._comparisons)

    def _tables(self) -> dict[str, Any]:
        document = self.to_dict()
        rows = finding_rows(document["findings"])
        findings = {column: [row[column] for row in rows] for column in COLUMNS}
        return {"findings": findings} | {name: document[name] for name in ("buses", "lines", "areas")}

    def _figures(self) -> dict[str, Any]:
        from gridlens.report.check_figures import map_figure, voltage_figure

        grid = self._grid_file.grid
        voltages = {key: voltage_figure(comparison, grid) for key, comparison in self._comparisons.items()}
        return {"map": map_figure(self.to_dict(), grid)} | voltages

    def _why(self) -> dict[str, Any]:
        """The default explanation of each finding about a line, by its id."""
        findings = [finding for finding in self.findings if finding.kind in LINE_KINDS]
        if self._model is None or not findings:
            return {}
        from gridlens.explain.named import explain_findings

        return explain_findings(self._grid_file.grid, self._survey.verdicts, self._model.network, findings)
