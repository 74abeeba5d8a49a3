"""Permutation importance on a sliding window, at the cost of the new row alone.

The window is a ring of slots, and each repeat is one fixed random permutation of the slots. Every window therefore
gets exactly Breiman's estimator, as `sklearn.inspection.permutation_importance` computes it. A step overwrites one
slot, which changes two pairs per repeat: the new row as recipient and as donor. All other pairs are remembered.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gridlens.community.vin.layout import with_previous
from gridlens.community.vin.mechanism import Mechanism
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Flags, Floats, Ints

_BATCH_ROWS = 256


@dataclass(frozen=True, eq=False)
class Errors:
    """One row per window, NaN where under half of it is known.

    `error` is each model's mean squared error, and `variance` that of its target. `rise` is how much shuffling an
    edge's source raises the error, and `healthy_rise` how much it would if the target still followed the model.
    """

    error: Floats
    variance: Floats
    rise: Floats
    healthy_rise: Floats


class SlidingWindow:
    """Takes rows as they come. Any split into batches gives the same result.

    With `weighted`, errors are in units of each row's healthy noise. `first_row` is the first row's place in time,
    which fixes its slot, so that a window's result does not depend on where the stream began.
    """

    def __init__(
        self,
        mechanisms: Sequence[Mechanism],
        *,
        size: int = 100,
        repeats: int = 5,
        weighted: bool = False,
        seed: int = 0,
        first_row: int = 0,
    ) -> None:
        if size < 2 or repeats < 1:
            raise InputError(Problem("the window", "it is too small", "Use two or more rows and one or more repeats"))
        self._size, self._next = size, first_row
        rng = np.random.default_rng(seed)
        self.donor_slot = np.array([rng.permutation(size) for _ in range(repeats)])
        self._recipient_slot = np.argsort(self.donor_slot, axis=1)
        self._variables = list(dict.fromkeys(name for m in mechanisms for name in m.component.variables))
        self._last: Floats | None = None
        self._older = np.empty(0, np.int64)
        self._newer = np.empty(0, np.int64)
        self._memories = [_Memory(mechanism, size, weighted) for mechanism in mechanisms]

    def update(self, rows: pd.DataFrame) -> Errors:
        """The errors of the window that ends at each of `rows`."""
        table = with_previous(rows, self._variables, self._last)
        if len(rows):
            self._last = np.array([table[name][-1] for name in self._variables])
        batches = [
            self._advance({name: values[start : start + _BATCH_ROWS] for name, values in table.items()})
            for start in range(0, max(len(rows), 1), _BATCH_ROWS)
        ]
        return Errors(*map(np.vstack, zip(*batches, strict=True)))

    def _advance(self, table: Mapping[str, Floats]) -> list[Floats]:
        size, start = self._size, self._next
        ends = start + np.arange(len(table[self._variables[0]]))
        self._next += len(ends)

        def occupant(slots: Ints) -> Ints:
            return ends - (ends - slots[:, ends % size]) % size

        new = np.broadcast_to(ends, (len(self.donor_slot), len(ends)))
        takes_from, gives_to = occupant(self.donor_slot), occupant(self._recipient_slot)
        other = gives_to != new
        recipient, donor = np.append(new, gives_to[other]), np.append(takes_from, new[other])

        alive = self._older > start - size
        self._older = np.append(self._older[alive], np.minimum(recipient, donor))
        self._newer = np.append(self._newer[alive], np.maximum(recipient, donor))
        pairs_in = ((self._newer <= ends[:, None]) & (self._older > ends[:, None] - size)).astype(float)
        age = ends[:, None] - np.arange(start - size, self._next)
        rows_in = ((age >= 0) & (age < size)).astype(float)

        results = []
        for memory in self._memories:
            rows, pairs = memory.add(table, recipient - start + size, donor - start + size, alive)
            count, *sums = np.hsplit(rows_in @ rows, 4)
            pair_count, *rises = np.hsplit(pairs_in @ pairs, 3)
            count[2 * count < size] = np.nan
            pair_count[(4 * pair_count < self.donor_slot.size) | np.isnan(count)] = np.nan
            error, mean, square = (total / count for total in sums)
            results.append([error, square - mean**2, *(rise / pair_count for rise in rises)])
        return [np.hstack(part) for part in zip(*results, strict=True)]


class _Memory:
    """One mechanism's recent rows, and the change of error of each pair that is still inside the window."""

    def __init__(self, mechanism: Mechanism, size: int, weighted: bool) -> None:
        self._mechanism, self._size, self._weighted = mechanism, size, weighted
        inputs = len(mechanism.component.inputs)
        self._rows: list[np.ndarray] = [
            np.tile(mechanism.typical, (size, 1)),
            np.zeros((size, inputs), bool),
            *np.zeros((4, size)),
        ]
        self._pairs = np.empty((0, 3 * inputs))

    def add(self, table: Mapping[str, Floats], recipient: Ints, donor: Ints, alive: Flags) -> tuple[Floats, Floats]:
        """What to sum per row (count, error, target, its square), and per pair and input (count, both rises)."""
        columns, target, known = self._mechanism.usable(table)
        predicted = self._mechanism.predict(columns)
        weight = ~np.isnan(target) * (self._mechanism.weights(columns, predicted) if self._weighted else 1.0)
        fresh: tuple[np.ndarray, ...] = (
            columns,
            known,
            predicted,
            np.nan_to_num(target),
            np.nan_to_num(target - predicted),
            weight,
        )
        rows = [np.concatenate([old[-self._size :], new]) for old, new in zip(self._rows, fresh, strict=True)]
        columns, known, predicted, target, residual, weight = self._rows = rows

        shift = predicted[recipient, None] - self._mechanism.shuffled(columns[recipient], columns[donor])
        pair_weight = known[recipient] * known[donor] * weight[recipient, None]
        rise = shift * (shift + 2 * residual[recipient, None])
        pairs = np.hstack([pair_weight > 0, pair_weight * rise, pair_weight * shift**2])
        self._pairs = np.vstack([self._pairs[alive], pairs])
        return np.column_stack([weight > 0, weight * residual**2, target, target**2]), self._pairs
