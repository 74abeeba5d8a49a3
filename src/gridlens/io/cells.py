"""Turning a column of cells into numbers or names."""

import re
import unicodedata
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gridlens.grid.model import Floats, Ints
from gridlens.io.files import quoted

Column: TypeAlias = pa.Array | list[Any]
"""A list holds cells of mixed types, as a spreadsheet has them."""

_UNKNOWN = frozenset({"", "-", "--", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "\\n"})
_SPREADSHEET_ERROR = re.compile(r"#(n/a|nv|[a-z/0]+[!?])")
_EITHER_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_WITH_MARK = {
    mark: re.compile(rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group} '\u2019]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?(e[+-]?\d+)?")
    for mark, group in (".,", ",.")
}
_PHASES = {
    "ABC": ("", "abc", "abcn", "l1l2l3", "l123", "123", "rst", "total", "sum", "all"),
    "A": ("a", "an", "l1", "1", "r"),
    "B": ("b", "bn", "l2", "2", "s"),
    "C": ("c", "cn", "l3", "3", "t"),
}
_SAMPLE_CELLS = 1000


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


def phase_of(cell: str) -> str | None:
    """A, B or C; ABC for all three or an empty cell; and None for anything else."""
    return next((phase for phase, names in _PHASES.items() if cell.lower().replace(" ", "") in names), None)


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


def distinct(column: Column) -> tuple[Ints, pa.Array]:
    """The distinct cells, and for each row which of them it holds, or -1 if it is empty."""
    if isinstance(column, list):
        column = pa.array([as_name(cell) or None for cell in column], pa.string())
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    codes = encoded.indices.cast(pa.int64())
    return (codes.fill_null(-1) if codes.null_count else codes).to_numpy(), encoded.dictionary


def parse_names(column: Column) -> tuple[Ints, list[str]]:
    """The distinct names without padding, in order, and for each row which it holds, or -1 if none."""
    codes, cells = distinct(column)
    spelled = [as_name(cell) for cell in cells.to_pylist()]
    # Exports write ="0123" so that a spreadsheet keeps the zero.
    spelled = [name[2:-1] if name.startswith('="') and name.endswith('"') else name for name in spelled]
    used = np.zeros(len(spelled) + 1, bool)
    used[codes] = True
    names = sorted({name for name, is_used in zip(spelled, used[:-1], strict=True) if name and is_used})
    position = {name: i for i, name in enumerate(names)}
    return np.array([*(position.get(name, -1) for name in spelled), -1])[codes], names


def decimal_marks(column: Column) -> set[str]:
    """The decimal marks that a sample of the cells proves: 0,25 and 1.234,5 prove a comma, and 1,234 nothing."""
    if isinstance(column, list):
        column = pa.array([cell for cell in column if isinstance(cell, str)], pa.string())
    if not is_text(column):
        return set()
    rows = np.linspace(0, len(column) - 1, min(len(column), _SAMPLE_CELLS)).astype(int)
    cells = pc.utf8_trim_whitespace(column.take(rows).cast(pa.string()))
    cells = cells.filter(pc.invert(pc.match_substring_regex(cells, _EITHER_MARK)))
    patterns = {mark: rf"^[+-]?\d*([{group}]\d{{3}})*[{mark}]\d+([eE][+-]?\d+)?$" for mark, group in (".,", ",.")}
    return {mark for mark, pattern in patterns.items() if pc.any(pc.match_substring_regex(cells, pattern)).as_py()}


def parse_numbers(column: Column, decimal: str | None) -> Floats:
    """NaN where a cell says that its value is unknown. `decimal` settles cells such as 1.234."""
    if isinstance(column, list):
        typed = [isinstance(cell, Real) and not isinstance(cell, bool) for cell in column]
        text = [None if number or cell is None else str(cell) for cell, number in zip(column, typed, strict=True)]
        values = parse_numbers(pa.array(text, pa.string()), decimal).copy()
        values[typed] = [cell for cell, number in zip(column, typed, strict=True) if number]
        return values
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if is_number(column) or pa.types.is_null(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if is_text(column) and (plain := _plain_numbers(column, decimal)) is not None:
        return plain
    codes, cells = distinct(column)
    values = np.full(len(cells) + 1, np.nan)
    for code, cell in enumerate(cells.to_pylist()):
        try:
            values[code] = parse_number(str(cell), decimal)
        except CellError as error:
            raise CellError(int(np.argmax(codes == code)), error.message, error.remedy) from None
    return values[codes]


def parse_number(cell: str, decimal: str | None) -> float:
    """
    >>> [parse_number(cell, None) for cell in ("1.234,5", "(0,5)", "2.5-", "n/a")]
    [1234.5, -0.5, -2.5, nan]
    """
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("\u2212", "-").replace("\u2013", "-")
    if text in _UNKNOWN or _SPREADSHEET_ERROR.fullmatch(text):
        return np.nan
    if text.lstrip("+-") in ("inf", "infinity", "∞"):
        return np.inf
    text = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text)
    values = {
        mark: float(re.sub(rf"[^\de+\-{mark}]", "", text).replace(mark, "."))
        for mark, pattern in _WITH_MARK.items()
        if pattern.fullmatch(text)
    }
    if not values:
        raise CellError(0, f"{quoted(cell)} is not a number", "Correct or empty the cell, or remove the row")
    if len(set(values.values())) == 1:
        return values.popitem()[1]
    if decimal is None:
        raise CellError(
            0,
            f"{quoted(cell)} can mean {min(values.values(), key=abs):g} or {max(values.values(), key=abs):g}",
            'Set decimal = "." or decimal = "," in the TOML file that names the columns',
        )
    return values[decimal]


def _plain_numbers(column: pa.Array, decimal: str | None) -> Floats | None:
    """The whole column at once, if it has nothing but digits and the decimal mark."""
    column = column.cast(pa.string())
    if decimal != "." and pc.any(pc.match_substring(column, ".")).as_py():
        return None
    if decimal == ",":
        column = pc.replace_substring(column, ",", ".")
    try:
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
