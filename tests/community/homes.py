"""One generated community and its model, fitted once for all tests of the alarms."""

from functools import cache

import pandas as pd

import gridlens
from gridlens.simulate.community import Fault, random_community

COMMUNITY = random_community(homes=3, seed=11)
START = pd.Timestamp("2025-05-01", tz="UTC")
ONSET = START + pd.Timedelta(days=8)


@cache
def _history() -> pd.DataFrame:
    return COMMUNITY.telemetry("2024-04-25", 60)


def history() -> pd.DataFrame:
    return _history().copy()


@cache
def model() -> gridlens.CommunityModel:
    return gridlens.fit_community(history(), COMMUNITY.config())


def live(*faults: Fault, days: int = 30) -> pd.DataFrame:
    return COMMUNITY.telemetry(START, days, faults=faults)


def sudden(system: str, how: str, level: float, lasting_days: int | None = None) -> Fault:
    return Fault(system, how, level, ONSET, 1, lasting_days and ONSET + pd.Timedelta(days=lasting_days))


def named(monitor: gridlens.Monitor) -> list[tuple]:
    return [(alarm.kind, alarm.system, alarm.component) for alarm in monitor.alarms]
