"""The containers that a table comes in. Each gives headers and raw columns, and can say where a row is."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from gridlens.errors import InputError, Problem
from gridlens.io.cells import Column, as_name, header_key
from gridlens.io.files import checked_size, damaged, read_text, too_large

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq", ".xlsx", ".xlsm")
MAX_BYTES = 2**30
MAX_XLSX_BYTES = 2**28
MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
HEADER_WITHIN_ROWS = 50

_SEPARATORS = ",;\t|"
_BLANK = _SEPARATORS + ' \xa0"`\r\n\x1a'
_SNIFFED_CHARACTERS = 2000
_TEXT_TYPES = (pa.string(), pa.large_string())
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")


@dataclass(frozen=True, slots=True)
class Sheet:
    """`decimal` is the mark that the container implies where the cells prove none."""

    headers: list[str]
    columns: list[Column]
    place: Callable[[int], str]
    decimal: str | None = None


def read_delimited(path: Path, expected: Collection[str]) -> Sheet:
    text = read_text(path, MAX_BYTES)
    head = [line[0] for line in islice(_LINE.finditer(text, 0, 2**21), HEADER_WITHIN_ROWS)]
    top = max(range(len(head)), key=lambda i: _header_score(re.split(f"[{_SEPARATORS}]", head[i]), expected))
    sample = [line.strip("\r\n") for line in head[top:] if line.strip(_BLANK)][:2]
    if sum(map(len, sample)) > _SNIFFED_CHARACTERS:
        sample = [sample[0][:_SNIFFED_CHARACTERS]]
    try:
        separator = csv.Sniffer().sniff("\n".join(sample), _SEPARATORS).delimiter
        headers = next(csv.reader([head[top]], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        message = "no comma, semicolon or tab splits the header and the row below it into the same number of cells"
        remedy = "Export it again as CSV; numbers with decimal commas need semicolons between them"
        raise InputError(Problem(str(path), message, remedy, f"line {top + 1}")) from None
    check_shape(str(path), 0, len(headers))
    body = text[sum(map(len, head[: top + 1])) :].encode()

    def records() -> Iterator[tuple[int, list[str]]]:
        """Line numbers are only needed for messages, so they are counted only then."""
        reader = csv.reader(io.StringIO(body.decode(), newline=""), delimiter=separator)
        line = top + 2
        try:
            for cells in reader:
                yield line, cells
                line = top + 2 + reader.line_num
        except csv.Error:
            raise _open_quote(path, f"line {line}") from None

    def place(row: int) -> str:
        lines = (line for line, cells in records() if len(cells) == len(headers))
        return f"line {next(islice(lines, row, None), '?')}"

    names = [str(i) for i in range(len(headers))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=min(len(body) + 1, MAX_BYTES)),
            pyarrow.csv.ParseOptions(
                delimiter=separator, invalid_row_handler=lambda row: "error" if row.text.strip(_BLANK) else "skip"
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["", " "],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowException as error:
        for line, cells in records():
            if len(cells) != len(headers) and "".join(cells).strip(_BLANK):
                message = f"the header has {len(headers)} cells, but this row has {len(cells)}"
                remedy = "Complete or remove the row; if it is the last, the file may have been cut off"
                raise InputError(Problem(str(path), message, remedy, f"line {line}")) from error
        raise damaged(str(path), "CSV", error) from error
    # Arrow closes an open quotation mark at the end of the file, which would swallow every row below it.
    if table.num_rows and "\n" in (table.columns[-1][-1].as_py() or "") and body.count(b'"') % 2:
        raise _open_quote(path, place(table.num_rows - 1))
    return Sheet(headers, [_joined(column) for column in table.columns], place, "." if separator == "," else None)


def read_parquet(path: Path) -> Sheet:
    checked_size(path, MAX_BYTES)
    try:
        with pa.OSFile(str(path)) as file:
            metadata = pyarrow.parquet.read_metadata(file)
            check_shape(str(path), metadata.num_rows, metadata.num_columns)
            if sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)) > 4 * MAX_BYTES:
                raise too_large(str(path), f"{4 * MAX_BYTES >> 20} MiB once unpacked")
            text = [field.name for field in metadata.schema.to_arrow_schema() if field.type in _TEXT_TYPES]
            table = pyarrow.parquet.ParquetFile(file, metadata=metadata, read_dictionary=text).read(use_threads=False)
        table.validate(full=True)
        # pandas stores an index that has no name under this one.
        headers = [
            "time" if field.name == "__index_level_0__" and pa.types.is_timestamp(field.type) else field.name
            for field in table.schema
        ]
        return Sheet(headers, [_joined(column) for column in table.columns], _row_place)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise damaged(str(path), "Parquet", error) from error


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
            scores = [_header_score(row, expected) for row in head] or [(0, 0)]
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


def from_frame(frame: Any, source: str) -> Sheet:
    """The columns of a DataFrame, and the levels of its index that have a name or hold times."""
    check_shape(source, *frame.shape)
    named = [(str(header), column) for header, column in frame.items()]
    taken = {header_key(header) for header, _ in named}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        header = str(name) if name is not None else "time" if values.dtype.kind == "M" else ""
        if header and header_key(header) not in taken:
            named.append((header, values.to_series()))
    return Sheet([header for header, _ in named], [_from_series(column) for _, column in named], _row_place)


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise too_large(source, f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells")


def _open_quote(path: Path, place: str) -> InputError:
    return InputError(Problem(str(path), "a quotation mark is never closed", "Close or remove it", place))


def _header_score(cells: Sequence[Any], expected: Collection[str]) -> tuple[int, int]:
    """The header is the row with most of the expected words, and then with most words."""
    keys = {header_key(cell) for cell in cells[: MAX_COLUMNS + 1] if isinstance(cell, str)}
    return len(keys.intersection(expected)), sum(key[:1].isalpha() for key in keys)


def _from_series(series: Any) -> Column:
    if series.dtype == object and len(series) and not isinstance(series.iloc[0], str):
        # Arrow would give all cells the first one's type and time zone.
        return series.where(series.notna(), None).tolist()
    try:
        return _joined(pa.array(series, from_pandas=True))
    except (pa.ArrowException, TypeError, OverflowError):
        return series.astype(object).where(series.notna(), None).tolist()


def _joined(column: pa.Array | pa.ChunkedArray) -> Column:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def _row_place(row: int) -> str:
    return f"row {row + 1}"
