"""Find errors in low-voltage grid models and faults in energy communities, from meter data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gridlens.errors import GridlensError, InputError, Problem

if TYPE_CHECKING:
    from gridlens.api.calibration import CalibrationResult, calibrate_findings, calibrate_network
    from gridlens.api.check import check
    from gridlens.api.check_result import CheckResult
    from gridlens.api.community import CommunityModel, fit_community, load_community
    from gridlens.api.community_monitor import Monitor
    from gridlens.api.community_simulation import simulate_community
    from gridlens.api.community_watch import watch_community
    from gridlens.api.demo import demo
    from gridlens.api.embedding import EmbeddingResult, embed
    from gridlens.api.explain import ExplainResult, explain_grid
    from gridlens.api.explainer_evaluation import evaluate_explainers
    from gridlens.api.grid_simulation import simulate_grid
    from gridlens.api.inspect import inspect
    from gridlens.api.reproduce import reproduce_thesis, reproduce_vin
    from gridlens.api.training import evaluate_network, train_network
    from gridlens.api.vessels import simulate_vessels
    from gridlens.community.alarms.alarm import Alarm
    from gridlens.detect.findings import Finding
    from gridlens.fleets.result import FleetResult
    from gridlens.fleets.run import fleet
    from gridlens.train.explanation_loss import ExplanationTerms

# Loaded on first use, so that `gridlens --help` and the community commands never import torch.
_HOME_OF: dict[str, str] = {
    "Alarm": "gridlens.community.alarms.alarm",
    "CalibrationResult": "gridlens.api.calibration",
    "CheckResult": "gridlens.api.check_result",
    "CommunityModel": "gridlens.api.community",
    "EmbeddingResult": "gridlens.api.embedding",
    "ExplainResult": "gridlens.api.explain",
    "ExplanationTerms": "gridlens.train.explanation_loss",
    "Finding": "gridlens.detect.findings",
    "FleetResult": "gridlens.fleets.result",
    "Monitor": "gridlens.api.community_monitor",
    "calibrate_findings": "gridlens.api.calibration",
    "calibrate_network": "gridlens.api.calibration",
    "check": "gridlens.api.check",
    "demo": "gridlens.api.demo",
    "embed": "gridlens.api.embedding",
    "evaluate_explainers": "gridlens.api.explainer_evaluation",
    "evaluate_network": "gridlens.api.training",
    "explain_grid": "gridlens.api.explain",
    "fit_community": "gridlens.api.community",
    "fleet": "gridlens.fleets.run",
    "inspect": "gridlens.api.inspect",
    "load_community": "gridlens.api.community",
    "reproduce_thesis": "gridlens.api.reproduce",
    "reproduce_vin": "gridlens.api.reproduce",
    "simulate_community": "gridlens.api.community_simulation",
    "simulate_grid": "gridlens.api.grid_simulation",
    "simulate_vessels": "gridlens.api.vessels",
    "train_network": "gridlens.api.training",
    "watch_community": "gridlens.api.community_watch",
}

__all__ = [
    "Alarm",
    "CalibrationResult",
    "CheckResult",
    "CommunityModel",
    "EmbeddingResult",
    "ExplainResult",
    "ExplanationTerms",
    "Finding",
    "FleetResult",
    "GridlensError",
    "InputError",
    "Monitor",
    "Problem",
    "calibrate_findings",
    "calibrate_network",
    "check",
    "demo",
    "embed",
    "evaluate_explainers",
    "evaluate_network",
    "explain_grid",
    "fit_community",
    "fleet",
    "inspect",
    "load_community",
    "reproduce_thesis",
    "reproduce_vin",
    "simulate_community",
    "simulate_grid",
    "simulate_vessels",
    "train_network",
    "watch_community",
]


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'gridlens' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
