"""CPU time and peak memory of every community command and API call, as the homes and the rows grow tenfold.

    python benchmarks/community_speed.py [--seed 0]
    python benchmarks/community_speed.py --fleet       188 homes, a year at 5 minutes: fit and monitor only

Commands run cold, each in a process of its own. API calls run in one process that has already imported everything.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import gridlens

SIZES = {"3 homes, 30 days": (3, 30), "30 homes, 30 days": (30, 30), "3 homes, 300 days": (3, 300)}
FIT = "community fit history.parquet --config community.toml --out model"
MONITOR = "community monitor model live.parquet --out out"
OTHERS = [
    "community watch model live.csv --state state --once",
    "community accept model live.parquet --system B --component battery --out revised",
    "community leave model --system C --out revised",
    "community join revised history.parquet --config community.toml --system C --out revised",
]


def command(line: str, folder: str) -> dict[str, str]:
    arguments = [sys.executable, "-c", "from gridlens.cli import main; main()", *line.split()]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"gridlens {line} failed")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {" ".join(line.split()[:2]): f"{usage.ru_utime + usage.ru_stime:.1f} s, {peak_mb:.0f} MB"}


def simulation(homes: int, days: int, interval_min: int, seed: int) -> str:
    size = f"--homes {homes} --history-days {days} --live-days {days} --interval-min {interval_min}"
    return f"simulate community --out . {size} --fault rate --system B --level 0.7 --seed {seed}"


def calls(folder: Path) -> dict[str, str]:
    """`fit_community` and `watch_community` are all that their commands do."""
    times = {}

    def timed(name: str, call: Callable[[], Any]) -> Any:
        start = time.process_time()
        result = call()
        times[name] = f"{time.process_time() - start:.2f} s"
        return result

    history, live = (pd.read_parquet(folder / f"{name}.parquet") for name in ("history", "live"))
    gridlens.load_community(folder / "model").monitor(live.head(500)).save(folder / "warm")
    model = timed("load_community", lambda: gridlens.load_community(folder / "model"))
    timed("model.save", lambda: model.save(folder / "copy"))
    monitor = timed("model.monitor", lambda: model.monitor(live.iloc[:-4]))
    timed("monitor.update, an hour", lambda: monitor.update(live.iloc[-4:]))
    timed("monitor.vin", lambda: monitor.vin)
    timed("monitor.save, after that", lambda: monitor.save(folder / "out"))
    timed("model.accept", lambda: model.accept(live, "B", "battery"))
    smaller = timed("model.leave", lambda: model.leave("C"))
    timed("model.join", lambda: smaller.join("C", folder / "community.toml", history))
    return times


def measure(homes: int, days: int, seed: int) -> dict[str, str]:
    with TemporaryDirectory() as folder:
        times = command(simulation(homes, days, 15, seed), folder)
        pd.read_parquet(f"{folder}/live.parquet").to_csv(f"{folder}/live.csv", index=False)
        for line in (FIT, MONITOR, *OTHERS):
            times |= command(line, folder)
        times["start: a watch with no new row"] = command(OTHERS[0], folder)["community watch"]
        return times | calls(Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fleet", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not options.fleet:
        # A child's peak memory starts at its parent's, so each size gets a fresh parent.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            columns = {name: pool.submit(measure, *size, options.seed).result() for name, size in SIZES.items()}
        print(pd.DataFrame(columns).to_string())
        return
    with TemporaryDirectory() as folder:
        for line in (simulation(188, 365, 5, options.seed), FIT, MONITOR):
            print(command(line, folder), flush=True)
        result = json.loads(Path(folder, "out/alarms.json").read_text(encoding="utf-8"))
        print(f"The model has {Path(folder, 'model').stat().st_size >> 20} MB. The fault is in B's battery.")
        print(f"The network's root is {result['vin']['root']}. Alarms:")
        for alarm in result["alarms"]:
            print(alarm["time"], alarm["kind"], alarm["system"], alarm["component"], alarm["summary"])


if __name__ == "__main__":
    main()
