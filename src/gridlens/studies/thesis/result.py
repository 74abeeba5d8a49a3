"""The one shape of every experiment's result. It is plain data: results.json holds it, and the report draws it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Cell = str | int | float | None | dict[str, float]
"""Text, a number, nothing, or a `spread`."""


def spread(values: ArrayLike) -> dict[str, float]:
    """The mean and the standard deviation of one figure over the seeds.

    >>> spread([1.0, 3.0, 5.0])
    {'mean': 3.0, 'sd': 2.0}
    """
    values = np.asarray(values, float)
    return {"mean": float(values.mean()), "sd": float(values.std(ddof=1)) if values.size > 1 else 0.0}


@dataclass(frozen=True)
class Table:
    """Where the thesis gives a number, it has a column or a row of its own, with "thesis" in its name."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


@dataclass(frozen=True)
class Figure:
    """`kind` names the function in `report.thesis` that draws `data`. `bars` and `curves` make the plain kinds."""

    title: str
    kind: str
    data: Mapping[str, Any]
    note: str = ""


@dataclass(frozen=True)
class Claim:
    """A statement of the thesis, what was measured here, and whether the two agree."""

    claim: str
    measured: str
    agrees: bool


@dataclass(frozen=True)
class Experiment:
    """`section` is the thesis's, and `method` says in a few sentences what was done here."""

    section: str
    title: str
    method: str
    claims: Sequence[Claim] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()


def bars(
    title: str, groups: Sequence[str], series: Mapping[str, Sequence[Cell]], y_label: str, note: str = ""
) -> Figure:
    """For each group, one bar per series. A `spread` gets an error bar."""
    return Figure(title, "bars", {"x": groups, "series": series, "x_label": "", "y_label": y_label}, note)


def curves(
    title: str, x: Sequence[float], series: Mapping[str, Sequence[Cell]], x_label: str, y_label: str, note: str = ""
) -> Figure:
    """One line per series. A `spread` gets an error bar."""
    return Figure(title, "curves", {"x": x, "series": series, "x_label": x_label, "y_label": y_label}, note)
