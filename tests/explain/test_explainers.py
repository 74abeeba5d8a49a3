import numpy as np
import pytest
import torch
from explain.stock import CAPTUM, on_whole_graph, stock_explainer, stock_masks

from gridlens import InputError
from gridlens.detect.network import Architecture, Network
from gridlens.explain.explanations import explain_buses
from gridlens.explain.fields import receptive_fields
from gridlens.explain.forward import FieldNetwork
from gridlens.explain.gnn_explainer import gnn_explainer
from gridlens.explain.gradients import integrated_gradients
from gridlens.explain.methods import EXPLAINERS

SHORTENED = {
    "integrated-gradients": (lambda run, seed: integrated_gradients(run, seed, steps=6), {"n_steps": 6}),
    "gnn-explainer": (lambda run, seed: gnn_explainer(run, seed, epochs=10), {"epochs": 10}),
}


def on_every_bus(network, graph, **options):
    (fields,) = receptive_fields(network, graph, np.arange(len(graph.x)), batched=False)
    return FieldNetwork(network, fields, **options)


def extremes(network, graph):
    """The likeliest bus, which is flagged, and the least likely, which is not."""
    logits = network(*graph.inputs)[1:]
    assert logits.max() > 0 > logits.min()
    return 1 + int(logits.argmax()), 1 + int(logits.argmin())


@pytest.mark.parametrize("compiled", [False, True])
def test_fields_give_the_logits_of_the_whole_graph(subject, compiled):
    network, graph = subject
    run = on_every_bus(network, graph, compiled=compiled)
    torch.testing.assert_close(run(run.fields.x), network(*graph.inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("preset", "layers", "activation"), [("thesis", 1, "tanh"), ("evidence", 2, "elu")])
def test_fields_follow_the_architecture(subjects, preset, layers, activation):
    torch.manual_seed(1)
    network, graph = Network(Architecture(preset, layers, 2, 5, activation=activation)).eval(), subjects[preset][1]
    run = on_every_bus(network, graph)
    torch.testing.assert_close(run(run.fields.x), network(*graph.inputs))


@pytest.mark.parametrize("method", [*CAPTUM, "gnn-explainer"])
def test_masks_equal_those_of_pyg_and_captum(subject, method):
    network, graph = subject
    explainer, options = SHORTENED.get(method, (EXPLAINERS[method], {}))
    stock, runs = stock_explainer(network, method, **options), [on_every_bus(*subject, compiled=c) for c in (0, 1)]
    ours = [explainer(run, 7) for run in runs]
    for bus in extremes(network, graph):
        reference = stock_masks(stock, graph, bus, seed=7)
        for run, masks in zip(runs, ours, strict=True):
            for found, expected in zip(on_whole_graph(run.fields, masks, bus), reference, strict=True):
                scale = expected.abs().max().item()
                assert scale > 0
                torch.testing.assert_close(found, expected.float(), atol=2e-3 * scale, rtol=0)


@pytest.mark.parametrize("method", ["attention", "dummy"])
def test_masks_equal_pygs_on_the_edges_that_reach_the_bus(subject, method):
    network, graph = subject
    run, bus = on_every_bus(network, graph), extremes(network, graph)[0]
    nodes, edges = on_whole_graph(run.fields, EXPLAINERS[method](run, 7), bus)
    expected_nodes, expected_edges = stock_masks(stock_explainer(network, method), graph, bus, seed=7)
    matter = stock_masks(stock_explainer(network, "saliency"), graph, bus)[1] > 0
    assert (edges[matter] > 0).all()
    torch.testing.assert_close(edges[edges > 0], expected_edges[edges > 0])
    if expected_nodes is not None:
        torch.testing.assert_close(nodes[nodes > 0], expected_nodes[nodes > 0])


def test_the_relu_rules_differ_from_the_plain_gradient(subject):
    run = on_every_bus(*subject)
    plain, guided, deconvolved = (
        EXPLAINERS[name](run, 0).rows.abs() for name in ("saliency", "guided-backprop", "deconvolution")
    )
    assert not torch.allclose(plain, guided)
    assert not torch.allclose(guided, deconvolved)


def test_integrated_gradients_add_up_to_the_change_in_log_odds(subjects):
    network, graph = subjects["evidence"]
    (fields,) = receptive_fields(network, graph, np.array(extremes(network, graph)[:1]))
    run = FieldNetwork(network, fields)
    change = run(fields.x) - run(0 * fields.x, torch.zeros(len(fields.edge)))
    assert sum(mask.sum().item() for mask in integrated_gradients(run, 0)) == pytest.approx(change.item(), rel=0.05)


def test_explaining_leaves_no_trace_and_does_not_depend_on_the_other_buses(subjects):
    network, graph = subjects["thesis"]
    before, state = network(*graph.inputs), torch.get_rng_state()
    for method in EXPLAINERS:
        together = explain_buses(network, graph, np.array([9, 5, 5, 30]), method)
        alone = explain_buses(network, graph, np.array([5]), method)
        assert together.buses.of(2) == pytest.approx(alone.buses.of(0), abs=1e-3)
    assert torch.equal(network(*graph.inputs), before)
    assert torch.equal(torch.get_rng_state(), state)
    assert all(parameter.grad is None for parameter in network.parameters())


def test_relu_rules_are_refused_where_they_would_be_the_plain_gradient(subjects):
    network = Network(Architecture("thesis", activation="elu"))
    with pytest.raises(InputError, match="ReLU networks, and this one uses elu"):
        explain_buses(network, subjects["thesis"][1], np.array([1]), "guided-backprop")
