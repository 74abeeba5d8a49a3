"""What every container of a table gives, and the limits that all share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from gridlens.io.cells import Column, header_key
from gridlens.io.files import too_large

MAX_BYTES = 2**30
MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
HEADER_WITHIN_ROWS = 50
_LONG_TABLE_ROWS = 2_000_000


class Parsed(NamedTuple):
    """Of a column of text that is held as numbers, to save memory: their decimal mark, and the way back to the text."""

    decimal: str
    text: Callable[[], Column]


def row_place(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, slots=True)
class Sheet:
    """`place` says where the user finds a row. `decimal` is the mark that the container implies where the cells
    prove none. `parsed` is by the column's position.
    """

    headers: list[str]
    columns: list[Column]
    place: Callable[[int], str] = row_place
    decimal: str | None = None
    parsed: Mapping[int, Parsed] = field(default_factory=dict)


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise too_large(source, f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells")


def header_score(cells: Sequence[Any], expected: Collection[str]) -> tuple[int, int]:
    """The header is the row with most of the expected words, and then with most words."""
    keys = {header_key(cell) for cell in cells[: MAX_COLUMNS + 1] if isinstance(cell, str)}
    return len(keys.intersection(expected)), sum(key[:1].isalpha() for key in keys)


def joined(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def all_joined(columns: list[pa.ChunkedArray]) -> list[Column]:
    """Empties the list as it goes, so that only one column at a time is in memory twice."""
    whole = []
    while columns:
        whole.append(joined(columns.pop(0)))
        release_memory(len(whole[-1]))
    return whole


def release_memory(rows: int) -> None:
    """Arrow keeps what it has freed, where NumPy cannot use it. For a short table, reuse is worth more."""
    if rows > _LONG_TABLE_ROWS:
        pa.default_memory_pool().release_unused()
