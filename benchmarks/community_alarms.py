"""How often, how soon and how cleanly planted faults are named in generated communities.

    python benchmarks/community_alarms.py [--communities 6] [--history-days 365]

Each community of three homes gets one 90-day run per row, at a random time of the following year. In every second
community the homes meter only their exchange with the public grid.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import gridlens
from gridlens.simulate.community import COMPONENT_OF, Fault, random_community

RUNS = [
    *[("none", 0.0), ("habit", 0.3), ("rate", 0.4), ("rate", 0.8), ("flow", 0.4), ("capacity", 0.3)],
    *[("capacity", 0.1), ("pv", 0.25), ("pv", 0.08), ("meter", 0.2), ("meter", 0.02)],
]
DAY = pd.Timedelta(days=1)


def trials(seed: int, history_days: int) -> list[dict]:
    rng = np.random.default_rng(seed)
    community = replace(random_community(3, seed), meters_sharing=seed % 2 == 0)
    end = pd.Timestamp("2024-01-01", tz="UTC") + int(rng.integers(365)) * DAY
    model = gridlens.fit_community(community.telemetry(end - history_days * DAY, history_days), community.config())
    results = []
    for how, level in RUNS:
        start = end + int(rng.integers(275)) * DAY
        system, onset = str(rng.choice(list("ABC"))), start + int(rng.integers(10, 40)) * DAY
        faults = [Fault(system, how, level, onset)] if level else []
        alarms = model.monitor(community.telemetry(start, 90, faults=faults)).alarms
        right = [a for a in alarms if (a.system, a.component) == (system, COMPONENT_OF.get(how)) and a.time >= onset]
        result = {
            "how": how,
            "level": level,
            "named": bool(right),
            "days": (right[0].time - onset) / DAY if right else None,
        }
        wrong = [a for a in alarms if a not in right]
        results.append(result | {f"wrong {kind}": any(a.kind == kind for a in wrong) for kind in ("fault", "change")})
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--communities", type=int, default=6)
    parser.add_argument("--history-days", type=int, default=365)
    options = parser.parse_args()
    table = pd.DataFrame(
        [row for seed in range(options.communities) for row in trials(100 + seed, options.history_days)]
    )
    summary = {"named": "sum", "days": "median", "wrong fault": "sum", "wrong change": "sum"}
    print(table.groupby(["how", "level"], sort=False).agg(summary).round(1).to_string())


if __name__ == "__main__":
    main()
