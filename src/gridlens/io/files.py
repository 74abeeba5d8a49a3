"""Opening the user's files, within limits."""

import codecs
import gzip
import json
import tomllib
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from gridlens.errors import InputError, Problem
from gridlens.io.output import PathArg

MAX_GRID_BYTES = 2**28
MAX_TOML_BYTES = 2**20
BLOCK_BYTES = 2**23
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
    return b"".join(_blocks(path, limit_bytes))


def read_text(path: Path, limit_bytes: int) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252."""
    return b"".join(utf8_blocks(path, limit_bytes)).decode()


def utf8_blocks(path: Path, limit_bytes: int) -> Iterator[bytes]:
    """That text in pieces, as UTF-8. The first piece that is not plain ASCII tells the encoding."""
    refusal, decoder = InputError(Problem(str(path), "this is not text in a known encoding", "Save it as UTF-8")), None
    try:
        for block in _blocks(path, limit_bytes):
            if decoder is None and block.isascii() and b"\0" not in block:
                yield block
                continue
            if decoder is None:
                # With almost no sample to guess a language from, validity decides, and valid UTF-8 is never misread.
                found = from_bytes(block, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
                if (match := found.best()) is None:
                    raise refusal
                decoder = codecs.getincrementaldecoder(match.encoding.replace("utf_8", "utf_8_sig"))()
            if "\0" in (text := decoder.decode(block)):
                raise refusal
            yield text.encode()
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise refusal from error


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(Problem(str(path), f"this is not valid TOML ({error})", "Correct it there")) from error


def read_settings(source: PathArg | Mapping[str, Any] | None, name: str) -> tuple[str, dict[str, Any]]:
    """What messages call it, and the entries of a TOML file or of a mapping, which goes by `name`."""
    if source is None or isinstance(source, Mapping):
        return name, dict(source or {})
    return str(source), read_toml(Path(source))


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


def _blocks(path: Path, limit_bytes: int) -> Iterator[bytes]:
    checked_size(path, limit_bytes)
    total = 0
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                # A block that ends inside a character would fit no encoding.
                for _ in range(32):
                    block += file.read(2) if block[-1] > 127 else b""
                if (total := total + len(block)) > limit_bytes:
                    raise too_large(str(path), f"{limit_bytes >> 20} MiB once unpacked")
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(str(path), "gzip", error) from error
    except OSError as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(Problem(str(path), f"cannot be read ({error.strerror})", "Check the path and its permissions"))
