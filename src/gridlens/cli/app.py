"""The command groups. Every command that joins one gets `--json` and `--quiet`, and ends quietly on a closed pipe.

A command gives `epilog=examples(...)`, prints only through `gridlens.cli.terminal`, and publishes its result there.
"""

import inspect
import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from typer import Option

from gridlens.cli.status import Status
from gridlens.cli.terminal import mode

NETWORK_PANEL = "The network behind check"

_SHARED = {
    "as_json": Annotated[
        bool, Option("--json", help="Print the result as JSON, and nothing else.", rich_help_panel="Output")
    ],
    "quiet": Annotated[bool, Option("--quiet", "-q", help="Print no summary or progress.", rich_help_panel="Output")],
}


class Commands(typer.Typer):
    def __init__(self, help: str, **options: Any) -> None:
        super().__init__(help=help, no_args_is_help=True, **options)

    def command(self, name: str | None = None, **options: Any) -> Callable[[Any], Any]:
        register = super().command(name, **options)
        return lambda function: register(_with_shared_options(function))


def examples(*commands: str) -> str:
    """The end of a command's help. Typer starts a line only at a blank one."""
    return "\n\n".join(["Examples:", *(f"gridlens {command}" for command in commands)])


def _with_shared_options(function: Callable[..., None]) -> Callable[..., None]:
    @wraps(function)
    def run(*, as_json: bool, quiet: bool, **options: Any) -> None:
        mode.as_json, mode.quiet = as_json, quiet
        try:
            function(**options)
        except BrokenPipeError:
            # Python flushes both streams at exit, and would fail once more.
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise typer.Exit(Status.PIPE_CLOSED) from None

    own = inspect.signature(function)
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=annotation)
        for name, annotation in _SHARED.items()
    ]
    run.__signature__ = own.replace(parameters=[*own.parameters.values(), *shared])  # type: ignore[attr-defined]
    run.__annotations__ = function.__annotations__ | _SHARED
    return run


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gridlens {version('gridlens')}")
        raise typer.Exit


app = Commands(
    "Find errors in low-voltage grid models and faults in energy communities, from meter data.",
    epilog=examples("demo", "check grid.json meters.csv --out results", "community --help"),
    context_settings={"help_option_names": ["--help", "-h"]},
    pretty_exceptions_enable=False,
)


@app.callback()
def _gridlens(
    version: Annotated[bool, Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    pass
