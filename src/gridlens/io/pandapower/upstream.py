"""pandapower elements that a `Grid` has no table for.

Above low voltage they only set the voltage that an area is fed with, which the check takes from the meters. So a
simpler element can stand in there. At low voltage they are refused.
"""

import numpy as np

from gridlens.grid.model import LOW_VOLTAGE_KV, Floats
from gridlens.io.pandapower.net import Net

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
_REMEDIES = {
    "trafo3w": "Replace it with a two-winding transformer for each low-voltage winding",
    "impedance": "Replace it with a line, as pandapower.toolbox.replace_impedance_by_line does",
}


def stand_ins(net: Net, vn_kv: Floats) -> tuple[list[tuple[str, int]], list[tuple[str, int, int]]]:
    """Sources, as name and bus, and closed switches, as name and two buses."""
    feeds, couplers = [], []
    for kind, terminals in _TERMINALS.items():
        table = net[kind]
        if not len(table):
            continue
        buses = np.array([table.rows_in("bus", terminal, table.in_service) for terminal in terminals])
        active = table.in_service & (buses >= 0).all(axis=0)
        low = (vn_kv[buses] <= LOW_VOLTAGE_KV).any(axis=0)
        remedy = _REMEDIES.get(kind, "Replace it with a load at each of its buses, or take it out of service")
        table.refuse(active & low, "this kind of element is not supported at low voltage", remedy)
        table.note(active & ~low, "Simplified, because it lies above low voltage")
        if kind not in ("trafo3w", "impedance", "tcsc"):
            continue
        for row in np.flatnonzero(active & ~low):
            name, ends = f"{kind} {table.names[row]}", sorted(buses[:, row].tolist(), key=lambda bus: -vn_kv[bus])
            if kind != "trafo3w" and vn_kv[ends[0]] == vn_kv[ends[1]]:
                couplers.append((name, ends[0], ends[1]))
            else:
                cut = _switched_off(net, table.index[row]) if kind == "trafo3w" else set()
                feeds += [(f"{name}.{i}", bus) for i, bus in enumerate(ends) if i and not cut & {ends[0], bus}]
    return feeds, couplers


def _switched_off(net: Net, trafo3w: object) -> set[int]:
    switches = net["switch"]
    is_open = (switches.text("et") == "t3") & ~switches.flags("closed", default=True)
    buses, elements = switches.rows_in("bus", "bus"), switches.cells("element")
    return {int(buses[row]) for row in np.flatnonzero(is_open).tolist() if elements[row] == trafo3w}
