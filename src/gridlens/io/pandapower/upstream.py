"""pandapower elements that a `Grid` has no table for."""

import numpy as np

from gridlens.grid.model import LOW_VOLTAGE_KV, Floats
from gridlens.io.omitted import STANDS_IN, Omitted
from gridlens.io.pandapower.net import Net
from gridlens.io.wording import quoted

_BRANCHES = ("trafo3w", "impedance", "tcsc")
_TERMINALS = {
    "trafo3w": ("hv_bus", "mv_bus", "lv_bus"),
    "impedance": ("from_bus", "to_bus"),
    "tcsc": ("from_bus", "to_bus"),
    "dcline": ("from_bus", "to_bus"),
    "svc": ("bus",),
    "ssc": ("bus",),
    "vsc": ("bus",),
    "vsc_stacked": ("bus",),
    "vsc_bipolar": ("bus",),
}


def stand_ins(net: Net, vn_kv: Floats) -> tuple[list[tuple[str, int]], list[tuple[str, int, int]], list[Omitted]]:
    """Sources, as name and bus; closed switches, as name and two buses; and what was left out."""
    feeds, couplers, omitted = [], [], []
    for kind, terminals in _TERMINALS.items():
        table = net[kind]
        if not len(table):
            continue
        buses = np.array([table.rows_in("bus", terminal, table.in_service) for terminal in terminals])
        active = table.in_service & (buses >= 0).all(axis=0)
        feeding = np.zeros(len(table), bool)
        for row in np.flatnonzero(active):
            name, (top, *lower) = f"{kind} {table.names[row]}", sorted(buses[:, row].tolist(), key=lambda b: -vn_kv[b])
            cut = _switched_off(net, table.index[row]) if kind == "trafo3w" else set()
            if top in cut:
                continue
            lower = [bus for bus in lower if bus not in cut]
            if kind in _BRANCHES and vn_kv[top] > LOW_VOLTAGE_KV:
                if kind != "trafo3w" and vn_kv[top] == vn_kv[lower[0]]:
                    couplers.append((name, top, lower[0]))
                else:
                    feeding[row] = True
                    feeds += [(f"{name}.{i}", bus) for i, bus in enumerate(lower, 1)]
            omitted.append(Omitted(f"{kind} {quoted(table.names[row])}", [top, *lower], feeding[row]))
        above = (vn_kv[buses] > LOW_VOLTAGE_KV).all(axis=0)
        table.note(feeding, STANDS_IN.format("branch of this kind"))
        table.note(active & above & ~feeding, "Simplified, because it lies above low voltage")
    return feeds, couplers, omitted


def _switched_off(net: Net, trafo3w: object) -> set[int]:
    switches = net["switch"]
    is_open = (switches.text("et") == "t3") & ~switches.flags("closed", default=True)
    buses, elements = switches.rows_in("bus", "bus"), switches.cells("element")
    return {int(buses[row]) for row in np.flatnonzero(is_open).tolist() if elements[row] == trafo3w}
