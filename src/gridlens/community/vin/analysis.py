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
_BLOCK_ROWS = 1024  # at a time, which bounds the memory for a network of thousands of edges
_FLAT = 0.05  # of the training variance: the least by which a window's error is normalised


@dataclass(frozen=True, kw_only=True)
class Method:
    """How windows are compared with health. `PAPER` is the published method.

    `impact="nmse"` is the rise of the normalised error when an input is shuffled. `"share"` measures each row's error
    in units of its healthy noise, and gives an input its share of the root of the model's rises. A model that errs
    more than in health loses its edges, which fade as exp(-misfit² / 2): the paper's error threshold, made gradual
    and applied to every window.

    `reference="training"` compares with the impacts over the whole training data, so a dull week differs from it as
    much as a fault does. `"matched"` compares with the impacts that the healthy models have on the window's own inputs.
    """

    window: int = 100
    repeats: int = 5
    impact: Literal["nmse", "share"] = "share"
    reference: Literal["training", "matched"] = "matched"
    min_impact: float = 0.02
    tolerance: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.impact not in ("nmse", "share") or self.reference not in ("training", "matched"):
            remedy = "`impact` is nmse or share, and `reference` is training or matched"
            raise InputError(Problem("the method", "an option is unknown", remedy))


PAPER = Method(impact="nmse", reference="training", min_impact=0.0, tolerance=0.05)


@dataclass(frozen=True, eq=False)
class Analysis:
    """One row per window, labelled by its last row.

    `impacts` and `reference` have a column per edge, and `misfit` has one per modelled variable: the log of its
    error over the healthy error, scaled so that about 2 % of healthy windows exceed 1. NaN is unknown.
    """

    impacts: pd.DataFrame
    reference: pd.DataFrame
    misfit: pd.DataFrame
    method: Method

    @cached_property
    def similarity(self) -> pd.DataFrame:
        """The columns `spearman` and `ndcg`. Edges under `min_impact` count as absent, and so tie."""
        blocks, arrays = [], (self.reference.to_numpy(), self.impacts.to_numpy())
        for block in _blocks(len(self.impacts)):
            pair = [np.where(x[block] <= self.method.min_impact, 0.0, x[block]) for x in arrays]
            blocks.append(np.column_stack([similarity.spearman(*pair), similarity.ndcg(*pair)]))
        return pd.DataFrame(np.vstack(blocks), self.impacts.index, ["spearman", "ndcg"])

    def changes(self, windows: pd.Index | None = None) -> ChangeNetwork:
        """The change network, averaged over `windows`: by default the quarter of them that are least like health."""
        if windows is None:
            known = self.similarity["spearman"].dropna()
            windows = known.nsmallest(max(1, int(_WORST_SHARE * len(known)))).index
        before, after, misfit = (
            table.loc[windows].mean().dropna().to_dict() for table in (self.reference, self.impacts, self.misfit)
        )
        method = self.method
        return change_network(
            before,
            after,
            misfit,
            min_impact=method.min_impact,
            tolerance=method.tolerance,
            by_misfit=method.impact == "share",
        )


class Stream:
    """Follows evenly spaced rows as they arrive. `first_row` is explained at `SlidingWindow`."""

    def __init__(self, network: Network, method: Method | None = None, *, first_row: int = 0) -> None:
        self._network, self._method = network, method or Method()
        self._weighted = self._method.impact == "share"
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
        self._model = np.array([network.targets.index(target) for _, target in network.edges])

    def update(self, rows: pd.DataFrame) -> Analysis:
        """The windows that end at these rows, once the first is full."""
        mechanisms, errors = self._network.mechanisms, self._window.update(rows)
        variance = np.array([m.variance for m in mechanisms])
        usual = 1.0 if self._weighted else variance * [max(m.nmse, FLOOR) for m in mechanisms]
        # A window that happens to fit better than usual is just healthy.
        misfit = np.log(np.maximum(errors.error / usual, 1)) / [m.noise.spread for m in mechanisms]
        healthy = errors.healthy_rise
        if self._method.reference == "training":
            healthy = 0 * healthy + np.concatenate([m.rise[int(self._weighted)] for m in mechanisms])
        if self._weighted:
            trust = np.exp(-(misfit**2) / 2)
            impacts, reference = self._shares(errors.rise) * trust[:, self._model], self._shares(healthy)
        else:
            here = np.maximum(errors.variance, _FLAT * variance)[:, self._model]
            impacts = errors.rise / here
            reference = healthy / (here if self._method.reference == "matched" else variance[self._model])
        full = slice(self._rows_to_fill, None)
        self._rows_to_fill = max(self._rows_to_fill - len(rows), 0)
        return Analysis(
            pd.DataFrame(impacts[full], rows.index[full], self._edges),
            pd.DataFrame(reference[full], rows.index[full], self._edges),
            pd.DataFrame(misfit[full], rows.index[full], list(self._network.targets)),
            self._method,
        )

    def _shares(self, rise: Floats) -> Floats:
        size = np.sqrt(rise.clip(0))
        total = np.add.reduceat(np.nan_to_num(size), np.flatnonzero(np.diff(self._model, prepend=-1)), axis=1)
        return size / np.maximum(total[:, self._model], np.finfo(float).tiny)


def analyse(network: Network, live: pd.DataFrame, method: Method | None = None, *, first_row: int = 0) -> Analysis:
    """Slide a window over evenly spaced rows, one row at a time."""
    stream = Stream(network, method, first_row=first_row)
    parts = [stream.update(live.iloc[block]) for block in _blocks(len(live))]
    tables = zip(*((part.impacts, part.reference, part.misfit) for part in parts if len(part.misfit)), strict=True)
    if not len(parts[-1].misfit):
        return parts[0]
    impacts, reference, misfit = map(pd.concat, tables)
    return Analysis(impacts, reference, misfit, parts[0].method)


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, max(rows, 1), _BLOCK_ROWS)]
