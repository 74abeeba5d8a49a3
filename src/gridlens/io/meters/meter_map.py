"""The meter map: at which load or bus each meter id is."""

from collections.abc import Mapping

from gridlens.errors import InputError, Problem
from gridlens.io.cells import as_name
from gridlens.io.table import TableSource, read_table
from gridlens.io.wording import listing

_IDS = ("meter", "meter_id", "id")
_TARGETS = ("load", "customer", "connection", "bus")


def read_meter_map(source: TableSource) -> tuple[str, dict[str, tuple[str, bool]]]:
    """The map's name; and for each id the name that it leads to, and whether that must be a bus's."""
    if isinstance(source, Mapping):
        return "the meter map", {as_name(meter): (as_name(target), False) for meter, target in source.items()}
    table = read_table(source, expect=(*_IDS, *_TARGETS), name="the meter map")
    ids, targets = ([header for header in headers if header in table] for headers in (_IDS, _TARGETS))
    table.require([*(ids or ["meter"]), *(targets or ["load"])], "Give it the columns meter and load, or meter and bus")
    cells = {header: table.texts(header) for header in (ids[0], *targets)}
    links: dict[str, tuple[str, bool]] = {}
    twice = []
    for row, meter in enumerate(cells[ids[0]]):
        target = next(((cells[header][row], header == "bus") for header in targets if cells[header][row]), None)
        if meter and target and links.setdefault(meter, target) != target:
            twice.append(meter)
    if twice:
        raise InputError(Problem(table.source, f"{listing(twice)} is at more than one place", "Keep one row per meter"))
    return table.source, links
