"""From pandapower's tables to a `Grid`."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import LOW_VOLTAGE_KV, Buses, Floats, Grid, Lines, Sources, Switches, Transformers
from gridlens.io.gridfile import GridFile, grid_file
from gridlens.io.pandapower.customers import read_customers
from gridlens.io.pandapower.net import Elements, Net, bus_points, open_net
from gridlens.io.pandapower.repair import repaired_json
from gridlens.io.pandapower.upstream import stand_ins

_SWITCHED = {"b": ("bus", "bus"), "l": ("line", "line"), "t": ("transformer", "trafo")}


def read_pandapower(source: Any, *, crs: str | None = None) -> GridFile:
    """Read the path of a pandapower 2.x or 3.x JSON file, or a net in memory, which is not changed.

    Buses, lines and transformers keep the rows of their tables. All mistakes in the model are raised together.
    """
    net = open_net(source)
    buses = net["bus"]
    if not len(buses):
        raise InputError(Problem(net.source, "the grid has no buses", "Export the whole model"))
    vn_kv = buses.measure("vn_kv", positive=True)
    if not (vn_kv[buses.in_service] <= LOW_VOLTAGE_KV).any():
        message = f"no bus in service is low voltage, with vn_kv of {LOW_VOLTAGE_KV:g} or less"
        net.problems.append(Problem(net.source, message, "Give a low-voltage grid, with voltages in kV"))
    lines, transformers = _lines(net["line"], vn_kv), _transformers(net["trafo"], vn_kv)
    feeds, couplers = stand_ins(net, vn_kv)
    switches, sources = _switches(net, lines, transformers, vn_kv, couplers), _sources(net, feeds)
    customers = read_customers(net)
    frequency_hz = net.entries.get("f_hz", 50.0)
    if not isinstance(frequency_hz, int | float | np.number) or not 0 < frequency_hz < 1000:
        net.problems.append(Problem(net.source, "f_hz is not a frequency", "Set it to 50 or 60"))
    points = bus_points(net)
    in_service = buses.in_service
    net.refuse_if_problems()

    for table in (buses, net["line"]):
        table.note(table.names != table.text("name"), "Where names are missing or repeat, the index stands in")
    grid = Grid(
        Buses(buses.names, vn_kv, points[:, 0], points[:, 1], in_service),
        lines,
        transformers,
        switches,
        sources,
        customers,
        float(frequency_hz),
    )
    inputs = [Path(source)] if isinstance(source, str | PathLike) else []
    return grid_file(
        grid, net.source, inputs, net.notes, lambda edits: {"repaired.json": repaired_json(net, grid, edits)}, crs
    )


def _lines(table: Elements, vn_kv: Floats) -> Lines:
    from_bus, to_bus = table.rows_in("bus", "from_bus"), table.rows_in("bus", "to_bus")
    active = table.in_service & (from_bus >= 0) & (to_bus >= 0)
    table.refuse(active & (vn_kv[from_bus] != vn_kv[to_bus]), "the line joins buses of different vn_kv")
    table.note(active & (from_bus == to_bus), "A line with both ends on one bus was left out")
    table.note(active & (table.numbers("g_us_per_km") > 0), "The conductance of the insulation was neglected")
    parallel = table.measure("parallel", positive=True, default=1)
    r0, x0 = table.numbers("r0_ohm_per_km"), table.numbers("x0_ohm_per_km")
    table.refuse(active & ((r0 < 0) | (x0 < 0)), "the zero-sequence impedance is negative")
    # pandapower fills these columns with zeros when only some lines have values.
    unknown = (r0 <= 0) & (x0 <= 0)
    return Lines(
        name=table.names,
        from_bus=from_bus,
        to_bus=to_bus,
        length_km=table.measure("length_km"),
        r_ohm_per_km=table.measure("r_ohm_per_km") / parallel,
        x_ohm_per_km=table.measure("x_ohm_per_km") / parallel,
        c_nf_per_km=table.measure("c_nf_per_km", default=0) * parallel,
        r0_ohm_per_km=np.where(unknown, np.nan, r0) / parallel,
        x0_ohm_per_km=np.where(unknown, np.nan, x0) / parallel,
        in_service=active & (from_bus != to_bus),
    )


def _transformers(table: Elements, vn_kv: Floats) -> Transformers:
    hv_bus, lv_bus = table.rows_in("bus", "hv_bus"), table.rows_in("bus", "lv_bus")
    active = table.in_service & (hv_bus >= 0) & (lv_bus >= 0)
    vn_hv_kv, vn_lv_kv = table.measure("vn_hv_kv", positive=True), table.measure("vn_lv_kv", positive=True)
    vk_percent, vkr_percent = table.measure("vk_percent", positive=True), table.measure("vkr_percent")
    table.refuse(active & (hv_bus == lv_bus), "both windings are on one bus")
    table.refuse(active & (vkr_percent > table.numbers("vk_percent")), "vkr_percent exceeds vk_percent")
    table.refuse(active & (vk_percent >= 100), "vk_percent is 100 or more")
    for column, bus in (("vn_hv_kv", hv_bus), ("vn_lv_kv", lv_bus)):
        ratio = table.numbers(column) / vn_kv[bus]
        remedy = "Correct it, or swap hv_bus and lv_bus"
        table.refuse(active & ((ratio < 0.7) | (ratio > 1.4)), f"{column} is far from its bus's vn_kv", remedy)
    parallel = table.measure("parallel", positive=True, default=1)
    tap_pos, tap_step_percent = _taps(table)
    return Transformers(
        name=table.names,
        hv_bus=hv_bus,
        lv_bus=lv_bus,
        sn_kva=1000 * table.measure("sn_mva", positive=True) * parallel,
        vn_hv_kv=vn_hv_kv,
        vn_lv_kv=vn_lv_kv,
        vk_percent=vk_percent,
        vkr_percent=vkr_percent,
        pfe_kw=table.measure("pfe_kw", default=0) * parallel,
        i0_percent=table.measure("i0_percent", default=0),
        shift_deg=table.numbers("shift_degree", default=0),
        tap_pos=tap_pos,
        tap_step_percent=tap_step_percent,
        tap_on_hv=table.text("tap_side") != "lv",
        in_service=table.in_service,
    )


def _taps(table: Elements) -> tuple[Floats, Floats]:
    """The position from neutral, and the step by which pandapower itself would change the ratio."""
    position = np.nan_to_num(table.numbers("tap_pos") - table.numbers("tap_neutral"))
    step_percent = table.numbers("tap_step_percent", default=0)
    if "tap_changer_type" in table.columns:
        changes_ratio = np.isin(table.text("tap_changer_type"), ("Ratio", "Symmetrical"))
    else:
        changes_ratio = ~table.flags("tap_phase_shifter", default=False)
    changes_ratio &= np.isin(table.text("tap_side"), ("hv", "lv"))
    moved = table.in_service & (position != 0)
    table.note(moved & ~changes_ratio, "As in pandapower, a tap with no ratio tap_changer_type has no effect")
    tabulated = table.flags("tap_dependency_table", default=False) | (np.abs(table.numbers("tap2_pos")) > 0)
    table.note(table.in_service & tabulated, "Tap tables and second tap changers were ignored")
    angle = np.radians(table.numbers("tap_step_degree", default=0))
    ratio = np.abs(1 + position * step_percent / 100 * np.exp(1j * angle))
    step_percent = np.where(moved & (angle != 0), 100 * (ratio - 1) / np.where(moved, position, 1), step_percent)
    step_percent = np.where(changes_ratio, step_percent, 0.0)
    table.refuse(moved & (np.abs(position * step_percent) >= 50), "the tap changes the voltage by half or more")
    return position, step_percent


def _switches(
    net: Net, lines: Lines, transformers: Transformers, vn_kv: Floats, couplers: list[tuple[str, int, int]]
) -> Switches:
    table = net["switch"]
    code, bus, closed = table.text("et"), table.rows_in("bus", "bus"), table.flags("closed", default=True)
    table.refuse(~np.isin(code, (*_SWITCHED, "t3")), "et is none of b, l, t and t3")
    kind, element = np.full(len(table), "", object), np.full(len(table), -1)
    for letter, (name, target) in _SWITCHED.items():
        these = code == letter
        kind[these], element[these] = name, table.rows_in(target, "element", these)[these]
    valid = (bus >= 0) & (element >= 0)
    ends = {"line": (lines.from_bus, lines.to_bus), "transformer": (transformers.hv_bus, transformers.lv_bus)}
    for name, (one, other) in ends.items():
        astray = valid & (kind == name)
        rows = element[astray]
        astray[astray] = (
            (bus[astray] != one[rows]) & (bus[astray] != other[rows]) & (one[rows] >= 0) & (other[rows] >= 0)
        )
        table.refuse(astray & ~closed, f"the open switch's bus is at neither end of its {name}")
        table.note(astray & closed, f"A closed switch at neither end of its {name} has no effect")
    joins = valid & (kind == "bus") & closed
    other_kv = vn_kv[np.where(joins, element, 0)]
    table.refuse(joins & (vn_kv[bus] != other_kv), "the closed switch joins buses of different vn_kv")
    table.note(joins & (table.numbers("z_ohm") > 0), "The impedance of a closed switch was neglected")
    rows = zip(table.names[valid], bus[valid], kind[valid], element[valid], closed[valid], strict=True)
    added = [(name, one, "bus", other, True) for name, one, other in couplers]
    columns = list(zip(*rows, *added, strict=True))
    if not columns:
        return Switches.empty()
    dtypes = (object, np.int64, object, np.int64, bool)
    return Switches(*(np.array(column, dtype) for column, dtype in zip(columns, dtypes, strict=True)))


def _sources(net: Net, feeds: list[tuple[str, int]]) -> Sources:
    found: dict[int, tuple[str, float]] = {}
    for table in (net["ext_grid"], net["gen"]):
        is_source = table.in_service & table.flags("slack", default=table.kind == "ext_grid")
        bus, vm_pu = table.rows_in("bus", "bus", is_source), table.numbers("vm_pu", default=1)
        table.refuse(is_source & ((vm_pu < 0.5) | (vm_pu > 1.5)), "vm_pu is not a voltage in per unit")
        for row in np.flatnonzero(is_source):
            found.setdefault(bus[row], (("" if table.kind == "ext_grid" else "gen ") + table.names[row], vm_pu[row]))
    if not found:
        remedy = "Add one at the transformer's medium-voltage bus"
        net.problems.append(Problem(net.source, "no ext_grid is in service, so nothing feeds the grid", remedy))
    for name, fed_bus in feeds:
        found.setdefault(fed_bus, (name, 1.0))
    return Sources(
        name=np.array([name for name, _ in found.values()], object),
        bus=np.array(list(found), np.int64),
        vm_pu=np.array([vm_pu for _, vm_pu in found.values()], float),
    )
