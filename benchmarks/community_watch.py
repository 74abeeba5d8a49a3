"""The memory of one watch over three simulated years, which are appended to its file a week at a time.

python benchmarks/community_watch.py [--keep-days 400]
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import gridlens
from gridlens.io.live import file
from gridlens.simulate.community import random_community

WEEKS = 156


class Logger(Event):
    """The watch asks whether to stop before each poll, which is when the next week is written."""

    def __init__(self, folder: Path, lines: list[str]) -> None:
        super().__init__()
        self.folder, self.lines, self.week, self.start = folder, lines, 0, time.process_time()

    def is_set(self) -> bool:
        if self.week % 26 == 0:
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
                2**20 if sys.platform == "darwin" else 2**10
            )
            state_mb, cpu_s = (self.folder / "state").stat().st_size / 2**20, time.process_time() - self.start
            print(f"week {self.week:3}: peak memory {peak_mb:.0f} MB, state {state_mb:.1f} MB, CPU {cpu_s:.0f} s")
        with (self.folder / "live.csv").open("a") as log:
            log.writelines(self.lines[self.week * 168 :][:168])
        self.week += 1
        return self.week > WEEKS


def prepare(folder: Path) -> None:
    community = random_community(3, seed=7)
    gridlens.fit_community(community.telemetry("2022-01-01", 90), community.config()).save(folder / "model")
    community.telemetry("2022-06-01", 7 * WEEKS).to_csv(folder / "all.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep-days", type=int, default=400)
    keep_days = parser.parse_args().keep_days
    file.POLL_S = 0.0
    with TemporaryDirectory() as name, ProcessPoolExecutor(1) as elsewhere:
        folder = Path(name)
        elsewhere.submit(prepare, folder).result()  # so that the fit does not set the peak
        header, *lines = (folder / "all.csv").read_text().splitlines(keepends=True)
        (folder / "live.csv").write_text(header)
        paths = (folder / part for part in ("model", "live.csv", "state"))
        gridlens.watch_community(*paths, to=folder / "alarms.jsonl", keep_days=keep_days, stop=Logger(folder, lines))


if __name__ == "__main__":
    main()
