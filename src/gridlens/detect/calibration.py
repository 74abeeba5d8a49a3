"""Turning scores into probabilities that can be taken at their word."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from gridlens.grid.model import Floats


@dataclass(frozen=True, slots=True)
class RepairCalibration:
    """The log odds of a repair are its log likelihood ratio over `temperature`, plus its log prior and `offset`."""

    temperature: float = 1.0
    offset: float = 0.0

    def probabilities(self, log_ratio: Floats, log_prior: Floats) -> Floats:
        """Of repairs that exclude each other. What is left to 1 is the probability that there is no error."""
        log_odds = log_ratio / self.temperature + log_prior + self.offset
        return np.exp(log_odds - logsumexp(np.append(log_odds, 0)))
