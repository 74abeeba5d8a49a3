"""How alike two networks are, by the order of their edges. Each row is one pair of networks; NaN edges are left out."""

import numpy as np
import pandas as pd

from gridlens.grid.model import Floats


def spearman(reference: Floats, current: Floats) -> Floats:
    """Spearman's rank correlation. With no order to compare, it is 1 if the rankings are equal and otherwise 0.

    >>> spearman(np.array([[3.0, 2.0, 1.0]]), np.array([[2.0, 3.0, 1.0]]))
    array([0.5])
    """
    known = ~np.isnan(reference + current)
    middle = (known.sum(axis=1, keepdims=True) + 1) / 2
    a, b = (known * (_ranks(np.where(known, x, np.inf), "average") - middle) for x in (reference, current))
    spread = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    value = np.divide((a * b).sum(axis=1), spread, out=(a == b).all(axis=1).astype(float), where=spread > 0)
    return np.where(known.any(axis=1), value, np.nan)


def ndcg(reference: Floats, current: Floats) -> Floats:
    """Normalised discounted cumulative gain: the reference's impacts, gathered in the order of the current ones.

    Tied edges share their places' discounts. Järvelin and Kekäläinen (2002), doi:10.1145/582415.582418.

    >>> ndcg(np.array([[1.0, 0.0, 0.0]]), np.array([[0.1, 0.5, 0.9]]))
    array([0.5])
    """
    known = ~np.isnan(reference + current)
    gain = np.where(known, reference, 0).clip(0)
    discounts_to = np.append(0, np.cumsum(1 / np.log2(np.arange(gain.shape[1]) + 2)))

    def gathered(score: Floats) -> Floats:
        first, last = (_ranks(np.where(known, -score, np.inf), end).astype(int) for end in ("min", "max"))
        return (gain * (discounts_to[last] - discounts_to[first - 1]) / (last - first + 1)).sum(axis=1)

    ideal = gathered(gain)
    return np.where(
        known.any(axis=1), np.divide(gathered(current), ideal, out=np.ones(len(gain)), where=ideal > 0), np.nan
    )


def _ranks(rows: Floats, ties: str) -> Floats:
    return pd.DataFrame(rows).rank(axis=1, method=ties).to_numpy()
