"""Opening the user's files, within limits, and wording what is wrong with them."""

import gzip
import json
import tomllib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, SupportsInt

from charset_normalizer import from_bytes

from gridlens.errors import InputError, Problem

MAX_GRID_BYTES = 2**28
MAX_TOML_BYTES = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def checked_size(path: Path, limit_bytes: int) -> int:
    """The size of a file that exists, is not empty and is within the limit."""
    try:
        if path.is_dir():
            raise InputError(Problem(str(path), "this is a folder", "Give the path of a file"))
        size = path.stat().st_size
    except FileNotFoundError:
        raise InputError(Problem(str(path), "there is no such file", "Check the path")) from None
    except OSError as error:
        raise _unreadable(path, error) from error
    if size == 0:
        raise InputError(Problem(str(path), "the file is empty", "Export it again"))
    if size > limit_bytes:
        raise too_large(str(path), f"{limit_bytes >> 20} MiB")
    return size


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    """The content of a file, unpacked if its name ends in .gz."""
    size = checked_size(path, limit_bytes)
    try:
        if path.suffix.lower() != ".gz":
            with path.open("rb") as file:
                return file.read(size)
        blocks = []
        with gzip.open(path) as packed:
            while block := packed.read(2**20):
                blocks.append(block)
                if len(blocks) > limit_bytes >> 20:
                    raise too_large(str(path), f"{limit_bytes >> 20} MiB once unpacked")
        return b"".join(blocks)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(str(path), "gzip", error) from error
    except OSError as error:
        raise _unreadable(path, error) from error


def read_text(path: Path, limit_bytes: int) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252."""
    # With almost no sample to guess a language from, validity decides, and valid UTF-8 is never misread.
    match = from_bytes(
        read_bytes(path, limit_bytes), steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(Problem(str(path), "this is not text in a known encoding", "Save it as UTF-8"))
    return str(match).removeprefix("\ufeff")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(Problem(str(path), f"this is not valid TOML ({error})", "Correct it there")) from error


def read_json(path: Path) -> Any:
    return parse_json(read_bytes(path, MAX_GRID_BYTES), str(path))


def parse_json(content: str | bytes, source: str) -> Any:
    remedy = "Export the grid again; from pandapower, with pandapower.to_json"
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        message = f"this is not JSON, or it is damaged ({error.msg.removesuffix(' at')})"
        raise InputError(Problem(source, message, remedy, f"line {error.lineno}")) from error
    except ValueError as error:
        raise InputError(Problem(source, "this is not JSON in UTF-8, or it is damaged", remedy)) from error
    except RecursionError:
        raise InputError(Problem(source, "this is nested too deeply to be a grid", remedy)) from None


def too_large(source: str, limit: str) -> InputError:
    return InputError(Problem(source, f"this is beyond the limit of {limit}", "Split it by area or by period"))


def damaged(source: str, kind: str, error: Exception) -> InputError:
    detail = str(error).partition("\n")[0][:120].rstrip(". ")
    return InputError(Problem(source, f"this is not {kind}, or it is damaged ({detail})", "Export or copy it again"))


def quoted(value: object) -> str:
    """A cell as a message shows it: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(names: Iterable[object], at_most: int = 6) -> str:
    """
    >>> listing("abcd", at_most=2)
    "'a', 'b' and 2 more"
    """
    names = list(names)
    shown = ", ".join(map(quoted, names[:at_most]))
    return f"{shown} and {len(names) - at_most:,} more" if len(names) > at_most else shown


def counted(count: SupportsInt, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "bus")
    ('1 row', '1,200 buses')
    """
    count = int(count)
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('s', 'ch')) else 's'}"


def unique_name(name: str, kind: str, taken: set[str]) -> str:
    """Take the name, with the kind of element in front of it if it is not free."""
    while name in taken:
        name = f"{kind} {name}"
    taken.add(name)
    return name


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(Problem(str(path), f"cannot be read ({error.strerror})", "Check the path and its permissions"))
