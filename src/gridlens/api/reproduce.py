"""Running a source paper's experiments."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gridlens.errors import InputError, Problem
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.progress import Progress, silent
from gridlens.report.vin_study import study_report
from gridlens.studies.vin import run_study
from gridlens.studies.vin_runs import QUICK, Plan


def reproduce_vin(
    out: PathArg, *, quick: bool = False, seed: int = 0, plan: Plan | None = None, progress: Progress = silent
) -> dict[str, Any]:
    """Repeat the VIN paper's case study on generated homes. Write results.json and report.html, and return the first.

    `plan` sets the study's size and seed in detail, in place of `quick` and `seed`.
    """
    plan = plan or replace(QUICK if quick else Plan(), seed=seed)
    return _reproduce(out, seed, lambda: run_study(plan, progress), study_report)


def reproduce_thesis(
    out: PathArg, *, quick: bool = False, seed: int = 0, progress: Progress = silent
) -> dict[str, Any]:
    """Repeat the thesis's experiments on generated grids. Write results.json and report.html, and return the first."""
    from gridlens.report.thesis_study import thesis_report
    from gridlens.studies import thesis  # it needs torch, which the other study does without

    plan = replace(thesis.QUICK if quick else thesis.Plan(), seed=seed)
    return _reproduce(out, seed, lambda: thesis.run_study(plan, progress), thesis_report)


def _reproduce(
    out: PathArg, seed: int, study: Callable[[], dict[str, Any]], report: Callable[[dict[str, Any]], str]
) -> dict[str, Any]:
    if seed < 0:
        raise InputError(Problem("seed", f"{seed} is negative", "Give a seed from 0"))
    write_files(out, {})  # a folder that cannot be written should fail now, not after the study
    results = study()
    write_files(out, {"results.json": to_json(results), "report.html": report(results)})
    return results
