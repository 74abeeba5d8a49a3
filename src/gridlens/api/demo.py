"""Both jobs on generated data."""

from dataclasses import dataclass
from pathlib import Path

from gridlens.api.check import check
from gridlens.api.check_result import CheckResult
from gridlens.api.community import fit_community
from gridlens.api.community_monitor import Monitor
from gridlens.api.grid_simulation import simulate_grid
from gridlens.io.output import PathArg
from gridlens.progress import Progress, silent
from gridlens.simulate.community import Fault, random_community


@dataclass(frozen=True, eq=False)
class Demo:
    check: CheckResult
    monitor: Monitor
    grid_report: Path
    community_report: Path


def demo(out: PathArg, *, progress: Progress = silent) -> Demo:
    """Check a generated grid with three planted errors, and monitor a generated community with two faults."""
    inputs = simulate_grid(Path(out, "input"), buses=150, reroutes=2, wrong_impedances=1, seed=7)
    result = check(inputs / "grid.json", inputs / "meters.parquet", progress=progress)
    grid_report = result.save(Path(out, "check")) / "report.html"
    monitor = _monitored_community(progress)
    return Demo(result, monitor, grid_report, monitor.save(Path(out, "community")) / "report.html")


def _monitored_community(progress: Progress) -> Monitor:
    """Three generated homes, in which a battery slows down, a roof loses a string and a household uses more."""
    community = random_community(homes=3, seed=4)
    faults = [
        Fault("B", "rate", 0.7, "2025-05-22"),
        Fault("C", "pv", 0.25, "2025-06-10", ramp_h=1, end="2025-06-28"),
        Fault("A", "habit", 0.4, "2025-06-15"),
    ]
    model = fit_community(community.telemetry("2024-04-01", 150), community.config(), progress=progress)
    return model.monitor(community.telemetry("2025-05-01", 90, faults=faults))
