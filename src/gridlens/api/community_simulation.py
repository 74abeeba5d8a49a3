"""Writing a generated community, with its known answer, as files."""

from pathlib import Path
from typing import Any

import pandas as pd

from gridlens.errors import InputError, Problem
from gridlens.io.output import PathArg, to_json, to_toml, write_files
from gridlens.simulate.community import Fault, random_community

_LIVE_START = pd.Timestamp("2025-04-01", tz="UTC")
_MOST_HOME_DAYS = 200_000


def simulate_community(
    out: PathArg,
    *,
    homes: int = 3,
    history_days: int = 365,
    live_days: int = 90,
    interval_min: int = 60,
    fault: str | None = None,
    system: str = "A",
    level: float = 0.3,
    shares_surplus: bool = True,
    weather: bool = True,
    battery_power: bool = False,
    seed: int = 0,
) -> Path:
    """Write community.toml, a healthy history.parquet, live.parquet and truth.json to `out`.

    `fault` is rate, flow, capacity, pv, meter or habit. It starts after a third of the live data and takes 250 hours
    to reach `level`.
    """
    if homes * (max(history_days, 365) + live_days) > _MOST_HOME_DAYS or max(history_days, live_days) > 3660:
        raise InputError(Problem("simulate community", "this is too much data", "Choose fewer homes or days"))
    community = random_community(
        homes, seed, shares_surplus=shares_surplus, logs_weather=weather, logs_battery=battery_power
    )
    faults = [Fault(system, fault, level, _LIVE_START + pd.Timedelta(days=live_days // 3))] if fault else []
    live = community.telemetry(_LIVE_START, live_days, faults=faults, interval_min=interval_min)
    history = community.telemetry(
        _LIVE_START - pd.Timedelta(days=history_days), history_days, interval_min=interval_min
    )
    truth = {"fault": None, "change": None} | {"change" if f.how == "habit" else "fault": f.truth() for f in faults}
    files: dict[str, str | bytes] = {
        "community.toml": _toml(community.config()),
        "history.parquet": history.to_parquet(index=False),
        "live.parquet": live.to_parquet(index=False),
        "truth.json": to_json({"format": 1} | truth),
    }
    return write_files(out, files)


def _toml(config: dict[str, Any]) -> str:
    shared = to_toml({key: value for key, value in config.items() if key != "systems"})
    homes = (f"[systems.{name}]\n{to_toml(home)}" for name, home in config["systems"].items())
    return "\n\n".join(filter(None, [shared, *homes])) + "\n"
