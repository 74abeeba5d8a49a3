"""A column of raw cells, and the names in it."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Column: TypeAlias = pa.Array | list[Any]
"""A list holds cells of mixed types, as a spreadsheet has them."""

Codes: TypeAlias = NDArray[np.signedinteger[Any]]
"""For each row, a position in a short list. They are 32 bits wide, as a long table has several of them."""

SEPARATORS = ",;\t|"

_PHASES = {
    "ABC": ("", "abc", "abcn", "l1l2l3", "l123", "123", "rst", "total", "sum", "all"),
    "A": ("a", "an", "l1", "1", "r"),
    "B": ("b", "bn", "l2", "2", "s"),
    "C": ("c", "cn", "l3", "3", "t"),
}
_PHASE_OF = {name: phase for phase, names in _PHASES.items() for name in names}


class CellError(Exception):
    """A cell that cannot be read. The table that it came from adds the file and the line."""

    def __init__(self, row: int, message: str, remedy: str) -> None:
        super().__init__(message)
        self.row, self.message, self.remedy = row, message, remedy


def header_key(header: str) -> str:
    """What is left of a header without its letter case, spacing and brackets.

    >>> header_key(" P [kW] ")
    'p_kw'
    """
    return re.sub(r"[\s_()\[\]\"]+", "_", unicodedata.normalize("NFKC", header).casefold()).strip("_")


def folded(name: str) -> str:
    """What is left of a name without its letter case, whichever way its accents are stored.

    >>> folded("Su\\u0308d") == folded("S\\u00dcD")
    True
    """
    return unicodedata.normalize("NFC", name.casefold())


def phase_of(cell: str) -> str | None:
    """A, B or C; ABC for all three or an empty cell; and None for anything else."""
    return _PHASE_OF.get(cell.lower().replace(" ", ""))


def is_text(column: pa.Array) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_number(column: pa.Array) -> bool:
    kind = column.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def as_name(cell: Any) -> str:
    """The text of a cell, such that the number 12.0 and the text " 12" are the same name."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell)) if cell.is_integer() else str(cell)
    return "" if cell is None else str(cell).strip()


def distinct(column: Column) -> tuple[Codes, pa.Array]:
    """The distinct cells, and for each row which of them it holds, or -1 if it is empty."""
    if isinstance(column, list):
        column = pa.array([as_name(cell) or None for cell in column], pa.string())
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    indices, cells = encoded.indices.cast(pa.int32()), encoded.dictionary
    codes = (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
    if encoded is not column:
        return codes, cells
    used = np.zeros(len(cells) + 1, bool)
    used[codes] = True
    if used[:-1].all():
        return codes, cells
    return recoded(codes, np.cumsum(used[:-1]) - 1), cells.filter(used[:-1])


def recoded(codes: Codes, new: Sequence[int] | Codes) -> Codes:
    """`new` has the new code for each old one. -1 stays."""
    if np.array_equal(new, np.arange(len(new))):
        return codes
    return np.append(new, -1).astype(np.int32)[codes]


def parse_names(column: Column) -> tuple[Codes, list[str]]:
    """The distinct names without padding, in order, and for each row which it holds, or -1 if none."""
    codes, cells = distinct(column)
    spelled = [as_name(cell) for cell in cells.to_pylist()]
    # Exports write ="0123" so that a spreadsheet keeps the zero.
    spelled = [name[2:-1] if name.startswith('="') and name.endswith('"') else name for name in spelled]
    names = sorted(set(spelled) - {""})
    position = {name: i for i, name in enumerate(names)}
    return recoded(codes, [position.get(name, -1) for name in spelled]), names
