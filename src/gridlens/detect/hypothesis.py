"""A set of repairs to an area's model, and how likely it makes the readings."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gridlens.detect.fit import Fit, fit
from gridlens.detect.moments import Moments, moments_of
from gridlens.detect.residuals import Residuals, residuals_of
from gridlens.detect.signals import Signals
from gridlens.detect.sizes import IN_PLACE, size_prior, unit_ohm
from gridlens.grid.area import Area
from gridlens.grid.geometry import Geometry
from gridlens.grid.model import Flags, Floats, Ints

USUAL_SCATTER = 0.1
_MOST_SCATTER = 0.25
_STEP = 2.0


class Repair(NamedTuple):
    """Hang `branch` on the node `target`, or, where that is `IN_PLACE`, change its resistance."""

    branch: int
    target: int


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """`area` is `model` with the lines reconnected. The repairs' sizes are not in it: they are left to the fit."""

    model: Area
    geometry: Geometry
    repairs: tuple[Repair, ...]
    area: Area
    moments: Moments
    looseness: float

    @cached_property
    def columns(self) -> tuple[Ints, Ints]:
        """The branches and the targets of the repairs."""
        branch, target = np.array(self.repairs, np.int64).reshape(-1, 2).T
        return branch, target

    @cached_property
    def fit(self) -> Fit:
        branch, target = self.columns
        return fit(self.moments, self.model.z_ohm, self.looseness, branch, unit_ohm(self.model, branch, target))

    @cached_property
    def _posterior(self) -> tuple[Floats, Floats]:
        branch, target = self.columns
        if not self.repairs:
            return np.zeros(0), np.zeros(0)
        change, error = self.fit.sizes()
        recorded = np.where(target == IN_PLACE, 1.0, self.model.length_km[branch])
        return size_prior(self.model, self.geometry, branch, target).posterior(recorded + change, error)

    @property
    def sizes(self) -> Floats:
        """The length in km, or the factor on the resistance, of each repair."""
        return self._posterior[1]

    @cached_property
    def log_likelihood(self) -> float:
        return self.moments.trust * self.fit.log_likelihood + float(self._posterior[0].sum())

    @property
    def scatter(self) -> float:
        return self.looseness * self.fit.noise_volt

    def log_ratio_of(self, moments: Moments, z_ohm: Floats | None = None) -> float:
        """How much better the same repairs fit with other moments, and perhaps other impedances."""
        free = self.columns[0], unit_ohm(self.model, *self.columns)
        other = fit(moments, self.model.z_ohm if z_ohm is None else z_ohm, self.looseness, *free)
        return self.moments.trust * (other.log_likelihood - self.fit.log_likelihood)

    @cached_property
    def hidden(self) -> Flags:
        """The lines with unknown power but no voltage meter behind them: an error there could be that power."""
        noises, below = [band.noise for band in self.moments.summed], self.area.below
        meters = np.concatenate([noise.meters for noise in noises])
        return np.asarray(below[:, noises[0].unmetered].any(axis=1) & ~below[:, meters].any(axis=1))

    def allows(self, repair: Repair) -> bool:
        """Whether the repair is to a line not yet repaired, changes something, and keeps the area connected."""
        branch, target = repair
        if self.area.line[branch] < 0 or self.hidden[branch] or any(branch == made.branch for made in self.repairs):
            return False
        return target == IN_PLACE or bool(
            self.area.movable[branch]
            and self.area.bus[target] >= 0
            and target != self.area.up[branch]
            and not self.area.below[branch, target]
        )

    def plus(self, repair: Repair) -> Self:
        return self._rewired(repair, (*self.repairs, repair))

    def minus(self, repair: Repair) -> Self | None:
        """None where undoing the repair alone would cut a part of the area off."""
        home = IN_PLACE if repair.target == IN_PLACE else int(self.model.up[repair.branch])
        if home != IN_PLACE and self.area.below[repair.branch, home]:
            return None
        return self._rewired(Repair(repair.branch, home), tuple(made for made in self.repairs if made != repair))

    def _rewired(self, change: Repair, repairs: tuple[Repair, ...]) -> Self:
        area, moments = self.area, self.moments
        if change.target != IN_PLACE:
            area = area.reconnected(*change, self.model.length_km[change.branch])
            detour = self.area.paths[:, change.target] - self.area.paths[:, self.area.up[change.branch]]
            moments = moments.rerouted(change.branch, detour)
        rewired = replace(self, repairs=repairs, area=area, moments=moments)
        if moments.trust == 1:
            return rewired
        # A repair also changes the voltages that unmetered customers cause.
        return replace(rewired, moments=moments.with_patterns_of(rewired.repaired_area()))

    def repaired_area(self) -> Area:
        """The model with the repairs made at their fitted sizes."""
        area = self.area
        for (branch, target), size in zip(self.repairs, self.sizes, strict=True):
            area = area.scaled(branch, size) if target == IN_PLACE else area.reconnected(branch, target, size)
        return area

    def fitted_area(self) -> Area:
        """The model with the repairs made, and with every impedance as fitted."""
        r_ohm, x_ohm = np.maximum(self.fit.fitted_ohm, 0) / np.maximum(self.area.length_km, 1e-9)
        return replace(self.area, r_ohm_per_km=r_ohm, x_ohm_per_km=x_ohm)

    def verified(self, solved: Residuals) -> tuple[Self, Residuals]:
        """The same repairs, judged against the residuals of the repaired area."""
        area = self.repaired_area()
        residuals = solved.against(area)
        return replace(self, moments=moments_of(area, residuals)).tuned(), residuals

    def tuned(self) -> Self:
        """The same repairs with the cable scatter that the readings favour: none, or some near the usual."""
        rigid = replace(self, looseness=0.0)
        best = replace(self, looseness=self.looseness or USUAL_SCATTER / rigid.fit.noise_volt)
        for step in (_STEP, 1 / _STEP):
            start = best
            while (tried := replace(self, looseness=best.looseness * step)).plausibility > best.plausibility:
                best = tried
            if best is not start:
                break
        return max(best, rigid, key=lambda hypothesis: hypothesis.plausibility)

    @cached_property
    def plausibility(self) -> float:
        """The fit's log likelihood, with a prior on the scatter."""
        if self.looseness == 0:
            return self.fit.log_likelihood - 4
        # Far more scatter than cables have is no explanation: it would hide the errors that we look for.
        excess = max(np.log(self.scatter / _MOST_SCATTER), 0.0)
        return self.fit.log_likelihood - np.log(self.scatter / USUAL_SCATTER) ** 2 - 1e9 * excess


def as_modelled(signals: Signals, model: Area, geometry: Geometry) -> tuple[Hypothesis, Residuals]:
    """The hypothesis that the model is right."""
    residuals = residuals_of(signals, model)
    return Hypothesis(model, geometry, (), model, moments_of(model, residuals), 0.0).tuned(), residuals
