"""One fitted component: its model, how far to trust it, and what each input contributed in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridlens.community.vin.layout import Component
from gridlens.community.vin.learners import Learner, extra_trees, learn, name_of
from gridlens.community.vin.models import Model, Sum
from gridlens.community.vin.noise import Noise, fit_noise
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Flags, Floats

MIN_ROWS = 48
_MAY_BE_MISSING = 0.2  # of a model's total impact
_IMPACT_ROWS = 4000


@dataclass(frozen=True, eq=False)
class Mechanism:
    """`scores` holds each candidate's held-out NMSE, and `learner` names the one chosen.

    `typical` is each column's median. `rise` is how much shuffling each input raised the squared error in training:
    plain in its first row, and in units of the noise in its second.
    """

    component: Component
    model: Model
    noise: Noise
    learner: str
    scores: Mapping[str, float]
    variance: float
    typical: Floats
    rise: Floats

    @property
    def nmse(self) -> float:
        return self.scores[self.learner]

    def predict(self, columns: Floats) -> Floats:
        return self._from_sums(columns @ self.component.projection)

    def weights(self, columns: Floats, predicted: Floats) -> Floats:
        """One over the error variance that each row has in health."""
        return 1 / self.noise.variance(_situation(self.component, columns, predicted))

    def shuffled(self, columns: Floats, donors: Floats) -> Floats:
        """Predictions (rows by inputs) with one input at a time taken from each row's donor."""
        ownership, projection = self.component.ownership, self.component.projection
        sums = columns @ projection + (donors - columns) @ (ownership[:, :, None] * projection)
        return self._from_sums(sums.reshape(-1, projection.shape[1])).reshape(len(ownership), len(columns)).T

    def usable(self, table: Mapping[str, Floats]) -> tuple[Floats, Floats, Flags]:
        """Columns, target and which inputs are known. The target is NaN where too much of the row is missing.

        A minor input that is missing takes its typical value, so that one silent sensor blinds few models. No term
        of a baseline is minor.
        """
        columns, target = self.component.read(table)
        unknown = np.isnan(columns)
        known = unknown @ self.component.ownership.T == 0
        impact = self.rise[0].clip(0)
        blind = (~known @ impact > _MAY_BE_MISSING * impact.sum()) | unknown @ (self.component.projection[:, -1] != 0)
        return np.where(unknown, self.typical, columns), np.where(blind, np.nan, target), known

    def corrected(self, table: Mapping[str, Floats], *, seed: int = 0) -> "Mechanism":
        """Keep the model, and add a forest for the way in which these rows depart from it."""
        columns, target = complete_rows(self.component, table)
        departure = target - self.predict(columns)
        features = columns @ self.component.projection[:, :-1]
        forest = extra_trees(n_estimators=30, min_samples_leaf=2)
        correction, held_out = learn(forest, features, departure, (), folds=5, seed=seed)
        residual = departure - held_out
        changed = replace(
            self,
            model=Sum((self.model, correction)),
            noise=fit_noise(_situation(self.component, columns, target - residual), residual, self.variance, seed),
            scores={self.learner: float(np.mean(residual**2)) / self.variance},
        )
        return changed.with_rise(columns, target, seed)

    def with_rise(self, columns: Floats, target: Floats, seed: int) -> "Mechanism":
        """With the impacts measured on these rows."""
        rng = np.random.default_rng(seed)
        rows = np.resize(rng.permutation(len(target)), _IMPACT_ROWS)
        own, observed = columns[rows], target[rows, None]
        predicted = self.predict(own)
        rise = (observed - self.shuffled(own, rng.permutation(own))) ** 2 - (observed - predicted[:, None]) ** 2
        return replace(self, rise=np.array([rise.mean(axis=0), self.weights(own, predicted) @ rise / len(rise)]))

    def _from_sums(self, sums: Floats) -> Floats:
        return self.model.predict(sums[:, :-1]) + sums[:, -1]


def fit_mechanism(
    component: Component, table: Mapping[str, Floats], candidates: Sequence[Learner], *, folds: int, seed: int
) -> Mechanism:
    """Fit every candidate and keep the one with the lowest held-out error."""
    columns, target = complete_rows(component, table)
    sums, names = columns @ component.projection, _feature_names(component)
    variance = float(target.var()) or 1.0
    fits: dict[str, tuple[Model, Floats]] = {}
    for learner in candidates:
        model, held_out = learn(learner, sums[:, :-1], target - sums[:, -1], names, folds=folds, seed=seed)
        name = name_of(learner)
        fits[f"{name} {len(fits) + 1}" if name in fits else name] = model, target - sums[:, -1] - held_out
    scores = {name: float(np.mean(residual**2)) / variance for name, (_, residual) in fits.items()}
    best = min(scores, key=scores.__getitem__)
    model, residual = fits[best]
    noise = fit_noise(_situation(component, columns, target - residual), residual, variance, seed)
    mechanism = Mechanism(component, model, noise, best, scores, variance, np.median(columns, axis=0), np.empty(0))
    return mechanism.with_rise(columns, target, seed)


def _situation(component: Component, columns: Floats, predicted: Floats) -> Floats:
    """What the noise may depend on: the features, the baseline, and the learned part of the prediction."""
    sums = columns @ component.projection
    return np.column_stack([sums, predicted - sums[:, -1]])


def complete_rows(component: Component, table: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """The columns and the target, where all of them are known."""
    columns, target = component.read(table)
    complete = ~np.isnan(columns).any(axis=1) & ~np.isnan(target)
    if complete.sum() < MIN_ROWS:
        message = f"only {complete.sum()} rows hold {component.target!r} together with its inputs"
        raise InputError(Problem("the data", message, f"Give at least {MIN_ROWS}, or leave the empty columns out"))
    return columns[complete], target[complete]


def _feature_names(component: Component) -> list[str]:
    def term(column: str, weight: float) -> str:
        return f"{'+' if weight > 0 else '-'} {column}" if abs(weight) == 1 else f"{weight:+g} {column}"

    return [" ".join(term(*item) for item in feature.items()).removeprefix("+ ") for feature in component.features]
