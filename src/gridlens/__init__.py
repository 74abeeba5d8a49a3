"""Find errors in low-voltage grid models and faults in energy communities, from meter data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gridlens.errors import GridlensError, InputError, Problem

if TYPE_CHECKING:
    from gridlens.api.check import check
    from gridlens.api.check_result import CheckResult
    from gridlens.api.grid_simulation import simulate_grid
    from gridlens.api.training import evaluate_network, train_network
    from gridlens.detect.findings import Finding

# Loaded on first use, so that `gridlens --help` and the community commands never import torch.
_HOME_OF: dict[str, str] = {
    "CheckResult": "gridlens.api.check_result",
    "Finding": "gridlens.detect.findings",
    "check": "gridlens.api.check",
    "evaluate_network": "gridlens.api.training",
    "simulate_grid": "gridlens.api.grid_simulation",
    "train_network": "gridlens.api.training",
}

__all__ = [
    "CheckResult",
    "Finding",
    "GridlensError",
    "InputError",
    "Problem",
    "check",
    "evaluate_network",
    "simulate_grid",
    "train_network",
]


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'gridlens' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
