"""Find errors in low-voltage grid models and faults in energy communities, from meter data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gridlens.errors import GridlensError, InputError, Problem

if TYPE_CHECKING:
    pass

# Loaded on first use, so that `gridlens --help` and the community commands never import torch.
_HOME_OF: dict[str, str] = {}

__all__ = ["GridlensError", "InputError", "Problem"]


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'gridlens' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
