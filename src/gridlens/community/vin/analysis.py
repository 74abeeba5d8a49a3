"""A network on live data: each window's impacts, their similarity to health, and what changed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from gridlens.community.vin import similarity
from gridlens.community.vin.change import ChangeNetwork, change_network
from gridlens.community.vin.network import Network
from gridlens.community.vin.noise import FLOOR
from gridlens.community.vin.window import SlidingWindow
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats

_WORST_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class Method:
    """How windows are compared with health. `PAPER` is the published method.

    `impact="nmse"` is the rise of the normalised error when an input is shuffled. `"information"` is the log of the
    shuffled error over the unshuffled one, with each row in units of its healthy noise: a model that is normally
    exact then shows a small departure clearly.

    `reference="training"` compares with the impacts over the whole training data, so a dull week differs from it as
    much as a fault does. `"matched"` compares with the impacts that the healthy models have on the window's own inputs.
    """

    window: int = 100
    repeats: int = 5
    impact: Literal["nmse", "information"] = "information"
    reference: Literal["training", "matched"] = "matched"
    min_impact: float = 0.1
    tolerance: float = 0.25
    seed: int = 0

    def __post_init__(self) -> None:
        if self.impact not in ("nmse", "information") or self.reference not in ("training", "matched"):
            remedy = "`impact` is nmse or information, and `reference` is training or matched"
            raise InputError(Problem("the method", "an option is unknown", remedy))


PAPER = Method(impact="nmse", reference="training", min_impact=0.0, tolerance=0.05)


@dataclass(frozen=True, eq=False)
class Analysis:
    """One row per window, labelled by its last row.

    `impacts` and `reference` have a column per edge, and `misfit` (the log of the error over the healthy error) one
    per modelled variable. NaN is unknown.
    """

    impacts: pd.DataFrame
    reference: pd.DataFrame
    misfit: pd.DataFrame
    method: Method

    @cached_property
    def similarity(self) -> pd.DataFrame:
        """The columns `spearman` and `ndcg`. Edges under `min_impact` count as absent, and so tie."""
        pair = [np.where(x <= self.method.min_impact, 0.0, x) for x in (self.reference, self.impacts)]
        return pd.DataFrame(
            {"spearman": similarity.spearman(*pair), "ndcg": similarity.ndcg(*pair)}, self.impacts.index
        )

    def changes(self, windows: pd.Index | None = None) -> ChangeNetwork:
        """The change network, averaged over `windows`: by default the quarter of them that are least like health."""
        if windows is None:
            known = self.similarity["ndcg"].dropna()
            windows = known.nsmallest(max(1, int(_WORST_SHARE * len(known)))).index
        before, after, misfit = (
            table.loc[windows].mean().dropna().to_dict() for table in (self.reference, self.impacts, self.misfit)
        )
        return change_network(before, after, misfit, min_impact=self.method.min_impact, tolerance=self.method.tolerance)


class Stream:
    """Follows evenly spaced rows as they arrive. `first_row` is explained at `SlidingWindow`."""

    def __init__(self, network: Network, method: Method | None = None, *, first_row: int = 0) -> None:
        self._network, self._method = network, method or Method()
        self._weighted = self._method.impact == "information"
        self._rows_to_fill = self._method.window - 1
        self._window = SlidingWindow(
            network.mechanisms,
            size=self._method.window,
            repeats=self._method.repeats,
            weighted=self._weighted,
            seed=self._method.seed,
            first_row=first_row,
        )
        self._edges = pd.MultiIndex.from_tuples(network.edges, names=["source", "target"])

    def update(self, rows: pd.DataFrame) -> Analysis:
        """The windows that end at these rows, once the first is full."""
        mechanisms, errors = self._network.mechanisms, self._window.update(rows)
        inputs = [len(m.component.inputs) for m in mechanisms]
        variance = np.array([m.variance for m in mechanisms])
        usual = np.ones(len(mechanisms)) if self._weighted else variance * [max(m.nmse, FLOOR) for m in mechanisms]
        # A window that happens to fit better than usual is just healthy.
        excess = np.maximum(errors.error / usual, 1)

        def impact(rise: Floats, error: Floats) -> Floats:
            if self._weighted:
                return np.log1p(rise.clip(0) / np.repeat(error, inputs, axis=-1))
            return rise / np.repeat(variance, inputs)

        impacts, healthy = impact(errors.rise, excess), errors.healthy_rise
        if self._method.reference == "training":
            healthy = np.where(
                np.isnan(healthy), np.nan, np.concatenate([m.rise[int(self._weighted)] for m in mechanisms])
            )
        full = slice(self._rows_to_fill, None)
        self._rows_to_fill = max(self._rows_to_fill - len(rows), 0)
        return Analysis(
            pd.DataFrame(impacts[full], rows.index[full], self._edges),
            pd.DataFrame(impact(healthy, usual)[full], rows.index[full], self._edges),
            pd.DataFrame(np.log(excess)[full], rows.index[full], list(self._network.targets)),
            self._method,
        )


def analyse(network: Network, live: pd.DataFrame, method: Method | None = None, *, first_row: int = 0) -> Analysis:
    """Slide a window over evenly spaced rows, one row at a time."""
    return Stream(network, method, first_row=first_row).update(live)
