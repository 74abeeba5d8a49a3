"""The experiments of the thesis on trustworthy topology error identification (TEIGR), on generated grids."""

import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from gridlens.progress import Progress, silent
from gridlens.studies.thesis import calibration, detection, embeddings, explanation_loss, explanations, sweep
from gridlens.studies.thesis.bench import QUICK, Bench, Plan
from gridlens.studies.thesis.result import Experiment

__all__ = ["EXPERIMENTS", "QUICK", "Plan", "run_study"]

EXPERIMENTS: tuple[Callable[[Bench], Experiment | list[Experiment]], ...] = (
    detection.run,
    calibration.run,
    embeddings.run,
    explanations.run,
    explanation_loss.run,
    sweep.run,
)


def run_study(plan: Plan, progress: Progress = silent) -> dict[str, Any]:
    """The content of results.json."""
    bench, experiments, started = Bench(plan, progress), [], time.process_time()
    for run in EXPERIMENTS:
        result = run(bench)
        experiments += result if isinstance(result, list) else [result]
    document = {"format": 1, "plan": asdict(plan), "cpu_s": round(time.process_time() - started)}
    return document | {"experiments": [_plain(asdict(experiment)) for experiment in experiments]}


def _plain(value: Any) -> Any:
    """As strict JSON: arrays become lists, and what is not a number becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.5g}") if np.isfinite(value) else None
    return value
