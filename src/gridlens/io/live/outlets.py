"""Where alarms go. An outlet returns only once a line is safe there, and raises a `GridlensError` if it is not."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from gridlens.errors import InputError, Problem
from gridlens.io.live.mqtt import Broker, Connection

Outlet = Callable[[str], None]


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
