"""The sums over an area in linear time, against dense linear algebra."""

import numpy as np
import pytest

from gridlens.grid.topology import find_areas
from gridlens.simulate.cases import odd_grid
from gridlens.simulate.scenario import Scenario


@pytest.mark.parametrize("rings", [0, 2])
@pytest.mark.parametrize("seed", range(4))
def test_flows_and_drops_are_those_of_the_nodal_equations(seed, rings):
    rng = np.random.default_rng(seed)
    (area,) = find_areas(odd_grid(rng, Scenario(buses=120, closed_rings=rings, odd_lines=3)))
    ohm, nodes = np.hypot(*area.z_ohm), rng.integers(1, area.size, 30)
    drawn, at_nodes = rng.normal(size=(30, 3)), np.zeros((area.size, 3))
    np.add.at(at_nodes, nodes, drawn)
    intake = area.intake[1:]
    drop = np.linalg.solve(intake / ohm @ intake.T, at_nodes[1:])
    flow = area.through(drawn, nodes)
    np.testing.assert_allclose(flow, intake.T @ drop / ohm[:, None], atol=1e-7)
    np.testing.assert_allclose(area.along(flow, ohm)[1:], drop, atol=1e-9)
    values, weight = rng.normal(size=flow.shape), rng.random(len(ohm))
    np.testing.assert_allclose(area.along(values, weight), area.paths.T * weight @ values, atol=1e-9)
