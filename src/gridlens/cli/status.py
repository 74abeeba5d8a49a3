"""The exit statuses, and the options by which a scheduled run learns that there is something to do."""

from enum import IntEnum
from typing import Annotated

import typer
from typer import Option


class Status(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    FOUND = 3
    NOT_ALL_CHECKED = 4
    PIPE_CLOSED = 141


_PANEL = "Scheduled runs"

FailOnFindings = Annotated[
    bool,
    Option(
        "--fail-on-findings",
        help="Exit with 3 if there is a likely finding, or else with 4 if an area could not be checked.",
        rich_help_panel=_PANEL,
    ),
]
FailProbability = Annotated[
    float, Option(min=0, max=1, help="The least probability of a likely finding.", rich_help_panel=_PANEL)
]
FailOnAlarms = Annotated[
    bool,
    Option(
        "--fail-on-alarms",
        help="Exit with 3 if an alarm for a fault or missing data is open, or else with 4 if no check could look.",
        rich_help_panel=_PANEL,
    ),
]


def exit_on(*, found: bool, unchecked: bool) -> None:
    if found or unchecked:
        raise typer.Exit(Status.FOUND if found else Status.NOT_ALL_CHECKED)
