"""A model and the truth as they drift apart, one error at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from gridlens.grid.edits import Edit, edited
from gridlens.grid.model import Grid, Ints

_TRIES_PER_ERROR = 40


@dataclass(frozen=True, slots=True)
class PlantedError:
    """`kind` and `element` are those of the finding that it should give, and `edits` turn the model into the truth.

    For a misconnected line, `buses` are the moved bus, its wrong parent and its right parent. `signal_sd` is the size
    of the error's trace in the voltage readings, in standard deviations of their noise, where that was measured.
    """

    kind: str
    element: str
    edits: tuple[Edit, ...] = ()
    buses: tuple[int, ...] = ()
    signal_sd: float = np.nan
    details: dict[str, Any] = field(default_factory=dict)


class Planting:
    """Both start as `grid`. No two errors share an element, so the repairs can be made in any order."""

    def __init__(self, rng: Generator, grid: Grid, signal_sd: tuple[float, float] = (0.0, np.inf)) -> None:
        self.rng, self.grid, self.model, self.truth = rng, grid, grid, grid
        self.errors: list[PlantedError] = []
        self.taken = np.zeros(len(grid.buses), bool)
        self._signal_sd = signal_sd

    def shows(self, signal_sd: float) -> bool:
        return bool(np.isnan(signal_sd) or self._signal_sd[0] <= signal_sd <= self._signal_sd[1])

    def plant(self, count: int, attempt: Callable[[], PlantedError | None]) -> None:
        """Up to `count` errors. An attempt that fails has changed nothing."""
        for _ in range(count):
            if error := next(filter(None, (attempt() for _ in range(_TRIES_PER_ERROR))), None):
                self.errors.append(error)

    def rewire(self, edits: Sequence[Edit], undoing: Iterable[Edit]) -> tuple[Edit, ...]:
        """Make the edits in the truth as often as in the model, or odd wiring would give an error away.

        Returns what repairs the model.
        """
        if self.rng.random() < 0.5:
            self.truth = edited(self.truth, edits)
            return tuple(edits)
        self.model = edited(self.model, edits)
        return tuple(undoing)

    def claim(self, buses: Ints | Sequence[int]) -> bool:
        """Reserve the buses for one error, if no other has any of them."""
        free = not self.taken[buses].any()
        self.taken[buses] |= free
        return free

    def pick(self, candidates: Ints) -> int | None:
        return int(self.rng.choice(candidates)) if len(candidates) else None
