"""What a result says could be seen, against errors that are then planted."""

from dataclasses import replace

import numpy as np
import pytest
from check.planting import readings_of, surveyed, village

from gridlens.api.check_coverage import line_entries, next_meter_entries
from gridlens.grid.edits import Reconnect, ScaleResistance, edited
from gridlens.grid.geometry import geometry_of
from gridlens.grid.topology import find_areas


def tripled(grid, line):
    return ScaleResistance(line, 3.0)


def rerouted(grid, line):
    """To the nearest other bus."""
    (area,) = find_areas(grid)
    branch = area.branch_of(line)
    distance_m = np.where(np.arange(area.size) == area.up[branch], np.inf, geometry_of(grid, area).allowed_m[branch])
    return Reconnect(line, area.end_buses(grid, branch)[0], area.bus[distance_m.argmin()], distance_m.min() / 1000)


def is_found(grid, readings):
    return any(finding.error_probability >= 0.5 for finding in surveyed(grid, readings).findings)


@pytest.mark.parametrize(("kind", "error"), [("impedance", tripled), ("reroute", rerouted)])
def test_planted_errors_are_found_where_lines_are_called_visible_and_missed_on_blind_spots(kind, error):
    grid = village(3, buses=40)
    grid = replace(grid, lines=replace(grid.lines, length_km=grid.lines.length_km * (1.2 if kind == "reroute" else 1)))
    visibility = np.array(
        [line[f"{kind}_visibility"] for line in line_entries(grid, surveyed(grid, readings_of(grid, 0)))]
    )
    blind, plain = np.flatnonzero(visibility < 0.15)[:10], np.flatnonzero(visibility > 0.85)[:10]
    assert min(len(blind), len(plain)) >= 3
    found = {line: is_found(grid, readings_of(edited(grid, [error(grid, line)]), 0)) for line in (*blind, *plain)}
    assert np.mean([found[line] for line in plain]) >= 0.8
    assert np.mean([found[line] for line in blind]) <= 0.2


@pytest.mark.parametrize("seed", range(2))
def test_the_next_meter_reveals_what_is_promised(seed):
    grid = village(seed, buses=50)
    (area,) = find_areas(grid)
    # No meter in one part of the village reads the voltage.
    part = area.below[np.argmin(np.abs(area.below.sum(axis=1) - 16))]

    def readings(truth, next_bus=-1):
        full = readings_of(truth, seed)
        unread = part[area.node_of_bus[full.bus]] & (full.bus != next_bus)
        return replace(full, v_volt=np.where(unread[:, None], np.nan, full.v_volt))

    def mean_visibility(*next_bus):
        return surveyed(grid, readings(grid, *next_bus)).verdicts[0].visibility[:, area.line >= 0].mean()

    places = next_meter_entries(grid, surveyed(grid, readings(grid)))
    best = list(grid.buses.name).index(places[0]["bus"])
    homes = [bus for bus in np.unique(grid.customers.bus) if part[area.node_of_bus[bus]]]
    gains = {bus: mean_visibility(bus) - mean_visibility() for bus in homes}
    assert gains[best] > 0.8 * max(gains.values())
    assert places[0]["gain"] == pytest.approx(gains[best], rel=0.35)

    truths = [edited(grid, [tripled(grid, list(grid.lines.name).index(line))]) for line in places[0]["lines"][:3]]
    assert sum(is_found(grid, readings(truth)) for truth in truths) == 0
    assert sum(is_found(grid, readings(truth, best)) for truth in truths) >= 2
