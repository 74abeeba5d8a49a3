"""All running sums of a watch, side by side, so that a row costs a few array operations however many homes there are."""

from collections.abc import Sequence

import numpy as np

from gridlens.grid.model import Floats

_CEILING = 2.0


class Tally:
    """CUSUMs held between zero and a ceiling. One latches at its threshold and lets go when it is back at zero.

    The way down is thus a CUSUM for recovery. Each sum belongs to one owner, which is on while any of its sums is.

    >>> tally = Tally([[2.0]])
    >>> [(tally.add(row, np.array([step])), tally.on())[1] for row, step in enumerate([1, 1, -1, -1])]
    [[], [0], [0], []]
    """

    def __init__(self, thresholds: Sequence[Sequence[float | None]]) -> None:
        self.owner = np.repeat(np.arange(len(thresholds)), [len(own) for own in thresholds])
        self.threshold = np.array([np.inf if h is None else h for own in thresholds for h in own])
        self.level = np.zeros(len(self.owner))
        self.latched = np.zeros(len(self.owner), bool)
        self._listening = np.isfinite(self.threshold)
        self._since = np.zeros(len(self.owner), int)
        self._until = np.zeros(len(self.owner), int)

    def add(self, row: int, steps: Floats) -> bool:
        """Whether any sum has latched or let go."""
        np.putmask(self._since, self.level == 0, row)
        self.level = np.where(
            self._listening, np.minimum(np.maximum(self.level + steps, 0), _CEILING * self.threshold), 0
        )
        above = self.level >= self.threshold
        np.putmask(self._until, above & (steps > 0), row)
        before, self.latched = self.latched, above | (self.latched & (self.level > 0))
        return bool((before != self.latched).any())

    def mute(self, owners: Sequence[int]) -> None:
        """Hold exactly these owners' sums at zero."""
        self._listening = np.isfinite(self.threshold) & ~np.isin(self.owner, owners)
        self.level *= self._listening
        self.latched &= self._listening

    def on(self) -> list[int]:
        return np.unique(self.owner[self.latched]).tolist()

    def stirring(self) -> list[int]:
        """The owners that are halfway to a threshold."""
        return np.unique(self.owner[self.level > self.threshold / 2]).tolist()

    def onset(self, owner: int) -> int:
        """The row from which its latched sums have been rising."""
        return int(self._since[self.latched & (self.owner == owner)].min())

    def last_sign(self, owner: int) -> int:
        """The last row that spoke for a change."""
        return int(self._until[self.owner == owner].max())
