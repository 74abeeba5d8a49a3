"""Reads findings.csv files in which crews have filled the `verdict` column."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Flags, Floats
from gridlens.io.table import TableSource, read_table
from gridlens.io.wording import quoted

_WORDS = dict.fromkeys(("confirmed", "yes", "true", "1"), True) | dict.fromkeys(("rejected", "no", "false", "0"), False)
_REMEDY = "Write confirmed or rejected, or leave it empty"
_IDENTITY = ("id", "summary")
_NAMING, _PROBABILITIES = (
    ("id", "kind", "element", "buses", "on_record", "summary"),
    ("probability", "base_probability"),
)


def read_verdicts(sources: Iterable[TableSource]) -> tuple[Floats, Flags]:
    """The probability before any recalibration of each finding that has a verdict, and whether it was confirmed.

    A row that several files repeat counts once.
    """
    verdicts: dict[tuple[object, ...], tuple[float, bool]] = {}
    problems = []
    for number, source in enumerate(sources):
        table = read_table(source, expect=("verdict", "probability"), name="the findings")
        header = "base_probability" if "base_probability" in table else "probability"
        table.require([header], "Give a findings.csv that `gridlens check` wrote")
        table.require(["verdict"], "Add it, and write confirmed or rejected beside each finding that was checked")
        names = [table.texts(name) for name in _IDENTITY if name in table]
        for row, (word, probability) in enumerate(zip(table.texts("verdict"), table.numbers(header), strict=True)):
            if not word:
                continue
            key = (round(probability, 6), *(column[row] for column in names)) if names else (number, row)
            if (confirmed := _WORDS.get(word.lower())) is None:
                fault = f"{quoted(word)} is not a verdict", _REMEDY
            elif not 0 <= probability <= 1:
                fault = (
                    f"the {header} is empty or not between 0 and 1",
                    "Leave that column as `gridlens check` wrote it",
                )
            elif verdicts.setdefault(key, (probability, confirmed))[1] != confirmed:
                fault = "this finding has the opposite verdict in an earlier row or file", "Correct one of the two"
            else:
                continue
            problems.append(Problem(table.source, *fault, table.place(row)))
    if problems:
        raise InputError(*problems[:20])
    return np.array([pair[0] for pair in verdicts.values()]), np.array([pair[1] for pair in verdicts.values()], bool)


def read_remarks(sources: Iterable[TableSource], columns: Collection[str]) -> list[dict[str, Any]]:
    """The rows in which crews wrote something: a verdict, a comment, or a cell that is in none of our `columns`.

    Each has the finding's names and probabilities, and the crew's cells. `verdict` is confirmed, rejected or None.
    """
    remarks, problems = [], []
    for source in sources:
        table = read_table(source, expect=("verdict", "kind", "element"), name="the findings", allow_empty=True)
        if not len(table):
            continue
        table.require(["kind", "element"], "Give a findings.csv that `gridlens check` wrote")
        ours = {table.spelled(name): name for name in columns if name in table}
        theirs = [
            header for header in table.headers if header and ours.get(header, "comment") in ("verdict", "comment")
        ]
        written = {ours.get(header, header): table.texts(header) for header in theirs}
        rows = [row for row, cells in enumerate(zip(*written.values(), strict=True)) if any(cells)]
        about: dict[str, Any] = {name: table.texts(name) for name in _NAMING if name in table}
        about |= {name: table.numbers(name).tolist() for name in _PROBABILITIES if rows and name in table}
        for row in rows:
            remark = {name: cells[row] for name, cells in (about | written).items()}
            word = remark.get("verdict", "")
            remarks.append(
                remark | {"verdict": {True: "confirmed", False: "rejected", None: None}[_WORDS.get(word.lower())]}
            )
            if word and word.lower() not in _WORDS:
                problems.append(Problem(table.source, f"{quoted(word)} is not a verdict", _REMEDY, table.place(row)))
    if problems:
        raise InputError(*problems[:20])
    return remarks
