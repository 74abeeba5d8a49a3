from dataclasses import replace

import numpy as np
import pytest
from check.planting import village, with_open_tie

from gridlens.report.positions import layout


@pytest.mark.parametrize("seed", range(6))
def test_no_line_of_a_schematic_runs_through_another_bus_or_line(seed):
    grid = with_open_tie(village(seed, 150, houses_per_joint=1 + seed / 4), second_transformer=seed % 2)
    nowhere = np.full(len(grid.buses), np.nan)
    xy, schematic = layout(replace(grid, buses=replace(grid.buses, x_m=nowhere, y_m=nowhere)))
    cells = np.round(xy[1:] * [2, 4]).astype(int)
    assert schematic
    assert len(np.unique(cells, axis=0)) == len(cells)

    # Lines that leave the same bus may share their way. No others may touch, but at their ends.
    lines, owner = grid.lines, {}
    closed = lines.in_service & grid.closed_at("line", lines.to_bus)
    for ends in zip(lines.from_bus[closed], lines.to_bus[closed], strict=True):
        (left, top), (right, low) = sorted(cells[bus - 1].tolist() for bus in ends)
        way = {(left, y) for y in range(low, top)} | {(x, low) for x in range(left + 1, right + 1)}
        assert all(owner.setdefault(cell, (left, top)) == (left, top) for cell in way)
