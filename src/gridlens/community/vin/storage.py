"""Networks as JSON and arrays. Loading builds only the few classes listed here, and runs nothing from the file."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gridlens.community.vin.forest import Forest
from gridlens.community.vin.formula import Formula
from gridlens.community.vin.layout import Component
from gridlens.community.vin.mechanism import Mechanism
from gridlens.community.vin.models import Linear, Sum
from gridlens.community.vin.network import Network
from gridlens.community.vin.noise import Noise
from gridlens.errors import InputError, Problem
from gridlens.io.output import PathArg, write_file

FORMAT = 1
_KEY = "gridlens.vin"
_CLASSES = {cls.__name__: cls for cls in (Network, Mechanism, Component, Forest, Formula, Linear, Noise, Sum)}


def to_state(network: Network) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A JSON document, and the arrays that it refers to."""
    arrays: dict[str, np.ndarray] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"vin.{len(arrays)}"
            arrays[name] = np.ascontiguousarray(value)
            return {"array": name}
        if isinstance(value, tuple):
            return [encode(item) for item in value]
        if isinstance(value, Mapping):
            return {"numbers": {key: float(number) for key, number in value.items()}}
        if isinstance(value, str | int | float):
            return value
        if type(value) not in _CLASSES.values():
            message = f"a {type(value).__name__} cannot be saved without pickle"
            raise InputError(Problem("the network", message, "Use a linear, tree, forest, symbolic or physical model"))
        parts = {field.name: encode(getattr(value, field.name)) for field in fields(value) if field.init}
        return {"class": type(value).__name__, "fields": parts}

    return {"format": FORMAT, "network": encode(network)}, arrays


def from_state(document: Mapping[str, Any], arrays: Mapping[str, np.ndarray], *, source: str = "the model") -> Network:
    """The inverse of `to_state`."""

    def decode(value: Any) -> Any:
        match value:
            case {"array": name}:
                return arrays[name]
            case {"numbers": numbers}:
                return {key: float(number) for key, number in numbers.items()}
            case {"class": name, "fields": parts}:
                return _CLASSES[name](**{key: decode(part) for key, part in parts.items()})
            case list():
                return tuple(map(decode, value))
        return value

    try:
        version = document["format"]
        network = _tried(decode(document["network"])) if version == FORMAT else None
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
        raise _damaged(source) from error
    if network is None:
        message = f"its network has format {version!r}, and this gridlens reads format {FORMAT}"
        raise InputError(Problem(source, message, "Upgrade gridlens, or fit the model again"))
    return network


def save_network(network: Network, path: PathArg) -> Path:
    """Write one safetensors file."""
    document, arrays = to_state(network)
    return write_file(path, save(arrays, {_KEY: json.dumps(document)}))


def load_network(path: PathArg) -> Network:
    """Read a file of `save_network`."""
    try:
        with safe_open(Path(path), "numpy") as file:
            document = json.loads(file.metadata()[_KEY])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dictionary)
    except OSError as error:
        raise InputError(Problem(str(path), "cannot be read", "Check the path")) from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise _damaged(str(path)) from error
    return from_state(document, arrays, source=str(path))


def _tried(network: Network) -> Network:
    """Use every part on no rows, so that damage shows now and not in the middle of monitoring."""
    for mechanism in network.mechanisms:
        row = mechanism.typical[None][:0]
        mechanism.weights(row, mechanism.predict(row))
        if mechanism.rise.shape != (2, len(mechanism.component.inputs)) or not mechanism.nmse * mechanism.variance >= 0:
            raise ValueError("the scores do not fit the model")
    return network


def _damaged(source: str) -> InputError:
    return InputError(Problem(source, "it does not hold a whole network", "Fit the model again"))
