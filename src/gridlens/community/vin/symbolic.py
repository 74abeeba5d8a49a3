"""Symbolic regression by genetic programming, with Operon (Burlacu, Kronberger and Kommenda, 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridlens.community.vin.formula import Formula
from gridlens.community.vin.models import Sum
from gridlens.errors import import_extra
from gridlens.grid.model import Floats

_SYMBOLS = "add,sub,mul,aq,log,exp,sin,tanh,constant,variable"
_INFIX = {"+": " + ", "-": " - ", "*": " * "}


@dataclass(frozen=True, kw_only=True)
class SymbolicRegression:
    """The mean of the best formulas of `members` independent runs, each on its own sample of `rows`.

    The operators, `max_nodes` and `members` are the paper's. It does not state its search effort.
    """

    members: int = 10
    max_nodes: int = 35
    population: int = 200
    evaluations: int = 30_000
    rows: int = 1000

    def evolve(self, x: Floats, y: Floats, names: Sequence[str], *, seed: int) -> Sum:
        """The formulas are in the units of the data, and their results stay near the range of `y`."""
        rng = np.random.default_rng(seed)
        margin = np.ptp(y) / 2
        texts = [self._run(x, y, names, rng) for _ in range(self.members)]
        bounds = float(y.min() - margin), float(y.max() + margin), float(y.mean())
        return Sum(tuple(Formula(text, tuple(names), *bounds) for text in texts), 1 / self.members)

    def _run(self, x: Floats, y: Floats, names: Sequence[str], rng: np.random.Generator) -> str:
        operon = import_extra("pyoperon.sklearn", "symbolic")
        sample = rng.permutation(len(y))[: self.rows]
        x, y = x[sample], y[sample]
        if np.ptp(y) == 0:
            return repr(float(y[0]))
        scale = np.where(x.std(axis=0) > 0, x.std(axis=0), 1.0)
        search = operon.SymbolicRegressor(
            allowed_symbols=_SYMBOLS,
            max_length=self.max_nodes,
            population_size=self.population,
            pool_size=self.population,
            max_evaluations=self.evaluations,
            generations=self.evaluations,
            optimizer_iterations=0,
            add_model_scale_term=False,
            add_model_intercept_term=False,
            objectives=["c2"],
            n_threads=1,
            random_state=int(rng.integers(2**31)),
        ).fit(np.asfortranarray(x / scale), y / y.std())
        column_of = {key: list(search.variables_).index(key) for key in search.variables_}
        shape = _text(search.model_.Nodes, {key: (names[i], scale[i]) for key, i in column_of.items()})
        values = Formula(shape, tuple(names)).predict(x)
        slope, intercept = np.linalg.lstsq(np.column_stack([values, np.ones(len(y))]), y)[0]
        return f"{intercept:.9g} + {slope:.9g} * {shape}"


def _text(postfix: Sequence[Any], variables: dict[int, tuple[str, float]]) -> str:
    stack: list[str] = []
    for node in postfix:
        operands = [stack.pop() for _ in range(node.Arity)]
        if node.IsVariable:
            name, scale = variables[node.HashValue]
            stack.append(f"({node.Value / scale:.9g} * `{name}`)")
        elif node.IsConstant:
            stack.append(f"({node.Value:.9g})")
        elif node.Name in _INFIX:
            stack.append(f"({_INFIX[node.Name].join(operands)})")
        else:
            stack.append(f"{node.Name}({', '.join(operands)})")
    return stack.pop()
