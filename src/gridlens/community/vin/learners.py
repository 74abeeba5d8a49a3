"""Fitting one base model, and judging it on rows that it has not seen.

scikit-learn takes a second to import and a stored model needs none of it, so it is imported where it is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gridlens.community.vin.forest import Forest
from gridlens.community.vin.formula import Formula
from gridlens.community.vin.models import Linear, Model
from gridlens.community.vin.symbolic import SymbolicRegression
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats


class Regressor(Protocol):
    """An unfitted scikit-learn regressor."""

    def fit(self, features: Floats, target: Floats, /) -> Any: ...


@dataclass(frozen=True)
class Physical:
    """A model known beforehand, such as `Physical("load - pv")`. It is scored like any other, but learns nothing."""

    text: str


Learner = str | Regressor | SymbolicRegression | Physical
""""linear", "forest" or "symbolic" with the paper's settings, or any of the objects."""


def extra_trees(**settings: Any) -> Regressor:
    from sklearn.ensemble import ExtraTreesRegressor

    return ExtraTreesRegressor(**settings)


def name_of(learner: Learner) -> str:
    """The label under which a learner's score is listed."""
    if isinstance(learner, str):
        return learner
    labels = {Physical: "physical", SymbolicRegression: "symbolic"}
    return "forest" if _is_forest(learner) else labels.get(type(learner), type(learner).__name__)


def learn(
    learner: Learner, x: Floats, y: Floats, names: Sequence[str], *, folds: int, seed: int
) -> tuple[Model, Floats]:
    """Fit on all rows. Return the model, and a prediction of each row made without that row.

    Folds are contiguous blocks, since neighbouring rows of a time series are near copies. With `folds=0`, a forest
    answers from the trees that did not draw the row, and any other model from its own training rows.
    """
    learner = _named(learner) if isinstance(learner, str) else learner
    fitted = _fit(learner, x, y, names, seed)
    model = _portable(fitted)
    if folds == 0:
        bagged = _is_forest(fitted) and fitted.bootstrap
        return model, _out_of_bag(fitted, x) if bagged else model.predict(x)
    fold = np.arange(len(y)) * folds // len(y)
    held_out = [
        _portable(_fit(learner, x[fold != k], y[fold != k], names, seed)).predict(x[fold == k]) for k in np.unique(fold)
    ]
    return model, np.concatenate(held_out)


def _named(name: str) -> Learner:
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.linear_model import LinearRegression

    named: dict[str, Learner] = {
        "linear": LinearRegression(),
        "forest": RandomForestRegressor(n_estimators=50, max_features=0.5, max_samples=0.3),
        "symbolic": SymbolicRegression(),
    }
    if name not in named:
        raise InputError(Problem("models", f"{name!r} is unknown", f"Use {', '.join(named)} or a regressor"))
    return named[name]


def _is_forest(regressor: object) -> bool:
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

    return isinstance(regressor, RandomForestRegressor | ExtraTreesRegressor)


def _fit(learner: Any, x: Floats, y: Floats, names: Sequence[str], seed: int) -> Any:
    from sklearn.base import clone

    if isinstance(learner, Physical):
        return Formula(learner.text, tuple(names), fallback=float(y.mean()))
    if isinstance(learner, SymbolicRegression):
        return learner.evolve(x, y, names, seed=seed)
    estimator = clone(learner)
    unseeded = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
    settings: dict[str, Any] = dict.fromkeys(unseeded, seed)
    if _is_forest(estimator) and isinstance(estimator.max_samples, float):
        settings["max_samples"] = max(1, round(estimator.max_samples * len(y)))  # a share warns on few rows
    return estimator.set_params(**settings).fit(x, y)


def _portable(fitted: Any) -> Model:
    """The same function as arrays, where we know how; other regressors work as they are, but cannot be saved."""
    from sklearn.linear_model import ElasticNet, LinearRegression, Ridge
    from sklearn.tree import DecisionTreeRegressor

    if _is_forest(fitted):
        return Forest.from_trees(fitted.estimators_)
    if isinstance(fitted, DecisionTreeRegressor):
        return Forest.from_trees([fitted])
    if isinstance(fitted, LinearRegression | Ridge | ElasticNet):
        return Linear(np.asarray(fitted.coef_, float), float(fitted.intercept_))
    return fitted


def _out_of_bag(forest: Any, x: Floats) -> Floats:
    predictions = np.array([Forest.from_trees([tree]).predict(x) for tree in forest.estimators_])
    unseen = np.ones_like(predictions)
    for row, drawn in zip(unseen, forest.estimators_samples_, strict=True):
        row[drawn] = 0
    unseen[:, ~unseen.any(axis=0)] = 1
    return np.average(predictions, axis=0, weights=unseen)
