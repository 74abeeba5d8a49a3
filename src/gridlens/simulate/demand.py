"""What is drawn at each bus and on each phase, and where it is metered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Grid, Ints
from gridlens.grid.powerflow import Phasors
from gridlens.simulate import profiles
from gridlens.simulate.scenario import Scenario

THREE_PHASE = -1

_LARGEST_DROP_PU = 0.08
_WITH_NEUTRAL = 1.5


@dataclass(frozen=True, eq=False)
class Sites:
    """A row per node of the simulated areas. A site is recorded at `bus`, and truly connected to the bus `at`.

    `kva` is the complex power by phase, site and instant, with one phase for the total in a balanced grid. `phase` is
    0, 1 or 2 where all customers of a site are on that phase.
    """

    bus: Ints
    at: Ints
    phase: Ints
    kva: Phasors
    has_customer: Flags
    is_busbar: Flags
    reads_power: Flags
    reads_voltage: Flags

    def node_kva(self, area: Area) -> Phasors:
        """By phase, node and instant."""
        node, kva = area.node_of_bus[self.at], np.zeros((len(self.kva), area.size, self.kva.shape[2]), complex)
        in_place = (node >= 0) & (self.at == self.bus)
        kva[:, node[in_place]] = self.kva[:, in_place]
        for site in np.flatnonzero((node >= 0) & ~in_place):
            kva[:, node[site]] += self.kva[:, site]
        return kva

    def moved(self, site: int, bus: int) -> "Sites":
        return replace(self, at=np.where(np.arange(len(self.at)) == site, bus, self.at))

    def drawing(self, site: int, kva: Phasors) -> "Sites":
        """A copy in which a site draws `kva`."""
        every = self.kva.copy()
        every[:, site] = kva
        return replace(self, kva=every)


def with_phases(rng: Generator, grid: Grid, single_phase_share: float) -> Grid:
    """The grid with that share of its connections on one phase each, and the others on all three."""
    phases = np.full(len(grid.buses), "ABC", object)
    if single_phase_share:
        single = rng.random(len(phases)) < single_phase_share
        phases[single] = rng.choice(list("ABC"), single.sum()).tolist()
    return replace(grid, customers=replace(grid.customers, phases=phases[grid.customers.bus]))


def settle(rng: Generator, grid: Grid, areas: Sequence[Area], time: profiles.Times, scenario: Scenario) -> Sites:
    """Give the customers of the `areas` their profiles, all under one sky, and their meters."""
    bus, site_of_bus = np.concatenate([area.bus[1:] for area in areas]), np.full(len(grid.buses), -1)
    site_of_bus[bus] = np.arange(len(bus))
    for area in areas:
        inside = area.node_of_bus >= 0
        site_of_bus[inside] = site_of_bus[area.bus[area.node_of_bus[inside]]]
    site, phase = site_of_bus[grid.customers.bus], np.full(len(bus), THREE_PHASE)
    for index, name in enumerate("ABC"):
        phase[site[(site >= 0) & (grid.customers.phases == name)]] = index
    kva = _total_kva(rng, grid, site, len(bus), time, scenario)[None]
    if (phase != THREE_PHASE).any() or scenario.metering.per_phase:
        kva = kva * _phase_shares(rng, phase, time)

    metering, has_customer = scenario.metering, np.isin(np.arange(len(bus)), site)
    is_busbar = np.isin(bus, np.concatenate([area.bus[area.down[area.line < 0]] for area in areas]))
    chance = np.concatenate([rng.random(area.size)[1:] for area in areas])
    ordinary = has_customer & (chance < metering.customer_share)
    certain = (is_busbar & metering.busbar) | metering.every_bus
    # The same number that gave a customer a meter decides its kind, so the kinds do not change who has one.
    power_only = chance < metering.customer_share * metering.power_only_share
    voltage_only = chance >= metering.customer_share * (1 - metering.voltage_only_share)
    meters = certain | (ordinary & ~voltage_only), certain | (ordinary & ~power_only)
    sites = Sites(bus, bus, phase, kva, has_customer, is_busbar, *meters)
    for area in areas:
        kva[:, area.node_of_bus[bus] >= 0] *= min(1.0, headroom(area, sites))
    return sites


def headroom(area: Area, sites: Sites) -> float:
    """By how much the power could grow before the voltage leaves the range that an operator would accept."""
    kva = sites.node_kva(area)
    amps = kva * 1000 / area.rated_volt * (1 / 3 if len(kva) == 1 else _WITH_NEUTRAL)
    drop_volt = max(np.abs(area.drop_volt(phase.real, phase.imag)).max() for phase in amps)
    return float(_LARGEST_DROP_PU * area.rated_volt / (drop_volt + 1e-9))


def _total_kva(rng: Generator, grid: Grid, site: Ints, count: int, time: profiles.Times, scenario: Scenario) -> Phasors:
    customers, uptake = grid.customers, profiles.UPTAKE[scenario.year]
    is_home, is_roof = ((site >= 0) & (customers.kind == kind) for kind in ("load", "generator"))
    homes, roofs = np.unique(site[is_home]), site[is_roof]
    kva = np.zeros((count, len(time)), complex)
    devices = [
        (profiles.household_kw, 1.0, 0.4),
        (profiles.business_kw, rng.choice([0.0, 0.03, 0.15]), 0.5),
        (profiles.heat_pump_kw, uptake.heat_pump, 0.35),
        (profiles.car_kw, uptake.car, 0.05),
    ]
    for profile, share, most_tan_phi in devices:
        owners = homes[rng.random(len(homes)) < share]
        p_kw = profile(rng, len(owners), time)
        tan_phi = most_tan_phi * (rng.random((len(owners), 1)) + rng.normal(0, 0.25, p_kw.shape))
        kva[owners] += p_kw * (1 + 1j * tan_phi)
    kva *= scenario.load_scale
    np.add.at(kva, roofs, customers.p_kw[is_roof, None] * profiles.pv_share(rng, len(roofs), time))
    return kva


def _phase_shares(rng: Generator, phase: Ints, time: profiles.Times) -> np.ndarray:
    """Phase by site by instant. A three-phase home is not balanced either: each appliance is on one of its phases."""
    lean = 0.5 * profiles.wander(rng, 3 * len(phase), time, hours=1) + rng.normal(0, 0.3, (3 * len(phase), 1))
    weight = np.exp(lean).reshape(3, len(phase), len(time))
    weight *= ((phase == THREE_PHASE) | (phase == np.arange(3)[:, None]))[:, :, None]
    return weight / weight.sum(axis=0)
