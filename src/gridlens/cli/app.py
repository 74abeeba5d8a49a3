"""The command groups, which the command modules fill, and their shared progress display."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from gridlens.progress import Progress

app = typer.Typer(
    help="Find errors in low-voltage grid models and faults in energy communities, from meter data.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
simulate = typer.Typer(help="Generate data with known answers.", no_args_is_help=True)
app.add_typer(simulate, name="simulate")


@contextmanager
def progress_on_stderr() -> Iterator[Progress]:
    """Show one bar per stage on a terminal, and a line per tenth of a stage in a log."""
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    console = Console(stderr=True, markup=False, highlight=False)
    tasks: dict[str, TaskID] = {}
    with Bars(console=console, transient=True, disable=not console.is_terminal) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)
            if not console.is_terminal and total > 1 and 10 * done // total > 10 * (done - 1) // total:
                console.print(f"{stage}: {done} of {total}")

        yield report
