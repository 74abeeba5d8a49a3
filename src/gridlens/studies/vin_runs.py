"""The data of the VIN paper's case study (section 6.2), generated: three homes, and batteries that fail."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gridlens.community.vin import SymbolicRegression
from gridlens.simulate.community import Community, Fault

READINGS = ("rate", "flow")
"""The paper degrades the "c-rate". That may be a lower power limit, or all of the battery's flow scaled down."""

_FIRST_LIVE_DAY = pd.Timestamp("2024-01-01", tz="UTC")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The size of the study. Every home fails once at each of `levels`. The defaults are the paper's, but for one
    year of history in place of two. It does not state `repeats`, or the effort of its symbolic regression.
    """

    history_days: int = 365
    live_days: int = 90
    levels: tuple[float, ...] = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
    onset_after_h: int = 250
    ramp_h: int = 250
    healthy_runs: int = 8
    folds: int = 10
    repeats: int = 1
    symbolic: SymbolicRegression = SymbolicRegression(evaluations=10_000, rows=400)  # noqa: RUF009 (it is frozen)
    seed: int = 0


QUICK = Plan(
    history_days=180,
    live_days=40,
    levels=(0.5, 0.9),
    healthy_runs=2,
    folds=2,
    symbolic=SymbolicRegression(members=2, evaluations=6000, rows=300),
)


@dataclass(frozen=True, eq=False)
class Run:
    rows: pd.DataFrame
    fault: Fault | None


def history(community: Community, plan: Plan) -> pd.DataFrame:
    return _table(community, _FIRST_LIVE_DAY - pd.Timedelta(days=plan.history_days), plan.history_days, None)


def runs(community: Community, plan: Plan) -> Iterator[Run]:
    """Each fault under both readings, on the same days; then runs with no fault, spread over the year."""
    rng = np.random.default_rng(plan.seed)
    latest_h = 24 * plan.live_days - plan.ramp_h - plan.onset_after_h
    for level in plan.levels:
        for home in community.homes:
            start = _FIRST_LIVE_DAY + pd.Timedelta(days=rng.integers(365))
            onset = start + pd.Timedelta(hours=rng.integers(plan.onset_after_h, latest_h))
            for how in READINGS:
                fault = Fault(home.name, how, level, onset, plan.ramp_h)
                yield Run(_table(community, start, plan.live_days, fault), fault)
    for day in np.arange(plan.healthy_runs) * 365 // max(plan.healthy_runs, 1):
        yield Run(_table(community, _FIRST_LIVE_DAY + pd.Timedelta(days=day), plan.live_days, None), None)


def _table(community: Community, start: pd.Timestamp, days: int, fault: Fault | None) -> pd.DataFrame:
    rows = community.telemetry(start, days, faults=[fault] if fault else []).set_index("time")
    return rows.assign(hour=rows.index.hour)
