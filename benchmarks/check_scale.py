"""`gridlens check` as a cold command: on one area, on a town, and on a growing number of days.

python benchmarks/check_scale.py [TOWN]

TOWN holds grid.json and meters.parquet; without it, a town is generated. Times are wall-clock. Exits with 1 if one
area takes 1.5 s more than importing torch, the town is slower than pandapower's power flows, or a run takes over 2 GB.
"""

import sys
import tempfile
from pathlib import Path

from check_speed import time_peers
from commands import COMMAND, cold

MOST_EXTRA_S, MOST_MB = 1.5, 2048


def checked(case):
    with tempfile.TemporaryDirectory() as out:
        return cold(*COMMAND, "check", case / "grid.json", case / "meters.parquet", "--out", out, "--quiet")


def simulated(out, *options):
    cold(*COMMAND, "simulate", "grid", "--out", out, "--seed", 5, "--quiet", *options)
    return out


def main(town):
    with tempfile.TemporaryDirectory() as scratch:
        area = simulated(Path(scratch, "area"), "--buses", 200)
        area_s = min(checked(area)[0] for _ in range(3))
        import_s = min(cold(sys.executable, "-c", "import torch, torch_geometric")[0] for _ in range(3))
        print(f"One area of 200 buses: {area_s:.1f} s; importing torch and torch_geometric: {import_s:.1f} s")
        peaks_mb = []
        for days in (36, 365):
            seconds, peak_mb = checked(
                simulated(Path(scratch, f"{days}"), "--buses", 330, "--reroutes", 2, "--days", days)
            )
            print(f"330 buses, {days} days: {seconds:.1f} s, {peak_mb:.0f} MB", flush=True)
            peaks_mb.append(peak_mb)
        errors = ("--reroutes", 10, "--moved-open-points", 4)
        town = town or simulated(Path(scratch, "town"), "--transformers", 14, "--buses", 210, *errors)
        (town_s, town_mb), peer = checked(town), time_peers(town)
        ours = f"{town_s:.1f} s, {town_mb:.0f} MB"
        print(f"A town of {peer['buses']} buses: {ours}; pandapower: {peer['pandapower_s']:.1f} s")
    return area_s - import_s < MOST_EXTRA_S and town_s < peer["pandapower_s"] and max(town_mb, *peaks_mb) < MOST_MB


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]) if sys.argv[1:] else None))
