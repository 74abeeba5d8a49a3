"""Which variables each model may see: the structure of a network before anything is learned."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats

Feature = Mapping[str, float]
"""A weighted sum of columns, such as {"pv": 1, "load": -1}."""

_PREVIOUS = "[t-1]"


def previous(variable: str) -> str:
    """The name of a variable's value one row earlier."""
    return variable + _PREVIOUS


def variable_of(column: str) -> str:
    """The inverse of `previous`; other names pass through."""
    return column.removesuffix(_PREVIOUS)


@dataclass(frozen=True)
class Component:
    """One model of a network, with an edge from each of `inputs` to `target`.

    The regressor sees `features`: by default one per input. A variable that is in a feature but not in `inputs` is
    context, which the model uses but which gets no edge. With `is_state`, the target accumulates (a level, a state
    of charge), and the model predicts its step from the previous row. `baseline` is a part of the target that is known
    exactly, as in a balance; the regressor learns the rest, and need not extrapolate.

    >>> Component("level", ("inflow",), ({"inflow": 1}, {previous("level"): 1}), is_state=True).columns
    ('inflow', 'level[t-1]')
    """

    target: str
    inputs: tuple[str, ...]
    features: tuple[Feature, ...] = ()
    is_state: bool = False
    baseline: Feature = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", tuple(self.inputs))
        object.__setattr__(self, "features", tuple(self.features) or tuple({name: 1.0} for name in self.inputs))
        if not self.features or self.target in (*self.columns, *self.inputs):
            message = "its model has no inputs, or has the target among them"
            raise InputError(Problem("the layout", message, "Give it other variables as inputs", self.target))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that the features are made of."""
        return tuple(dict.fromkeys(column for feature in (*self.features, self.baseline) for column in feature))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """Every variable that the model needs, the target last."""
        return tuple(dict.fromkeys([*(v for v in map(variable_of, self.columns) if v != self.target), self.target]))

    @cached_property
    def projection(self) -> Floats:
        """The matrix that turns columns into the features, followed by the baseline."""
        sums = (*self.features, self.baseline)
        return np.array([[terms.get(column, 0.0) for terms in sums] for column in self.columns], float)

    @cached_property
    def ownership(self) -> Floats:
        """One row per input: 1 at its columns. Shuffling an input moves all of them together."""
        owned = [[variable_of(column) == name for column in self.columns] for name in self.inputs]
        return np.array(owned, float).reshape(len(self.inputs), len(self.columns))

    def read(self, table: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """The columns, and what is to be predicted, from a result of `with_previous`."""
        target = table[self.target] - table[previous(self.target)] if self.is_state else table[self.target]
        return np.column_stack([table[column] for column in self.columns]), target

    def without(self, variables: Collection[str]) -> "Component | None":
        """This component with no trace of some variables, or None if that leaves it no input."""
        inputs = tuple(name for name in self.inputs if name not in variables)
        *features, baseline = (
            {column: weight for column, weight in terms.items() if variable_of(column) not in variables}
            for terms in (*self.features, self.baseline)
        )
        return (
            Component(self.target, inputs, tuple(filter(None, features)), self.is_state, baseline) if inputs else None
        )


def with_previous(rows: pd.DataFrame, variables: Sequence[str], before: Floats | None = None) -> dict[str, Floats]:
    """Each variable's values now and one row earlier. `before` is the row ahead of the first. Unknown is NaN."""
    if missing := [name for name in variables if name not in rows]:
        raise InputError(*(Problem("the data", f"there is no column {name!r}", "Add it") for name in missing))
    try:
        values = rows[list(variables)].to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(Problem("the data", f"not all numbers ({error})", "Leave out columns of text")) from error
    values = np.where(np.isfinite(values), values, np.nan)
    earlier = np.vstack([np.full(len(variables), np.nan) if before is None else before, values])[:-1]
    names = [*variables, *map(previous, variables)]
    return dict(zip(names, [*values.T, *earlier.T], strict=True))


def _component(target: str, inputs: Sequence[str], states: Collection[str]) -> Component:
    columns = [*inputs, previous(target)] if target in states else inputs
    return Component(target, tuple(inputs), tuple({column: 1.0} for column in columns), target in states)


def comprehensive(variables: Sequence[str], *, states: Collection[str] = ()) -> list[Component]:
    """Every variable from all the others. `states` are variables that accumulate."""
    return [_component(target, [v for v in variables if v != target], states) for target in variables]


def layered(layers: Sequence[Sequence[str]], *, states: Collection[str] = ()) -> list[Component]:
    """Every variable from all those of earlier layers.

    >>> [(c.target, c.inputs) for c in layered([["sun"], ["pv"], ["grid"]])]
    [('pv', ('sun',)), ('grid', ('sun', 'pv'))]
    """
    return [
        _component(target, [name for layer in layers[:depth] for name in layer], states)
        for depth in range(1, len(layers))
        for target in layers[depth]
    ]
