"""Reading a grid and its meter table, beside pandas reading the same file and pivoting it by meter and time.

python benchmarks/read_speed.py [DAYS ...]

250 meters report every 15 minutes, for 7, 37 and 365 days by default. Each figure is from a process of its own, in CPU
seconds without imports. Exits with 1 if reading takes over 1 GB, or a row takes twice as long in a longer table.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from gridlens.io.inputs import read_inputs
from gridlens.io.pandapower import to_pandapower_json

METERS, MOST_MB, ZONE = 250, 1024, "Europe/Berlin"
FILES = {"meters.parquet": "Parquet", "meters.csv": "CSV", "local.csv": "CSV, German, local time"}


def write_case(folder, days):
    from gridlens.simulate.cases import Scenario, simulate_case

    rng = np.random.default_rng(0)
    grid = simulate_case(rng, Scenario(buses=330, steps=1, reroutes=0)).model
    (folder / "grid.json").write_text(to_pandapower_json(grid))
    stamps = pd.date_range("2025-01-01", periods=96 * days, freq="15min", tz="UTC")
    meter, step = np.divmod(np.arange(METERS * len(stamps)), len(stamps))
    columns = {
        "bus": pa.array(grid.buses.name[np.unique(grid.customers.bus)[:METERS]]).take(meter),
        "p_kw": rng.gamma(1, 0.5, len(step)).round(3),
        "q_kvar": rng.normal(0, 0.1, len(step)).round(3),
        "v_volt": rng.normal(230, 2, len(step)).round(1),
    }
    pyarrow.parquet.write_table(pa.table({"time": pa.array(stamps).take(step), **columns}), folder / "meters.parquet")
    german = {
        name: pc.replace_substring(pa.array(cells).cast(pa.string()), ".", ",") for name, cells in columns.items()
    }
    for name, times, others, separator in (
        ("meters.csv", stamps.strftime("%Y-%m-%dT%H:%M:%SZ"), columns, ","),
        ("local.csv", stamps.tz_convert(ZONE).strftime("%d.%m.%Y %H:%M"), german, ";"),
    ):
        options = pyarrow.csv.WriteOptions(delimiter=separator, quoting_style="none")
        pyarrow.csv.write_csv(pa.table({"time": pa.array(times).take(step), **others}), folder / name, options)


def with_gridlens(path):
    read_inputs(path.with_name("grid.json"), path, timezone=ZONE)


def with_pandas(path):
    """It leaves the times as text, and so does less."""
    options = {"sep": ";", "decimal": ","} if path.name == "local.csv" else {}
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, **options)
    if options:  # Autumn's repeated hour.
        table = table.drop_duplicates(["bus", "time"])
    table.pivot(index="bus", columns="time")


def measured(reader, path):
    seconds = []
    while sum(seconds) < 0.5:
        start = time.process_time()
        reader(path)
        seconds.append(time.process_time() - start)
    return min(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_child(*arguments):
    """Peak memory is inherited, so this process never holds a table itself."""
    command = [sys.executable, __file__, *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main(periods):
    print(f"{'file':>24} {'rows':>10} {'gridlens s':>11} {'MB':>6} {'pandas s':>9} {'MB':>6}")
    met, least_s_a_day = True, dict.fromkeys(FILES, np.inf)
    for days in sorted(periods):
        with tempfile.TemporaryDirectory() as folder:
            in_child("--write", folder, days)
            for name, label in FILES.items():
                (ours_s, ours_mb), (peer_s, peer_mb) = (
                    in_child(who, Path(folder, name)) for who in ("--own", "--peer")
                )
                rows = 96 * days * METERS
                print(f"{label:>24} {rows:10,} {ours_s:11.3f} {ours_mb:6.0f} {peer_s:9.3f} {peer_mb:6.0f}", flush=True)
                met &= ours_mb < MOST_MB and ours_s / days < 2 * least_s_a_day[name]
                least_s_a_day[name] = min(least_s_a_day[name], ours_s / days)
    return 0 if met else 1


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", folder, days]:
            print(json.dumps(write_case(Path(folder), int(days))))
        case ["--own" | "--peer" as who, path]:
            print(json.dumps(measured(with_gridlens if who == "--own" else with_pandas, Path(path))))
        case periods:
            sys.exit(main([int(days) for days in periods] or [7, 37, 365]))
