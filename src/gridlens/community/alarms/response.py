"""How much a battery gives or takes for what is asked of it, in one direction."""

from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from gridlens.community.alarms.mechanism import Stored
from gridlens.community.alarms.rows import IDLE_KW
from gridlens.grid.model import Floats


class Response(Stored):
    """Demand up to a limit, with a soft knee because demand varies within a row.

    Where the history never reached the limit, `limit_kw` is the most that the battery was seen to do. A flow that
    is seen across several rows has their demands as columns, and `mix` holds their weights.

    >>> Response(limit_kw=2, sharpness=100, gain=1, mix=(1,)).flow_kw(np.array([[0.5], [3.0]])).round(3).tolist()
    [0.5, 2.0]
    """

    limit_kw: PositiveFloat
    sharpness: PositiveFloat
    gain: PositiveFloat
    mix: tuple[float, ...]
    scatter: NonNegativeFloat = 0.0
    """Relative, near the limit. It is large where appliances or clouds pass the limit for part of a row."""

    @classmethod
    def fit(
        cls, demand_kw: Floats, flow_kw: Floats, mix: tuple[float, ...], rated_kw: float | None, rough: float
    ) -> Self | None:
        """None where the battery does not follow demand.

        The few rows near the limit may all be smooth by chance, so one more is assumed that falls short by `rough`.
        """
        asked_kw = (demand_kw * mix).sum(axis=1)
        if (usable := asked_kw > 0).sum() < 25:
            return None
        demand_kw, flow_kw, asked_kw = demand_kw[usable], flow_kw[usable], asked_kw[usable]
        followed = np.minimum(flow_kw, asked_kw)
        most_kw = min(float(np.sort(followed)[-3]), rated_kw or np.inf)
        gain = float(np.median((followed / asked_kw)[asked_kw <= np.median(asked_kw)]))
        if most_kw < 5 * IDLE_KW or gain < 0.7:
            return None
        candidates = [
            cls(limit_kw=most_kw * share, sharpness=sharpness, gain=gain, mix=mix)
            for share in np.arange(1, 0.6, -0.025)
            for sharpness in (100, 16, 8, 5, 3, 2)
        ]
        best = min(candidates, key=lambda response: (np.abs(response.flow_kw(demand_kw) - followed) ** 1.5).sum())
        expected = best.flow_kw(demand_kw)
        if np.mean(flow_kw < 0.6 * expected - 0.05 * best.limit_kw) > 0.04:
            return None
        high = expected >= min(0.6 * best.limit_kw, np.sort(expected)[-15])
        shortfall = np.maximum(1 - flow_kw[high] / expected[high], 0)
        return best.model_copy(update={"scatter": float(np.sqrt((2 * (shortfall**2).sum() + rough**2) / high.sum()))})

    def flow_kw(self, demand_kw: Floats, limit_share: float = 1.0) -> Floats:
        flow, limit = np.zeros(len(demand_kw)), limit_share * self.limit_kw
        for column in np.flatnonzero(self.mix):
            demand = np.maximum(self.gain * demand_kw[:, column], 0)
            low, high = np.minimum(demand, limit), np.maximum(demand, limit)
            # The floor changes no digit, and keeps a high power out of the slow subnormal range.
            knee = 1 + np.maximum(low / high, 1e-17 ** (1 / self.sharpness)) ** self.sharpness
            flow += low * knee ** (-1 / self.sharpness) * self.mix[column]
        return flow
