"""What gridlens raises. Problems with the user's input are data, each with its place and its remedy."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


class GridlensError(Exception):
    """The root of everything that gridlens raises on purpose."""


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing wrong with the input.

    >>> print(Problem("meters.csv", "'abc' is not a number", "Empty the cell", place="line 7"))
    meters.csv, line 7: 'abc' is not a number. Empty the cell.
    """

    source: str
    message: str
    remedy: str
    place: str = ""

    def __str__(self) -> str:
        where = f"{self.source}, {self.place}" if self.place else self.source
        return f"{where}: {self.message}. {self.remedy}."


class InputError(GridlensError, ValueError):
    """The input cannot be used. The command line prints it and exits with status 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def check_ranges(**options: tuple[float, float, float]) -> None:
    """Raise an `InputError` for the options, each given as (value, lowest, highest), that are out of range."""
    problems = [
        Problem(f"{name} {value}", "this is out of range", f"Choose from {low} to {high}")
        for name, (value, low, high) in options.items()
        if not low <= value <= high
    ]
    if problems:
        raise InputError(*problems)


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Raise an `InputError` unless `value` is one of the `choices`."""
    if value not in choices:
        remedy = f"Choose from {', '.join(choices)}"
        raise InputError(Problem(f"{option} {value!r}", f"there is no such {option}", remedy))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say in one line how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        remedy = f'In a clone of gridlens, run: pip install ".[{extra}]"'
        raise GridlensError(f"This needs {module}, which is not installed. {remedy}") from error
