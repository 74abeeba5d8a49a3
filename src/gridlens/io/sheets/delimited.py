"""CSV and its kin, read in blocks, so that the text of a large file is never in memory as a whole."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from gridlens.errors import InputError, Problem
from gridlens.io.cells import SEPARATORS, CellError
from gridlens.io.files import damaged, utf8_blocks
from gridlens.io.numbers import decimal_marks, parse_numbers, plain_numbers
from gridlens.io.sheets.sheet import (
    HEADER_WITHIN_ROWS,
    MAX_BYTES,
    Parsed,
    Sheet,
    all_joined,
    check_shape,
    header_score,
    joined,
)

_BLANK = SEPARATORS + ' \xa0"`\r\n\x1a'
_SNIFFED_CHARACTERS = 2000
_MOST_LINES_IN_A_ROW = 200
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")


def read_delimited(path: Path, expected: Collection[str]) -> Sheet:
    """Columns that prove a decimal mark become numbers block by block. The others hold each distinct cell once."""
    blocks = utf8_blocks(path, MAX_BYTES)
    first = next(blocks, b"")
    file = _File(path, first, expected)
    pieces: list[list[pa.Array]] = [[] for _ in file.headers]
    marks: dict[int, str] | None = None
    given_up = set()
    for block in file.cells(chain([first], blocks)):
        if marks is None:
            marks = {i: found.pop() for i, cells in enumerate(block) if len(found := decimal_marks(cells)) == 1}
        for i, cells in enumerate(block):
            if i in marks and (numbers := _numbers(cells, marks[i])) is not None:
                pieces[i].append(numbers)
                continue
            if marks.pop(i, None) and pieces[i]:
                given_up.add(i)
            if i not in given_up:
                pieces[i].append(cells.dictionary_encode())
    columns = all_joined([pa.chunked_array(pieces.pop(0) or [[]]) for _ in file.headers])
    columns = [file.text(i) if i in given_up else column for i, column in enumerate(columns)]
    parsed = {i: Parsed(mark, partial(file.text, i)) for i, mark in (marks or {}).items()}
    return Sheet(file.headers, columns, file.place, "." if file.separator == "," else None, parsed)


def _numbers(cells: pa.Array, decimal: str) -> pa.Array | None:
    values = plain_numbers(cells, decimal)
    if values is None and decimal_marks(cells) <= {decimal}:
        with suppress(CellError):
            values = parse_numbers(cells, decimal)
    if values is None:
        return None
    return pa.array(values, mask=cells.is_null().to_numpy(zero_copy_only=False) if cells.null_count else None)


class _File:
    """Knows where the header is and what separates cells. What is seldom needed is read from the file again."""

    def __init__(self, path: Path, first_block: bytes, expected: Collection[str]) -> None:
        raw = [line[0] for line in islice(_LINE.finditer(first_block, 0, 2**21), HEADER_WITHIN_ROWS)]
        head = [line.decode(errors="ignore") for line in raw]
        top = max(range(len(head)), key=lambda i: header_score(re.split(f"[{SEPARATORS}]", head[i]), expected))
        sample = [line.strip("\r\n") for line in head[top:] if line.strip(_BLANK)][:2]
        if sum(map(len, sample)) > _SNIFFED_CHARACTERS or any(line.count('"') % 2 for line in sample[1:]):
            sample = [sample[0][:_SNIFFED_CHARACTERS]]
        try:
            self.separator = csv.Sniffer().sniff("\n".join(sample), SEPARATORS).delimiter
            self.headers = next(csv.reader([head[top]], delimiter=self.separator, skipinitialspace=True))
        except csv.Error:
            message = "no comma, semicolon or tab splits the header and the row below it into the same number of cells"
            remedy = "Export it again as CSV; numbers with decimal commas need semicolons between them"
            raise InputError(Problem(str(path), message, remedy, f"line {top + 1}")) from None
        check_shape(str(path), 0, len(self.headers))
        self._path, self._head_lines, self._head_bytes = path, top + 1, sum(map(len, raw[: top + 1]))
        self._rows_by_block: list[int] = []

    def cells(self, blocks: Iterator[bytes]) -> Iterator[list[pa.Array]]:
        """The columns of each block of rows."""
        for index, body in enumerate(_whole_rows(blocks, self._head_bytes)):
            table = self._split(body, index)
            self._rows_by_block.append(table.num_rows)
            check_shape(str(self._path), sum(self._rows_by_block), len(self.headers))
            # Arrow closes an open quotation mark at the end, which would swallow every row below it.
            if table.num_rows and "\n" in (table.columns[-1][-1].as_py() or "") and body.count(b'"') % 2:
                raise self._open_quote(self.place(sum(self._rows_by_block) - 1))
            if table.num_rows:
                yield [joined(column) for column in table.columns]

    def text(self, column: int) -> pa.Array:
        pieces = [joined(self._split(body, i)[column]).dictionary_encode() for i, body in enumerate(self._bodies())]
        if sum(map(len, pieces)) < (rows := sum(self._rows_by_block)):
            raise InputError(Problem(str(self._path), "the file changed while it was read", "Try again"))
        return joined(pa.chunked_array(pieces))[:rows]

    def place(self, row: int) -> str:
        block = 0
        while block < len(self._rows_by_block) - 1 and row >= self._rows_by_block[block]:
            row, block = row - self._rows_by_block[block], block + 1
        lines = (line for line, cells in self._records(block) if len(cells) == len(self.headers))
        return f"line {next(islice(lines, row, None), '?')}"

    def _bodies(self) -> Iterator[bytes]:
        return _whole_rows(utf8_blocks(self._path, MAX_BYTES), self._head_bytes)

    def _records(self, block: int) -> Iterator[tuple[int, list[str]]]:
        """The rows of one block, each with the number of its first line."""
        bodies = self._bodies()
        line = first = self._head_lines + 1 + sum(len(body.splitlines()) for body in islice(bodies, block))
        reader = csv.reader(io.StringIO(next(bodies, b"").decode(), newline=""), delimiter=self.separator)
        try:
            for cells in reader:
                yield line, cells
                line = first + reader.line_num
        except csv.Error:
            raise self._open_quote(f"line {line}") from None

    def _split(self, body: bytes, block: int) -> pa.Table:
        names = [str(i) for i in range(len(self.headers))]
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(body),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(body) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    invalid_row_handler=lambda row: "error" if row.text.strip(_BLANK) else "skip",
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=["", " "],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowException as error:
            for line, cells in self._records(block):
                if len(cells) != len(names) and "".join(cells).strip(_BLANK):
                    message = f"the header has {len(names)} cells, but this row has {len(cells)}"
                    remedy = "Complete or remove the row; if it is the last, the file may have been cut off"
                    raise InputError(Problem(str(self._path), message, remedy, f"line {line}")) from error
            raise damaged(str(self._path), "CSV", error) from error

    def _open_quote(self, place: str) -> InputError:
        return InputError(Problem(str(self._path), "a quotation mark is never closed", "Close or remove it", place))


def _whole_rows(blocks: Iterator[bytes], skipped: int) -> Iterator[bytes]:
    """The same bytes without the first few, cut anew between rows."""
    rest = b""
    for block in blocks:
        block = rest + block
        end = _end_of_rows(block, skipped)
        if end > skipped:
            yield block[skipped:end]
        rest, skipped = block[max(end, skipped) :], 0
    if rest:
        yield rest


def _end_of_rows(block: bytes, start: int) -> int:
    """After the last line break outside quotation marks. If a stray mark hides them all, after the very last."""
    line_break = b"\n" if b"\n" in block else b"\r"
    end = last = block.rfind(line_break) + 1
    quotes = block.count(b'"', start, end) if b'"' in block else 0
    for _ in range(_MOST_LINES_IN_A_ROW):
        if quotes % 2 == 0:
            return end
        earlier = max(block.rfind(line_break, 0, end - 1) + 1, start)
        end, quotes = earlier, quotes - block.count(b'"', earlier, end)
    return last
