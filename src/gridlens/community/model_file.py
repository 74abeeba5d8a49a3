"""A fitted community as one safetensors file: arrays, and a JSON document in its header. Reading it runs no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gridlens.errors import InputError, Problem
from gridlens.io.files import checked_size

FORMAT = 1
_KEY = "gridlens.community"
_MAX_BYTES = 2**32


def pack(document: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    header = json.dumps({"format": FORMAT} | document, allow_nan=False)
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, {_KEY: header})


def unpack(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    checked_size(path, _MAX_BYTES)
    try:
        with safe_open(path, framework="numpy") as file:
            document = json.loads((file.metadata() or {})[_KEY])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        version = document["format"]
    except (SafetensorError, OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise not_a_model(path) from error
    for array in arrays.values():
        array.flags.writeable = False  # so that the frozen models need no copy
    if version != FORMAT:
        message = f"the model has format {version}, and this version of gridlens reads format {FORMAT}"
        raise InputError(Problem(str(path), message, "Upgrade gridlens, or fit the model again"))
    return document, arrays


def not_a_model(path: Path) -> InputError:
    remedy = "Give a file that `gridlens community fit` wrote"
    return InputError(Problem(str(path), "this is not a community model, or it is damaged", remedy))
