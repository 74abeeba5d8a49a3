"""The five kinds of variable interaction network, fitted on healthy data."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from gridlens.community.vin.graph import Edge, decycled
from gridlens.community.vin.layout import Component, comprehensive, layered, with_previous
from gridlens.community.vin.learners import Learner
from gridlens.community.vin.mechanism import Mechanism, fit_mechanism
from gridlens.errors import InputError, Problem
from gridlens.progress import Progress, silent

if TYPE_CHECKING:
    import networkx as nx

Kind = Literal["stm", "ccn", "can", "ksn", "ksn_mx"]
Models = Learner | Sequence[Learner]


@dataclass(frozen=True, eq=False)
class Network:
    """One mechanism per modelled variable. An edge runs from an input to the variable that it helps to predict."""

    mechanisms: tuple[Mechanism, ...]

    def __post_init__(self) -> None:
        if not self.mechanisms:
            remedy = "Give two or more related variables, or loosen the thresholds"
            raise InputError(Problem("the network", "it has no edge", remedy))

    @cached_property
    def targets(self) -> tuple[str, ...]:
        return tuple(m.component.target for m in self.mechanisms)

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for edge in self.edges for name in edge))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns that live data needs: the nodes, and what the models use as context."""
        return tuple(dict.fromkeys(name for m in self.mechanisms for name in m.component.variables))

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        """Every edge that is watched, however weak, in the order of all per-edge arrays."""
        return tuple((source, m.component.target) for m in self.mechanisms for source in m.component.inputs)

    def mechanism(self, target: str) -> Mechanism:
        if target not in self.targets:
            raise InputError(Problem("target", f"{target!r} has no model", f"Choose from {', '.join(self.targets)}"))
        return self.mechanisms[self.targets.index(target)]

    def impacts(self, min_impact: float = -np.inf) -> dict[Edge, float]:
        """How much shuffling each edge's source raises its target's NMSE on the training data."""
        values = np.concatenate([m.rise[0] / m.variance for m in self.mechanisms]).tolist()
        return {edge: value for edge, value in zip(self.edges, values, strict=True) if value >= min_impact}

    def scores(self) -> pd.DataFrame:
        """Held-out NMSE, by target and candidate model."""
        return pd.DataFrame([dict(m.scores) for m in self.mechanisms], index=list(self.targets))

    def pruned(
        self, keep: Callable[[str, str], bool], *, refit: pd.DataFrame | None = None, models: Models = "forest"
    ) -> "Network":
        """Only the edges (source, target) that knowledge allows.

        A model goes on using a removed input, as context. Given `refit`, the models that lose an input are fitted
        again without it, as `models`, which removes its influence too.
        """
        mechanisms: list[Mechanism] = []
        for mechanism in self.mechanisms:
            component = mechanism.component
            kept = np.array([keep(source, component.target) for source in component.inputs])
            inputs = tuple(name for name, stays in zip(component.inputs, kept, strict=True) if stays)
            smaller = component.without(set(component.inputs) - set(inputs))
            if refit is not None and smaller and not kept.all():
                mechanisms += fit_components(refit, [smaller], models=models).mechanisms
            elif inputs:
                component = replace(component, inputs=inputs)
                mechanisms.append(replace(mechanism, component=component, rise=mechanism.rise[:, kept]))
        return Network(tuple(mechanisms))

    def thresholded(self, *, max_nmse: float = np.inf, min_impact: float = -np.inf) -> "Network":
        """Without the models that predict worse than `max_nmse` and the edges weaker than `min_impact`."""
        good = {m.component.target for m in self.mechanisms if m.nmse <= max_nmse}
        strong = self.impacts(min_impact)
        return self.pruned(lambda source, target: target in good and (source, target) in strong)

    def acyclic(self) -> "Network":
        """Without the weakest link of each shortest cycle."""
        kept = decycled(self.impacts())
        return self.pruned(lambda source, target: (source, target) in kept)

    def accepted(self, rows: pd.DataFrame, targets: Collection[str], *, seed: int = 0) -> "Network":
        """Take the behaviour of `targets` in these rows as the new normal. Nothing already learned is dropped."""
        changed = {
            m.component.target: m.corrected(with_previous(rows, m.component.variables), seed=seed)
            for m in map(self.mechanism, targets)
        }
        return Network(tuple(changed.get(m.component.target, m) for m in self.mechanisms))

    def to_networkx(self, min_impact: float = 0.0) -> "nx.DiGraph":
        """Edges carry `weight`; modelled nodes carry `model` and `nmse`."""
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_nodes_from((m.component.target, {"model": m.learner, "nmse": m.nmse}) for m in self.mechanisms)
        graph.add_weighted_edges_from((*edge, weight) for edge, weight in self.impacts(min_impact).items())
        return graph

    def to_graphml(self, min_impact: float = 0.0) -> str:
        """`to_networkx` as GraphML, for Gephi, yEd or Cytoscape."""
        import networkx as nx

        return "\n".join(nx.generate_graphml(self.to_networkx(min_impact))) + "\n"


def fit_components(
    data: pd.DataFrame,
    components: Sequence[Component],
    *,
    models: Models = "forest",
    rivals: Mapping[str, Models] | None = None,
    folds: int = 0,
    seed: int = 0,
    progress: Progress = silent,
) -> Network:
    """Fit a layout of your own. Each component gets the best of `models` and of its entry in `rivals`.

    `folds=0` skips cross-validation. A forest is then judged out of bag, which is fair unless neighbouring rows are
    near copies; any other model is judged on its own training rows.
    """
    rivals = rivals or {}
    if unknown := sorted(set(rivals) - {component.target for component in components}):
        raise InputError(Problem("rivals", f"{unknown[0]!r} has no model", "Name a variable that is modelled"))
    if folds < 0 or folds == 1:
        raise InputError(Problem("folds", f"{folds} is not possible", "Use 0, or 2 and more"))
    mechanisms = []
    for component in components:
        table = with_previous(data, component.variables)
        candidates = [*_listed(models), *_listed(rivals.get(component.target, ()))]
        if not candidates:
            raise InputError(Problem("models", f"there is no model for {component.target!r}", "Name one or more"))
        mechanisms.append(fit_mechanism(component, table, candidates, folds=folds, seed=seed))
        progress("Fitting the network", len(mechanisms), len(components))
    return Network(tuple(mechanisms))


def fit_network(
    data: pd.DataFrame,
    kind: Kind = "ksn",
    *,
    layers: Sequence[Sequence[str]] = (),
    target: str | None = None,
    states: Collection[str] = (),
    models: Models | None = None,
    rivals: Mapping[str, Models] | None = None,
    max_nmse: float = np.inf,
    min_impact: float = -np.inf,
    folds: int = 10,
    seed: int = 0,
    progress: Progress = silent,
) -> Network:
    """Fit one of the paper's networks on evenly spaced rows.

    "stm" models `target` alone, "ccn" every variable from all others, and "can" is that without cycles. "ksn" models
    each of `layers` from the earlier ones, and "ksn_mx" also picks among linear, forest and symbolic models for each
    variable. `states` are variables that accumulate, like a level. `rivals` adds candidates for single targets, such
    as a `Physical` model.

    References
    ----------
    Zenisek, Bachinger, Pitzer, Wagner and Affenzeller, "Utilizing Interpretable Machine Learning to detect Dynamics
    in Energy Communities".
    """
    variables = [name for layer in layers for name in layer] or list(data.select_dtypes(["number", "bool"]))
    if not all(isinstance(name, str) for name in variables) or len(set(variables)) < len(variables):
        raise InputError(Problem("the data", "variable names repeat, or are not text", "Give each its own name"))
    if kind in ("ksn", "ksn_mx") and len(layers) > 1:
        components = layered(layers, states=states)
    elif kind in ("ccn", "can") or (kind == "stm" and target in variables):
        components = [c for c in comprehensive(variables, states=states) if kind != "stm" or c.target == target]
    else:
        remedy = "Use ccn or can; stm with a `target`; or ksn or ksn_mx with two or more `layers`"
        raise InputError(Problem("kind", f"cannot build {kind!r} from these arguments", remedy))
    if models is None:
        models = ("linear", "forest", "symbolic") if kind == "ksn_mx" else "forest"
    network = fit_components(data, components, models=models, rivals=rivals, folds=folds, seed=seed, progress=progress)
    network = network.thresholded(max_nmse=max_nmse, min_impact=min_impact)
    return network.acyclic() if kind == "can" else network


def _listed(models: Models) -> list[Learner]:
    return list(models) if isinstance(models, list | tuple) else [models]  # type: ignore[list-item]
