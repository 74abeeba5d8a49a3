"""The grid model: frozen tables of arrays. Elements refer to each other by row, and to the user by name."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Names = NDArray[np.object_]

LOW_VOLTAGE_KV = 1.0
"""Buses at or below this line-to-line voltage are checked."""


@dataclass(frozen=True, eq=False)
class Frozen:
    """A record whose arrays are read-only copies."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray) and value.flags.writeable:
                value = value.copy()
                value.flags.writeable = False
                object.__setattr__(self, field.name, value)


@dataclass(frozen=True, eq=False)
class Table(Frozen):
    """One row per element. `name` is unique text within a table."""

    name: Names

    def __len__(self) -> int:
        return len(self.name)

    @classmethod
    def empty(cls) -> Self:
        dtypes: dict[Any, Any] = {Floats: float, Ints: np.int64, Flags: bool, Names: object}
        return cls(**{field.name: np.empty(0, dtypes[field.type]) for field in fields(cls)})

    def with_new_row(self, **values: Any) -> Self:
        return replace(self, **{name: np.append(getattr(self, name), [value]) for name, value in values.items()})

    def with_row(self, row: int, **values: Any) -> Self:
        """A copy with some cells of one row changed."""
        columns = {name: getattr(self, name).copy() for name in values}
        for name, value in values.items():
            columns[name][row] = value
        return replace(self, **columns)


@dataclass(frozen=True, eq=False)
class Buses(Table):
    """`x_m` and `y_m` are planar coordinates, NaN where unknown. `vn_kv` is line to line."""

    vn_kv: Floats
    x_m: Floats
    y_m: Floats
    in_service: Flags


@dataclass(frozen=True, eq=False)
class Lines(Table):
    """Values are those of all parallel systems together. Zero-sequence values and ratings are NaN where unknown."""

    from_bus: Ints
    to_bus: Ints
    length_km: Floats
    r_ohm_per_km: Floats
    x_ohm_per_km: Floats
    c_nf_per_km: Floats
    r0_ohm_per_km: Floats
    x0_ohm_per_km: Floats
    rating_a: Floats
    in_service: Flags


@dataclass(frozen=True, eq=False)
class Transformers(Table):
    """Two windings; ratings are those of all parallel units together.

    `tap_step_percent` is the change of the tapped winding's voltage per step, and 0 where the tap has no effect.
    `tap_pos` counts from the neutral position.
    """

    hv_bus: Ints
    lv_bus: Ints
    sn_kva: Floats
    vn_hv_kv: Floats
    vn_lv_kv: Floats
    vk_percent: Floats
    vkr_percent: Floats
    pfe_kw: Floats
    i0_percent: Floats
    shift_deg: Floats
    tap_pos: Floats
    tap_step_percent: Floats
    tap_on_hv: Flags
    in_service: Flags


@dataclass(frozen=True, eq=False)
class Switches(Table):
    """A switch between `bus` and the row `element` of the table that `kind` names: bus, line or transformer."""

    bus: Ints
    kind: Names
    element: Ints
    closed: Flags


@dataclass(frozen=True, eq=False)
class Sources(Table):
    """Connections to the grid above, in service."""

    bus: Ints
    vm_pu: Floats


@dataclass(frozen=True, eq=False)
class Customers(Table):
    """Loads, generators and storage in service, metered or not.

    `kind` is load, generator or storage. `phases` is "ABC" for a balanced connection, else the phases that carry
    its power, such as "B" ("" where none is recorded). `p_kw` is the model's own figure, consumption positive.
    """

    bus: Ints
    kind: Names
    phases: Names
    p_kw: Floats


@dataclass(frozen=True, eq=False)
class Grid:
    """A grid model, independent of the format that it came from."""

    buses: Buses
    lines: Lines
    transformers: Transformers
    switches: Switches
    sources: Sources
    customers: Customers
    frequency_hz: float = 50.0

    def closed_at(self, kind: str, bus: Ints) -> Flags:
        """For one end of every line or transformer, given as its bus: whether that end is connected."""
        closed = self.buses.in_service[bus].copy()
        is_open = (self.switches.kind == kind) & ~self.switches.closed
        element = self.switches.element[is_open]
        closed[element[bus[element] == self.switches.bus[is_open]]] = False
        return closed

    def couplers(self) -> tuple[Ints, Ints]:
        """The two buses of every closed switch that joins two buses in service."""
        closed = (self.switches.kind == "bus") & self.switches.closed
        one, other = self.switches.bus[closed], self.switches.element[closed]
        live = self.buses.in_service[one] & self.buses.in_service[other]
        return one[live], other[live]
