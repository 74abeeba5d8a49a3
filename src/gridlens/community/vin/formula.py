"""Models written as arithmetic. The text is parsed and walked, never executed."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats

_Evaluator = Callable[[Floats], Any]

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    **{(name, 1): getattr(np, name) for name in ("abs", "cos", "exp", "log", "sin", "sqrt", "tanh")},
    ("aq", 2): lambda a, b: a / np.sqrt(1 + b * b),
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
    ("clip", 3): np.clip,
}


@dataclass(frozen=True)
class Formula:
    """An expression in the features `names`; backticks quote a name, and `aq` is the analytic quotient.

    Evolved formulas blow up outside their training range, so results are held between `low` and `high`, and
    `fallback` stands in where there is none.

    >>> Formula("2 * log(`flow rate`)", ("flow rate",), low=-5, high=5).predict(np.array([[1.0], [0.0], [-1.0]]))
    array([ 0., -5.,  0.])
    """

    text: str
    names: tuple[str, ...]
    low: float = -1e100
    high: float = 1e100
    fallback: float = 0.0
    _evaluate: _Evaluator = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        columns = {name: index for index, name in enumerate(self.names)}

        def unquote(match: re.Match[str]) -> str:
            alias = f"_quoted{match.start()}"
            columns[alias] = _column(match[1], columns)
            return alias

        try:
            tree = ast.parse(re.sub("`([^`]*)`", unquote, self.text).strip(), mode="eval")
            object.__setattr__(self, "_evaluate", _evaluator(tree.body, columns))
        except (SyntaxError, ValueError, RecursionError, OverflowError) as error:
            remedy = f"Use numbers, + - * / **, {', '.join(name for name, _ in _FUNCTIONS)} and {', '.join(self.names)}"
            raise InputError(Problem(f"the formula {self.text[:80]!r}", str(error), remedy)) from error

    def predict(self, features: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = np.broadcast_to(self._evaluate(np.ascontiguousarray(features.T)), len(features))
        return np.where(np.isnan(values), self.fallback, values).clip(self.low, self.high)


def _column(name: str, columns: dict[str, int]) -> int:
    if name not in columns:
        raise ValueError(f"{name!r} is not a feature of this model")
    return columns[name]


def _evaluator(node: ast.expr, columns: dict[str, int]) -> _Evaluator:
    def apply(function: Callable[..., Any], *operands: ast.expr) -> _Evaluator:
        parts = [_evaluator(operand, columns) for operand in operands]
        return lambda x: function(*(part(x) for part in parts))

    match node:
        case ast.Constant(value=int() | float() as value):
            number = float(value)
            return lambda x: number
        case ast.Name(id=name):
            index = _column(name, columns)
            return lambda x: x[index]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return apply(np.negative, operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return apply(_OPERATORS[type(op)], left, right)
        case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if (name, len(args)) in _FUNCTIONS:
            return apply(_FUNCTIONS[name, len(args)], *args)
    raise ValueError(f"{ast.unparse(node)[:40]!r} is not allowed")
