"""Where torch computes."""

from copy import deepcopy

import torch

from gridlens.detect.network import Network
from gridlens.errors import InputError, Problem


def device_named(name: str | None) -> torch.device:
    """By default a GPU, where there is one."""
    try:
        probe = torch.zeros(1, device=name or ("cuda" if torch.cuda.is_available() else "cpu"))
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        problem = Problem(f"device {name!r}", "torch cannot use it here", "Choose cpu, or leave it out")
        raise InputError(problem) from error
    return probe.device


def on_device(network: Network, name: str) -> Network:
    """A copy, because a loaded model is shared."""
    return deepcopy(network).to(device_named(name))
