"""All running sums of a watch side by side, so that a row costs a few array operations for any number of homes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridlens.grid.model import Floats

_CEILING = 2.0
_STATE = ("listening", "level", "latched", "since", "established", "last_sign")


class Tally:
    """CUSUMs held between zero and a ceiling. One latches at its threshold and lets go when it is back at zero.

    The way down is thus a CUSUM for recovery. Each owner has a ladder of sums, as (size of the change, threshold).
    It is on while a sum is latched that has half the largest size established or more: a large fault's repair
    shows in days, where the faintest rung would need weeks.

    >>> tally = Tally([[(0.1, 2.0)]])
    >>> [(tally.add(row, np.array([step])), tally.on())[1] for row, step in enumerate([1, 1, -1, -1])]
    [[], [0], [0], []]
    """

    def __init__(self, ladders: Sequence[Sequence[tuple[float, float | None]]]) -> None:
        self._owner = np.repeat(np.arange(len(ladders)), [len(ladder) for ladder in ladders])
        self._size = np.abs([size for ladder in ladders for size, _ in ladder])
        self._threshold = np.array([np.inf if h is None else h for ladder in ladders for _, h in ladder])
        self._listening = np.isfinite(self._threshold)
        self._level, self._latched = np.zeros(len(self._owner)), np.zeros(len(self._owner), bool)
        self._since = np.zeros(len(self._owner), int)
        self._established = np.zeros(len(ladders))
        self._last_sign = np.zeros(len(ladders), int)

    def add(self, row: int, steps: Floats) -> bool:
        """Whether any sum has latched or let go."""
        np.putmask(self._since, self._level == 0, row)
        ceiling = _CEILING * self._threshold
        self._level = np.minimum(np.maximum(self._level + steps, 0), ceiling) * self._listening
        above = self._level >= self._threshold
        before, self._latched = self._latched, above | (self._latched & (self._level > 0))
        if above.any():
            full = self._level == ceiling
            np.maximum.at(self._established, self._owner[full], self._size[full])
            self._last_sign[self._owner[above & (steps > 0) & (self._size >= self._established[self._owner])]] = row
        if changed := bool((before != self._latched).any()):
            holding = self._latched & (self._size >= self._established[self._owner] / 2)
            self._reset(np.setdiff1d(self._owner[before], self._owner[holding]))
        return changed

    def mute(self, owners: Sequence[int]) -> None:
        """Hold exactly these owners' sums at zero."""
        self._listening = np.isfinite(self._threshold) & ~np.isin(self._owner, owners)
        self._reset(np.array(owners, int))

    def on(self) -> list[int]:
        return np.unique(self._owner[self._latched]).tolist()

    def stirring(self) -> list[int]:
        """The owners that are halfway to a threshold."""
        return np.unique(self._owner[self._level > self._threshold / 2]).tolist()

    def onset(self, owner: int) -> int:
        """The row from which its latched sums have been rising."""
        return int(self._since[self._latched & (self._owner == owner)].min())

    def last_sign(self, owner: int) -> int:
        """The last row that spoke for the change."""
        return int(self._last_sign[owner])

    def state(self) -> dict[str, list[Any]]:
        return {name: getattr(self, f"_{name}").tolist() for name in _STATE}

    def resume(self, state: Mapping[str, list[Any]]) -> None:
        for name in _STATE:
            getattr(self, f"_{name}")[:] = state[name]

    def _reset(self, owners: np.ndarray) -> None:
        theirs = np.isin(self._owner, owners)
        self._level[theirs], self._latched[theirs], self._established[owners] = 0, False, 0
