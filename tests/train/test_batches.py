import pytest
import torch
from torch_geometric.data import Batch

from gridlens.detect.graph import Graph
from gridlens.detect.network import Architecture, Network
from gridlens.train.batches import batch_of, final_state
from gridlens.train.samples import sample


@pytest.mark.parametrize("preset", ["evidence", "thesis"])
def test_the_compiled_pass_gives_pygs_values_and_gradients(preset):
    kinds = ("evidence", "layout") if preset == "evidence" else ("thesis", "thesis")
    graphs = [Graph.of(**sample(1, "test", kind, index)) for index, kind in enumerate(kinds)]
    torch.manual_seed(0)
    network, own, stock = Network(Architecture(preset)).eval(), batch_of(graphs), Batch.from_data_list(graphs)
    for name in graphs[0].keys():  # noqa: SIM118
        assert torch.equal(own[name], stock[name])
    states = final_state(network, own), network.embeddings(*stock.inputs)[-1]
    torch.testing.assert_close(*states, atol=1e-4, rtol=1e-4)
    direction = torch.randn_like(states[0])
    gradients = (torch.autograd.grad(state, list(network.convolutions.parameters()), direction) for state in states)
    for found, expected in zip(*gradients, strict=True):
        assert (found - expected).norm() <= 2e-3 * expected.norm()


def test_dropout_drops_its_share_anywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout = Network(Architecture(dropout=0.02)).dropout
    kept = dropout(torch.ones(4, 50_000))
    assert (kept == 0).float().mean(dim=1).tolist() == pytest.approx([0.02] * 4, rel=0.1)
    assert kept.mean().item() == pytest.approx(1, abs=1e-3)
    assert dropout.eval()(kept) is kept
