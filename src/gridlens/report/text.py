"""Times, probabilities and numbers as people read them."""

from datetime import UTC, datetime
from math import isfinite
from typing import Any

import numpy as np


def utc(time: str) -> np.datetime64:
    """An ISO time as NumPy keeps it. Without an offset it is UTC."""
    parsed = datetime.fromisoformat(time)
    return np.datetime64(parsed.astimezone(UTC).replace(tzinfo=None) if parsed.tzinfo else parsed)


def moment(time: str) -> str:
    """An ISO time for people. Without an offset it is UTC.

    >>> moment("2030-02-04T18:15:00+01:00").replace("\\xa0", " ")
    '4 Feb 2030, 17:15 UTC'
    """
    parsed: datetime = utc(time).astype(datetime)
    return f"{parsed.day}\xa0{parsed:%b %Y, %H:%M}\xa0UTC"


def percent(probability: float) -> str:
    """A probability for people, which rounding never turns into a certainty.

    >>> [percent(p).replace("\\xa0", " ") for p in (0.984, 0.9999, 0.001)]
    ['98 %', '>99 %', '<1 %']
    """
    whole = round(100 * probability)
    return f"{'>99' if whole > 99 else '<1' if whole < 1 else whole}\xa0%"


def cell_text(cell: Any) -> str:
    """
    >>> [cell_text(cell) for cell in ("a", 1200, 0.12345, None, float("nan"), {"mean": 0.5, "sd": 0.0123})]
    ['a', '1,200', '0.123', '', '', '0.500 ± 0.012']
    """
    if isinstance(cell, dict) and cell["mean"] is not None:
        digits = 3 if abs(cell["mean"]) < 1 else 2 if abs(cell["mean"]) < 10 else 1
        return f"{cell['mean']:.{digits}f}" + (f" ± {cell['sd']:.{digits}f}" if cell["sd"] else "")
    if isinstance(cell, int | float) and isfinite(cell):
        return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 1000 else f"{cell:.3g}"
    return cell if isinstance(cell, str) else ""
