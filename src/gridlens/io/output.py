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
