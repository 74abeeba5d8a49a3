"""The training loop, with a checkpoint after every epoch."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from gridlens.detect.graph import Graph
from gridlens.detect.network import Network
from gridlens.io.output import write_files
from gridlens.progress import Progress
from gridlens.train.batches import batches, final_state
from gridlens.train.metrics import f1_score

Loss = Callable[[Network, Graph], Tensor]

CHECKPOINT = "checkpoint.safetensors"

_FORMAT = 1
_WARM_UP_SHARE = 0.05
_BATCH_TO_SCORE = 8


@dataclass(frozen=True, slots=True)
class Schedule:
    """AdamW with a cosine decay, or RMSprop at a constant rate as in the thesis."""

    epochs: int
    batch_size: int
    learning_rate: float
    rmsprop: bool = False
    seed: int = 0

    def rate(self, progress: float) -> float:
        if self.rmsprop:
            return self.learning_rate
        return self.learning_rate * min(progress / _WARM_UP_SHARE, 0.505 + 0.495 * math.cos(math.pi * progress))


def batch_loss(network: Network, batch: Graph) -> Tensor:
    """Cross-entropy of the buses and of the candidate repairs, per grid."""
    return _loss_of(network, batch, final_state(network, batch))


def _loss_of(network: Network, batch: Graph, state: Tensor) -> Tensor:
    loss = cross_entropy(network.bus_logits(state), batch.y, batch.y_weight, reduction="sum")
    if "pair_y" in batch:
        logits = network.pair_logits(state, batch.pair_index, batch.pair_attr, batch.pair_offset)
        loss = loss + cross_entropy(logits, batch.pair_y, batch.pair_weight, reduction="sum")
    return loss / batch.num_graphs


@torch.no_grad()
def bus_logits(network: Network, graphs: Sequence[Graph]) -> tuple[np.ndarray, np.ndarray]:
    """The logit and the label of every bus in the graphs that have readings."""
    scored = batches(graphs, _BATCH_TO_SCORE, network.eval().device)
    parts = [_answers(network, batch, final_state(network, batch)) for batch in scored]
    logits, labels = torch.cat(parts, dim=1).cpu().double().numpy()
    return logits, labels > 0


def fit_network(
    network: Network,
    training: Sequence[Graph],
    validation: Sequence[Graph],
    schedule: Schedule,
    *,
    folder: Path | None,
    progress: Progress,
    loss: Loss = batch_loss,
) -> list[dict[str, float]]:
    """Train in place, resuming from the checkpoint in `folder`, and end on the epoch of least validation loss.

    A `loss` that is a module has its own parameters trained too.
    """
    trained = nn.ModuleList([network, loss]) if isinstance(loss, nn.Module) else network
    optimiser = (
        torch.optim.RMSprop(trained.parameters())
        if schedule.rmsprop
        else torch.optim.AdamW(trained.parameters(), weight_decay=0.05, fused=True)
    )
    history: list[dict[str, float]] = []
    best = _copy(trained)
    if folder and (folder / CHECKPOINT).exists():
        history, best = _restore(folder / CHECKPOINT, trained, optimiser)
    steps = math.ceil(len(training) / schedule.batch_size)
    for epoch in range(len(history), schedule.epochs):
        # Seeded per epoch, so that a resumed run equals one that was never stopped.
        rng = np.random.default_rng([schedule.seed, epoch])
        torch.manual_seed(rng.integers(2**62))
        shuffled, total = [training[index] for index in rng.permutation(len(training))], 0.0
        network.train()
        for step, batch in enumerate(batches(shuffled, schedule.batch_size, network.device), epoch * steps + 1):
            optimiser.param_groups[0]["lr"] = schedule.rate(step / (schedule.epochs * steps))
            optimiser.zero_grad()
            value = loss(network, batch)
            value.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
            optimiser.step()
            total += value.item()
            progress("Training", step, schedule.epochs * steps)
        history.append({"epoch": epoch + 1, "training_loss": total / steps} | _validate(network, validation, loss))
        if history[-1] is min(history, key=lambda row: row["validation_loss"]):
            best = _copy(trained)
        if folder:
            write_files(folder, {CHECKPOINT: _checkpoint(trained, optimiser, best, history)})
    trained.load_state_dict(best)
    network.eval()
    return history


@torch.no_grad()
def _validate(network: Network, graphs: Sequence[Graph], loss: Loss) -> dict[str, float]:
    total, answers = 0.0, []
    for batch in batches(graphs, _BATCH_TO_SCORE, network.eval().device):
        state = final_state(network, batch)
        value = _loss_of(network, batch, state) if loss is batch_loss else loss(network, batch)
        total += value.item() * batch.num_graphs
        answers.append(_answers(network, batch, state))
    logits, labels = torch.cat(answers, dim=1).cpu().numpy()
    return {"validation_loss": total / len(graphs), "validation_f1": f1_score(logits >= 0, labels > 0)}


def _answers(network: Network, batch: Graph, state: Tensor) -> Tensor:
    return torch.stack([network.bus_logits(state), batch.y])[:, batch.y_weight == 1]


def _copy(network: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in network.state_dict().items()}


def _checkpoint(
    network: nn.Module, optimiser: torch.optim.Optimizer, best: dict[str, Tensor], history: list[dict[str, float]]
) -> bytes:
    groups = {"last": network.state_dict(), "best": best} | optimiser.state_dict()["state"]
    tensors = {f"{group}/{name}": value.cpu() for group, values in groups.items() for name, value in values.items()}
    return safetensors.torch.save(tensors, {"gridlens": json.dumps({"format": _FORMAT, "history": history})})


def _restore(
    path: Path, network: nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[list[dict[str, float]], dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = {}
    with safetensors.safe_open(path, "pt") as file:
        history = json.loads(file.metadata()["gridlens"])["history"]
        for key in file.keys():  # noqa: SIM118
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = file.get_tensor(key)
    network.load_state_dict(groups.pop("last"))
    best = groups.pop("best")
    optimiser.load_state_dict(
        optimiser.state_dict() | {"state": {int(index): state for index, state in groups.items()}}
    )
    return history, best
