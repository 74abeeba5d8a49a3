"""A regression forest as plain arrays: it saves without pickle and predicts small batches without overhead."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gridlens.grid.model import Floats, Frozen


@dataclass(frozen=True, eq=False)
class Forest(Frozen):
    """The nodes of all trees in one table. A leaf is both of its own children."""

    roots: NDArray[np.uint32]
    children: NDArray[np.uint32]
    feature: NDArray[np.uint32]
    threshold: NDArray[np.float32]
    value: NDArray[np.float32]

    def __post_init__(self) -> None:
        # The compiled walk checks no bounds, and these arrays may come from a file.
        super().__post_init__()
        own = np.arange(len(self.value))[:, None]
        if not (
            all(array.dtype == np.uint32 for array in (self.roots, self.children, self.feature))
            and self.children.shape == (len(own), 2)
            and self.feature.shape == self.threshold.shape == self.value.shape == (len(own),)
            and self.roots.ndim == 1
            and 0 <= self.roots.max() < len(own)
            and ((own <= self.children) & (self.children < len(own))).all()
        ):
            raise ValueError("the arrays do not form a forest")

    @classmethod
    def from_trees(cls, estimators: Sequence[Any]) -> Self:
        """The mean of fitted scikit-learn regression trees."""
        trees = [estimator.tree_ for estimator in estimators]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        offset = np.repeat(roots, [tree.node_count for tree in trees])[:, None]
        children = np.where(children < 0, np.arange(len(children))[:, None], children + offset)
        exact = np.concatenate([tree.threshold for tree in trees])
        # Inputs are compared in single precision, so rounding down keeps every decision.
        rounded = exact.astype(np.float32)
        return cls(
            roots.astype(np.uint32),
            children.astype(np.uint32),
            np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.uint32),
            np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
            np.concatenate([tree.value[:, 0, 0] for tree in trees]).astype(np.float32),
        )

    def predict(self, features: Floats) -> Floats:
        rows, width = features.shape
        if self.feature.max() >= width:
            raise ValueError("the forest reads more features than it was given")
        if not rows:
            return np.empty(0)
        from gridlens.community.vin.forest_walk import LANES, walk

        limit = np.finfo(np.float32).max
        padded = np.zeros((rows + -rows % LANES, width), np.float32)
        padded[:rows] = features.clip(-limit, limit)
        return walk(padded, self.roots, self.children, self.feature, self.threshold, self.value)[:rows]
