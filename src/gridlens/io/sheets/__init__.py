"""The containers that a table comes in. Each gives headers and raw columns, and can say where a row is."""

from collections.abc import Collection
from pathlib import Path

from gridlens.errors import InputError, Problem
from gridlens.io.sheets.delimited import read_delimited
from gridlens.io.sheets.frame import from_frame
from gridlens.io.sheets.sheet import Sheet, check_shape, release_memory
from gridlens.io.sheets.workbook import read_xlsx, sheet_names

__all__ = [
    "TABLE_SUFFIXES",
    "WORKBOOK_SUFFIXES",
    "Sheet",
    "check_shape",
    "from_frame",
    "read_sheet",
    "release_memory",
    "sheet_names",
]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *_PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
_OTHER_FORMATS = frozenset({".xls", ".xlsb", ".ods", ".zip", ".json", ".pdf", ".pkl", ".pickle", ".h5", ".feather"})


def read_sheet(path: Path, expected: Collection[str], title: str | None) -> Sheet:
    """`expected` are the keys of headers that it may have, and `title` is that of a workbook's sheet."""
    suffix = path.suffix.lower()
    if suffix in _PARQUET_SUFFIXES:
        from gridlens.io.sheets.parquet import read_parquet

        return read_parquet(path)
    if suffix in WORKBOOK_SUFFIXES:
        return read_xlsx(path, expected, title)
    if suffix in _OTHER_FORMATS:
        raise InputError(Problem(str(path), f"tables are not read from {suffix} files", "Give CSV, Parquet or xlsx"))
    return read_delimited(path, expected)
