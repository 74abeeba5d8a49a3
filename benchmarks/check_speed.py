"""A warm `check` of a week, file reading included, beside the bare power flows for the same 672 steps.

python benchmarks/check_speed.py [FOLDER ...]

A folder holds grid.json and meters.parquet; without one, grids are generated. Times are wall-clock, the best of
several runs. Exits with 1 if `check` is not 15 times as fast as pandapower, or takes over 1 GB.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LEAST_RATIO, MOST_MB = 15, 1024
GENERATED = [(40, 1), (110, 0), (110, 2), (200, 1), (330, 0), (330, 1), (330, 3)]


def best_seconds(work, runs):
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def time_check(folder):
    import gridlens

    seconds = best_seconds(lambda: gridlens.check(folder / "grid.json", folder / "meters.parquet").to_dict(), 4)
    return {"check_s": seconds, "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def time_peers(folder):
    """pandapower at its fastest: numba, recycled matrices, and no results but the voltages."""
    import pandapower as pp
    import pandas as pd

    net, meters = pp.from_json(folder / "grid.json"), pd.read_parquet(folder / "meters.parquet")
    p_mw, q_mvar = (
        meters.pivot(index="time", columns="bus", values=name).fillna(0) / 1000 for name in ("p_kw", "q_kvar")
    )
    net.load, net.sgen = net.load.iloc[:0], net.sgen.iloc[:0]
    pp.create_loads(net, net.bus.index[pd.Index(net.bus.name).get_indexer(p_mw.columns)], 0.0)
    pp.runpp(net, only_v_results=True)

    def flows():
        for p, q in zip(p_mw.to_numpy(), q_mvar.to_numpy(), strict=True):
            net.load["p_mw"], net.load["q_mvar"] = p, q
            pp.runpp(net, recycle={"bus_pq": True, "trafo": False, "gen": False})

    return {"buses": len(net.bus), "pandapower_s": best_seconds(flows, 1), "batch_s": time_batch(folder)}


def time_batch(folder):
    """power-grid-model's batch for the same steps, which `check` has to run once itself."""
    import numpy as np

    from gridlens.detect.signals import signals_of
    from gridlens.grid.powerflow import power_flow
    from gridlens.grid.topology import find_areas
    from gridlens.io.inputs import read_inputs

    grid_file, readings = read_inputs(folder / "grid.json", folder / "meters.parquet")
    powers = [(area, signals_of(grid_file.grid, area, readings).kva[0]) for area in find_areas(grid_file.grid)]
    return best_seconds(
        lambda: [
            power_flow(area, kva.real, kva.imag, np.ones(kva.shape[1]), tolerance_pu=1e-5) for area, kva in powers
        ],
        3,
    )


def main(folders):
    import gridlens

    with tempfile.TemporaryDirectory() as scratch:
        folders = folders or [
            gridlens.simulate_grid(Path(scratch, f"{errors}-errors-{buses}"), buses=buses, reroutes=errors, seed=buses)
            for buses, errors in GENERATED
        ]
        print(
            f"{'case':>14} {'buses':>6} {'check s':>8} {'pandapower s':>13} {'ratio':>6} {'batch s':>8} {'peak MB':>8}"
        )
        met = True
        for folder in folders:
            # In a process of its own, so that the peak memory is that of `check`.
            child = subprocess.run([sys.executable, __file__, "--check", folder], capture_output=True, check=True)
            row = json.loads(child.stdout) | time_peers(folder)
            ratio = row["pandapower_s"] / row["check_s"]
            met &= ratio >= LEAST_RATIO and row["peak_mb"] <= MOST_MB
            times = f"{row['check_s']:8.3f} {row['pandapower_s']:13.2f} {ratio:6.1f} {row['batch_s']:8.3f}"
            print(f"{folder.name:>14} {row['buses']:6} {times} {row['peak_mb']:8.0f}", flush=True)
    return met


if __name__ == "__main__":
    if sys.argv[1:2] == ["--check"]:
        print(json.dumps(time_check(Path(sys.argv[2]))))
    else:
        sys.exit(not main([Path(folder) for folder in sys.argv[1:]]))
