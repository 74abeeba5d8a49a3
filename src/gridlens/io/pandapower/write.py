"""From a `Grid` to a pandapower file."""

import json
from typing import Any

import numpy as np

from gridlens.grid.model import Customers, Flags, Grid, Transformers

_FORMAT = "3.0.0"
_SWITCH_CODES = {"bus": "b", "line": "l", "transformer": "t"}
_DTYPES = {"f": "float64", "i": "int64", "b": "bool"}
RESTING_MW = 1e-9
"""pandapower records a phase only by the power on it, so a customer at rest keeps a milliwatt."""

_AMPACITY_KA = 0.27
_LEAST_TAP_RANGE = 2


def to_pandapower_json(grid: Grid) -> str:
    """A file that pandapower 3 opens and solves, with each element's row as its index and coordinates in metres.

    What pandapower needs and a `Grid` lacks, such as an unknown rating, gets a usual value.
    """
    buses, lines, switches, sources = grid.buses, grid.lines, grid.switches, grid.sources
    points = [
        json.dumps({"coordinates": [x, y], "type": "Point"}) if np.isfinite(x + y) else None
        for x, y in zip(buses.x_m.tolist(), buses.y_m.tolist(), strict=True)
    ]
    tables = {
        "bus": _table(buses.name, vn_kv=buses.vn_kv, type="b", zone=None, in_service=buses.in_service, geo=points),
        "line": _table(
            **{column: values for column, values in vars(lines).items() if column != "rating_a"},
            std_type=None,
            g_us_per_km=0.0,
            c0_nf_per_km=lines.c_nf_per_km,
            max_i_ka=np.where(lines.rating_a > 0, lines.rating_a / 1000, _AMPACITY_KA),
            df=1.0,
            parallel=1,
            type=None,
            geo=None,
        ),
        "trafo": _transformers(grid.transformers),
        "switch": _table(
            switches.name,
            bus=switches.bus,
            element=switches.element,
            et=[_SWITCH_CODES[kind] for kind in switches.kind],
            type=None,
            closed=switches.closed,
            z_ohm=0.0,
            in_ka=np.nan,
        ),
        "ext_grid": _table(
            **vars(sources),
            va_degree=0.0,
            slack_weight=1.0,
            in_service=True,
            s_sc_max_mva=1000.0,
            rx_max=0.1,
            x0x_max=1.0,
            r0x0_max=0.1,
        ),
        **customer_tables(grid.customers),
    }
    net = {**tables, "version": _FORMAT, "format_version": _FORMAT, "name": "", "f_hz": grid.frequency_hz, "sn_mva": 1}
    return json.dumps({"_module": "pandapower.auxiliary", "_class": "pandapowerNet", "_object": net}, indent=2)


def _transformers(units: Transformers) -> dict[str, Any]:
    same = ("hv_bus", "lv_bus", "vn_hv_kv", "vn_lv_kv", "vk_percent", "vkr_percent", "pfe_kw", "i0_percent")
    tap_range = np.maximum(np.abs(units.tap_pos), _LEAST_TAP_RANGE)
    return _table(
        units.name,
        std_type=None,
        **{column: getattr(units, column) for column in same},
        sn_mva=units.sn_kva / 1000,
        shift_degree=units.shift_deg,
        tap_side=np.where(units.tap_on_hv, "hv", "lv"),
        tap_neutral=0.0,
        tap_min=-tap_range,
        tap_max=tap_range,
        tap_step_percent=units.tap_step_percent,
        tap_step_degree=0.0,
        tap_pos=units.tap_pos,
        tap_changer_type="Ratio",
        tap_dependency_table=False,
        parallel=1,
        df=1.0,
        in_service=units.in_service,
        vector_group="Dyn",
        vk0_percent=units.vk_percent,
        vkr0_percent=units.vkr_percent,
        mag0_percent=100.0,
        mag0_rx=0.0,
        si0_hv_partial=0.9,
    )


def customer_tables(customers: Customers) -> dict[str, dict[str, Any]]:
    p_mw = customers.p_kw / 1000 * np.where(customers.kind == "generator", -1, 1)
    balanced, is_load, is_generator = customers.phases == "ABC", customers.kind == "load", customers.kind == "generator"
    by_phase = {}
    for phase in "ABC":
        share = np.array([(phase in phases) / max(len(phases), 1) for phases in customers.phases])
        by_phase[f"p_{phase.lower()}_mw"] = share * np.where(p_mw == 0, RESTING_MW, p_mw)
        by_phase[f"q_{phase.lower()}_mvar"] = np.zeros(len(customers))

    def table(rows: Flags, power: dict[str, Any], **constants: Any) -> dict[str, Any]:
        return _table(
            customers.name[rows],
            bus=customers.bus[rows],
            **{column: values[rows] for column, values in power.items()},
            sn_mva=np.nan,
            scaling=1.0,
            in_service=True,
            type="wye",
            **constants,
        )

    total = {"p_mw": p_mw, "q_mvar": np.zeros(len(customers))}
    constant_power = {"const_z_percent": 0.0, "const_i_percent": 0.0}  # as `_FORMAT` has them; later releases convert
    return {
        "load": table(is_load & balanced, total, **constant_power),
        "asymmetric_load": table(~is_generator & ~balanced, by_phase),
        "sgen": table(is_generator & balanced, total, current_source=True),
        "asymmetric_sgen": table(is_generator & ~balanced, by_phase, current_source=True),
        "storage": table(
            (customers.kind == "storage") & balanced, total, soc_percent=np.nan, min_e_mwh=0.0, max_e_mwh=np.nan
        ),
    }


def _table(name: Any, **columns: Any) -> dict[str, Any]:
    """A DataFrame as pandapower stores it. A single value fills its column."""
    arrays = {column: np.broadcast_to(values, len(name)) for column, values in {"name": name, **columns}.items()}
    cells = [[None if cell != cell else cell for cell in array.tolist()] for array in arrays.values()]
    table = {"columns": list(arrays), "index": list(range(len(name))), "data": list(zip(*cells, strict=True))}
    return {
        "_module": "pandas.core.frame",
        "_class": "DataFrame",
        "_object": json.dumps(table, separators=(",", ":"), allow_nan=False),
        "orient": "split",
        "dtype": {column: _DTYPES.get(array.dtype.kind, "object") for column, array in arrays.items()},
    }
