"""Generated stand-ins for the thesis's eight grids (tables 2 and 3), which are not public."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from gridlens.grid.model import Grid
from gridlens.grid.statistics import topology_statistics
from gridlens.grid.topology import find_areas
from gridlens.simulate.streets import Style, street_grid

Part = Literal["training", "validation", "test"]

_TRIES = 24
_SYNTHETIC = Style(
    block_m=160,
    spacing_m=18,
    houses_per_joint=1,
    empty_share=0.1,
    express_share=0,
    tie_share=0,
    ring_share=0,
    sprawl=1.5,
    length_spread=0.05,
    rated_kv=0.4,
)
_MESHED = replace(_SYNTHETIC, tie_share=0.7, ring_share=1)


@dataclass(frozen=True, slots=True)
class Original:
    """A row of table 2, and the part of the data that table 3 puts it in."""

    name: str
    part: Part
    real: bool
    buses: int
    mean_degree: float
    diameter: int
    mean_path: float


ORIGINALS = (
    Original("Minimal", "test", False, 26, 1.92, 13, 5.23),
    Original("Spaltenstein", "training", False, 80, 1.97, 24, 10.23),
    Original("Eggenweiler", "training", False, 115, 1.98, 37, 13.98),
    Original("Oberraderach", "validation", False, 282, 1.99, 43, 17.65),
    Original("Manzell Nord", "training", False, 349, 1.99, 45, 18.30),
    Original("E301", "test", True, 105, 2.02, 23, 8.92),
    Original("E212", "training", True, 266, 2.03, 36, 15.44),
    Original("E208", "validation", True, 188, 2.06, 28, 12.44),
)


@cache
def stand_in(original: Original, year: int) -> Grid:
    """A street grid of the original's size and nearly its shape. Only its PV roofs differ between the years."""
    seed = _likest_seed(original)
    return replace(_grown(original, seed, 2022), customers=_grown(original, seed, year).customers)


def _grown(original: Original, seed: int, year: int) -> Grid:
    style = replace(_MESHED if original.real else _SYNTHETIC, block_m=(60, 100, 160)[seed % 3])
    return street_grid(np.random.default_rng([original.buses, seed]), original.buses - 1, year=year, style=style)


@cache
def _likest_seed(original: Original) -> int:
    def unlikeness(seed: int) -> float:
        ours = topology_statistics(find_areas(_grown(original, seed, 2022))[0])
        weights = {"mean_degree": 10, "diameter": 1, "mean_path": 1}
        return sum(weight * abs(ours[name] / getattr(original, name) - 1) for name, weight in weights.items())

    return min(range(_TRIES), key=unlikeness)
