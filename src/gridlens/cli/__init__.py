"""The command line: parses options, calls the API, prints. Heavy imports stay inside the commands."""

import sys

from gridlens.cli import (  # noqa: F401 (importing a module registers its commands)
    calibrate,
    check,
    community,
    demo,
    embed,
    explain,
    inspect,
    reproduce,
    training,
    vessels,
)
from gridlens.cli.app import app
from gridlens.errors import GridlensError, InputError


def main() -> None:
    """Run a command. Exit with 0 when done, 2 on bad input and 1 on anything else."""
    try:
        app()
    except GridlensError as error:
        print(f"gridlens: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
