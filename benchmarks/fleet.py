"""Throughput and memory of `gridlens fleet` with one worker and with two, and what 10,000 areas would cost.

    python benchmarks/fleet.py CACHE [--areas 1000] [--one-worker-areas 200]

CACHE keeps the generated areas for the next run. Times are wall-clock, so the machine must be otherwise idle.
"""

import argparse
import os
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import gridlens

TERRITORY = 10_000
TARGET_RATIO = 1.7


@dataclass
class Sample:
    """Taken as an area is done."""

    seconds: float
    client_mb: float
    workers_mb: float
    cpu_s: float


def generate(folder: Path, seed: int, days: int) -> None:
    """40 to 100 buses. Every fourth area has a reroute, and every tenth a wrong resistance."""
    size = {"buses": 40 + 20 * (seed // 4 % 4), "days": days, "seed": seed}
    partial = folder.with_name(f".{folder.name}")
    try:
        gridlens.simulate_grid(partial, reroutes=int(seed % 4 == 0), wrong_impedances=int(seed % 10 == 0), **size)
    except gridlens.InputError:  # no error would show in this grid
        gridlens.simulate_grid(partial, reroutes=0, **size)
    partial.rename(folder)


def generated(cache: Path, count: int, days: int) -> list[Path]:
    areas = [cache / f"{days}-days" / f"area-{seed:05}" for seed in range(count)]
    with ProcessPoolExecutor() as pool:
        for task in [pool.submit(generate, area, seed, days) for seed, area in enumerate(areas) if not area.exists()]:
            task.result()
    return areas


def linked(areas: list[Path], folder: Path) -> Path:
    for area in areas:
        shutil.copytree(area, folder / area.name, copy_function=os.link)
    return folder


def run(folder: Path, out: Path, workers: int) -> tuple[list[Sample], float]:
    """The samples, and the seconds of the whole call."""
    client, samples, started = psutil.Process(), [], time.perf_counter()
    cpu_before, children = sum(client.cpu_times()[:2]), []

    def sample(stage: str, done: int, total: int) -> None:
        children[:] = children or client.children(recursive=True)
        cpu_s = sum(sum(process.cpu_times()[:2]) for process in (client, *children)) - cpu_before
        memory = client.memory_info().rss / 1e6, sum(child.memory_info().rss for child in children) / 1e6
        samples.append(Sample(time.perf_counter() - started, *memory, cpu_s))

    result = gridlens.fleet(folder, out, workers=workers, progress=sample)
    assert not result.broken, result.broken
    return samples, time.perf_counter() - started


def per_area(samples: list[Sample], what: str) -> float:
    """Once the workers have started and imported torch, which they have after the first tenth."""
    first = max(len(samples) // 10, 4)
    return (getattr(samples[-1], what) - getattr(samples[first], what)) / (len(samples) - 1 - first)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--areas", type=int, default=1000)
    parser.add_argument("--one-worker-areas", type=int, help="compare the two on only the first so many areas")
    parser.add_argument("--days", type=int, default=7)
    options = parser.parse_args()
    count, subset = options.areas, min(options.one_worker_areas or options.areas, options.areas)
    if subset < 10:
        parser.error("give at least 10 areas")
    areas = generated(options.cache, count, options.days)
    with TemporaryDirectory(dir=options.cache) as temporary:
        scratch = Path(temporary)
        two, two_s = run(linked(areas, scratch / "all"), scratch / "two", 2)
        _, rerun_s = run(scratch / "all", scratch / "two", 2)
        read_mb, written_mb = megabytes(scratch / "all"), megabytes(scratch / "two")
        shutil.rmtree(scratch / "two")
        one, _ = run(linked(areas[:subset], scratch / "some"), scratch / "one", 1)

    print(f"{count} areas with {options.days} days of readings, on {os.cpu_count()} cores\n")
    print(f"The first {subset} areas    seconds   areas a minute after start-up")
    for label, samples in (("one worker", one), ("two workers", two[:subset])):
        print(f"  {label:<18} {samples[-1].seconds:9.1f} {60 / per_area(samples, 'seconds'):16.1f}")
    whole, steady = (
        one[-1].seconds / two[subset - 1].seconds,
        per_area(one, "seconds") / per_area(two[:subset], "seconds"),
    )
    print(f"Two workers are {whole:.2f} times as fast, and {steady:.2f} after start-up (target {TARGET_RATIO}).\n")
    print(f"All {count} areas with two workers: {two_s:.0f} s. A rerun with nothing changed: {rerun_s:.1f} s.")
    print("  areas done   client and scheduler MB   both workers MB")
    for done in (count * tenth // 10 for tenth in range(1, 11)):
        print(f"  {done:>10} {two[done - 1].client_mb:>25.0f} {two[done - 1].workers_mb:>17.0f}")
    hours = (two_s + (TERRITORY - count) * per_area(two, "seconds")) / 3600
    scale = TERRITORY / count
    print(
        f"\nProjected for {TERRITORY:,} areas: {hours:.2f} h with two workers, "
        f"{TERRITORY * per_area(two, 'cpu_s') / 3600:.2f} CPU hours, {scale * read_mb / 1e3:.1f} GB read and "
        f"{scale * written_mb / 1e3:.1f} GB written; {scale * rerun_s:.0f} s for a rerun with nothing changed."
    )


if __name__ == "__main__":
    main()
