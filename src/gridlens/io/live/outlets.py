"""Where alarms go. An outlet returns only once a line is safe there, and raises a `GridlensError` if it is not."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from gridlens.errors import GridlensError, InputError, Problem
from gridlens.io.live.feed import log
from gridlens.io.live.mqtt import Broker, Connection

Outlet = Callable[[str], object]
_RETRY_S = 5.0


class Outbox:
    """An event leaves the checkpoint after it has arrived, so a crash can repeat it but not lose it."""

    def __init__(
        self, unsent: Callable[[], list[tuple[int, str]]], sent: Callable[[int], None], outlet: Outlet
    ) -> None:
        self._unsent, self._sent, self._outlet = unsent, sent, outlet
        self._failed_at: float | None = None

    def deliver(self, *, last_call: bool) -> None:
        if self._failed_at and time.monotonic() < self._failed_at + _RETRY_S and not last_call:
            return
        try:
            while events := self._unsent():
                for number, line in events:
                    self._outlet(line)
                    self._sent(number)
            self._failed_at = None
        except GridlensError as error:
            if last_call:
                raise GridlensError(f"{error} The alarms are kept for the next run.") from error
            if not self._failed_at:
                log.warning("%s The alarms are kept, and will be sent again.", error)
            self._failed_at = time.monotonic()


def to_stdout(line: str) -> None:
    print(line, flush=True)


def to_file(path: Path) -> Outlet:
    """The file is opened for each line, so it can be rotated."""

    def append(line: str) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a+b") as file:
                file.seek(max(file.tell() - 1, 0))
                torn = file.read(1) not in (b"", b"\n")  # by a power cut or a full disk
                file.write(("\n" * torn + line + "\n").encode() if line else b"")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(Problem(str(path), f"cannot write here ({error.strerror})", "Check the path")) from error

    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if file.read(1) != b"{":
                raise InputError(Problem(str(path), "this file holds something other than alarms", "Choose another"))
    append("")
    return append


def to_topic(broker: Broker) -> Outlet:
    """Alarms are rare, so each has a connection of its own, and none has to be kept alive."""

    def publish(line: str) -> None:
        with closing(Connection(broker)) as connection:
            connection.open()
            if line:
                connection.publish(line)

    if not broker.topic or set(broker.topic) & set("#+\0"):
        raise InputError(Problem("the URL for alarms", "it needs one topic", "End it like /gridlens/alarms"))
    publish("")
    return publish
