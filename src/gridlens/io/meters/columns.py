"""Finding the columns of one table: those that the layout maps, and those whose headers speak for themselves."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from gridlens.errors import InputError, Problem
from gridlens.io.cells import phase_of
from gridlens.io.meters.headers import QUANTITIES, known_unit, parts_of, unit_in
from gridlens.io.meters.layout import KEYS, Layout, Quantity, Term
from gridlens.io.table import Table
from gridlens.io.wording import listing, quoted

CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)

_STEMS: dict[str, list[dict[str, int]]] = {
    "p_kw": [{"p": 1}, {"power": 1}, {"energy": 1}, {"import": 1, "export": -1}],
    "q_kvar": [{"q": 1}, {"import": 1, "export": -1}],
    "v_volt": [{"v": 1}, {"u": 1}, {"voltage": 1}],
    "angle_deg": [{"angle": 1}],
    "feed_kw": [{"feed": 1}],
    "feed_kvar": [{"feed": 1}],
}
_LONG = ("% {unit}", "% {unit} {phase}", "% {phase} {unit}")
_WIDE = (*(f"{{meter}} {form}" for form in _LONG), "% {unit} {meter}")


@dataclass(frozen=True, slots=True)
class Column:
    """A header or register, and what it adds to the quantity `name`. `meter` and `phase` are set if it names them.

    `term` tells apart the columns that add up for one meter. `stated` is whether the user gave the unit.
    """

    name: str
    header: str
    term: tuple[int, int]
    unit: str
    factor: float
    stated: bool = False
    meter: str = ""
    phase: str | None = None


def key_columns(table: Table, layout: Layout) -> dict[str, tuple[str, ...]]:
    """The headers of those of `KEYS` that the table has."""
    table.require(
        [header for key in ("time", "register", "value") for header in layout.keys.get(key, ())],
        "Correct the name in the columns file",
    )
    usual = {key: [header for header in headers if header in table][:1] for key, headers in KEYS.items()}
    claimed = {header for headers in layout.keys.values() for header in headers}
    found = {key: layout.keys.get(key) or tuple(set(usual[key]) - claimed) for key in KEYS}
    if (
        "time" not in layout.keys
        and "date" in table
        and CLOCK.fullmatch(table.first_cell(*found["time"]) if found["time"] else "0:00")
    ):
        found["time"] = ("date", *found["time"])
    if not found["register"] or not found["value"]:
        found["register"] = found["value"] = found["unit"] = ()
    return {key: headers for key, headers in found.items() if headers and headers[0] in table}


def quantity_columns(
    table: Table, layout: Layout, units: Mapping[str, str], *, wide: bool, standard: bool
) -> list[Column]:
    """Among the headers or registers in `units`, which gives the unit that the table states apart from each."""
    file, found = Path(table.source).name, list[Column]()
    for name, quantity in layout.mapped.items():
        if fnmatch(file.lower(), quantity.file.lower()):
            found += _mapped(name, quantity, units, table.source)
    claimed = {column.header for column in found}
    free = [header for header in units if header not in claimed]
    if not standard:
        return found
    unmapped = [name for name in QUANTITIES if name not in layout.mapped]
    for forms in (_LONG, _WIDE) if wide else (_LONG,):
        if own := [column for name in unmapped for column in _standard(name, forms, free, units)]:
            found += own
            break
    for column in found:
        if (
            (below := units[column.header])
            and not column.stated
            and known_unit(_kind(layout, column), below) != column.unit
        ):
            message = f"{quoted(column.header)} is in {column.unit} by its name, but in {quoted(below)} by its cells"
            raise InputError(Problem(table.source, message, "State its unit in the columns file"))
    if wide and not found:
        # A file such as p_kw.csv, with a column per meter.
        for column in [column for name in unmapped for column in _standard(name, _LONG, [file.partition(".")[0]], {})]:
            found += [
                Column(column.name, h, column.term, column.unit, column.factor, meter=h, phase=column.phase)
                for h in free
            ]
    return found


def _kind(layout: Layout, column: Column) -> str:
    return layout.mapped[column.name].kind if column.name in layout.mapped else column.name


def _mapped(name: str, quantity: Quantity, units: Mapping[str, str], source: str) -> Iterator[Column]:
    known = QUANTITIES[quantity.kind]
    for index, term in enumerate(quantity.terms):
        for header, parts in _fitting(term, list(units)):
            written = quantity.unit or parts.get("unit") or units[header] or unit_in(term.pattern)
            unit = known_unit(quantity.kind, written or ("" if quantity.needs_unit else next(iter(known))))
            if not unit:
                message = f"the unit {quoted(written) + ' ' if written else ''}of {quoted(header)} is not known"
                raise InputError(
                    Problem(source, message, f"Give {name} a unit in the columns file: one of {listing(known)}")
                )
            yield _column(name, header, (term.sign, index), unit, known[unit], parts, stated=bool(quantity.unit))


def _standard(name: str, forms: Sequence[str], headers: Sequence[str], units: Mapping[str, str]) -> list[Column]:
    """A header such as p_kw, "P [W]" or "B17 import kWh L1". The unit may also stand apart, as in a row of units."""
    with_unit = {header if unit_in(header) else f"{header} {units.get(header, '')}": header for header in headers}
    for stems in _STEMS[name]:
        found: dict[tuple[int, str, str | None], Column] = {}
        for stem, sign in stems.items():
            for form in forms:
                for spelled, parts in _fitting(Term(form.replace("%", stem)), list(with_unit)):
                    # In a name such as p_mw, all is in lower case.
                    if unit := known_unit(name, parts["unit"].upper() if parts["unit"].islower() else parts["unit"]):
                        column = _column(name, with_unit[spelled], (sign, 0), unit, QUANTITIES[name][unit], parts)
                        rival = found.setdefault((sign, column.meter, column.phase), column)
                        if list(QUANTITIES[name]).index(unit) < list(QUANTITIES[name]).index(rival.unit):
                            found[sign, column.meter, column.phase] = column
        if found:
            return list(found.values())
    return []


def _fitting(term: Term, headers: Sequence[str]) -> list[tuple[str, dict[str, str]]]:
    if term.pattern in headers:
        return [(term.pattern, {})]
    return [(header, parts) for header in headers if (parts := parts_of(header, term.pattern)) is not None]


def _column(
    name: str,
    header: str,
    term: tuple[int, int],
    unit: str,
    factor: float,
    parts: Mapping[str, str],
    *,
    stated: bool = False,
) -> Column:
    phase = phase_of(parts["phase"]) if "phase" in parts else None
    return Column(name, header, term, unit, factor, stated, parts.get("meter", ""), phase)
