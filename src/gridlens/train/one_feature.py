"""The thesis's model with a single feature (section 4.2.2)."""

import torch

from gridlens.detect.features import THESIS
from gridlens.detect.network import Network
from gridlens.errors import InputError, Problem


def blind_to_all_but(network: Network, feature: str) -> Network:
    """Hold the first layer's weights for the other features at zero, so that the model's file is like any other."""
    if network.architecture.preset != "thesis" or feature not in THESIS:
        remedy = f"Use the preset thesis, and choose from {', '.join(THESIS)}"
        raise InputError(Problem(f"feature {feature!r}", "a network cannot be trained on it alone", remedy))
    kept = torch.tensor([name == feature for name in THESIS])
    for name, weight in network.convolutions[0].named_parameters():
        if name.endswith(".weight"):
            weight.data *= kept.to(weight.device)
            weight.register_hook(lambda gradient: gradient * kept.to(gradient.device))
    return network
