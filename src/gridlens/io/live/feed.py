"""What every source of live rows offers, and the count of what it could not use."""

import logging
from collections import Counter
from typing import NamedTuple, Protocol

from pydantic import BaseModel

MAX_MESSAGE_BYTES = 2**18
"""Also the longest line of a file."""

POLL_S = 1.0
NS = 10**9
"""In a second. Times are whole nanoseconds since 1970 in UTC, as pandas holds them."""

log = logging.getLogger("gridlens.watch")


class Row(NamedTuple):
    """Any of the columns, as the table would hold them. Unknown ones are left out."""

    time_ns: int
    values: dict[str, float]


class Feed(Protocol):
    """`state` is all that it needs to go on after the rows that it has given so far.

    It is `caught_up` when it has no backlog, so that silence can be judged, and `drained` when it has nothing at all.
    """

    caught_up: bool
    drained: bool

    @property
    def state(self) -> BaseModel: ...

    def poll(self) -> list[Row]:
        """The next rows, within about `POLL_S`."""

    def acknowledge(self) -> None:
        """The rows so far are on disk."""

    def close(self) -> None: ...


class SetAside(Counter[str]):
    """Counts by reason. It logs the first of each, then the tenth, the hundredth and so on, so no flood fills a log."""

    def add(self, reason: str, detail: object) -> None:
        self[reason] += 1
        if str(self[reason]).rstrip("0") == "1":
            log.warning("Set aside as %s (%d so far): %s", reason, self[reason], detail)
