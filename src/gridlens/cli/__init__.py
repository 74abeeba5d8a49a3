"""The command line: parses options, calls the API, prints. Heavy imports stay inside the commands."""

import atexit
import gc
import sys
import warnings
from io import TextIOWrapper

from gridlens.cli import (  # noqa: F401 (importing a module registers its commands)
    calibrate,
    check,
    community,
    demo,
    embed,
    explain,
    fleet,
    inspect,
    reproduce,
    simulate,
    training,
    watch,
)
from gridlens.cli.app import app
from gridlens.cli.status import Status
from gridlens.cli.terminal import complain
from gridlens.errors import GridlensError, InputError


def main() -> None:
    """Run a command. docs/cli.md lists the exit statuses."""
    # Importing torch makes a million objects that live to the end. Sifting them for cycles would take a third of a run.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")  # torch-geometric calls it on import
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a log's encoding may lack a name's letters
    try:
        app()
    except GridlensError as error:
        complain(error)
        sys.exit(Status.BAD_INPUT if isinstance(error, InputError) else Status.FAILED)


def _skip_last_collection() -> None:
    # Triton, which comes with torch's CUDA builds, would list its objects as leaks on standard error.
    if "triton" not in sys.modules:
        gc.freeze()
