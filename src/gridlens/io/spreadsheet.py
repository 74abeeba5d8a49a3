"""Writing results as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any


def to_csv(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Numbers stay numbers, None and NaN are empty, and text that would run as a formula gets an apostrophe.

    >>> to_csv(["element", "factor"], [["=1+1", -0.5], ["L2", None]]).splitlines()
    ['element,factor', "'=1+1,-0.5", 'L2,']
    """
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (headers, *rows):
        writer.writerow(map(_inert, row))
    return text.getvalue()


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return None if cell != cell else cell
    return f"'{cell}" if cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(("=", "+", "-", "@")) else cell
