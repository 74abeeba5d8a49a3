"""Street-like low-voltage grids: cables grow from a transformer along a warped street plan."""

import heapq
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from gridlens.grid.model import Buses, Customers, Floats, Grid, Lines, Sources, Switches, Transformers
from gridlens.simulate.profiles import UPTAKE

# Ohm per km, resistance and reactance, of common aluminium cables and overhead lines.
MAINS = [(0.125, 0.078), (0.164, 0.079), (0.206, 0.080), (0.253, 0.080), (0.320, 0.082), (0.443, 0.083), (0.42, 0.31)]
SERVICES = [(0.641, 0.083), (0.868, 0.085), (1.2, 0.088), (1.91, 0.092)]
_MV_BUS, BUSBAR = 0, 1

Corner = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Style:
    """How a neighbourhood is built. With `houses_per_joint` 0, customers sit on the mains with no service line."""

    block_m: float
    spacing_m: float
    houses_per_joint: float
    empty_share: float
    express_share: float
    tie_share: float
    ring_share: float
    sprawl: float
    length_spread: float
    rated_kv: float

    @staticmethod
    def random(rng: Generator) -> "Style":
        return Style(
            block_m=rng.uniform(60, 220),
            spacing_m=float(np.exp(rng.uniform(np.log(7), np.log(35)))),
            houses_per_joint=rng.choice([0.0, 0.0, 1.0, 1.0, rng.uniform(1, 2.5)]),
            empty_share=rng.choice([0.03, 0.1, rng.uniform(0.1, 0.5)]),
            express_share=rng.choice([0.0, 0.1, 0.25]),
            tie_share=rng.uniform(0, 0.8),
            ring_share=rng.choice([0.0, 0.0, 0.0, 0.1]),
            sprawl=rng.uniform(0.2, 3),
            length_spread=rng.choice([0.02, 0.05, 0.15, rng.uniform(0.2, 1.0)]),
            rated_kv=rng.choice([0.4, 0.4, 0.416]),
        )


@dataclass(kw_only=True)
class Layout:
    """Buses and lines as they are laid, from the transformer's two buses on. A line with no `route_m` is straight."""

    xy_m: list[Floats] = field(default_factory=lambda: [np.zeros(2), np.zeros(2)])
    lines: list[tuple[int, int, float, float]] = field(default_factory=list)
    route_m: dict[int, float] = field(default_factory=dict)
    open_lines: list[int] = field(default_factory=list)
    houses: list[int] = field(default_factory=list)

    def extend(self, parent: int, xy_m: Floats, cable: tuple[float, float], route_m: float | None = None) -> int:
        if route_m is not None:
            self.route_m[len(self.lines)] = route_m
        self.xy_m.append(xy_m)
        self.lines.append((parent, len(self.xy_m) - 1, *cable))
        return len(self.xy_m) - 1

    def grid(self, rng: Generator, year: int, *, length_spread: float, rated_kv: float) -> Grid:
        """With a load at every house, and PV on as many roofs as is usual in `year`."""
        houses = np.array(self.houses or [len(self.xy_m) - 1])
        roofs = houses[rng.random(len(houses)) < UPTAKE[year].pv]
        roof_kw = np.round(rng.lognormal(1.8, 0.6, len(roofs)), 1)
        xy_m = np.array(self.xy_m)
        one, other, r_ohm_per_km, x_ohm_per_km = (np.array(column) for column in zip(*self.lines, strict=True))
        detour = 1.05 * rng.lognormal(0, length_spread, len(one))
        route_m = np.hypot(*(xy_m[one] - xy_m[other]).T)
        route_m[list(self.route_m)] = list(self.route_m.values())
        length_km = np.round(np.maximum(route_m * detour, 0.5) / 1000, 4)
        open_lines = np.array(self.open_lines, np.int64)
        unknown = np.full(len(one), np.nan)
        return Grid(
            buses=Buses(
                name=numbered("B", len(xy_m)),
                vn_kv=np.array([20.0] + [rated_kv] * (len(xy_m) - 1)),
                x_m=xy_m[:, 0],
                y_m=xy_m[:, 1],
                in_service=np.ones(len(xy_m), bool),
            ),
            lines=Lines(
                name=numbered("L", len(one)),
                from_bus=one,
                to_bus=other,
                length_km=length_km,
                r_ohm_per_km=r_ohm_per_km,
                x_ohm_per_km=x_ohm_per_km,
                c_nf_per_km=np.full(len(one), rng.choice([0.0, 260.0, 800.0])),
                r0_ohm_per_km=unknown,
                x0_ohm_per_km=unknown,
                rating_a=np.round(110 * r_ohm_per_km**-0.58),  # about what aluminium cables carry in the ground
                in_service=np.ones(len(one), bool),
            ),
            transformers=_transformer(len(houses), rated_kv),
            switches=Switches(
                name=numbered("S", len(open_lines)),
                bus=other[open_lines],
                kind=np.full(len(open_lines), "line", object),
                element=open_lines,
                closed=np.zeros(len(open_lines), bool),
            ),
            sources=Sources(name=numbered("MV", 1), bus=np.array([_MV_BUS]), vm_pu=np.array([1.0])),
            customers=Customers(
                name=np.concatenate([numbered("H", len(houses)), numbered("PV", len(roofs))]),
                bus=np.concatenate([houses, roofs]),
                kind=np.array(["load"] * len(houses) + ["generator"] * len(roofs), object),
                phases=np.full(len(houses) + len(roofs), "ABC", object),
                p_kw=np.concatenate([np.full(len(houses), 1.0), -roof_kw]),
            ),
        )


@dataclass
class _Plan(Layout):
    """A layout that grows to `size` buses."""

    rng: Generator
    style: Style
    size: int

    @property
    def full(self) -> bool:
        return len(self.xy_m) > self.size

    def lay_street(self, bus: int, start_m: Floats, end_m: Floats, cable: tuple[float, float]) -> int:
        """Lay a main from `bus` along a street, connect the houses on it, and return its last joint."""
        rng, style, along = self.rng, self.style, end_m - start_m
        length_m = max(float(np.hypot(*along)), 1.0)
        across = np.array([-along[1], along[0]]) / length_m
        steps = np.cumsum(rng.gamma(3, size=max(1, round(length_m / style.spacing_m))))
        service = SERVICES[rng.integers(len(SERVICES))]
        for share in steps / steps[-1]:
            if self.full:
                break
            bus = self.extend(bus, start_m + share * along + across * rng.normal(0, 1.5), cable)
            if rng.random() < style.empty_share:
                continue
            if style.houses_per_joint == 0:
                self.houses.append(bus)
                continue
            for _ in range(1 + rng.poisson(style.houses_per_joint - 1)):
                if not self.full:
                    offset_m = across * rng.choice([-1, 1]) * rng.uniform(5, 22) + rng.normal(0, 3, 2)
                    self.houses.append(self.extend(bus, self.xy_m[bus] + offset_m, service))
        return bus


def street_grid(rng: Generator, buses: int, *, year: int = 2030, style: Style | None = None) -> Grid:
    """A grid of `buses` low-voltage buses under one transformer, with exact coordinates."""
    plan = _Plan(rng, style or Style.random(rng), buses)
    _grow(plan)
    return plan.grid(rng, year, length_spread=plan.style.length_spread, rated_kv=plan.style.rated_kv)


def with_rough_coordinates(rng: Generator, grid: Grid) -> Grid:
    """The grid as a GIS might hold it: surveyed, sketched to another scale, or with no coordinates."""
    jitter_m, scale = [(0.3, 1.0), (rng.uniform(1, 6), rng.lognormal(0, 0.8)), (np.nan, 1.0)][
        rng.choice(3, p=[0.6, 0.3, 0.1])
    ]
    x_m, y_m = scale * (np.stack([grid.buses.x_m, grid.buses.y_m]) + jitter_m * rng.normal(size=(2, len(grid.buses))))
    return replace(grid, buses=replace(grid.buses, x_m=x_m, y_m=y_m))


def _grow(plan: _Plan) -> None:
    """Reach street corners in order of a randomised distance. A street between two reached corners may get a tie."""
    rng, style = plan.rng, plan.style
    turn = np.exp(2j * np.pi * rng.random())
    stretch = rng.uniform(0.4, 1.0)
    position_m: dict[Corner, Floats] = {(0, 0): np.zeros(2)}
    bus_at: dict[Corner, int] = {(0, 0): BUSBAR}
    streets: list[tuple[float, Corner, Corner]] = []
    cables = sorted(MAINS[index] for index in rng.integers(len(MAINS), size=rng.integers(1, 4)))

    def open_streets(corner: Corner, cost: float) -> None:
        for east, north in ((1, 0), (0, 1), (-1, 0), (0, -1)):
            beyond = (corner[0] + east, corner[1] + north)
            if beyond not in position_m:
                point = complex(beyond[0] + rng.normal(0, 0.15), stretch * (beyond[1] + rng.normal(0, 0.15)))
                point *= turn * style.block_m
                position_m[beyond] = np.array([point.real, point.imag])
            if beyond not in bus_at:
                heapq.heappush(streets, (cost + rng.lognormal(0, style.sprawl), corner, beyond))

    open_streets((0, 0), 0.0)
    while not plan.full:
        cost, start, end = heapq.heappop(streets)
        cable = cables[min(len(cables) - 1, int(rng.random() * (1 + abs(start[0]) + abs(start[1]))))]
        parent = BUSBAR if rng.random() < style.express_share else bus_at[start]
        if end not in bus_at:
            bus_at[end] = plan.lay_street(parent, position_m[start], position_m[end], cable)
            open_streets(end, cost)
        elif rng.random() < style.tie_share:
            last = plan.lay_street(parent, position_m[start], 0.15 * position_m[start] + 0.85 * position_m[end], cable)
            if rng.random() >= style.ring_share:
                plan.open_lines.append(len(plan.lines))
            plan.lines.append((last, bus_at[end], cable[0], cable[1]))


def _transformer(houses: int, rated_kv: float) -> Transformers:
    sn_kva = next((size for size in (160.0, 250.0, 400.0, 630.0, 1000.0) if size >= 3 * houses), 1600.0)
    values = {"hv_bus": _MV_BUS, "lv_bus": BUSBAR, "sn_kva": sn_kva, "vn_hv_kv": 20.0, "vn_lv_kv": rated_kv}
    values |= {"vk_percent": 4.0, "vkr_percent": 1.1, "pfe_kw": 0.0, "i0_percent": 0.0, "shift_deg": 150.0}
    values |= {"tap_pos": 0.0, "tap_step_percent": 2.5, "tap_on_hv": True, "in_service": True}
    return Transformers(name=numbered("T", 1), **{name: np.array([value]) for name, value in values.items()})


def numbered(prefix: str, count: int) -> np.ndarray:
    return np.array([f"{prefix}{index}" for index in range(count)], object)
