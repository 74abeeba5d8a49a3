"""Judging readings against the grid that they are from, which catches wrong units and placeholders."""

from math import sqrt

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import LOW_VOLTAGE_KV, Floats, Grid, Ints
from gridlens.io.meters.columns import Column
from gridlens.io.meters.headers import QUANTITIES
from gridlens.io.meters.matching import Meters
from gridlens.io.meters.measured import Measured
from gridlens.io.wording import counted, listing, quoted

_VOLTAGE_FORMS = ("", "line-to-line", "per unit", "line-to-line kV", "kV")
_VOLTAGE_TOLERANCE = 1.25
_SAMPLED_INSTANTS = 61
_LARGEST_LV_TRANSFORMER_KVA = 2500.0
_MOST_KW_A_CUSTOMER = 60.0
_LEAST_KW_A_CUSTOMER, _LEAST_PEAK_KW = 0.02, 0.25


def phase_voltage(v: Floats, column: Column, meters: Meters, grid: Grid, measured: Measured) -> Floats:
    """Volts from phase to neutral, whatever form each meter reports in. Changes `v`."""
    if outages := np.count_nonzero(is_zero := v == 0):
        v[is_zero] = np.nan
        measured.notes.append(f"Treated {counted(outages, 'reading')} of 0 V as an outage, with unknown voltage.")
    rated_kv = grid.buses.vn_kv[meters.bus]
    rated_volt = 1000 * rated_kv / sqrt(3)
    rated_as = np.column_stack([rated_volt, 1000 * rated_kv, np.ones(len(v)), rated_kv, rated_volt / 1000])
    level = _median(v)
    present = ~np.isnan(level)
    misfit = np.abs(np.log(np.clip(np.nan_to_num(level), 1e-9, 1e9)[:, None] / rated_as))
    form = misfit.argmin(axis=1)
    unfit = present & (misfit.min(axis=1) > np.log(_VOLTAGE_TOLERANCE))
    place = f"column {quoted(column.header)}"
    if not present.any():
        raise InputError(Problem(measured.source, "there is no voltage reading", "Export the voltages too", place))
    if unfit.sum() > present.sum() / 2:
        first = np.argmax(unfit)
        message = (
            f"voltages do not fit the grid: {quoted(meters.name[first])} reads about {level[first]:.4g}, "
            f"on a bus rated {rated_volt[first]:.0f} V to neutral"
        )
        raise InputError(Problem(measured.source, message, "Give volts or per unit, and check the buses' vn_kv", place))
    if unfit.any():
        v[unfit] = np.nan
        measured.notes.append(f"Set aside voltages far from their bus's rating: {listing(meters.name[unfit])}.")
    for index, name in enumerate(_VOLTAGE_FORMS):
        if name and (these := present & ~unfit & (form == index)).any():
            v[these] *= (rated_volt / rated_as[:, index])[these, None]
            measured.notes.append(f"Converted the voltage of {counted(these.sum(), 'meter')} from {name}.")
    if wild := np.count_nonzero(is_wild := (v < 0.5 * rated_volt[:, None]) | (v > 1.5 * rated_volt[:, None])):
        v[is_wild] = np.nan
        measured.notes.append(f"Set aside {counted(wild, 'voltage reading')} more than 50 % off the rated voltage.")
    return v


def plausible_power(name: str, power: Floats, column: Column, meters: Meters, grid: Grid, measured: Measured) -> Floats:
    """Refuse power that is a thousand times too large or too small, and blank impossible cells. Changes `power`."""
    low = grid.buses.vn_kv[meters.bus] <= LOW_VOLTAGE_KV
    units = grid.transformers
    feeding = units.in_service & (grid.buses.vn_kv[units.lv_bus] <= LOW_VOLTAGE_KV)
    direct = np.count_nonzero(grid.buses.vn_kv[grid.sources.bus] <= LOW_VOLTAGE_KV)
    rating_kva = units.sn_kva[feeding].sum() + direct * _LARGEST_LV_TRANSFORMER_KVA or _LARGEST_LV_TRANSFORMER_KVA
    size = np.abs(power)
    size[~low] = np.nan
    if not column.stated and (fault := _scale_fault(name, size, meters, grid, rating_kva)):
        reason, likely = fault
        own = next(iter(QUANTITIES[name]))
        message = f"the values look like {'watts' if likely == 'W' else likely}, not {own}: {reason}"
        if column.unit != own:
            message, likely = f"the values do not fit the unit in the header: {reason}", own
        remedy = (
            f"Name the column {name.rpartition('_')[0]}_{likely.lower()}, or state its unit in a TOML file given with "
            f'--columns: {name} = {{ column = "{column.header}", unit = "{likely}" }}'
        )
        raise InputError(Problem(measured.source, message, remedy, f"column {quoted(column.header)}"))
    if (impossible := size > 3 * rating_kva).any():
        power[impossible] = np.nan
        measured.notes.append(
            f"Set aside {counted(impossible.sum(), 'value')} of {quoted(column.header)} beyond three times the "
            f"transformers' rating ({listing(meters.name[impossible.any(axis=1)])})."
        )
    return power


def _scale_fault(name: str, size: Floats, meters: Meters, grid: Grid, rating_kva: float) -> tuple[str, str] | None:
    """Why the scale is wrong, and the unit that would put it right."""
    own, smaller, larger, *_ = QUANTITIES[name]
    level = _median(size)
    active = level > 0
    if (total := level[active].sum()) > 2 * rating_kva:
        largest = listing(meters.name[active][np.argsort(-level[active])[:3]])
        reason = f"together they are typically {total:,.0f} {own}, on transformers of {rating_kva:,.0f} kVA"
        return f"{reason} (largest at {largest})", smaller
    if name != "p_kw" or not active.any():
        return None
    is_load, bus = grid.customers.kind == "load", meters.bus[active]
    count = np.bincount(grid.customers.bus[is_load], minlength=len(grid.buses))[bus]
    modelled_kw = np.bincount(grid.customers.bus, np.abs(grid.customers.p_kw), len(grid.buses))[bus]
    each_kw = level[active] / np.maximum(count, 1)
    if np.mean((each_kw > _MOST_KW_A_CUSTOMER) & (level[active] > 5 * modelled_kw)) > 0.5:
        return f"a typical customer would draw {np.median(each_kw):,.0f} kW", smaller
    if each_kw.mean() < _LEAST_KW_A_CUSTOMER and (peak_kw := np.nanmax(size)) < _LEAST_PEAK_KW:
        return f"no meter would ever exceed {1000 * peak_kw:.3g} W", larger
    return None


def _median(values: Floats) -> Floats:
    """Of each row without its NaNs, from a sample of the instants where that holds enough. NaN for an empty row."""
    columns = np.linspace(0, values.shape[1] - 1, min(values.shape[1], _SAMPLED_INSTANTS)).astype(int)
    median, known = _sorted_middle(values[:, columns])
    few = known < len(columns) / 4
    median[few] = _sorted_middle(values[few])[0]
    return median


def _sorted_middle(values: Floats) -> tuple[Floats, Ints]:
    known = np.count_nonzero(~np.isnan(values), axis=1)
    return np.sort(values, axis=1)[np.arange(len(values)), known // 2], known
