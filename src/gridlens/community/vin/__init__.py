"""Variable interaction networks: which variable explains which, and how that changes. For any table of numbers."""

from gridlens.community.vin.analysis import PAPER, Analysis, Method, Stream, analyse
from gridlens.community.vin.attribution import h_statistic, shapley_impacts
from gridlens.community.vin.change import ChangeNetwork, EdgeChange, change_network
from gridlens.community.vin.layout import Component, previous
from gridlens.community.vin.learners import Physical
from gridlens.community.vin.network import Network, fit_components, fit_network
from gridlens.community.vin.states import FaultStates
from gridlens.community.vin.storage import load_network, save_network
from gridlens.community.vin.symbolic import SymbolicRegression

__all__ = [
    "PAPER",
    "Analysis",
    "ChangeNetwork",
    "Component",
    "EdgeChange",
    "FaultStates",
    "Method",
    "Network",
    "Physical",
    "Stream",
    "SymbolicRegression",
    "analyse",
    "change_network",
    "fit_components",
    "fit_network",
    "h_statistic",
    "load_network",
    "previous",
    "save_network",
    "shapley_impacts",
]
