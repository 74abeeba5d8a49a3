"""Turning a column of cells into numbers, with either decimal mark."""

import re
import unicodedata
from numbers import Real

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gridlens.grid.model import Floats
from gridlens.io.cells import CellError, Column, distinct, is_number, is_text
from gridlens.io.wording import quoted

_UNKNOWN = frozenset({"", "-", "--", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "\\n"})
_SPREADSHEET_ERROR = re.compile(r"#(n/a|nv|[a-z/0]+[!?])")
_EITHER_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_WITH_MARK = {
    mark: re.compile(rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group} '\u2019]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?(e[+-]?\d+)?")
    for mark, group in (".,", ",.")
}
_SAMPLE_CELLS = 1000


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
    if pa.types.is_dictionary(column.type) and not is_text(column):
        column = column.dictionary_decode()
    if is_number(column) or pa.types.is_null(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if pa.types.is_string(column.type) and (plain := plain_numbers(column, decimal)) is not None:
        return plain
    codes, cells = distinct(column)
    values = np.full(len(cells) + 1, np.nan)
    if is_text(cells):
        trimmed = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        is_plain = pc.match_substring_regex(trimmed, rf"^-?\d+([{decimal}]\d+)?$" if decimal else r"^-?\d+$")
        values[:-1] = plain_numbers(pc.if_else(is_plain, trimmed, None), decimal)
    others = np.flatnonzero(np.isnan(values[:-1]))
    for code, cell in zip(others.tolist(), cells.take(others).to_pylist(), strict=True):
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


def plain_numbers(column: pa.Array, decimal: str | None) -> Floats | None:
    """The whole column at once, if it has nothing but digits and the decimal mark."""
    if decimal != "." and pc.any(pc.match_substring(column, ".")).as_py():
        return None
    if decimal == ",":
        column = pc.replace_substring(column, ",", ".")
    try:
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
