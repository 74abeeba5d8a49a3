"""Every grid command, cold and through the warm API, on a small and a ten times larger input.

python benchmarks/commands.py [NAME ...]

Times are wall-clock, so the machine must be otherwise idle. Each command runs once before it is timed through the
API, so that numba's compiled code is on disk.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gridlens

COMMAND = [sys.executable, "-c", "from gridlens.cli import main; main()"]


def cold(*arguments):
    """Seconds and peak megabytes of a process. The peak is at least the size of this one, from which it is forked."""
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def jobs(scratch, scale):
    """By name: the size of the input, the command's arguments, and the same through the API."""
    buses, cases, out = 60 * scale, 5 * scale, scratch / "out"
    case = gridlens.simulate_grid(scratch / f"case-{scale}", buses=buses, seed=77)
    files, size = (case / "grid.json", case / "meters.parquet"), f"{buses} buses, a week"

    def fresh():
        return tempfile.mkdtemp(dir=scratch)

    return {
        "check": (size, ["check", *files], lambda: gridlens.check(*files).save(out)),
        "explain": (size, ["explain", *files], lambda: gridlens.explain_grid(*files).save(out)),
        "embed": (
            size,
            ["embed", *files, "--method", "pca"],
            lambda: gridlens.embed(*files, methods=["pca"]).save(out),
        ),
        "inspect": (size, ["inspect", files[1]], lambda: gridlens.inspect(files[1])),
        "simulate": (
            size,
            ["simulate", "grid", "--buses", buses],
            lambda: gridlens.simulate_grid(fresh(), buses=buses),
        ),
        "evaluate": (
            f"{cases} cases",
            ["evaluate", "--setting", "week", "--cases", cases],
            lambda: gridlens.evaluate_network(settings=["week"], cases=cases),
        ),
        "calibrate": (
            f"{2 * cases} cases",
            ["calibrate", "--cases", 2 * cases],
            lambda: gridlens.calibrate_network(cases=2 * cases).save(out),
        ),
        "train": (
            f"{2 * cases} cases, 2 epochs",
            ["train", "--cases", 2 * cases, "--epochs", 2],
            lambda: gridlens.train_network(fresh(), cases=2 * cases, epochs=2),
        ),
    }


def main(names):
    print(
        f"Importing torch and torch_geometric: {cold(sys.executable, '-c', 'import torch, torch_geometric')[0]:.1f} s"
    )
    print("\n| Command | Input | Cold command | Warm API |")
    with tempfile.TemporaryDirectory() as folder:
        small, large = (jobs(Path(folder), scale) for scale in (1, 10))
        for name in names or small:
            small[name][2]()
            for size, arguments, call in (small[name], large[name]):
                started = time.perf_counter()
                call()
                api_s = time.perf_counter() - started
                out = [] if name == "inspect" else ["--out", tempfile.mkdtemp(dir=folder)]
                cold_s = cold(*COMMAND, *arguments, *out, "--quiet")[0]
                print(f"| `{name}` | {size} | {cold_s:.1f} s | {api_s:.2f} s |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
