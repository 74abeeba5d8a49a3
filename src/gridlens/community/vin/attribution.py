"""Costlier views of the same models: Shapley impacts, and the strength of interactions."""

from itertools import combinations

import numpy as np
import pandas as pd

from gridlens.community.vin.graph import Edge
from gridlens.community.vin.layout import with_previous
from gridlens.community.vin.mechanism import Mechanism, complete_rows
from gridlens.community.vin.network import Network
from gridlens.grid.model import Floats


def shapley_impacts(network: Network, rows: pd.DataFrame, *, samples: int = 4000, seed: int = 0) -> dict[Edge, float]:
    """Each input's Shapley value of the NMSE that its model loses when all inputs are shuffled.

    Unlike permutation impacts, these count an interaction once, and add up to that loss. Each sample is one row, one
    donor and one order in which the inputs are replaced.
    """
    rng = np.random.default_rng(seed)
    impacts = []
    for mechanism in network.mechanisms:
        component = mechanism.component
        columns, target = complete_rows(component, with_previous(rows, component.variables))
        own, donor = np.resize(rng.permutation(len(target)), samples), rng.integers(len(target), size=samples)
        turn = rng.permuted(np.tile(np.arange(len(component.inputs)), (samples, 1)), axis=1)
        mixes = (
            np.where((turn < done) @ component.ownership > 0, columns[donor], columns[own])
            for done in range(len(component.inputs) + 1)
        )
        losses = np.column_stack([(target[own] - mechanism.predict(mix)) ** 2 for mix in mixes])
        impacts += (np.take_along_axis(np.diff(losses), turn, axis=1).mean(axis=0) / mechanism.variance).tolist()
    return dict(zip(network.edges, impacts, strict=True))


def h_statistic(network: Network, rows: pd.DataFrame, target: str, *, samples: int = 100, seed: int = 0) -> pd.Series:
    """H² for each pair of `target`'s inputs: 0 where their effects add, and 1 where they only act together.

    The ratio says nothing of size, so read it only for inputs that have an impact.

    References
    ----------
    Friedman and Popescu (2008), doi:10.1214/07-AOAS148.
    """
    mechanism = network.mechanism(target)
    inputs = mechanism.component.inputs
    columns, _ = complete_rows(mechanism.component, with_previous(rows, mechanism.component.variables))
    columns = np.random.default_rng(seed).permutation(columns)[:samples]
    alone = [_dependence(mechanism, columns, [k]) for k in range(len(inputs))]
    strength = {}
    for j, k in combinations(range(len(inputs)), 2):
        joint = _dependence(mechanism, columns, [j, k])
        interaction = np.mean((joint - alone[j] - alone[k]) ** 2)
        strength[inputs[j], inputs[k]] = interaction / max(float(np.mean(joint**2)), 1e-12 * mechanism.variance)
    return pd.Series(strength, name="h_squared", dtype=float).sort_values(ascending=False)


def _dependence(mechanism: Mechanism, columns: Floats, held: list[int]) -> Floats:
    """The centred partial dependence on some inputs, at each row's own values."""
    grid = np.where(mechanism.component.ownership[held].any(axis=0), columns[:, None], columns[None])
    mean = mechanism.predict(grid.reshape(-1, columns.shape[1])).reshape(len(columns), -1).mean(axis=1)
    return mean - mean.mean()
