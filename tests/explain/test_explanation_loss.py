from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

import gridlens
from gridlens.detect.network import Network
from gridlens.explain.explanations import explain_buses
from gridlens.explain.fidelity import scores
from gridlens.progress import silent
from gridlens.train.explanation_loss import ExplanationLoss, ExplanationTerms
from gridlens.train.loop import Schedule, batch_loss, fit_network


def fitted(network, graph, loss, epochs=1, steps=2, folder=None, progress=silent):
    network, schedule = deepcopy(network), Schedule(epochs, batch_size=1, learning_rate=0.003, rmsprop=True)
    fit_network(network, [graph] * steps, [graph], schedule, folder=folder, progress=progress, loss=loss)
    return network


def weights(network):
    return torch.nn.utils.parameters_to_vector(network.parameters())


def term(network, graph, terms):
    """What the terms add to the mean cross-entropy."""
    batch = Batch.from_data_list([graph])
    return (ExplanationLoss(terms)(network, batch) - batch_loss(network, batch)) / graph.y_weight.sum()


def test_the_indicator_form_is_equation_26(subject):
    network, graph = subject
    found = explain_buses(network, graph, np.arange(1, len(graph.x)), "saliency")
    score = scores(found.necessary, found.sufficient, plus_weight=0.3)["characterization"]
    terms = ExplanationTerms(alpha=-0.5, plus_weight=0.3, form="indicator", share=1)
    assert score > 0
    assert term(network, graph, terms).item() == pytest.approx(-0.5 * (1 - score), abs=1e-3)


def test_the_indicator_form_trains_the_same_network_as_no_term_and_lowers_alpha(subjects):
    loss = ExplanationLoss(ExplanationTerms(alpha=-0.99, learnable=True, form="indicator"))
    assert torch.equal(weights(fitted(*subjects["thesis"], loss)), weights(fitted(*subjects["thesis"], batch_loss)))
    assert loss.weights()["alpha"] == -1


@pytest.mark.parametrize("name", ["alpha", "sparsity", "consistency"])
def test_descent_on_a_smooth_term_lowers_it(subject, name):
    # With ReLU, an explanation jumps whenever a unit switches, however small the step.
    torch.manual_seed(0)
    network = Network(replace(subject[0].architecture, activation="tanh")).eval()
    graph, terms = subject[1], ExplanationTerms(**{name: 1.0}, share=0.5)
    before = term(network, graph, terms)
    before.backward()
    length = torch.nn.utils.clip_grad_norm_(network.parameters(), 1e-3)
    torch.optim.SGD(network.parameters(), lr=0.3).step()
    assert length > 1e-3
    assert term(network, graph, terms) < before


def test_learned_weights_survive_an_interruption(subjects, tmp_path):
    def interrupt(stage, done, total):
        if done == 3:
            raise KeyboardInterrupt

    whole, stopped, resumed = (ExplanationLoss(ExplanationTerms(alpha=0.5, learnable=True)) for _ in range(3))
    expected = fitted(*subjects["thesis"], whole, epochs=2)
    with pytest.raises(KeyboardInterrupt):
        fitted(*subjects["thesis"], stopped, epochs=2, folder=tmp_path, progress=interrupt)
    assert torch.equal(weights(fitted(*subjects["thesis"], resumed, epochs=2, folder=tmp_path)), weights(expected))
    assert resumed.weights() == whole.weights()


def test_fine_tuning_starts_from_the_given_weights_and_keeps_their_shape(tmp_path):
    options = {"cases": 2, "epochs": 1, "workers": 1}
    first = gridlens.train_network(tmp_path / "a", preset="thesis", layers=2, activation="elu", **options)
    terms = ExplanationTerms(alpha=0.02)
    second = gridlens.train_network(tmp_path / "b", start=tmp_path / "a", explanation=terms, seed=1, **options)
    assert (second.network.architecture.layers, second.network.architecture.activation) == (2, "elu")
    assert 0 < (weights(second.network) - weights(first.network)).abs().max() < 0.01
    assert second.card["explanation"]["alpha"] == pytest.approx(0.02)
    for folder, more, message in (("a", {}, "would replace the model"), ("c", {"layers": 3}, "another shape")):
        with pytest.raises(gridlens.InputError, match=message):
            gridlens.train_network(tmp_path / folder, start=tmp_path / "a", **more, **options)


@pytest.mark.parametrize("options", [{"alpha": -0.5}, {"plus_weight": 2}, {"form": "soft"}, {"sparsity": np.nan}])
def test_bad_terms_are_refused(options):
    with pytest.raises(gridlens.InputError, match=next(iter(options))):
        ExplanationTerms(**options)


@pytest.mark.parametrize("options", [{"layers": 0}, {"activation": "gelu"}])
def test_bad_shapes_are_refused(options, tmp_path):
    with pytest.raises(gridlens.InputError, match=next(iter(options))):
        gridlens.train_network(tmp_path, **options)
