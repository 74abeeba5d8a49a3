"""Time and memory of `community fit` on a year and `community monitor` on 90 days, each as a cold command.

python benchmarks/community_speed.py [--homes 3] [--interval-min 60]
"""

import argparse
import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory


def run(command: str, folder: str) -> str:
    start = time.perf_counter()
    arguments = [sys.executable, "-c", "from gridlens.cli import main; main()", *command.split()]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"gridlens {command} failed")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{time.perf_counter() - start:6.1f} s wall {usage.ru_utime + usage.ru_stime:6.1f} s CPU {peak_mb:5.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", type=int, default=3)
    parser.add_argument("--interval-min", type=int, default=60)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        size = f"--homes {options.homes} --interval-min {options.interval_min}"
        run(f"simulate community --out . {size} --fault rate --level 0.6", folder)
        print("fit    ", run("community fit history.parquet --config community.toml --out model", folder))
        print("monitor", run("community monitor model live.parquet --out out", folder))


if __name__ == "__main__":
    main()
