"""findings.csv as crews use it: what they wrote there goes into the next check, and outlives it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gridlens.detect.findings import LINE_KINDS, finding_id
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Grid
from gridlens.io.spreadsheet import to_csv
from gridlens.io.table import TableSource
from gridlens.io.verdicts import read_remarks
from gridlens.report.check_files import COLUMNS, finding_rows


@dataclass(frozen=True)
class CrewSheet:
    """The rows that crews wrote in, by the finding's id."""

    remarks: dict[str, dict[str, Any]]

    @classmethod
    def read(cls, sources: Iterable[TableSource]) -> Self:
        """Where several sheets speak of one finding, the later one's cells count."""
        return cls({}).overwritten(read_remarks(sources, COLUMNS))

    def overwritten(self, remarks: Iterable[dict[str, Any]]) -> Self:
        merged = dict(self.remarks)
        for remark in remarks:
            # A spreadsheet takes an id such as 12e3456789 for a number, and changes it.
            intact = re.fullmatch("[0-9a-f]{10}", key := remark.get("id", ""))
            key = key if intact else finding_id(remark["kind"], remark["element"].removeprefix("'"))
            filled = {name: cell for name, cell in remark.items() if cell not in (None, "") and cell == cell}
            merged[key] = merged.get(key, {"kind": "", "element": ""}) | filled | {"id": key}
        return type(self)(merged)

    @property
    def confirmed(self) -> dict[str, bool]:
        return {key: remark["verdict"] == "confirmed" for key, remark in self.remarks.items() if "verdict" in remark}

    @property
    def rejected(self) -> list[dict[str, Any]]:
        rows = (self.remarks[key] for key, right in self.confirmed.items() if not right)
        return [{name: row[name] for name in ("id", "kind", "element")} for row in rows]

    def require_about(self, grid: Grid) -> None:
        """Other grids use the same names, and a rejection must not hide an error in one of them."""
        problems = []
        for row in (self.remarks[entry["id"]] for entry in self.rejected):
            if (now := _on_record(grid, row)) and (then := row.get("on_record", now)) != now:
                message = f"line {row['element']} was rejected as it ran {then}, but here it runs {now}"
                remedy = "If that was another grid, choose another output folder; else clear the verdict"
                problems.append(Problem("the crews' verdicts", message, remedy))
        if problems:
            raise InputError(*problems)

    def to_csv(self, findings: list[dict[str, Any]], grid: Grid) -> str:
        """The findings with the crews' cells, then the rows of theirs whose finding was not raised this time."""
        own = list(dict.fromkeys(name for row in self.remarks.values() for name in row if name not in COLUMNS))
        left = dict(self.remarks)
        rows = []
        for row in finding_rows(findings):
            remark = left.pop(row["id"], {})
            row["on_record"] = _on_record(grid, row)
            rows.append(row | {name: remark.get(name) for name in ("verdict", "comment", *own)})
        return to_csv(
            [*COLUMNS, *own], ([row.get(name) for name in (*COLUMNS, *own)] for row in [*rows, *left.values()])
        )


def _on_record(grid: Grid, row: dict[str, Any]) -> str | None:
    lines = grid.lines
    for line in np.flatnonzero(lines.name == row["element"]) if row["kind"] in LINE_KINDS else ():
        one, other = sorted(grid.buses.name[[lines.from_bus[line], lines.to_bus[line]]])
        return f"from {one} to {other}, {1000 * lines.length_km[line]:.0f} m"
    return None
