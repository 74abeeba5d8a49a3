"""A pandapower net as tables of plain values, from a file or from memory."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem, import_extra
from gridlens.grid.model import Flags, Floats, Ints, Names
from gridlens.io.cells import as_name
from gridlens.io.files import parse_json, read_json
from gridlens.io.wording import listing, quoted, unique_name

NEWEST_FORMAT = 3
EXPORT_AGAIN = "Save the grid with pandapower.to_json"

_DECODER = json.JSONDecoder()


class Net:
    """Tables are decoded when first asked for. `problems` and `notes` collect what reading them finds.

    `document` gives the whole net as JSON data.
    """

    def __init__(self, source: str, entries: Mapping[str, Any], document: Callable[[], Any]) -> None:
        self.source, self.entries, self.document = source, entries, document
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self._tables: dict[str, Elements] = {}

    def __getitem__(self, kind: str) -> "Elements":
        if kind not in self._tables:
            try:
                self._tables[kind] = Elements(self, kind, *_decode(self.entries.get(kind)))
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
                raise InputError(Problem(self.source, f"the table {kind!r} is damaged", EXPORT_AGAIN)) from error
        return self._tables[kind]

    @cached_property
    def bus_points(self) -> Floats:
        """Every bus's coordinates as the file has them: a `geo` column since 3.0, a table of their own before."""
        buses, places = self["bus"], self["bus_geodata"]
        points = np.array([point_of(geo) for geo in buses.cells("geo")]).reshape(-1, 2)
        if len(places):
            rows = np.array([places.row_of.get(label, -1) for label in buses.index])
            listed = np.column_stack([places.numbers("x"), places.numbers("y")])[rows]
            points = np.where(np.isnan(points) & (rows >= 0)[:, None], listed, points)
        return points


class Elements:
    """One table. A cell that cannot be used adds a problem to the net, so that all are listed at once."""

    def __init__(self, net: Net, kind: str, index: list[Any], columns: Mapping[str, Sequence[Any]]) -> None:
        self.net, self.kind, self.index, self.columns = net, kind, index, columns
        self._text: dict[str, Names] = {}
        self.row_of = {label: row for row, label in enumerate(index)}
        if len(self.row_of) < len(index):
            repeated = [label for label, count in Counter(index).items() if count > 1]
            message = f"the table {kind!r} repeats the index {listing(repeated)}"
            net.problems.append(Problem(net.source, message, "Give every row its own index"))

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def names(self) -> Names:
        """The user's names, and the index where a name is missing or repeats."""
        given = self.text("name").tolist()
        taken = {name for name, count in Counter(given).items() if name and count == 1}
        names = list(given)
        for row in [row for row, name in enumerate(given) if name not in taken]:
            names[row] = unique_name(as_name(self.index[row]), self.kind, taken)
        return np.array(names, object)

    @cached_property
    def in_service(self) -> Flags:
        return self.flags("in_service", default=True)

    def cells(self, column: str) -> Sequence[Any]:
        return self.columns.get(column) or [None] * len(self)

    def text(self, column: str) -> Names:
        if column not in self._text:
            self._text[column] = np.array([as_name(cell) for cell in self.cells(column)], object)
        return self._text[column]

    def flags(self, column: str, *, default: bool) -> Flags:
        values = self.numbers(column, default=float(default))
        self.refuse((values != 0) & (values != 1), f"{column} is neither true nor false")
        return values == 1

    def numbers(self, column: str, *, default: float = np.nan) -> Floats:
        """`default` stands for an empty cell or a missing column."""
        if column not in self.columns:
            return np.full(len(self), default)
        cells = self.columns[column]
        try:
            values = np.fromiter(cells, float, len(cells))
        except (ValueError, TypeError, OverflowError):
            parsed = [_number(cell) for cell in cells]
            self.refuse(np.array([value is None for value in parsed]), f"{column} is not a number")
            values = np.array(parsed, float)
        self.refuse(np.abs(values) > 1e15, f"{column} is infinite or absurdly large")
        return np.where(np.abs(values) <= 1e15, values, default)

    def measure(self, column: str, *, positive: bool = False, default: float = np.nan) -> Floats:
        """A column that an element in service needs, and that cannot be negative. Others get a harmless value."""
        values = self.numbers(column, default=default)
        wrong = values <= 0 if positive else values < 0
        self.refuse(np.isnan(values) & self.in_service, f"{column} is missing or NaN", "Fill it in")
        self.refuse(wrong & self.in_service, f"{column} is {'zero or ' if positive else ''}negative")
        return np.where(np.isnan(values) | wrong, float(positive), values)

    def rows_in(self, kind: str, column: str, where: Flags | None = None) -> Ints:
        """The rows of the table `kind` that a column refers to; -1 where there is none, a problem only `where`."""
        row_of = self.net[kind].row_of
        cells = self.cells(column)
        rows = np.array([row_of.get(cell, -1) if cell.__hash__ else -1 for cell in cells], np.int64)
        dangling = rows < 0 if where is None else (rows < 0) & where
        if dangling.any():
            labels = listing(dict.fromkeys(as_name(cells[row]) for row in np.flatnonzero(dangling).tolist()))
            self.refuse(dangling, f"{column} refers to {kind} {labels}, which does not exist", "Correct or remove it")
        return rows

    def refuse(self, which: Flags, message: str, remedy: str = "Correct it in the model") -> None:
        if which.any():
            self.net.problems.append(Problem(self.net.source, message, remedy, self._some(which)))

    def note(self, which: Flags, message: str) -> None:
        if which.any():
            self.net.notes.append(f"{message} ({self._some(which)}).")

    def _some(self, which: Flags) -> str:
        return f"{self.kind} {listing(self.names[which])}"


def open_net(source: Any, document: Any = None) -> Net:
    """From a path, whose `document` may have been read already, or from a net in memory, whose tables are copied."""
    if isinstance(source, str | PathLike):
        document = read_json(Path(source)) if document is None else document
        net = Net(str(source), entries_of(document, str(source)), lambda: deepcopy(document))
    elif isinstance(source, dict) and hasattr(source.get("bus"), "iloc"):
        own = copy(source)
        own.update({kind: table.copy() for kind, table in source.items() if hasattr(table, "iloc")})
        net = Net("the grid", own, lambda: json.loads(import_extra("pandapower", "pandapower").to_json(own)))
    else:
        message = f"a {type(source).__name__} is not a grid"
        raise InputError(Problem("the grid", message, "Give a pandapower net or a path"))
    version = as_name(net.entries.get("format_version") or net.entries.get("version"))
    major = re.match(r"\d{1,9}", version)
    if major and not 2 <= int(major[0]) <= NEWEST_FORMAT:
        newer = int(major[0]) > NEWEST_FORMAT
        message = f"pandapower format {quoted(version)} is {'newer' if newer else 'older'} than 2.x and 3.x"
        raise InputError(Problem(net.source, message, "Update gridlens" if newer else "Save it with pandapower 3"))
    return net


def entries_of(document: Any, source: str) -> dict[str, Any]:
    """The part of a document that holds the net's tables."""
    entries = document.get("_object", document) if isinstance(document, dict) else None
    if isinstance(entries, str):
        entries = document["_object"] = parse_json(entries, source)
    if not isinstance(entries, dict) or not isinstance(entries.get("bus"), dict):
        raise InputError(Problem(source, "this is JSON, but not a pandapower grid: it has no bus table", EXPORT_AGAIN))
    return entries


def parse_table(entry: dict[str, Any]) -> dict[str, Any]:
    """A table of a file as pandas' `columns`, `index` and `data`, whichever way round it was stored."""
    table = json.loads(entry["_object"])
    if entry.get("orient") == "columns":
        labels = list(next(iter(table.values()), ()))
        data = [[column[label] for column in table.values()] for label in labels]
        return {"columns": list(table), "index": [int(label) for label in labels], "data": data}
    if table.get("type") == "FeatureCollection":
        features = table["features"]
        columns = list(features[0]["properties"]) if features else []
        data = [[feature["properties"][column] for column in columns] for feature in features]
        return {"columns": columns, "index": [int(feature["id"]) for feature in features], "data": data}
    if len(table["index"]) != len(table["data"]) or not all(isinstance(row, list) for row in table["data"]):
        raise ValueError("the rows do not match the index")
    return table


def point_of(geo: Any) -> tuple[float, float]:
    """The coordinates in a `geo` cell, or NaN."""
    try:
        x, y = (_DECODER.raw_decode(geo.lstrip())[0] if isinstance(geo, str) else geo)["coordinates"][:2]
        return float(x), float(y)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return np.nan, np.nan


def _decode(entry: Any) -> tuple[list[Any], Mapping[str, Sequence[Any]]]:
    if entry is None or len(entry) == 0:
        return [], {}
    if hasattr(entry, "iloc"):
        cells = entry.to_numpy(dtype=object, copy=True)
        cells[entry.isna().to_numpy()] = None
        plain = [[cell.item() if isinstance(cell, np.generic) else cell for cell in column] for column in cells.T]
        return entry.index.tolist(), dict(zip(entry.columns, plain, strict=True))
    table = parse_table(entry)
    if not table["data"]:
        return [], {}
    return list(table["index"]), dict(zip(table["columns"], zip(*table["data"], strict=True), strict=True))


def _number(cell: Any) -> float | None:
    try:
        return np.nan if cell is None else float(cell)
    except (ValueError, TypeError, OverflowError):
        return None
