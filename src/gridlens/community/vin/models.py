"""What a fitted base model is, and the two simplest kinds."""

from dataclasses import dataclass
from typing import Protocol

from gridlens.grid.model import Floats, Frozen


class Model(Protocol):
    """Anything that maps rows of features to one number each, as a fitted scikit-learn regressor does."""

    def predict(self, features: Floats, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Linear(Frozen):
    """A weighted sum of the features."""

    coefficients: Floats
    intercept: float

    def predict(self, features: Floats) -> Floats:
        return features @ self.coefficients + self.intercept


@dataclass(frozen=True, eq=False)
class Sum:
    """`scale` times the sum of several models: the mean of an ensemble, or a model with its correction."""

    members: tuple[Model, ...]
    scale: float = 1.0

    def predict(self, features: Floats) -> Floats:
        first, *rest = (member.predict(features) for member in self.members)
        return self.scale * sum(rest, first)
