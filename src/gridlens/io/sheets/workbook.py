"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from gridlens.errors import InputError, Problem
from gridlens.io.cells import as_name
from gridlens.io.files import checked_size, damaged, too_large
from gridlens.io.sheets.sheet import HEADER_WITHIN_ROWS, Sheet, check_shape, header_score

MAX_XLSX_BYTES = 2**28


@contextmanager
def _worksheets(path: Path) -> Iterator[list[Any]]:
    from openpyxl import load_workbook

    checked_size(path, MAX_XLSX_BYTES)
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_XLSX_BYTES:
                raise too_large(str(path), f"{MAX_XLSX_BYTES >> 20} MiB once unpacked")
            yield load_workbook(file, read_only=True, data_only=True).worksheets
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file.
        raise damaged(str(path), "an Excel workbook", error) from error


def sheet_names(path: Path) -> list[str]:
    with _worksheets(path) as sheets:
        return [sheet.title for sheet in sheets]


def read_xlsx(path: Path, expected: Collection[str], title: str | None) -> Sheet:
    """The sheet of this title, or else the one whose header fits best. Formulas give the value that was last saved."""
    with _worksheets(path) as sheets:
        found = []
        for sheet in [sheet for sheet in sheets if title in (None, sheet.title)]:
            sheet.reset_dimensions()
            head = islice(sheet.iter_rows(values_only=True), HEADER_WITHIN_ROWS)
            scores = [header_score(row, expected) for row in head] or [(0, 0)]
            found.append((max(scores), scores.index(max(scores)), sheet))
        best, top, sheet = max(found, key=lambda entry: entry[0])
        if best[0] and len(rivals := [entry[2].title for entry in found if entry[0] == best]) > 1:
            message = f"the sheets {rivals[0]!r} and {rivals[1]!r} both hold such a table"
            raise InputError(Problem(str(path), message, "Put all rows on one sheet"))
        rows = []
        for row in sheet.iter_rows(min_row=top + 1, values_only=True):
            rows.append(row)
            check_shape(str(path), len(rows), len(row))
    columns = list(zip_longest(*rows))
    return Sheet(
        [as_name(column[0]) for column in columns],
        [list(column[1:]) for column in columns],
        lambda row: f"sheet {sheet.title!r}, row {top + 2 + row}",
    )
