"""On which bus of a grid each meter is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import LOW_VOLTAGE_KV, Flags, Grid, Ints, Names
from gridlens.io.cells import folded
from gridlens.io.meters.blocks import Finder, Meter
from gridlens.io.meters.measured import Measured
from gridlens.io.meters.meter_map import read_meter_map
from gridlens.io.table import Table, TableSource
from gridlens.io.wording import counted, listing

MAX_UNKNOWN_SHARE = 0.1
"""Up to this share of the meters may be set aside as unknown although they could be the grid's own customers."""


@dataclass(frozen=True, slots=True)
class Meters:
    """One entry per meter and phase, ordered by bus and phase.

    `partial` marks the meters of a bus that has further loads with no meter, or further meters with no readings.
    """

    name: Names
    bus: Ints
    phase: Names
    partial: Flags


class Matcher(Finder):
    """Where a row has both, `bus` says where it is and `meter` only tells the meters of that bus apart."""

    needs_names = True

    def __init__(self, grid: Grid, meter_map: TableSource) -> None:
        self._grid, self._buses, self._customers = grid, _Lookup(grid.buses.name), _Lookup(grid.customers.name)
        self._metered_customers: set[int] = set()
        self._spelled: dict[str, str] = {}
        self._unknown: set[str] = set()
        self._by_bus, self._rows_set_aside = False, 0
        self._first_place: Callable[[], str] | None = None
        source, links = ("", {}) if meter_map is None else read_meter_map(meter_map)
        self._ids, self._targets = _Lookup(links), [self._place(*target) for target in links.values()]
        self._unread = set(range(len(links)))
        if links and not any(self._targets):
            message = f"the grid has no load or bus {listing(dict.fromkeys(name for name, _ in links.values()))}"
            raise InputError(Problem(source, message, "Use the names of the grid's loads or buses"))

    def find(self, bus: str, meter: str, phase: str) -> Meter | None:
        self._by_bus |= bool(bus)
        if (link := self._ids.find(meter or bus)) is not None:
            place, name = self._targets[link], folded(meter or bus)
            self._unread.discard(link)
        else:
            place, name = self._place(bus or meter, bool(bus)), folded(meter) if bus else ""
        if place is None:
            self._unknown.add(bus or meter)
            return None
        self._spelled[name] = (meter or bus) if name else ""
        if place[1] is not None:
            self._metered_customers.add(place[1])
            name = name or self._grid.customers.name[place[1]]
        return Meter(place[0], phase, name)

    def set_aside(self, table: Table, rows: Flags) -> None:
        self._rows_set_aside += int(np.count_nonzero(rows))
        self._first_place = self._first_place or table.place_later(int(np.argmax(rows)))

    def meters(self, measured: Measured, *, ignore_unknown: bool, strict: bool = False) -> Meters:
        """Once all is read. Adds to the notes, and refuses if too many meters found no place; if `strict`, any."""
        found, customers = measured.meters, self._grid.customers
        bus = np.array([meter.bus for meter in found], np.int64)
        if self._unknown or not found:
            self._judge_unknown(measured, bus, ignore=ignore_unknown, strict=strict)
        metered = np.isin(np.arange(len(customers)), list(self._metered_customers))
        partly = np.intersect1d(customers.bus[metered], customers.bus[~metered & (customers.kind == "load")])
        silent = [place[0] for link in self._unread if (place := self._targets[link])]
        return Meters(
            name=np.array([self._spelled.get(m.name, m.name) or self._grid.buses.name[m.bus] for m in found], object),
            bus=bus,
            phase=np.array([meter.phase for meter in found], object),
            partial=np.isin(bus, [*partly, *silent]),
        )

    def _place(self, name: str, must_be_bus: bool) -> tuple[int, int | None] | None:
        """The bus, and the customer if the name is one's."""
        if not must_be_bus and (customer := self._customers.find(name)) is not None:
            return int(self._grid.customers.bus[customer]), customer
        return None if (bus := self._buses.find(name)) is None else (bus, None)

    def _judge_unknown(self, measured: Measured, metered: Ints, *, ignore: bool, strict: bool) -> None:
        """A few unknown meters become customers with no meter. Many would leave too much power unexplained."""
        grid, names = self._grid, sorted(self._unknown - {""})
        what, known = ("bus", grid.buses.name) if self._by_bus else ("load", grid.customers.name)
        if not len(metered):
            message = f"no meter matches a {what} of the grid: the table has {listing(names, 4) or 'no names'}"
            if len(known):
                message += f", and the grid has {listing(known, 4)}"
            remedy = (
                "Check that both files are of the same area. Name the column bus for bus names, meter for load names, "
                "or link other ids to loads with --meter-map"
            )
            raise InputError(Problem(measured.source, message, remedy))
        places = grid.customers.bus if len(grid.customers) else np.flatnonzero(grid.buses.vn_kv <= LOW_VOLTAGE_KV)
        could_be_ours = min(len(names), len(np.setdiff1d(places, metered)))
        if (could_be_ours > max(1, MAX_UNKNOWN_SHARE * len(metered)) or (strict and names)) and not ignore:
            message = (
                f"{counted(len(names), 'meter')} {'match' if len(names) > 1 else 'matches'} no {what} of the grid "
                f"({listing(names)}), so {'their' if len(names) > 1 else 'its'} power would be missing"
            )
            remedy = (
                "Correct the names. If they are of another area, set ignore_unknown_meters = true in the columns file"
            )
            raise InputError(
                Problem(measured.source, message, remedy, self._first_place() if self._first_place else "")
            )
        amount = counted(self._rows_set_aside, "row") if self._rows_set_aside else "the columns"
        note = f"Set aside {amount} that match no {what} of the grid ({listing(names) or 'the name is empty'})."
        measured.notes.append(note + (" If they belong to this area, their power is missing." if could_be_ours else ""))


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
                self._folded[folded(known)] = None if folded(known) in self._folded else row
        return self._folded.get(folded(name))
