"""The grid and the readings as corrected so far, and a likelihood by which any two such states can be compared."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from gridlens.detect.findings import Alternative, Finding, deviations
from gridlens.detect.fit import fit
from gridlens.detect.hypothesis import USUAL_SCATTER
from gridlens.detect.moments import moments_of
from gridlens.detect.residuals import residuals_of
from gridlens.detect.signals import signals_of
from gridlens.grid.area import Area
from gridlens.grid.edits import Edit, edited
from gridlens.grid.model import Grid, Ints
from gridlens.grid.readings import Readings
from gridlens.grid.simplify import simplified
from gridlens.grid.topology import find_areas

_LARGE, _TOO_LARGE = 450, 10_000
_MOST_INSTANTS = 130
_MOST_PROBABLE = 0.99
_LEAST_ALTERNATIVE = 0.02


@dataclass(frozen=True, eq=False)
class Situation:
    grid: Grid
    readings: Readings

    def edited(self, edits: Iterable[Edit]) -> Self:
        return replace(self, grid=edited(self.grid, edits))

    def areas(self, around: Sequence[int] | None = None) -> list[Area]:
        """As `find_areas`, with the large ones thinned out to the buses at which something is connected or measured."""
        grid, switched = self.grid, self.grid.switches.element[self.grid.switches.kind == "line"]
        ends = (grid.lines.from_bus[switched], grid.lines.to_bus[switched])
        buses = np.concatenate([grid.customers.bus, grid.transformers.hv_bus, self.readings.bus, *ends])
        return [
            simplified(area, np.isin(np.arange(area.size), area.node_of_bus[buses]))
            if _LARGE < area.size <= _TOO_LARGE
            else area
            for area in find_areas(grid, around)
        ]

    def with_channels(self, channels: Ints | int, **values: ArrayLike) -> Self:
        """A copy with some columns of the readings replaced, on some channels."""
        arrays = {name: getattr(self.readings, name).copy() for name in values}
        for name, value in values.items():
            arrays[name][channels] = value
        return replace(self, readings=replace(self.readings, **arrays))


@dataclass(frozen=True, eq=False)
class Correction:
    """A finding that changes the grid or the readings, after which the areas of the `buses` are checked anew."""

    finding: Finding
    buses: tuple[int, ...]
    channels: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    values: dict[str, ArrayLike] = field(default_factory=dict)

    def weighed(self, probability: float, log_ratio: float) -> Self:
        return replace(self, finding=self.finding.weighed(probability, log_ratio))

    @property
    def is_a_load(self) -> bool:
        return self.finding.kind == "unmetered_load"

    def made_in(self, situation: Situation) -> Situation:
        if self.is_a_load:
            customers = situation.grid.customers.with_new_row(
                name="", bus=self.buses[0], kind="load", phases="ABC", p_kw=0.0
            )
            situation = replace(situation, grid=replace(situation.grid, customers=customers))
        return situation.edited(self.finding.edits).with_channels(self.channels, **self.values)


class Scales:
    """Weighs corrections against one situation, on a sample of the instants and with a given noise level."""

    def __init__(self, situation: Situation, instants: Ints, noise_volt: float, trust: float) -> None:
        self.situation, self._noise_volt = situation, noise_volt
        self._instants = instants[:: (len(instants) // _MOST_INSTANTS) | 1]
        self._per_sample = trust * len(instants) / len(self._instants)
        self._before: dict[tuple[int, ...], float] = {}
        self._area_of = np.full(len(situation.grid.buses), -1)
        self._known: dict[tuple[bytes, ...], float] = {}

    def log_ratio(self, correction: Correction) -> float:
        buses = correction.buses
        if (self._area_of[list(buses)] < 0).any():
            for area in self.situation.areas(buses):
                self._area_of[area.node_of_bus >= 0] = area.bus[1]
        if (areas := tuple(np.unique(self._area_of[list(buses)]).tolist())) not in self._before:
            self._before[areas] = self._log_likelihood(self.situation, buses, self._known)
        known = {} if len(correction.channels) else self._known
        after = self._log_likelihood(correction.made_in(self.situation), buses, known)
        return self._per_sample * (after - self._before[areas])

    def _log_likelihood(
        self, situation: Situation, buses: Sequence[int], known: dict[tuple[bytes, ...], float]
    ) -> float:
        """`known` are those of areas by their wiring, under the readings as they are."""
        total = 0.0
        for area in situation.areas(buses):
            if (wiring := tuple(part.tobytes() for part in (area.bus, area.up, area.down, area.z_ohm))) not in known:
                signals, known[wiring] = signals_of(situation.grid, area, situation.readings, self._instants), 0.0
                if signals.enough:
                    moments = moments_of(area, residuals_of(signals, area, plain=True))
                    fitted = fit(moments, area.z_ohm, USUAL_SCATTER / self._noise_volt)
                    known[wiring] = fitted.log_likelihood_at(self._noise_volt)
            total += known[wiring]
        return total


def favoured(log_ratio: float) -> float:
    """For an error that has few ways to happen, such as a switch's, where a line's has many and is free to fit more."""
    return 1.002 * log_ratio + min(0.03 * log_ratio, 20.0) + 6.0


def likeliest(rivals: Sequence[tuple[Correction, float]], to_beat: float) -> Correction | None:
    """The correction of the highest log ratio with its probability and alternatives, if that is above `to_beat`."""
    rivals = sorted(rivals, key=lambda rival: -rival[1])
    if not rivals or rivals[0][1] <= to_beat:
        return None
    (best, log_ratio), chances = rivals[0], softmax([*(rival[1] for rival in rivals), to_beat])[:-1].tolist()
    named = [
        Alternative(c.finding.kind, c.finding.element, c.finding.repair, p)
        for (c, _), p in zip(rivals, chances, strict=True)
    ]
    same = sum(other.probability for other in named if (other.kind, other.element) == (named[0].kind, named[0].element))
    finding = replace(
        best.finding,
        probability=min(same, _MOST_PROBABLE),
        error_probability=min(sum(chances), 1.0),
        evidence_sd=deviations(log_ratio),
        alternatives=tuple(other for other in named[1:] if other.probability >= _LEAST_ALTERNATIVE),
    )
    return replace(best, finding=finding)
