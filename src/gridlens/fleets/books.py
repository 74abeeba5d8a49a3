"""Decides which members need work, and records what becomes of each."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gridlens.errors import InputError, Problem
from gridlens.fleets.job import Given, Job, Outcome, build
from gridlens.fleets.result import OWN_FILES
from gridlens.fleets.source import Source, digest
from gridlens.fleets.store import Store
from gridlens.progress import Progress


class Books:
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


def _printable(text: str) -> str:
    """A name on disk need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
