"""Which meter each row belongs to, and on which bus that meter is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gridlens.errors import InputError, Problem
from gridlens.grid.model import LOW_VOLTAGE_KV, Flags, Grid, Ints, Names
from gridlens.io.cells import distinct
from gridlens.io.files import counted, listing, quoted
from gridlens.io.meters.layout import Column
from gridlens.io.table import Table

MAX_UNKNOWN_SHARE = 0.1
"""Up to this share of the meters may be set aside as unknown although they could be the grid's own customers."""

_PHASES = ("ABC", "A", "B", "C")
_SPELLINGS = (
    ("abc", "l1l2l3", "l123", "123", "rst", "total", "sum", "all"),
    ("a", "l1", "1", "r"),
    ("b", "l2", "2", "s"),
    ("c", "l3", "3", "t"),
)
_PHASE_OF = {spelling: phase for phase, spellings in enumerate(_SPELLINGS) for spelling in spellings}


@dataclass(frozen=True, slots=True)
class Meters:
    """One entry per meter and phase, ordered by bus and phase. `of_row` is -1 for rows that were set aside.

    `partial` marks the meters of a bus that has further loads with no meter.
    """

    of_row: Ints
    name: Names
    bus: Ints
    phase: Names
    partial: Flags


def match_meters(table: Table, columns: Mapping[str, Column], grid: Grid, *, ignore_unknown: bool) -> Meters:
    """Where a row has both, `bus` says where it is and `meter` only tells the meters of that bus apart."""
    code, spellings = _identities(table, columns)
    buses, customers = _Lookup(grid.buses.name), _Lookup(grid.customers.name)

    keys: list[tuple[int, int, str] | None] = []
    unknown, metered_customers = set(), set()
    for i, (bus_name, meter_name, phase_name) in enumerate(spellings):
        phase = _PHASE_OF.get(phase_name.lower().replace(" ", "") or "abc")
        if phase is None:
            message, place = f"{quoted(phase_name)} is not a phase", table.place(int(np.argmax(code == i)))
            raise InputError(Problem(table.source, message, "Write A, B or C, or nothing for all three", place))
        if not bus_name and (customer := customers.find(meter_name)) is not None:
            metered_customers.add(customer)
            keys.append((int(grid.customers.bus[customer]), phase, grid.customers.name[customer]))
        elif (bus := buses.find(bus_name or meter_name)) is not None:
            keys.append((bus, phase, meter_name.casefold() if bus_name else ""))
        else:
            keys.append(None)
            unknown.add(bus_name or meter_name)

    meters = sorted({key for key in keys if key})
    position = {key: i for i, key in enumerate(meters)}
    of_row = np.array([position[key] if key else -1 for key in keys])[code]
    on_bus = np.array([bus for bus, _, _ in meters], np.int64)
    if unknown:
        _judge_unknown(
            table, grid, sorted(unknown - {""}), on_bus, of_row, by_bus="bus" in columns, ignore=ignore_unknown
        )
    spelled = {name.casefold(): name for _, name, _ in spellings}
    return Meters(
        of_row,
        name=np.array([spelled.get(name, name) or grid.buses.name[bus] for bus, _, name in meters], object),
        bus=on_bus,
        phase=np.array([_PHASES[phase] for _, phase, _ in meters], object),
        partial=np.isin(on_bus, _partly_metered(grid, metered_customers)),
    )


def _identities(table: Table, columns: Mapping[str, Column]) -> tuple[Ints, list[tuple[str, ...]]]:
    """The distinct combinations of bus, meter and phase, and each row's."""
    code: Ints | None = None
    combinations: list[tuple[str, ...]] = [()]
    for key in ("bus", "meter", "phase"):
        if key not in columns:
            combinations = [(*earlier, "") for earlier in combinations]
            continue
        own, names = table.names(columns[key].header)
        names = [*names, ""]
        if code is None and own.min() >= 0:
            code, pairs = own, list(range(len(names) - 1))
        else:
            code, found = distinct(pa.array((0 if code is None else code) * len(names) + own % len(names)))
            pairs = found.to_pylist()
        combinations = [(*combinations[pair // len(names)], names[pair % len(names)]) for pair in pairs]
    assert code is not None
    return code, combinations


class _Lookup:
    """Rows by name. Letter case is ignored where that leaves only one candidate."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {name: row for row, name in enumerate(names)}
        self._folded: dict[str, int | None] = {}

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        if not self._folded:
            for known, row in self._exact.items():
                self._folded[known.casefold()] = None if known.casefold() in self._folded else row
        return self._folded.get(name.casefold())


def _partly_metered(grid: Grid, metered_customers: set[int]) -> Ints:
    metered = np.isin(np.arange(len(grid.customers)), list(metered_customers))
    return np.intersect1d(grid.customers.bus[metered], grid.customers.bus[~metered & (grid.customers.kind == "load")])


def _judge_unknown(
    table: Table, grid: Grid, names: list[str], metered: Ints, of_row: Ints, *, by_bus: bool, ignore: bool
) -> None:
    """A few unknown meters become customers with no meter. Many would leave too much power unexplained."""
    what, known = ("bus", grid.buses.name) if by_bus else ("load", grid.customers.name)
    if not len(metered):
        message = f"no meter matches a {what} of the grid: the table has {listing(names, 4) or 'no names'}"
        if len(known):
            message += f", and the grid has {listing(known, 4)}"
        remedy = "Check that both files are of the same area. Name the column bus for bus names, meter for load names"
        raise InputError(Problem(table.source, message, remedy))
    places = grid.customers.bus if len(grid.customers) else np.flatnonzero(grid.buses.vn_kv <= LOW_VOLTAGE_KV)
    could_be_ours = min(len(names), len(np.setdiff1d(places, metered)))
    if could_be_ours > max(1, MAX_UNKNOWN_SHARE * len(metered)) and not ignore:
        message = (
            f"{len(names):,} meters match no {what} of the grid ({listing(names)}), so their power would be missing"
        )
        remedy = "Correct the names. If they are of another area, set ignore_unknown_meters = true in the columns file"
        raise InputError(Problem(table.source, message, remedy, table.place(int(np.argmax(of_row < 0)))))
    note = f"Set aside {counted(np.count_nonzero(of_row < 0), 'row')} that match no {what} of the grid"
    note += f" ({listing(names) or 'the name is empty'})."
    table.notes.append(note + (" If they belong to this area, their power is missing." if could_be_ours else ""))
