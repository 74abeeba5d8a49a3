"""Everything in a pandapower net that draws or delivers power at one bus."""

import numpy as np

from gridlens.grid.model import Customers, Flags, Floats, Names
from gridlens.io.pandapower.net import Elements, Net
from gridlens.io.wording import unique_name

_KINDS = {
    "load": "load",
    "asymmetric_load": "load",
    "sgen": "generator",
    "asymmetric_sgen": "generator",
    "storage": "storage",
    "gen": "generator",
    "motor": "load",
    "shunt": "load",
    "ward": "load",
    "xward": "load",
}
_APPROXIMATED = ("gen", "shunt", "ward", "xward")


def read_customers(net: Net) -> Customers:
    """A name that an earlier table has taken gets its own table's in front, as in "sgen 3"."""
    parts, taken = [Customers.empty()], set[str]()
    for source, kind in _KINDS.items():
        table = net[source]
        if not len(table):
            continue
        used = _used(table)
        names = [unique_name(name, source, taken) for name in table.names[used]]
        if source in _APPROXIMATED:
            table.note(used, "Treated as a customer, whose power is known only where it is metered")
        p_kw = 1000 * _power_mw(table) * table.numbers("scaling", default=1) * (-1 if kind == "generator" else 1)
        bus = table.rows_in("bus", "bus", used)
        kinds = np.full(len(names), kind, object)
        parts.append(Customers(np.array(names, object), bus[used], kinds, _phases(table)[used], p_kw[used]))
    return Customers(**{column: np.concatenate([vars(part)[column] for part in parts]) for column in vars(parts[0])})


def customer_rows(net: Net) -> list[tuple[str, int]]:
    """The table and the row that each customer came from."""
    return [(source, row) for source in _KINDS for row in np.flatnonzero(_used(net[source])).tolist()]


def _used(table: Elements) -> Flags:
    return table.in_service & ~table.flags("slack", default=False)


def _power_mw(table: Elements) -> Floats:
    def total(*columns: str) -> Floats:
        return np.sum([table.numbers(column, default=0) for column in columns], axis=0)

    if table.kind.startswith("asymmetric"):
        return total("p_a_mw", "p_b_mw", "p_c_mw")
    if table.kind.endswith("ward"):
        return total("ps_mw", "pz_mw")
    if table.kind == "motor":
        efficiency_percent = table.measure("efficiency_percent", positive=True, default=100)
        return total("pn_mech_mw") * table.numbers("loading_percent", default=100) / efficiency_percent
    return total("p_mw") * table.numbers("step", default=1) if table.kind == "shunt" else total("p_mw")


def _phases(table: Elements) -> Names:
    if not table.kind.startswith("asymmetric"):
        return np.full(len(table), "ABC", object)
    phases = np.full(len(table), "", object)
    for phase in "abc":
        carries = (table.numbers(f"p_{phase}_mw", default=0) != 0) | (table.numbers(f"q_{phase}_mvar", default=0) != 0)
        phases[carries] += phase.upper()
    return phases
