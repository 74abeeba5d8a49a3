"""`gridlens.fleet`: decides what is to be done, and keeps the books."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from gridlens.errors import GridlensError, InputError, Problem, import_extra
from gridlens.fleets.cluster import Cluster, NoWorkers
from gridlens.fleets.job import Given, Job, Outcome, build
from gridlens.fleets.result import OWN_FILES, FleetResult
from gridlens.fleets.source import Source, digest
from gridlens.fleets.store import STATE, Store
from gridlens.io.output import PathArg, write_files
from gridlens.progress import Progress, silent

_LOCK = ".fleet.lock"


def fleet(
    folder: PathArg,
    out: PathArg,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    model: PathArg | None = None,
    method: Literal["both", "physics", "network"] = "both",
    timezone: str | None = None,
    columns: PathArg | None = None,
    meter_map: PathArg | None = None,
    crs: str | None = None,
    progress: Progress = silent,
) -> FleetResult:
    """Check each area and monitor each community in the subfolders of `folder`, which can be an fsspec URL.

    `out` gets a subfolder for each and one report on all. What is there and still current is not done again. A member
    that cannot be done does not raise: it is in the result's `broken`. The work runs on the Dask `scheduler`, or else
    in local `workers`, for which a script needs `if __name__ == "__main__":`. The other options are those of `check`.
    """
    if workers is not None and (scheduler is not None or workers < 1):
        message = "a scheduler brings its own workers" if scheduler else "this is less than one"
        raise InputError(Problem(f"workers {workers}", message, "Leave it out"))
    source, out = Source(folder), Path(out)
    if source.local and _among_inputs(out.resolve(), source.local.resolve()):
        raise InputError(Problem(str(out), "the results would land among the inputs", "Choose another output folder"))
    names = source.members(besides=out)
    options = {"method": method, "timezone": timezone, "crs": crs}
    given = _vetted({"model": model, "columns": columns, "meter_map": meter_map}, **options)
    with Cluster(scheduler, workers, len(names)) as cluster, _sole_use(out):
        books = _Books(source, out, names, given, options, scheduler is not None, progress)
        for job, outcome in cluster.run(books.jobs(names)):
            books.enter(job, outcome)
        # A worker may have died by chance, or of the memory that its neighbours took.
        try:
            for job, outcome in cluster.run(books.jobs(books.open()), alone=True):
                books.enter(job, outcome)
        except NoWorkers:
            pass
        books.close()
        gone = sorted({state.parent.name for state in out.glob(f"*/{STATE}")} - set(names))
        result = FleetResult.of(source.label, out, [books.members[name] for name in names], gone)
        write_files(out, result.files(), inputs=[item.label for item in given])
    return result


class _Books:
    """What has become of each member so far."""

    def __init__(
        self,
        source: Source,
        out: Path,
        names: list[str],
        given: tuple[Given, ...],
        options: dict[str, Any],
        remote: bool,
        progress: Progress,
    ) -> None:
        self.members: dict[str, dict[str, Any]] = {}
        self._source, self._out, self._total, self._progress = source, out, len(names), progress
        self._given, self._options, self._remote = given, options, remote
        settings = {item.option: item.content for item in given} | {"options": json.dumps(options).encode()}
        self._common = {"gridlens": build(), "options": digest(settings)}
        self._origins: dict[str, dict[str, str]] = {}
        self._setbacks: dict[str, Problem] = {}

    def jobs(self, names: Iterable[str]) -> Iterator[Job]:
        """For those that are not current."""
        for name in names:
            label, store = f"{self._source.label}/{name}", Store(self._out / name)
            if name.lower() in OWN_FILES or _printable(name) != name:
                self._note(name, problems=[str(Problem(label, "its results cannot have this name", "Rename it"))])
                continue
            with self._broken_on_error(name):
                files = self._source.read(name, by_path=not self._remote)
                origin = self._common | {"inputs": digest(files)}
                if summary := store.current(origin):
                    self._note(name, summary, reused=True)
                    continue
                self._origins[name] = origin
                sheets = (Given("verdicts", path, content) for path, content in store.sheets().items())
                yield Job(name, label, files, (*self._given, *sheets), self._options, build() if self._remote else None)

    def enter(self, job: Job, outcome: Outcome | None) -> None:
        store, origin = Store(self._out / job.name), self._origins.pop(job.name)
        with self._broken_on_error(job.name):
            if outcome is None:
                remedy = "Run it alone to see why, and whether it needs more memory"
                self._setbacks[job.name] = Problem(job.label, "the worker died while it was on this one", remedy)
            elif outcome.problems:
                self._break(job.name, outcome.problems)
            elif store.sheets() != {item.label: item.content for item in job.given if item.option == "verdicts"}:
                message = "its findings.csv was edited during the run"
                self._setbacks[job.name] = Problem(str(store.folder), message, "Run this again")
            else:
                store.save(outcome, origin)
                self._note(job.name, outcome.summary)

    def open(self) -> list[str]:
        return sorted(self._setbacks.keys() - self.members.keys())

    def close(self) -> None:
        for name in self.open():
            self._break(name, [str(self._setbacks[name])])

    @contextmanager
    def _broken_on_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._break(name, map(str, error.problems))
        except OSError as error:
            self._break(name, [str(Problem(str(error.filename or name), str(error.strerror), "Check the file"))])

    def _break(self, name: str, problems: Iterable[str]) -> None:
        try:
            for old, new in Store(self._out / name).retire().items():
                problems = [problem.replace(old, new) for problem in problems]
        except OSError as error:
            message = f"earlier results could not be moved aside ({error.strerror})"
            problems = [*problems, str(Problem(str(self._out / name), message, "Do not take them for current"))]
        self._note(name, problems=problems)

    def _note(
        self, name: str, summary: Mapping[str, Any] | None = None, *, reused: bool = False, problems: Iterable[str] = ()
    ) -> None:
        status = "broken" if summary is None else "unchanged" if reused else "done"
        head = {"name": _printable(name), "status": status, "problems": list(map(_printable, problems))}
        self.members[name] = head | dict(summary or {})
        self._progress("Subfolders", len(self.members), self._total)


def _among_inputs(out: Path, folder: Path) -> bool:
    """The results may have a subfolder of the fleet to themselves."""
    if out.parent == folder:
        return any(out.glob("[!.]*")) and not (out / _LOCK).exists()
    return out.is_relative_to(folder)


def _vetted(files: Mapping[str, PathArg | None], *, method: Any, timezone: Any, crs: Any) -> tuple[Given, ...]:
    """The files that all areas share. A mistake here would break every area, so it stops the run first."""
    if method not in ("both", "physics", "network"):
        raise InputError(Problem(f"method {method!r}", "there is no such method", "Choose both, physics or network"))
    paths = {option: Path(path) for option, path in files.items() if path is not None}
    if timezone is not None:
        from gridlens.io.times import parse_zone

        parse_zone(timezone)
    if crs is not None:
        import numpy as np

        from gridlens.io.coordinates import to_lon_lat

        to_lon_lat(np.empty(0), np.empty(0), crs)
    if "columns" in paths:
        from gridlens.io.meters.layout import read_layout

        read_layout(paths["columns"])
    if "meter_map" in paths:
        from gridlens.io.table import read_table

        read_table(paths["meter_map"])
    if "model" in paths:
        from gridlens.detect.model import load_model

        load_model(paths["model"])
        if paths["model"].is_dir():
            paths["model"] /= "model.safetensors"
    return tuple(Given(option, str(path), path.read_bytes()) for option, path in paths.items())


@contextmanager
def _sole_use(out: Path) -> Iterator[None]:
    """A scheduled run can start before the last has ended. The system frees this lock when its holder dies."""
    filelock = import_extra("filelock", "fleet")
    try:
        held = filelock.FileLock(write_files(out, {}) / _LOCK, timeout=0).acquire()
    except filelock.Timeout:
        raise GridlensError(f"Another fleet run is writing to {out}. Wait for it to end.") from None
    with held:
        yield


def _printable(text: str) -> str:
    """A name on disk need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
