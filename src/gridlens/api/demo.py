"""Both jobs on generated data."""

from dataclasses import dataclass
from pathlib import Path

from gridlens.api import community
from gridlens.api.check import check
from gridlens.api.check_result import CheckResult
from gridlens.api.grid_simulation import simulate_grid
from gridlens.io.output import PathArg
from gridlens.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Demo:
    check: CheckResult
    monitor: community.Monitor
    grid_report: Path
    community_report: Path


def demo(out: PathArg, *, progress: Progress = silent) -> Demo:
    """Check a generated grid with three planted errors, and monitor a generated community with two faults."""
    inputs = simulate_grid(Path(out, "input"), buses=150, reroutes=2, wrong_impedances=1, seed=7)
    result = check(inputs / "grid.json", inputs / "meters.parquet", progress=progress)
    grid_report = result.save(Path(out, "check")) / "report.html"
    monitor = community.demo(Path(out, "community"), progress=progress)
    return Demo(result, monitor, grid_report, Path(out, "community", "report.html"))
