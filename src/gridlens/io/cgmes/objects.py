"""The objects of a set of CIM files, each merged from all the profiles that describe it."""

import io
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

import numpy as np

from gridlens.errors import InputError, Problem
from gridlens.io.draft import number
from gridlens.io.files import MAX_GRID_BYTES, damaged, read_bytes, too_large

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
MAX_NESTING = 20


class Object(dict[str, str]):
    """Values by property, such as "ACLineSegment.r". A reference is the other's id, and a missing value is ""."""

    id = kind = about = namespace = ""

    def __missing__(self, name: str) -> str:
        return ""

    @property
    def name(self) -> str:
        return self["IdentifiedObject.name"]

    def number(self, *names: str, default: float = np.nan) -> np.float64:
        """The first of these properties that is given."""
        return number(next(filter(None, map(self.get, names)), None), default)

    def flag(self, *names: str, default: bool) -> bool:
        return next((self[name].lower() in ("true", "1") for name in names if self[name]), default)


class Model:
    """`unread` are the damaged files that were set aside, which must not be those of the equipment."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._objects: dict[str, Object] = {}
        self._referring: dict[str, dict[str, list[Object]]] = {}
        self._size = 0
        self.unread: list[str] = []
        for path in paths:
            for name, content in self._documents(str(path), read_bytes(path, MAX_GRID_BYTES), depth=0):
                self._merge(name, content)

    def __getitem__(self, key: str) -> Object:
        return self._objects.get(key, Object())

    def of_kind(self, *kinds: str) -> list[Object]:
        return [each for each in self._objects.values() if each.kind in kinds]

    def referring(self, name: str, target: Object, order: str = "") -> list[Object]:
        """The objects whose property `name` refers to `target`, sorted by their property `order`."""
        if name not in self._referring:
            self._referring[name] = defaultdict(list)
            for each in self._objects.values():
                if each[name]:
                    self._referring[name][each[name]].append(each)
        return sorted(self._referring[name][target.id], key=lambda each: each.number(order, default=0))

    def _documents(self, name: str, content: bytes, depth: int) -> Iterator[tuple[str, bytes]]:
        """An exchange is often an archive of one archive per profile."""
        if not name.lower().endswith(".zip"):
            self._count(name, len(content) * (depth == 0))
            yield name, content
            return
        if depth > 1:
            raise InputError(Problem(name, "archives are nested more than two deep", "Unpack them into a folder"))
        try:
            archive = zipfile.ZipFile(io.BytesIO(content))
            for member in archive.infolist():
                if member.filename.lower().endswith((".xml", ".zip")) and not member.filename.startswith("__MACOSX"):
                    self._count(name, member.file_size)
                    with archive.open(member) as file:
                        unpacked = file.read(member.file_size)
                    yield from self._documents(f"{name}/{member.filename}", unpacked, depth + 1)
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError) as error:
            raise damaged(name, "a zip archive", error) from error

    def _count(self, name: str, size: int) -> None:
        self._size += size
        if self._size > MAX_GRID_BYTES:
            raise too_large(name, f"{MAX_GRID_BYTES >> 20} MiB for all files, unpacked")

    def _merge(self, name: str, content: bytes) -> None:
        found: list[Object] = []
        try:
            found.extend(_parse(name, content))
        except (ParseError, LookupError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            header = next((each for each in found if each.kind == "FullModel"), Object())
            if not header["Model.profile"] or "Equipment" in header["Model.profile"]:
                raise damaged(name, "XML", error) from error
            self.unread.append(
                f"Set aside {name}, which is damaged ({error}), so the equipment's normal state may stand in"
            )
            return
        for each in found:
            known = self._objects.setdefault(each.id, each)
            known.update(each)
            if known.kind in ("Description", "Equipment"):
                known.kind = each.kind


def _parse(name: str, content: bytes) -> Iterator[Object]:
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise InputError(Problem(name, "this declares XML entities, which CGMES does not use", "Export it without"))
    depth = 0
    for event, element in iterparse(io.BytesIO(content), ("start", "end")):
        depth += 1 if event == "start" else -1
        if depth > MAX_NESTING:
            raise InputError(Problem(name, "this is nested too deeply to be a grid", "Export it as CGMES"))
        if event == "end" and depth == 1:
            each = Object()
            each.namespace, _, each.kind = element.tag.lstrip("{").rpartition("}")
            each.about = element.get(f"{{{RDF}}}about") or f"#{element.get(f'{{{RDF}}}ID', '')}"
            each.id = _id(each.about)
            for child in element:
                key, resource = child.tag.rpartition("}")[2], child.get(f"{{{RDF}}}resource")
                value = _id(resource) if resource else (child.text or "").strip()
                each[key] = each[key] + value if key == "Model.profile" else value
            element.clear()
            yield each


def _id(reference: str) -> str:
    return reference.rpartition("#")[2].removeprefix("urn:uuid:").removeprefix("_")
