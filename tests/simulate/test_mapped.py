import json
from itertools import count

import networkx as nx
import numpy as np
import pytest
from typer.testing import CliRunner

import gridlens
from gridlens.cli import app
from gridlens.io.osm import read_street_map
from gridlens.simulate.mapped import mapped_grid

pytest.importorskip("osmium")

HOUSES = [(x, 15) for x in (0, 40, 80, 120)] + [(215, y) for y in (80, 120, 160, 200)]


def write_map(path, streets=True, houses=HOUSES):
    """An L of two 200 m streets at 60 degrees north, with what must be left out: a motorway, a shed and a lone farm."""
    ids, nodes, ways = count(1), [], []

    def node(x_m, y_m):
        number = next(ids)
        nodes.append(f'<node id="{number}" lon="{8 + x_m / 55_597.5:.7f}" lat="{60 + y_m / 111_195:.7f}"/>')
        return number

    def way(refs, key, value):
        members = "".join(f'<nd ref="{ref}"/>' for ref in refs)
        ways.append(f'<way id="{next(ids)}">{members}<tag k="{key}" v="{value}"/></way>')

    def building(x_m, y_m, kind="yes", half_m=5):
        corners = [node(x_m + half_m * a, y_m + half_m * b) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
        way([*corners, corners[0]], "building", kind)

    if streets:
        first, corner, last, cut_off = node(0, 0), node(200, 0), node(200, 200), 99_999
        way([first, corner], "highway", "residential")
        way([corner, last, cut_off], "highway", "residential")
        way([first, last], "highway", "motorway")
    for house in houses:
        building(*house)
    building(60, -15, "garage")
    building(100, -15, half_m=2)
    building(-500, 0)
    path.write_text(f'<?xml version="1.0"?><osm version="0.6">{"".join(nodes + ways)}</osm>')
    return path


def test_cables_follow_the_streets_to_every_house(tmp_path):
    street_map = read_street_map(write_map(tmp_path / "map.osm"))
    grid = mapped_grid(np.random.default_rng(0), street_map, 100)
    houses = grid.customers.bus[grid.customers.kind == "load"]
    xy = np.column_stack([grid.buses.x_m, grid.buses.y_m])[houses]
    np.testing.assert_allclose(sorted((xy - xy.min(axis=0) + [0, 15]).round().tolist()), HOUSES, atol=1)
    is_service = np.isin(grid.lines.to_bus, houses)
    slack = 1.05
    assert grid.lines.length_km[~is_service].sum() == pytest.approx(0.4 * slack, rel=0.03)
    np.testing.assert_allclose(grid.lines.length_km[is_service], 0.015 * slack, rtol=0.1)
    assert len(mapped_grid(np.random.default_rng(0), street_map, 9).buses) - 1 <= 9


def test_the_statistics_are_networkxs(tmp_path):
    pandapower = pytest.importorskip("pandapower")
    command = ["simulate", "grid", "--osm", str(write_map(tmp_path / "map.osm")), "--snapshot", "--out", str(tmp_path)]
    assert "8 of 9 buildings" in CliRunner().invoke(app, command, catch_exceptions=False).output
    graph = pandapower.topology.create_nxgraph(pandapower.from_json(tmp_path / "grid.json"), multi=False)
    statistics = json.loads((tmp_path / "statistics.json").read_text())
    assert nx.is_tree(graph)
    assert (statistics["buses"], statistics["diameter"]) == (len(graph), nx.diameter(graph))
    assert statistics["mean_path"] == pytest.approx(nx.average_shortest_path_length(graph), abs=0.005)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: write_map(path, streets=False), "no streets"),
        (lambda path: write_map(path, houses=HOUSES[:2]), "no street has 3 buildings"),
        (lambda path: path.write_text(write_map(path).read_text()[:900]), "damaged"),
        (lambda path: path.write_text(write_map(path).read_text().replace('lat="60.', 'lat="x')), "damaged"),
        (lambda path: None, "no such file"),
    ],
)
def test_bad_maps_are_refused(make, message, tmp_path):
    make(tmp_path / "map.osm")
    with pytest.raises(gridlens.InputError, match=message):
        gridlens.simulate_grid(tmp_path / "out", osm=tmp_path / "map.osm")
