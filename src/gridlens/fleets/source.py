"""The fleet's folder, on disk or behind an fsspec URL. Each subfolder is one member."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

from gridlens.errors import GridlensError, InputError, Problem, import_extra
from gridlens.io.output import PathArg

Content = bytes | Path
"""A file as a worker gets it: by its path, where both are sure to be on one machine."""

MAX_DEPTH = 8
MAX_SENT_BYTES = 2**31

_NOT_DATA = (".", "~$", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


@dataclass(frozen=True, slots=True)
class _Entry:
    name: str
    path: str
    is_file: bool
    size: int


class Source:
    def __init__(self, folder: PathArg) -> None:
        fsspec = import_extra("fsspec", "fleet")
        self.label = _without_secrets(str(folder)).rstrip("/") or "/"
        with self._reading(self.label):
            if "://" in str(folder):
                self._files, self._root = fsspec.core.url_to_fs(str(folder))
            else:
                self._files, self._root = fsspec.filesystem("file"), Path(folder).absolute().as_posix()
        self._files.invalidate_cache()  # fsspec keeps a store's listings from one call of `fleet` to the next
        self.local = Path(self._root) if "file" in self._files.protocol else None
        self._paths: dict[str, str] = {}

    def members(self, *, besides: Path) -> list[str]:
        with self._reading(self.label):
            self._paths = {
                entry.name: entry.path
                for entry in self._entries(self._root)
                if not entry.is_file and not (self.local and Path(entry.path).resolve() == besides.resolve())
            }
        if not self._paths:
            remedy = "Give the folder that holds a subfolder for each area or community"
            raise InputError(Problem(self.label, "it has no subfolders", remedy))
        return sorted(self._paths)

    def read(self, name: str, *, by_path: bool) -> dict[str, Content]:
        """All of a member's files, by their paths within it."""
        label = f"{self.label}/{name}"
        with self._reading(label):
            found = dict(self._walk(self._paths[name], "", label))
            if by_path and self.local:
                return {inner: Path(entry.path) for inner, entry in found.items()}
            if sum(entry.size for entry in found.values()) > MAX_SENT_BYTES:
                message = f"it holds more than the {MAX_SENT_BYTES >> 30} GiB that can be sent to a worker"
                raise InputError(Problem(label, message, "Remove other files, or run it from a disk with no scheduler"))
            return {inner: self._files.cat_file(entry.path) for inner, entry in found.items()}

    def _walk(self, path: str, prefix: str, label: str) -> Iterator[tuple[str, _Entry]]:
        if prefix.count("/") > MAX_DEPTH:
            raise InputError(Problem(label, f"its folders nest over {MAX_DEPTH} deep", "Look for a link that loops"))
        for entry in self._entries(path):
            if entry.is_file:
                yield prefix + entry.name, entry
            else:
                yield from self._walk(entry.path, f"{prefix}{entry.name}/", label)

    def _entries(self, folder: str) -> Iterator[_Entry]:
        """A link that leads nowhere counts as a folder, so that it fails when it is read."""
        listed: list[dict[str, Any]] = self._files.ls(folder, detail=True)
        for info in listed:
            path = info["name"]
            name = path.rstrip("/").rpartition("/")[2]
            if "http" in self._files.protocol:
                name = "" if "?" in name else unquote(name)  # an index page also links to itself, sorted
            if path.rstrip("/") == folder.rstrip("/") or not name or name.startswith(_NOT_DATA):
                continue
            if PurePath(name).name != name:
                raise OSError(f"{name!r} cannot be a file's name")
            is_file = info["type"] == "file" or (info["type"] != "directory" and self._files.isfile(path))
            yield _Entry(name, path, is_file, info.get("size") or 0)

    @contextmanager
    def _reading(self, label: str) -> Iterator[None]:
        try:
            yield
        except GridlensError:
            raise
        except ImportError as error:
            raise GridlensError(f"{label}: {error}") from error
        except Exception as error:  # each of fsspec's stores raises its own kinds
            cause = _without_secrets(f"{type(error).__name__}: {error}")
            raise InputError(
                Problem(label, f"this cannot be read ({cause})", "Check the path and your access")
            ) from None


def digest(files: Mapping[str, Content]) -> str:
    """Of names and contents. Times of change would miss a restored file, and take a fresh copy for a change."""
    whole = hashlib.sha256()
    for name, content in sorted(files.items()):
        if isinstance(content, bytes):
            part = hashlib.sha256(content)
        else:
            with content.open("rb") as file:
                part = hashlib.file_digest(file, "sha256")
        whole.update(ascii(name).encode() + part.digest())
    return whole.hexdigest()


def _without_secrets(text: str) -> str:
    """Reports get forwarded.

    >>> _without_secrets("https://ann:s3cret@example.org/areas?token=1")
    'https://example.org/areas'
    """
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1", re.sub(r"://[^/\s]*@", "://", text))
