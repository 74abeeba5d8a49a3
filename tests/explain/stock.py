"""PyG's `Explainer`, with captum behind it, on the whole graph and one bus at a time: the reference."""

import warnings

import torch
from torch_geometric.explain import AttentionExplainer, CaptumExplainer, DummyExplainer, Explainer, GNNExplainer

from gridlens.detect.network import Network

CAPTUM = {
    "saliency": "Saliency",
    "input-x-gradient": "InputXGradient",
    "integrated-gradients": "IntegratedGradients",
    "deconvolution": "Deconvolution",
    "guided-backprop": "GuidedBackprop",
}


class TwoClasses(torch.nn.Module):
    """The log odds of each answer."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x, edge_index, edge_attr=None, layout=None):
        logits = self.network(x, edge_index, edge_attr, layout)
        return torch.stack([-logits, logits], dim=1)


def stock_explainer(network, method, **options):
    """On a copy of the network, because GNNExplainer leaves state behind."""
    model, mode, node_mask_type = Network(network.architecture), "binary_classification", "object"
    model.load_state_dict(network.state_dict())
    if method in CAPTUM:
        model, mode, node_mask_type = TwoClasses(model), "multiclass_classification", "attributes"
        algorithm = CaptumExplainer(CAPTUM[method], **options)
    else:
        algorithm = {"gnn-explainer": GNNExplainer, "attention": AttentionExplainer, "dummy": DummyExplainer}[method]
        algorithm, node_mask_type = algorithm(**options), None if method == "attention" else node_mask_type
    config = {"mode": mode, "task_level": "node", "return_type": "raw"}
    return Explainer(model.eval(), algorithm, "model", config, node_mask_type, edge_mask_type="object")


def stock_masks(explainer, graph, bus, seed=0):
    x, edge_index, edge_attr, layout = graph.inputs
    extra = {} if layout is None else {"edge_attr": edge_attr, "layout": layout}
    torch.manual_seed(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        explanation = explainer(x, edge_index, index=int(bus), **extra)
    return explanation.get("node_mask"), explanation.edge_mask


def on_whole_graph(fields, masks, owner):
    """One field's masks in the reference's shape."""
    rows, arcs, graph = fields.owner == owner, fields.arc_owner == owner, fields.graph
    return (
        torch.zeros(len(graph.x), masks.rows.shape[1]).index_copy(0, fields.node[rows], masks.rows[rows]),
        torch.zeros(graph.num_edges).index_copy(0, fields.edge[arcs], masks.arcs[arcs]),
    )
