"""`gridlens.fleet`: vets the request, and runs it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args

from gridlens.errors import GridlensError, InputError, Problem, check_choice, import_extra
from gridlens.fleets.books import Books
from gridlens.fleets.cluster import Cluster, NoWorkers
from gridlens.fleets.job import Given
from gridlens.fleets.result import RANKING, FleetResult
from gridlens.fleets.source import Source
from gridlens.fleets.store import STATE
from gridlens.io.output import PathArg, write_files
from gridlens.progress import Progress, silent

_Method = Literal["both", "physics", "network"]
_LOCK = ".fleet.lock"


def fleet(
    folder: PathArg,
    out: PathArg,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    model: PathArg | None = None,
    method: _Method = "both",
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
        _guard_ranking(out / RANKING)
        books = Books(source, out, names, given, options, scheduler is not None, progress)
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


def _among_inputs(out: Path, folder: Path) -> bool:
    """The results may have a subfolder of the fleet to themselves."""
    if out.parent == folder:
        return any(out.glob("[!.]*")) and not (out / _LOCK).exists()
    return out.is_relative_to(folder)


def _guard_ranking(sheet: Path) -> None:
    if sheet.is_file() and b"verdict" in sheet.read_bytes().partition(b"\n")[0].replace(b"\0", b"").lower():
        remedy = "Copy them into each area's own findings.csv, and rename this file"
        raise InputError(Problem(str(sheet), "verdicts in this file are not read, and would be overwritten", remedy))


def _vetted(files: Mapping[str, PathArg | None], *, method: Any, timezone: Any, crs: Any) -> tuple[Given, ...]:
    """The files that all areas share. A mistake here would break every area, so it stops the run first."""
    check_choice("method", method, get_args(_Method))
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
