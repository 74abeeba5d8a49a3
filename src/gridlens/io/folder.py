"""One table, or a folder of them."""

import re
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from gridlens.errors import InputError, Problem
from gridlens.io.files import too_large
from gridlens.io.sheets import TABLE_SUFFIXES
from gridlens.io.table import TableSource
from gridlens.io.wording import counted

MAX_FILES = 50_000


def is_folder(source: TableSource) -> bool:
    return isinstance(source, str | PathLike) and Path(source).is_dir()


def tables_in(source: TableSource, *, besides: TableSource = None) -> list[TableSource]:
    """The source itself; or a folder's tables, without hidden files, Excel's lock files and `besides`."""
    if not is_folder(source):
        return [source]
    other = Path(besides).resolve() if isinstance(besides, str | PathLike) else None
    paths = [path for path in sorted(Path(source).glob("[!.~]*")) if path.suffix.lower() in TABLE_SUFFIXES]
    if not (paths := [path for path in paths if path.resolve() != other]):
        raise InputError(Problem(str(source), "this folder has no CSV, Parquet or xlsx file", "Check the path"))
    if len(paths) > MAX_FILES:
        raise too_large(str(source), f"{MAX_FILES:,} files")
    return list(paths)


def merged_notes(notes: Iterable[str]) -> list[str]:
    """Each note once, with its counts of rows added up.

    >>> merged_notes(["Merged 1 repeated row.", "Times are UTC.", "Merged 2 repeated rows.", "Times are UTC."])
    ['Merged 3 repeated rows.', 'Times are UTC.']
    """
    totals: Counter[tuple[str, ...]] = Counter()
    for note in notes:
        match = re.fullmatch(r"(Merged|Set aside) ([\d,]+) ((?:repeated )?row)s?(.*)", note)
        totals[match.group(1, 3, 4) if match else (note,)] += int(match[2].replace(",", "")) if match else 0
    return [
        f"{parts[0]} {counted(total, parts[1])}{parts[2]}" if total else parts[0] for parts, total in totals.items()
    ]
