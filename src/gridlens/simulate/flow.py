"""The true voltages: cables that differ from their data sheets, under a medium voltage that wanders."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from gridlens.grid.area import Area
from gridlens.grid.model import Grid
from gridlens.grid.powerflow import Phasors, power_flow
from gridlens.grid.topology import find_areas
from gridlens.simulate import profiles
from gridlens.simulate.demand import Sites, headroom
from gridlens.simulate.scenario import Scenario

_LOCAL_SUPPLY_PU = 0.0015


class Field:
    """What no model records about the `areas` of a grid. It stays the same however they are rewired."""

    def __init__(
        self, rng: Generator, grid: Grid, areas: Sequence[Area], time: profiles.Times, scenario: Scenario
    ) -> None:
        self._scenario, self._busbars = scenario, [int(area.bus[1]) for area in areas]
        self._line_count = len(grid.lines)
        self._scatter = np.ones((2, len(grid.lines) + len(grid.buses)))
        for area in areas:
            scatter = rng.lognormal(0, scenario.scatter, len(area.line)) * np.ones((2, 1))
            scatter[1] *= rng.lognormal(0, scenario.scatter * rng.choice([0, 1]), len(area.line))
            self._scatter[:, self._columns(area)] = scatter
        self.supply_pu = rng.uniform(0.99, 1.04) + 0.008 * profiles.wander(rng, 1, time, hours=5)[0]
        self._local_pu = np.zeros((1, len(time)))
        if len(areas) > 1:
            self._local_pu = _LOCAL_SUPPLY_PU * profiles.wander(rng, len(areas), time, hours=2)

    def bearable(self, grids: Sequence[Grid], sites: Sites) -> Sites:
        """With less power, where an error would take the voltage far out of range."""
        room = min(headroom(area, sites) for grid in grids for area in self._areas(grid))
        return replace(sites, kva=sites.kva * min(1.0, 2 * room))

    def solve(self, grid: Grid, sites: Sites) -> tuple[Phasors, Phasors]:
        """By phase, site and instant: the voltage, and the power that a transformer delivers there."""
        volt, feed_kva = np.zeros((2, *sites.kva.shape), complex)
        tolerance_pu = 1e-6 if self._scenario.metering.noise_volt else 1e-9
        for area in self._areas(grid):
            kva, node = sites.node_kva(area), area.node_of_bus[sites.at]
            supply_pu = self.supply_pu + self._local_pu[np.argmax(area.node_of_bus[self._busbars] >= 0)]
            drawn = kva if len(kva) > 1 else kva[0]
            at_nodes = power_flow(area, drawn.real, drawn.imag, supply_pu, tolerance_pu=tolerance_pu).reshape(kva.shape)
            volt[:, node >= 0] = at_nodes[:, node[node >= 0]]
            for feed in np.flatnonzero(area.line < 0) if self._scenario.metering.feed else ():
                busbar = area.down[feed]
                feed_kva[:, sites.bus == area.bus[busbar]] += (
                    at_nodes[:, busbar] * (area.paths[feed] @ (kva / at_nodes))
                )[:, None]
        return volt, feed_kva

    def _areas(self, grid: Grid) -> list[Area]:
        areas = []
        for area in find_areas(grid, self._busbars):
            r, x = self._scatter[:, self._columns(area)] * [area.r_ohm_per_km, area.x_ohm_per_km]
            zero_ratio = np.nan_to_num(area.zero_ratio, nan=self._scenario.zero_ratio)
            areas.append(replace(area, r_ohm_per_km=r, x_ohm_per_km=x, zero_ratio=zero_ratio))
        return areas

    def _columns(self, area: Area) -> np.ndarray:
        """A line goes by its row, and a transformer by its busbar."""
        return np.where(area.line >= 0, area.line, self._line_count + area.bus[area.down])
