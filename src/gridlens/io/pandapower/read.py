"""From pandapower's tables to a `Grid`."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Buses, Floats, Grid, Lines, Sources, Switches, Transformers
from gridlens.io.gridfile import GridFile, grid_file
from gridlens.io.pandapower.customers import read_customers
from gridlens.io.pandapower.net import Elements, Net, open_net
from gridlens.io.pandapower.repair import repaired_json
from gridlens.io.pandapower.upstream import stand_ins

_SWITCHED = {"b": ("bus", "bus"), "l": ("line", "line"), "t": ("transformer", "trafo")}


def read_pandapower(source: Any, *, crs: str | None = None, document: Any = None) -> GridFile:
    """Read the path of a pandapower 2.x or 3.x JSON file, or a net in memory, which is not changed.

    Buses, lines and transformers keep the rows of their tables. All mistakes in the model are raised together.
    `document` is the file's JSON data, where the caller has it already.
    """
    net = open_net(source, document)
    buses = net["bus"]
    if not len(buses):
        raise InputError(Problem(net.source, "the grid has no buses", "Export the whole model"))
    vn_kv = buses.numbers("vn_kv")
    lines, transformers = _lines(net["line"]), _transformers(net["trafo"])
    feeds, couplers, omitted = stand_ins(net, vn_kv)
    switches, sources = _switches(net, couplers), _sources(net, feeds)
    customers = read_customers(net)
    frequency_hz = net.entries.get("f_hz", 50.0)
    if not isinstance(frequency_hz, int | float | np.number) or not 0 < frequency_hz < 1000:
        net.problems.append(Problem(net.source, "f_hz is not a frequency", "Set it to 50 or 60"))
        frequency_hz = 50.0
    points = net.bus_points
    for table in (buses, net["line"]):
        table.note(table.names != table.text("name"), "Where names are missing or repeat, the index stands in")
    grid = Grid(
        Buses(buses.names, vn_kv, points[:, 0], points[:, 1], buses.in_service),
        lines,
        transformers,
        switches,
        sources,
        customers,
        float(frequency_hz),
    )
    inputs = [Path(source)] if isinstance(source, str | PathLike) else []
    return grid_file(
        grid,
        net.source,
        inputs,
        net.notes,
        net.problems,
        omitted,
        lambda _, edits: {"repaired.json": repaired_json(net, grid, edits)},
        crs,
    )


def _lines(table: Elements) -> Lines:
    from_bus, to_bus = table.rows_in("bus", "from_bus"), table.rows_in("bus", "to_bus")
    table.note(table.in_service & (table.numbers("g_us_per_km") > 0), "The conductance of the insulation was neglected")
    parallel = table.measure("parallel", positive=True, default=1)
    r0, x0 = table.numbers("r0_ohm_per_km"), table.numbers("x0_ohm_per_km")
    # pandapower fills these columns with zeros when only some lines have values.
    unknown = (r0 == 0) & (x0 == 0)
    return Lines(
        name=table.names,
        from_bus=from_bus,
        to_bus=to_bus,
        length_km=table.numbers("length_km"),
        r_ohm_per_km=table.numbers("r_ohm_per_km") / parallel,
        x_ohm_per_km=table.numbers("x_ohm_per_km") / parallel,
        c_nf_per_km=table.numbers("c_nf_per_km", default=0) * parallel,
        r0_ohm_per_km=np.where(unknown, np.nan, r0) / parallel,
        x0_ohm_per_km=np.where(unknown, np.nan, x0) / parallel,
        rating_a=1000 * table.numbers("max_i_ka") * table.numbers("df", default=1) * parallel,
        in_service=table.in_service,
    )


def _transformers(table: Elements) -> Transformers:
    hv_bus, lv_bus = table.rows_in("bus", "hv_bus"), table.rows_in("bus", "lv_bus")
    parallel = table.measure("parallel", positive=True, default=1)
    tap_pos, tap_step_percent = _taps(table)
    return Transformers(
        name=table.names,
        hv_bus=hv_bus,
        lv_bus=lv_bus,
        sn_kva=1000 * table.numbers("sn_mva") * parallel,
        vn_hv_kv=table.numbers("vn_hv_kv"),
        vn_lv_kv=table.numbers("vn_lv_kv"),
        vk_percent=table.numbers("vk_percent"),
        vkr_percent=table.numbers("vkr_percent"),
        pfe_kw=table.numbers("pfe_kw", default=0) * parallel,
        i0_percent=table.numbers("i0_percent", default=0),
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
    return position, step_percent


def _switches(net: Net, couplers: list[tuple[str, int, int]]) -> Switches:
    table = net["switch"]
    code, bus, closed = table.text("et"), table.rows_in("bus", "bus"), table.flags("closed", default=True)
    table.refuse(~np.isin(code, (*_SWITCHED, "t3")), "et is none of b, l, t and t3")
    kind, element = np.full(len(table), "", object), np.full(len(table), -1)
    for letter, (name, target) in _SWITCHED.items():
        these = code == letter
        kind[these], element[these] = name, table.rows_in(target, "element", these)[these]
    valid = (bus >= 0) & (element >= 0)
    joins = valid & (kind == "bus") & closed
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
        for row in np.flatnonzero(is_source):
            found.setdefault(bus[row], (("" if table.kind == "ext_grid" else "gen ") + table.names[row], vm_pu[row]))
    for name, fed_bus in feeds:
        found.setdefault(fed_bus, (name, 1.0))
    return Sources(
        name=np.array([name for name, _ in found.values()], object),
        bus=np.array(list(found), np.int64),
        vm_pu=np.array([vm_pu for _, vm_pu in found.values()], float),
    )
