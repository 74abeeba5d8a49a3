"""All that a command prints. `--json` and `--quiet` take effect here, and users' text is made harmless here."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gridlens.progress import Progress, silent

# Control codes other than tab and newline, and the marks that reverse the direction of what follows.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass
class Mode:
    """The running command's `--json` and `--quiet`."""

    as_json: bool = False
    quiet: bool = False


mode = Mode()


def harmless(text: object) -> str:
    r"""Spell out the codes by which a name could erase lines, retitle the window or write to the clipboard.

    >>> print(harmless("L1\x1b[2J"))
    L1\x1b[2J
    """
    return _CONTROL.sub(lambda code: ascii(code[0])[1:-1], str(text))


def say(*lines: object) -> None:
    """Print for a person."""
    if lines and not (mode.as_json or mode.quiet):
        print(*map(harmless, lines), sep="\n", flush=True)


def say_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, right: Sequence[str] = ()) -> None:
    """Print columns that fit the terminal. Those named in `right` are set flush right."""
    from rich.console import Console
    from rich.table import Column, Table

    if mode.as_json or mode.quiet:
        return
    columns = (
        Column(harmless(name), justify="right" if name in right else "left", overflow="fold") for name in headers
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(harmless, row))
    console = Console(markup=False, highlight=False, emoji=False)
    with console.capture() as drawn:
        console.print(table)
    print(drawn.get(), end="", flush=True)


def publish(document: Any) -> None:
    """Print for a program, if `--json` was given: one line of ASCII."""
    if mode.as_json:
        print(json.dumps(document, allow_nan=False), flush=True)


def complain(message: object) -> None:
    """Print an error or a warning, whatever the mode."""
    print(f"gridlens: {harmless(message)}", file=sys.stderr, flush=True)


@contextmanager
def progress_on_stderr(work: str = "Working") -> Iterator[Progress]:
    """On a terminal, show `work` with the time taken, and a bar per stage. In a log, a line per tenth of a stage."""
    if mode.quiet or not sys.stderr.isatty():
        yield silent if mode.quiet else _log
        return
    from rich.console import Console
    from rich.progress import BarColumn, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn
    from rich.progress import Progress as Bars

    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    tasks: dict[str, TaskID] = {}
    with Bars(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bars.add_task(work, total=None)

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(harmless(stage))
            bars.update(tasks[stage], completed=done, total=total)

        yield report


def _log(stage: str, done: int, total: int) -> None:
    if total > 1 and done and 10 * done // total > 10 * (done - 1) // total:
        print(f"{harmless(stage)}: {done} of {total}", file=sys.stderr, flush=True)
