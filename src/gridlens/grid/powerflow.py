"""Power flow for many instants at once, on power-grid-model."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from power_grid_model import CalculationMethod, ComponentType, DatasetType, PowerGridModel, initialize_array
from power_grid_model.errors import PowerGridError

from gridlens.errors import GridlensError
from gridlens.grid.area import Area
from gridlens.grid.model import Floats

Phasors = NDArray[np.complex128]

NOMINAL_ANGLE_RAD = np.radians([0.0, -120.0, 120.0])

_SEQUENTIAL = -1
# A fleet's workers, like most schedulers, ask for one thread each by this variable.
_THREADS = _SEQUENTIAL if os.environ.get("OMP_NUM_THREADS") == "1" else min(4, os.cpu_count() or 1)


class NoPowerFlowError(GridlensError):
    """The area cannot carry the given power."""


def power_flow(area: Area, p_kw: Floats, q_kvar: Floats, supply_pu: Floats, *, tolerance_pu: float = 1e-8) -> Phasors:
    """Node by instant: the phase-to-neutral voltage in volts, for constant power drawn at the nodes.

    With a leading axis of three phases the power flow is unbalanced, and each phase's angle counts from its nominal
    one. `supply_pu` is the voltage above the transformers at each instant; their phase shift is left out.
    """
    balanced = p_kw.ndim == 2
    loaded = np.flatnonzero(((p_kw != 0) | (q_kvar != 0)).T.any(axis=0).reshape(area.size, -1).any(axis=1))
    feeds = np.flatnonzero(area.line < 0)
    load = ComponentType.sym_load if balanced else ComponentType.asym_load
    update: Any = {ComponentType.source: {"u_ref": np.outer(supply_pu, area.no_load_pu[feeds])}}
    if len(loaded):
        update[load] = {
            "p_specified": np.ascontiguousarray(1e3 * p_kw[..., loaded, :].T),
            "q_specified": np.ascontiguousarray(1e3 * q_kvar[..., loaded, :].T),
        }
    try:
        result = _model(area, load, loaded, feeds).calculate_power_flow(
            symmetric=balanced,
            update_data=update,
            calculation_method=CalculationMethod.iterative_current,
            error_tolerance=tolerance_pu,
            max_iterations=100,
            threading=_THREADS if len(supply_pu) > 100 else _SEQUENTIAL,
            output_component_types={ComponentType.node: ["u_pu", "u_angle"]},
        )
    except PowerGridError as error:
        raise NoPowerFlowError("the power flow has no solution") from error
    size, angle = (result[ComponentType.node][name][:, : area.size].T for name in ("u_pu", "u_angle"))
    if not balanced:
        angle = angle - NOMINAL_ANGLE_RAD[:, None, None]
    volt = np.empty(size.shape, complex)
    volt.real, volt.imag = size * np.cos(angle), size * np.sin(angle)
    volt *= area.rated_volt
    return volt


def _model(area: Area, load: ComponentType, loaded: np.ndarray, feeds: np.ndarray) -> PowerGridModel:
    # Each feed has a source of its own, because their ratios can differ. The first stands on the supply node.
    source_nodes = np.concatenate([[0], area.size + np.arange(len(feeds) - 1)])
    up = area.up.copy()
    up[feeds] = source_nodes
    (r_ohm, x_ohm), (r0_ohm, x0_ohm) = area.z_ohm, area.z0_ohm
    c_farad, open_ends = 1e-9 * area.c_nf_per_km * area.length_km, np.flatnonzero(area.open_nf)
    b_siemens = 2e-9 * np.pi * area.frequency_hz * area.open_nf[open_ends]
    tables: dict[ComponentType, tuple[int, dict[str, Any]]] = {
        ComponentType.node: (area.size + len(feeds) - 1, {"u_rated": area.rated_volt * np.sqrt(3)}),
        ComponentType.line: (
            len(up),
            {"from_node": up, "to_node": area.down, "from_status": 1, "to_status": 1, "r1": r_ohm, "x1": x_ohm}
            | {"r0": r0_ohm, "x0": x0_ohm, "c1": c_farad, "c0": c_farad, "tan1": 0.0, "tan0": 0.0},
        ),
        ComponentType.shunt: (
            len(open_ends),
            {"node": open_ends, "status": 1, "b1": b_siemens, "b0": b_siemens, "g1": 0.0, "g0": 0.0},
        ),
        ComponentType.source: (len(feeds), {"node": source_nodes, "status": 1, "u_ref": 1.0, "sk": 1e16}),
        load: (len(loaded), {"node": loaded, "status": 1, "type": 0}),
    }
    data: Any = {}
    first_id = 0
    for component, (count, columns) in tables.items():
        data[component] = initialize_array(DatasetType.input, component, count)
        for name, values in (columns | {"id": first_id + np.arange(count)}).items():
            data[component][name] = values
        first_id += count
    return PowerGridModel(data, system_frequency=area.frequency_hz)
