"""A trained network with its calibration, and its file: safetensors with a JSON header, never pickle."""

import json
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from pydantic import BaseModel, ValidationError
from scipy.special import expit
from torch import Tensor

from gridlens.detect.calibration import RepairCalibration
from gridlens.detect.graph import Graph
from gridlens.detect.network import Architecture, Network
from gridlens.detect.rescaling import Rescaling, same_class_ratio
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats
from gridlens.io.output import PathArg

FORMAT = 1
SHIPPED = Path(__file__).with_name("weights") / "evidence.safetensors"

_REMEDY = "Give a model.safetensors that `gridlens train` or `gridlens calibrate` wrote"


@dataclass(frozen=True, eq=False)
class Model:
    """`card` records how the model was made and what it scored.

    `buses` calibrates the bus logits, and `findings` is fitted to crews' verdicts.
    """

    network: Network
    repairs: RepairCalibration = field(default_factory=RepairCalibration)
    card: dict[str, Any] = field(default_factory=dict)
    buses: Rescaling | None = None
    findings: Rescaling | None = None

    def bus_probability(self, logits: Floats, ratio: Floats) -> Floats:
        """`ratio` is each bus's `same_class_ratio`."""
        return self.buses.probability(logits, ratio) if self.buses else expit(logits)

    def node_probability(self, logits: Tensor, graph: Graph) -> Floats:
        """From the network's answer to one graph."""
        plain = logits.detach().double().numpy()
        return self.bus_probability(plain, same_class_ratio(plain, graph))

    def to_bytes(self) -> bytes:
        architecture = self.network.architecture
        header = {"format": FORMAT, "architecture": asdict(architecture), "features": architecture.features}
        header |= {"repairs": asdict(self.repairs), "card": self.card}
        header |= {name: asdict(fit) for name, fit in (("buses", self.buses), ("findings", self.findings)) if fit}
        weights = {name: tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}
        return safetensors.torch.save(weights, {"gridlens": json.dumps(header)})


class _Header(BaseModel):
    architecture: Architecture
    features: tuple[str, ...]
    repairs: RepairCalibration
    card: dict[str, Any]
    buses: Rescaling | None = None
    findings: Rescaling | None = None


def load_model(path: Model | PathArg | None = None) -> Model:
    """The model in a file, or in a folder that `gridlens train` wrote, or else the shipped one."""
    if path is None or isinstance(path, Model):
        return path or _shipped()
    path = Path(path) / "model.safetensors" if Path(path).is_dir() else Path(path)

    def refusal(message: str, remedy: str = _REMEDY) -> InputError:
        return InputError(Problem(str(path), message, remedy))

    try:
        with safetensors.safe_open(path, "pt") as file:
            document = json.loads((file.metadata() or {})["gridlens"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if document["format"] > FORMAT:
            raise refusal(f"its format {document['format']} is newer than this gridlens", "Upgrade gridlens")
        header = _Header.model_validate(document)
    except FileNotFoundError as error:
        raise refusal("there is no such file") from error
    except (OSError, safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError, ValidationError) as error:
        raise refusal("this is not a gridlens model, or it is damaged") from error
    if header.features != header.architecture.features:
        raise refusal("its weights were trained on other features than this gridlens computes", "Train it again")
    network = Network(header.architecture)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise refusal("its weights do not fit the network that it describes") from error
    return Model(network.eval(), header.repairs, header.card, header.buses, header.findings)


@cache
def _shipped() -> Model:
    return load_model(SHIPPED)
