"""What a worker does with one member: what `check` or `community monitor` would do with it alone."""

import json
import shutil
import traceback
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import gridlens
from gridlens.errors import GridlensError, InputError, Problem
from gridlens.fleets.source import Content, digest
from gridlens.fleets.summary import of_area, of_community

# The explainers set hooks on the one shared network, and OpenDSS has one engine per process.
_ONE_AT_A_TIME = Lock()

_LAYOUT = "Give an area grid.* and meters.*, and a community live.* with a model, or with history.* and community.toml"


@dataclass(frozen=True, slots=True)
class Given:
    """A file from outside the member's folder. `label` is its path for the user."""

    option: str
    label: str
    content: Content = field(repr=False)


@dataclass(frozen=True, slots=True)
class Job:
    """`build` is the client's, where the worker's may differ."""

    name: str
    label: str
    files: dict[str, Content] = field(repr=False)
    given: tuple[Given, ...]
    options: dict[str, Any]
    build: str | None


@dataclass(frozen=True, slots=True)
class Outcome:
    """The output files with their summary, or else the problems."""

    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    summary: dict[str, Any] = field(default_factory=dict)
    problems: tuple[str, ...] = ()


@cache
def build() -> str:
    """Names this gridlens. Two installations from git can differ in code or weights and share a version."""
    root = Path(gridlens.__file__).parent
    files = (path for path in root.rglob("*.*") if path.is_file() and "__pycache__" not in path.parts)
    return f"{version('gridlens')}+{digest({path.relative_to(root).as_posix(): path for path in files})[:12]}"


def work(job: Job, scratch: str) -> Outcome:
    """Raises only where this worker is unfit for any member."""
    if job.build not in (None, build()):
        raise GridlensError(f"it has gridlens {build()}, but this is {job.build}")
    with _ONE_AT_A_TIME, TemporaryDirectory(dir=scratch) as temporary:
        stage = Path(temporary)
        folder = stage / "in" / job.name
        given = {stage / str(index) / Path(item.label).name: item for index, item in enumerate(job.given)}
        try:
            folder.mkdir(parents=True)
            for name, content in job.files.items():
                _place(folder / name, content)
            for path, item in given.items():
                _place(path, item.content)
            summary = _run(folder, stage, given, job.options)
            return Outcome({path.name: path.read_bytes() for path in sorted((stage / "out").iterdir())}, summary)
        except Exception as error:
            problems = _problems(error, job.label)
        for path, label in ((folder, job.label), *((path, item.label) for path, item in given.items())):
            problems = [problem.replace(str(path), label) for problem in problems]
        return Outcome(problems=tuple(problems))


def _run(folder: Path, stage: Path, given: dict[Path, Given], options: dict[str, Any]) -> dict[str, Any]:
    grid, live, out = _find(folder, "grid") or _find(folder, "master"), _find(folder, "live"), stage / "out"
    if grid and not live:
        meters = _needed(folder, "meters")
        options = options | {item.option: path for path, item in given.items() if item.option != "verdicts"}
        own = {"columns": _named(folder, "columns.toml"), "meter_map": _find(folder, "meter_map")}
        if verdicts := [path for path, item in given.items() if item.option == "verdicts"]:
            options["verdicts"] = verdicts
        options |= {name: path for name, path in own.items() if path}
        result = gridlens.check(grid, meters, **options)
        if outside := [path for path in result._inputs if not path.resolve().is_relative_to(stage.resolve())]:
            message = f"it includes {outside[0]}, in which a change would go unnoticed"
            raise InputError(Problem(str(grid), message, "Put that file, or a link to it, in the area's folder"))
        result.save(out)
        return of_area(json.loads((out / "findings.json").read_bytes()))
    if live and not grid:
        if fitted := _named(folder, "model", "model.safetensors"):
            model = gridlens.load_community(fitted)
        else:
            model = gridlens.fit_community(_needed(folder, "history"), _named(folder, "community.toml"))
        model.monitor(live).save(out)
        return of_community(json.loads((out / "alarms.json").read_bytes()))
    raise InputError(
        Problem(str(folder), f"it has {'both grid.* and' if grid else 'no grid.* and no'} live.*", _LAYOUT)
    )


def _find(folder: Path, stem: str) -> Path | None:
    """The one file or folder of this name, in any letter case and any format that gridlens reads."""
    from gridlens.io.grids import GRID_SUFFIXES
    from gridlens.io.sheets import TABLE_SUFFIXES

    found = [
        path
        for path in sorted(folder.iterdir())
        if path.name.lower().replace("-", "_").partition(".")[0] == stem
        and (path.is_dir() or path.suffix.lower() in (*TABLE_SUFFIXES, *GRID_SUFFIXES))
    ]
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise InputError(Problem(str(folder), f"it has {names}", "Keep the one that is meant"))
    return next(iter(found), None)


def _needed(folder: Path, stem: str) -> Path:
    if path := _find(folder, stem):
        return path
    raise InputError(Problem(str(folder), f"it has no {stem}.* in a format that gridlens reads", _LAYOUT))


def _named(folder: Path, *names: str) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() in names), None)


def _place(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        shutil.copyfile(content, path)


def _problems(error: Exception, label: str) -> list[str]:
    if isinstance(error, InputError):
        return list(map(str, error.problems))
    if isinstance(error, GridlensError):
        return [f"{label}: {error}"]
    cause = traceback.format_exception_only(error)[-1].strip()
    return [str(Problem(label, f"gridlens failed on it ({cause})", "Run it alone to see the traceback"))]
