"""From a meter table to `Readings`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Flags, Floats, Grid, Ints
from gridlens.grid.readings import Readings
from gridlens.io.meters.blocks import COLUMNS_REMEDY
from gridlens.io.meters.headers import QUANTITIES
from gridlens.io.meters.layout import ColumnsArg, Layout, read_layout
from gridlens.io.meters.matching import Matcher, Meters
from gridlens.io.meters.measure import measure
from gridlens.io.meters.measured import Measured
from gridlens.io.meters.phases import one_view_per_meter
from gridlens.io.meters.units import phase_voltage, plausible_power
from gridlens.io.omitted import Unchecked
from gridlens.io.table import TableSource
from gridlens.io.wording import listing, quoted


def read_meters(
    source: TableSource,
    grid: Grid,
    *,
    timezone: str | None = None,
    columns: ColumnsArg = None,
    meter_map: TableSource | None = None,
    unchecked: Sequence[Unchecked] = (),
) -> Readings:
    """Read a file, a folder or a DataFrame, which is not changed, and match its meters to the buses of `grid`.

    `timezone` is that of times with no offset. `columns` maps other headers and units: the path of a TOML file, or
    its content. `meter_map` links meter ids to loads or buses: a table, or a mapping. Meters in the `unchecked` areas
    are left out. The result's `notes` say what was assumed or set aside.
    """
    layout, matcher, measured = _measured(source, grid, timezone, columns, meter_map)
    measured = one_view_per_meter(measured)
    meters = matcher.meters(measured, ignore_unknown=layout.ignore_unknown_meters)
    if unchecked:
        measured, meters = _outside(unchecked, measured, meters)

    values, found = {}, {name: columns[0] for name, columns in measured.columns.items()}
    for name in filter(found.__contains__, QUANTITIES):
        values[name] = measured.values[name]
        if name == "v_volt":
            values[name] = phase_voltage(values[name], found[name], meters, grid, measured)
        elif name != "angle_deg":
            values[name] = plausible_power(name, values[name], found[name], meters, grid, measured)
    has_power = np.logical_not(np.isnan(values["p_kw"]).all(axis=1))
    if not has_power.any():
        place = f"column {quoted(found['p_kw'].header)}"
        raise InputError(Problem(measured.source, "there is no power reading", "Export the power too", place))
    if meters.partial.any():
        for name in {"p_kw", "q_kvar"} & values.keys():
            values[name][meters.partial] = np.nan
        buses = listing(grid.buses.name[np.unique(meters.bus[meters.partial])])
        measured.notes.append(
            f"The power of a bus is unknown where only some of its loads or meters have readings: {buses}."
        )

    first = _first_of_channel(meters)
    channels = {name: _combined(name, matrix, first, has_power) for name, matrix in values.items()}
    if (
        apart := np.isnan(channels["p_kw"]).all(axis=1) & np.logical_or.reduceat(has_power & ~meters.partial, first)
    ).any():
        buses = listing(grid.buses.name[meters.bus[first][apart]])
        measured.notes.append(f"The power of a bus is unknown where its meters never all report at once: {buses}.")
    absent = np.broadcast_to(np.nan, (len(first), len(measured.time)))
    for matrix in channels.values():
        matrix.flags.writeable = False  # Spares `Readings` a copy.
    return Readings(
        time=measured.time,
        bus=meters.bus[first],
        phase=meters.phase[first],
        **{name: channels.get(name, absent) for name in QUANTITIES},
        source=measured.source,
        notes=tuple(measured.notes),
    )


def meter_problems(
    source: TableSource, grid: Grid, *, timezone: str | None, columns: ColumnsArg, meter_map: TableSource | None
) -> Sequence[Problem]:
    """What can be said against the readings from a grid's names alone, including every meter that it does not know."""
    try:
        layout, matcher, measured = _measured(source, grid, timezone, columns, meter_map)
        matcher.meters(measured, ignore_unknown=layout.ignore_unknown_meters, strict=True)
    except InputError as error:
        return error.problems
    return ()


def _measured(
    source: TableSource, grid: Grid, timezone: str | None, columns: ColumnsArg, meter_map: TableSource | None
) -> tuple[Layout, Matcher, Measured]:
    layout, matcher = read_layout(columns), Matcher(grid, meter_map)
    layout = replace(layout, timezone=timezone or layout.timezone)
    measured = measure(source, layout, matcher, name="the meter table", besides=meter_map)
    if measured.meters and (missing := [name for name in ("p_kw", "v_volt") if name not in measured.values]):
        raise InputError(Problem(measured.source, f"there is no column {listing(missing)}", COLUMNS_REMEDY))
    return layout, matcher, measured


def _outside(areas: Sequence[Unchecked], measured: Measured, meters: Meters) -> tuple[Measured, Meters]:
    kept = ~np.isin(meters.bus, np.concatenate([area.buses for area in areas]))
    if not kept.any():
        raise InputError(*(area.problem for area in areas if np.isin(meters.bus, area.buses).any()))
    if not kept.all():
        names = listing(dict.fromkeys(meters.name[~kept]))
        measured.notes.append(f"Set aside the meters in areas that cannot be checked ({names}).")
    return measured.only(kept), Meters(meters.name[kept], meters.bus[kept], meters.phase[kept], meters.partial[kept])


def _first_of_channel(meters: Meters) -> Ints:
    return np.flatnonzero(np.append(True, (np.diff(meters.bus) != 0) | (meters.phase[1:] != meters.phase[:-1])))


def _combined(name: str, values: Floats, first: Ints, has_power: Flags) -> Floats:
    """One row per channel. Power is the sum over the meters that report it at all, and unknown if one is missing."""
    if len(first) == len(values):
        return values
    known = ~np.isnan(values)
    if name in ("v_volt", "angle_deg"):
        counted = known
    else:
        counted = (known.any(axis=1) | (has_power & (name == "q_kvar")))[:, None]
    count = np.add.reduceat(counted, first, dtype=float)
    if name == "angle_deg":
        phasors = np.add.reduceat(np.where(known, np.exp(1j * np.radians(np.nan_to_num(values))), 0), first)
        return np.where(count > 0, np.angle(phasors, deg=True), np.nan)
    total = np.where(count > 0, np.add.reduceat(np.where(counted, values, 0), first), np.nan)
    return total / np.maximum(count, 1) if name == "v_volt" else total
