"""The whole lines that are added to a file, across rotation, truncation and restarts.

A place is an offset together with the bytes before it. Whichever file has those bytes there is the one that was being
read, so a rotated log is finished first, whether it was renamed or copied and truncated.
"""

import codecs
import glob
import os
import re
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt

from gridlens.io.live.feed import MAX_MESSAGE_BYTES, SetAside, log

_BLOCK_BYTES = 2**22
_MARK_BYTES = 256
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Place(BaseModel):
    """`mark` holds the bytes before `offset`, in hex. `overlong` is set within a line that is being skipped."""

    inode: int | None = None
    offset: NonNegativeInt = 0
    mark: str = ""
    line: NonNegativeInt = 0
    overlong: bool = False


class Tail:
    def __init__(self, path: Path, place: Place, aside: SetAside) -> None:
        self.place, self.caught_up = place, False
        self._path, self._aside = path, aside

    def lines(self) -> list[tuple[str, str]]:
        """The next block of lines, each after where the user finds it."""
        self.caught_up = True
        try:
            current = self._current()
            found = self._read(current) if current else []
            if self.caught_up and current != self._path and (following := self._after(current)):
                if current is None and self.place.offset:
                    log.warning("%s was truncated or replaced, and is read from its start.", self._path)
                self.place, self.caught_up = Place(inode=following.stat().st_ino), False
        except OSError as error:
            self._aside.add("unreadable", f"{self._path}: {error.strerror}")
            return []
        return found

    def _current(self) -> Path | None:
        if self._holds_place(self._path) and self.place.inode in (None, self._path.stat().st_ino):
            return self._path
        beside = self._path.parent.glob(f"{glob.escape(self._path.stem)}*")
        fitting = []
        for path in beside:
            with suppress(OSError):
                same = path.stat().st_ino == self.place.inode
                is_named_as_a_copy = path == self._path or re.search(r"\d", path.name.removeprefix(self._path.stem))
                # A header alone does not tell a copy of this file from another file.
                if (same or (is_named_as_a_copy and self.place.line > 1)) and self._holds_place(path):
                    fitting.append((same, path == self._path, path))
        return max(fitting)[-1] if fitting else None

    def _holds_place(self, path: Path) -> bool:
        mark = bytes.fromhex(self.place.mark)
        with suppress(FileNotFoundError):
            if path.is_file():
                with path.open("rb") as file:
                    file.seek(self.place.offset - len(mark))
                    return file.read(len(mark)) == mark
        return False

    def _after(self, finished: Path | None) -> Path | None:
        """The next rotated file, or else the followed one. Until that has content, a writer may still use the old."""
        if not (self._path.is_file() and self._path.stat().st_size):
            return None
        rotated = self._path.parent.glob(f"{glob.escape(self._path.name)}[-._]*[0-9]") if finished else ()
        since_ns = finished.stat().st_mtime_ns if finished else 0
        later = [(status.st_mtime_ns, path) for path in rotated if (status := path.stat()).st_mtime_ns > since_ns]
        return min(later)[1] if later else self._path

    def _read(self, path: Path) -> list[tuple[str, str]]:
        place = self.place
        with path.open("rb") as file:
            wide, place.inode = _WIDE.get(file.read(2)), os.fstat(file.fileno()).st_ino
            file.seek(place.offset - len(mark := bytes.fromhex(place.mark)))
            block = file.read(len(mark) + _BLOCK_BYTES)
        if not block.startswith(mark):  # It was rotated a moment ago.
            self.caught_up = False
            return []
        block = block[len(mark) :]
        self.caught_up = len(block) < _BLOCK_BYTES
        codec = codecs.lookup(wide or "latin-1")
        *lines, rest = re.split(r"(?<=\n)|(?<=\r)(?!\n)", codec.incrementaldecoder("surrogatepass").decode(block))
        found, used = [], 0
        for line in lines:
            used += len(raw := codec.encode(line, "surrogatepass")[0])
            place.line += 1
            where = f"{path}, line {place.line}"
            if place.overlong or len(raw) > MAX_MESSAGE_BYTES:
                self._aside.add("too long", where)
            else:
                found.append((where, (line if wide else _decoded(raw)).strip("\ufeff\r\n")))
            place.overlong = False
        if len(rest) > MAX_MESSAGE_BYTES:
            used, place.overlong = used + len(codec.encode(rest, "surrogatepass")[0]), True
        place.offset, place.mark = place.offset + used, (mark + block[:used])[-_MARK_BYTES:].hex()
        return found


def _decoded(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeError:
        return line.decode("cp1252", "replace")
