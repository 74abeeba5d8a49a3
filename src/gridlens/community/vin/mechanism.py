"""One fitted component: its model, how far to trust it, and what each input contributed in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from gridlens.community.vin.layout import Component
from gridlens.community.vin.learners import Learner, learn, name_of
from gridlens.community.vin.models import Model, Sum
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Flags, Floats

MIN_ROWS = 48
_NOISE_FLOOR = 1e-3  # of the target's variance: a balance that closes exactly must not magnify rounding
_MAY_BE_MISSING = 0.2  # of a model's total impact
_IMPACT_ROWS = 4000
_NOISE_FOREST = RandomForestRegressor(n_estimators=20, max_features=0.5, max_samples=0.5, min_samples_leaf=15)
_CORRECTION = RandomForestRegressor(n_estimators=50, max_features=0.5, min_samples_leaf=3)


@dataclass(frozen=True, eq=False)
class Mechanism:
    """`scores` holds each candidate's held-out NMSE, and `learner` names the one chosen.

    `noise` predicts a healthy row's squared error. `typical` is each column's median. `rise` is how much shuffling
    each input raised the training error: plain in its first row, and with rows weighted by `weights` in its second.
    """

    component: Component
    model: Model
    noise: Model
    learner: str
    scores: Mapping[str, float]
    variance: float
    typical: Floats
    rise: Floats

    @property
    def nmse(self) -> float:
        return self.scores[self.learner]

    def predict(self, columns: Floats) -> Floats:
        return self.model.predict(columns @ self.component.projection)

    def weights(self, columns: Floats) -> Floats:
        """One over the error variance that each row has in health."""
        return 1 / (self.noise.predict(columns @ self.component.projection) + _NOISE_FLOOR * self.variance)

    def shuffled(self, columns: Floats, donors: Floats) -> Floats:
        """Predictions (rows by inputs) with one input at a time taken from each row's donor."""
        ownership, projection = self.component.ownership, self.component.projection
        mixed = np.where(ownership[:, None, :] > 0, donors, columns).reshape(-1, len(projection))
        return self.predict(mixed).reshape(len(ownership), len(columns)).T

    def usable(self, table: Mapping[str, Floats]) -> tuple[Floats, Floats, Flags]:
        """Columns, target and which inputs are known. The target is NaN where too much of the row is missing.

        A minor input that is missing takes its typical value, so that one silent sensor blinds few models.
        """
        columns, target = self.component.read(table)
        unknown = np.isnan(columns)
        known = unknown @ self.component.ownership.T == 0
        impact = self.rise[0].clip(0)
        target = np.where(~known @ impact > _MAY_BE_MISSING * impact.sum(), np.nan, target)
        return np.where(unknown, self.typical, columns), target, known

    def corrected(self, table: Mapping[str, Floats], *, seed: int = 0) -> "Mechanism":
        """Keep the model, and add a forest for the way in which these rows depart from it."""
        columns, target = _complete(self.component, table)
        residual = target - self.predict(columns)
        features = columns @ self.component.projection
        correction, held_out = learn(_CORRECTION, features, residual, (), folds=5, seed=seed)
        changed = replace(self, model=Sum((self.model, correction)))
        return _calibrated(changed, columns, target, residual - held_out, seed)


def fit_mechanism(
    component: Component, table: Mapping[str, Floats], candidates: Sequence[Learner], *, folds: int, seed: int
) -> Mechanism:
    """Fit every candidate and keep the one with the lowest held-out error."""
    columns, target = _complete(component, table)
    features, names = columns @ component.projection, _feature_names(component)
    variance = float(target.var()) or 1.0
    fits = {}
    for learner in candidates:
        model, held_out = learn(learner, features, target, names, folds=folds, seed=seed)
        name = name_of(learner)
        fits[f"{name} {len(fits) + 1}" if name in fits else name] = model, target - held_out
    scores = {name: float(np.mean(residual**2)) / variance for name, (_, residual) in fits.items()}
    best = min(scores, key=scores.__getitem__)
    model, residual = fits[best]
    draft = Mechanism(component, model, model, best, scores, variance, np.median(columns, axis=0), np.empty(0))
    return _calibrated(draft, columns, target, residual, seed)


def _calibrated(draft: Mechanism, columns: Floats, target: Floats, residual: Floats, seed: int) -> Mechanism:
    noise, _ = learn(_NOISE_FOREST, columns @ draft.component.projection, residual**2, (), folds=0, seed=seed)
    draft = replace(draft, noise=noise)
    rng = np.random.default_rng(seed)
    rows, donors = (np.resize(rng.permutation(len(target)), _IMPACT_ROWS) for _ in range(2))
    donors = rng.permutation(donors)
    own, observed = columns[rows], target[rows, None]
    rise = (observed - draft.shuffled(own, columns[donors])) ** 2 - (observed - draft.predict(own)[:, None]) ** 2
    scores = {**draft.scores, draft.learner: float(np.mean(residual**2)) / draft.variance}
    return replace(draft, scores=scores, rise=np.array([rise.mean(axis=0), draft.weights(own) @ rise / len(rise)]))


def _complete(component: Component, table: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    columns, target = component.read(table)
    complete = ~np.isnan(columns).any(axis=1) & ~np.isnan(target)
    if complete.sum() < MIN_ROWS:
        message = f"only {complete.sum()} rows hold {component.target!r} together with its inputs"
        raise InputError(Problem("the data", message, f"Give at least {MIN_ROWS}, or leave the empty columns out"))
    return columns[complete], target[complete]


def _feature_names(component: Component) -> list[str]:
    def term(column: str, weight: float) -> str:
        return {1: f"+ {column}", -1: f"- {column}"}.get(weight, f"{weight:+g} {column}")  # type: ignore[call-overload]

    return [" ".join(term(*item) for item in feature.items()).removeprefix("+ ") for feature in component.features]
