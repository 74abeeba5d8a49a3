"""One member's output folder: its results, and the state that says what they were made from."""

import json
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from gridlens.fleets.job import Outcome
from gridlens.fleets.source import digest
from gridlens.io.output import to_json, write_files

FORMAT = 1
STATE = ".fleet-state.json"
OUTDATED = "outdated"

_SHEET = "findings.csv"
_ALWAYS_RESULTS = {_SHEET, "findings.json", "repaired.json", "alarms.json", "report.html"}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def current(self, origin: dict[str, str]) -> dict[str, Any] | None:
        """The summary of the results, if they were made from `origin` and are as they were written.

        Verdicts are typed into findings.csv, so any edit of it counts. The options of `check` concern only areas.
        """
        state = self._state()
        try:
            made_from, summary = state["origin"], state["summary"]
            keys = origin.keys() - ({"options"} if summary["kind"] == "community" else set())
            if all(made_from[key] == origin[key] for key in keys) and all(
                _mark(name, self.folder / name) == mark for name, mark in state["files"].items()
            ):
                return summary
        except (KeyError, TypeError, AttributeError, OSError):
            pass
        return None

    def sheets(self) -> dict[str, bytes]:
        """The earlier findings.csv files, which may hold verdicts, by path."""
        paths = [*self.folder.glob(_SHEET), *sorted(self.folder.glob(f"{OUTDATED}/findings*.csv"))]
        return {str(path): path.read_bytes() for path in paths}

    def save(self, outcome: Outcome, origin: dict[str, str]) -> None:
        """The state goes first and comes back last, so that a kill in between leaves the member to be done again."""
        marks = {name: _mark(name, content) for name, content in outcome.files.items()}
        state = {"format": FORMAT, "origin": origin, "files": marks, "summary": outcome.summary}
        if _SHEET not in marks:
            self.retire()  # the folder once held an area, whose verdicts nothing has carried over
        for path in self._results():
            if path.name not in marks:
                path.unlink()
        (self.folder / STATE).unlink(missing_ok=True)
        for staging in self.folder.glob(".writing-*"):
            shutil.rmtree(staging)
        write_files(self.folder, outcome.files | {STATE: to_json(state)})
        for path in self.folder.glob(f"{OUTDATED}/*"):
            if path.name in marks or (_SHEET in marks and path.match("findings*.csv")):
                path.unlink()
        if (outdated := self.folder / OUTDATED).is_dir() and not any(outdated.iterdir()):
            outdated.rmdir()

    def retire(self) -> dict[str, str]:
        """Move the results to where nobody takes them for current. Returns each one's new path by its old."""
        moved = {}
        for path in self._results():
            target = self.folder / OUTDATED / path.name
            if path.name == _SHEET and target.exists():
                numbered = (target.with_stem(f"findings-{number}") for number in count(2))
                target = next(free for free in numbered if not free.exists())
            target.parent.mkdir(exist_ok=True)
            moved[str(path)] = str(path.replace(target))
        (self.folder / STATE).unlink(missing_ok=True)
        return moved

    def _results(self) -> list[Path]:
        """Other files in the folder are the user's own."""
        listed = self._state().get("files")
        names = _ALWAYS_RESULTS.union(listed if isinstance(listed, dict) else ())
        return [path for path in self.folder.glob("*") if path.name in names]

    def _state(self) -> dict[str, Any]:
        """Empty where it is missing, damaged or of another format: the work is then done again."""
        try:
            state = json.loads((self.folder / STATE).read_bytes())
        except (OSError, ValueError):
            return {}
        return state if isinstance(state, dict) and state.get("format") == FORMAT else {}


def _mark(name: str, content: bytes | Path) -> str | int:
    """Only the sheet is meant to be edited. For the rest the size will do, and spares reading every report."""
    if name == _SHEET:
        return digest({name: content})
    return len(content) if isinstance(content, bytes) else content.stat().st_size
