"""Writing results so that they appear whole or not at all."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gridlens.errors import InputError, Problem

PathArg = str | PathLike[str]


def to_json(document: Any) -> str:
    """Strict JSON: a NaN is an error here, not in the user's parser."""
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def to_toml(entries: Mapping[str, Any]) -> str:
    """
    >>> print(to_toml({"time": ["Day", "Hour"], "p_kw": {"column": "P", "unit": "W"}}))
    time = ["Day", "Hour"]
    p_kw = { column = "P", unit = "W" }
    """

    def written(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{ " + ", ".join(f"{key} = {written(part)}" for key, part in value.items()) + " }"
        return json.dumps(value, ensure_ascii=False)

    return "\n".join(f"{key} = {written(value)}" for key, value in entries.items())


def paths_among(*sources: object) -> tuple[Path, ...]:
    """Those inputs that are files or folders, and not tables or models in memory."""
    return tuple(Path(source) for source in sources if isinstance(source, str | PathLike))


def write_file(path: PathArg, content: str | bytes, *, inputs: Iterable[PathArg] = ()) -> Path:
    """`write_files` for one file."""
    path = Path(path)
    return write_files(path.parent, {path.name: content}, inputs=inputs) / path.name


def write_files(folder: PathArg, files: Mapping[str, str | bytes], *, inputs: Iterable[PathArg] = ()) -> Path:
    """Write all files beside their destination first, then rename them into `folder`. Never replace an input."""
    folder = Path(folder)
    protected = {Path(path).resolve() for path in inputs}
    for target in (folder / name for name in files):
        if target.resolve() in protected:
            raise InputError(Problem(str(target), "this output would replace an input", "Choose another output folder"))
        if target.is_dir():
            raise InputError(Problem(str(target), "a folder has this output's name", "Choose another output path"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
            for name, content in files.items():
                Path(staging, name).write_bytes(content.encode() if isinstance(content, str) else content)
            for name in files:
                Path(staging, name).replace(folder / name)
    except OSError as error:
        raise InputError(
            Problem(str(folder), f"cannot write here ({error.strerror})", "Choose another output folder")
        ) from error
    return folder
