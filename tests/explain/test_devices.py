"""No GPU is needed to find a tensor that is made on the wrong device, or handed to NumPy without being fetched."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import gridlens
from gridlens.explain.caution import agreement
from gridlens.explain.explanations import explain_buses
from gridlens.explain.gnn_explainer import gnn_explainer
from gridlens.explain.gradients import integrated_gradients
from gridlens.explain.methods import EXPLAINERS
from gridlens.train.batches import batch_of, batches
from gridlens.train.explanation_loss import ExplanationLoss, ExplanationTerms
from gridlens.train.loop import batch_loss

BUSES = np.arange(2, 8)


class PretendGpu(TorchFunctionMode):
    """The CPU plays the GPU. A tensor made with no device lands on `meta`, which holds no data."""

    def __init__(self):
        super().__init__()
        self.fetched = None

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function == torch.Tensor.is_cpu.__get__:
            return False
        if function is torch.Tensor.numpy:
            assert arguments[0] is self.fetched, "a GPU's tensor cannot become an array"
        with torch.device("meta"):
            result = function(*arguments, **(options or {}))
        if function is torch.Tensor.cpu or (function is torch.Tensor.double and arguments[0] is self.fetched):
            self.fetched = result
        return result


def test_the_pretence_catches_both_mistakes():
    x = torch.ones(2)
    with PretendGpu(), pytest.raises(RuntimeError, match="device"):
        x + torch.ones(2)
    with PretendGpu(), pytest.raises(AssertionError):
        x.numpy()


@pytest.mark.parametrize("method", EXPLAINERS)
def test_explanations_are_the_same_on_another_device(subjects, method, monkeypatch):
    monkeypatch.setitem(EXPLAINERS, "gnn-explainer", lambda run, seed: gnn_explainer(run, seed, epochs=2))
    monkeypatch.setitem(EXPLAINERS, "integrated-gradients", lambda run, seed: integrated_gradients(run, seed, steps=2))
    expected = explain_buses(*subjects["evidence"], BUSES, method)
    with PretendGpu():
        found = explain_buses(*subjects["evidence"], BUSES, method)
    np.testing.assert_array_equal(found.lines.items, expected.lines.items)
    np.testing.assert_allclose(found.buses.weight, expected.buses.weight, atol=1e-5)


def test_the_caution_and_the_explanation_loss_are_the_same_on_another_device(subjects):
    (network, graph), loss = subjects["thesis"], ExplanationLoss(ExplanationTerms(0.02, sparsity=0.1, consistency=0.1))
    expected = agreement(network, graph, BUSES), loss(network, batch_of([graph])).item()
    with PretendGpu():
        np.testing.assert_array_equal(agreement(network, graph, BUSES), expected[0])
        assert loss(network, batch_of([graph])).item() == pytest.approx(expected[1], rel=1e-4)


def test_a_training_step_stays_on_its_device(subject):
    network, graph = deepcopy(subject[0]).to("meta").train(), subject[1]
    batch_loss(network, next(batches([graph, graph], 2, network.device))).backward()
    assert network.convolutions[0].att.grad.is_meta
    assert graph.x.is_cpu


def test_a_device_that_cannot_compute_is_refused():
    with pytest.raises(gridlens.InputError, match="cannot use it"):
        gridlens.evaluate_explainers(device="meta")
