"""Which answers are right: the planted element, and those that no meter could tell from it."""

from collections.abc import Sequence

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.edits import Reconnect, ScaleResistance, SetSwitch
from gridlens.grid.model import Grid, Ints
from gridlens.simulate.planting import PlantedError


def right_elements(model: Grid, areas: Sequence[Area], metered: Ints, error: PlantedError) -> list[str]:
    """The planted element comes first.

    Lines with the same `metered` buses behind them are one, as are an unmetered load's bus and those beside it. For a
    moved open point, the switch to close is followed by each that it is right to open.
    """
    others: Sequence[str] = []
    match error.edits:
        case [Reconnect(line) | ScaleResistance(line)]:
            others = list(model.lines.name[_lines_like(areas, metered, line)])
        case [_, SetSwitch(opened)]:
            switches = model.switches
            lines = _lines_like(areas, metered, switches.element[opened])
            others = list(switches.name[(switches.kind == "line") & np.isin(switches.element, lines)])
        case [] if error.kind == "unmetered_load":
            others = buses_beside(model, error.element)
    return list(dict.fromkeys([error.element, *others]))


def buses_beside(grid: Grid, name: str) -> list[str]:
    """The bus itself, and those one line away."""
    one, other = grid.buses.name[grid.lines.from_bus], grid.buses.name[grid.lines.to_bus]
    return [name, *other[one == name], *one[other == name]]


def _lines_like(areas: Sequence[Area], metered: Ints, line: int) -> Ints:
    area = next(area for area in areas if area.branch_of(line) >= 0)
    nodes = area.node_of_bus[metered]
    feeds = np.abs(area.paths[:, nodes[nodes >= 0]])
    return area.line[np.isclose(feeds, feeds[area.branch_of(line)]).all(axis=1) & (area.line >= 0)]
