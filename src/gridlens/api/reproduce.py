"""Running a source paper's experiments."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from gridlens.api.study_results import ThesisStudy, VinStudy
from gridlens.errors import InputError, Problem
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.progress import Progress, silent
from gridlens.studies.vin import run_study
from gridlens.studies.vin_runs import QUICK, Plan

Study = TypeVar("Study", VinStudy, ThesisStudy)


def reproduce_vin(
    out: PathArg, *, quick: bool = False, seed: int = 0, plan: Plan | None = None, progress: Progress = silent
) -> VinStudy:
    """Repeat the VIN paper's case study on generated homes. Write results.json and report.html, and return the first.

    `plan` sets the study's size and seed in detail, in place of `quick` and `seed`.
    """
    plan = plan or replace(QUICK if quick else Plan(), seed=seed)
    return _reproduce(out, seed, lambda: VinStudy(run_study(plan, progress)))


def reproduce_thesis(out: PathArg, *, quick: bool = False, seed: int = 0, progress: Progress = silent) -> ThesisStudy:
    """Repeat the thesis's experiments on generated grids. Write results.json and report.html, and return the first."""
    from gridlens.studies import thesis  # it needs torch, which the other study does without

    plan = replace(thesis.QUICK if quick else thesis.Plan(), seed=seed)
    return _reproduce(out, seed, lambda: ThesisStudy(thesis.run_study(plan, progress)))


def _reproduce(out: PathArg, seed: int, study: Callable[[], Study]) -> Study:
    if seed < 0:
        raise InputError(Problem("seed", f"{seed} is negative", "Give a seed from 0"))
    write_files(out, {})  # a folder that cannot be written should fail now, not after the study
    results = study()
    write_files(out, {"results.json": to_json(results), "report.html": results._page()})
    return results
