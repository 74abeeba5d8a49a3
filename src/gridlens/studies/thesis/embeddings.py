"""Model visualisation (section 4.2 and appendix B), with a measure for each thing that the thesis judges by eye."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import numpy as np

from gridlens.detect.network import Network
from gridlens.explain.cloud import Cloud, cloud_of
from gridlens.explain.embeddings import PERPLEXITY, Method, installed_methods, likeness, view
from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Ints
from gridlens.grid.topology import find_areas
from gridlens.simulate.cases import simulate_case
from gridlens.studies.thesis.bench import SNAPSHOT, Bench
from gridlens.studies.thesis.grids import ORIGINALS, Original, stand_in
from gridlens.studies.thesis.result import Claim, Experiment, Figure, Table, spread
from gridlens.train.loop import bus_logits
from gridlens.train.metrics import f1_score
from gridlens.train.one_feature import blind_to_all_but
from gridlens.train.samples import bus_labels

_FEATURE = "v_magnitude_difference"
_LOW_PERPLEXITY = 10
_MINUTES_APART = 12 * 24 * 60 + 5 * 60


@dataclass(frozen=True, eq=False)
class _Scene:
    """One error under many loads. `side` parts the grid in two, as the thesis's clusters do."""

    cloud: Cloud
    labels: Flags
    side: Ints

    def pictures(self, network: Network, methods: Sequence[Method], perplexity: int = PERPLEXITY) -> list[Any]:
        states = self.cloud.states(network)
        return [view(states, self.cloud.node, self.labels, method, perplexity, seed=0) for method in methods]

    def figure(self, title: str, views: list[Any], colours: Sequence[str]) -> Figure:
        """With no views, it shows the grid."""
        buses, rows = self.cloud.grid.buses, self.cloud.area.bus[1:]
        cloud = self.cloud.describe(self.labels)
        cloud["xy"] = np.column_stack([buses.x_m, buses.y_m])[rows]
        cloud["colours"] = {name: cloud["colours"][name] for name in ("label", *colours)}
        return Figure(title, "embedding", {"cloud": cloud, "views": views, "colours": colours})

    def measures(self, network: Network) -> list[float]:
        """The likeness of errors and its chance, then the same for sides: in the layer itself, not in a picture."""
        states, node = self.cloud.states(network), self.cloud.node
        return [*likeness(states, node, self.labels, self.labels), *likeness(states, node, self.side)]


def run(bench: Bench) -> Experiment:
    plan, samples, errors = bench.plan, *((10, 3) if bench.plan.quick else (30, 12))
    # UMAP compiles for most of a minute on first use.
    methods = tuple(method for method in installed_methods() if method != "umap" or not plan.quick)
    smalls, acrosses = (_scenes(ORIGINALS[0], plan.seed, samples, errors, crossing) for crossing in (False, True))
    larges = _scenes(ORIGINALS[1], plan.seed, samples // 3, errors, False)
    small, across, large = smalls[0], acrosses[0], larges[0]
    untrained = [bench.untrained(seed) for seed in range(plan.seeds)]
    single, _ = bench.fit(blind_to_all_but(bench.untrained(0), _FEATURE), bench.schedule(0), "one feature")
    main, features = bench.networks[0], list(small.cloud.features)
    wanted: list[tuple[str, _Scene, Network, Sequence[Method], int, list[str]]] = [
        ("Figures 11 and 14: the trained network", small, main, methods, PERPLEXITY, ["bus", *features]),
        ("Figure 13: the untrained network", small, untrained[0], methods, PERPLEXITY, ["bus"]),
        ("Figure 15: a network with one feature", small, single, methods, PERPLEXITY, [_FEATURE]),
        ("Figure 16: few neighbours", small, main, methods[1:], _LOW_PERPLEXITY, ["bus"]),
        ("Figure 26: an error between the two sides", across, main, methods, PERPLEXITY, ["bus", _FEATURE]),
        ("Figures 28 and 29: a grid of 80 buses", large, main, methods[1:], PERPLEXITY, ["bus", _FEATURE]),
    ]
    figures = []
    for done, (title, scene, network, some, perplexity, colours) in enumerate(wanted, 1):
        figures.append(scene.figure(title, scene.pictures(network, some, perplexity), colours))
        bench.progress("Projecting embeddings", done, len(wanted))
    measures = {
        "Trained": _measures(smalls, bench.networks),
        "Untrained": _measures(smalls, untrained),
        "Trained, error between the sides": _measures(acrosses, bench.networks),
        "Trained, 80 buses": _measures(larges, bench.networks),
    }
    f1 = [f1_score(logits >= 0, y) for logits, y in (bus_logits(n, bench.graphs("validation")) for n in (main, single))]
    columns = ["Network", "Errors near errors", "By chance", "Same side near", "By chance"]
    return Experiment(
        "4.2",
        "Embeddings",
        f"The last layer's state for each bus of the 26-bus grid, in {samples} snapshots with the same error. Crosses "
        "are wrongly connected. The thesis judges clusters by eye; here a cluster counts where the ten points of other "
        "buses nearest to a point are of its kind. "
        f"The table is over {errors} errors, and the pictures are of the first error and the first seed."
        + ("" if "umap" in methods else " UMAP is left out, since the run is quick or its extra is not installed."),
        _claims(measures, figures[0].data["views"], figures[3].data["views"], smalls, f1),
        [Table("Neighbours in the last layer", columns, [[name, *row] for name, row in measures.items()])],
        [
            small.figure("Figures 10 and 12: the grid", [], ["bus", "v_magnitude"]),
            *figures[:4],
            across.figure("Figure 25: the grid with an error between its sides", [], ["bus"]),
            figures[4],
            large.figure("Figure 27: the grid of 80 buses", [], ["bus"]),
            figures[5],
        ],
    )


def _scenes(original: Original, seed: int, samples: int, errors: int, crossing: bool) -> list[_Scene]:
    """The first errors drawn that do, or do not, join the two sides."""
    grid, scenes = stand_in(original, 2022), []
    side_of_bus = _sides(find_areas(grid)[0])
    scenario = replace(SNAPSHOT, year=2022, steps=samples, step_minutes=_MINUTES_APART)
    cases = (simulate_case(np.random.default_rng([seed, original.buses, n]), scenario, grid) for n in count())
    wanted = (c for c in cases if c.errors and (np.ptp(side_of_bus[list(c.errors[0].buses)]) > 0) == crossing)
    for case in islice(wanted, errors):
        (area,) = find_areas(case.model)
        cloud = cloud_of(case.model, area, case.readings, "thesis", samples)
        scenes.append(_Scene(cloud, bus_labels(area, case.errors)[cloud.node], side_of_bus[area.bus[cloud.node]]))
    return scenes


def _measures(scenes: Sequence[_Scene], networks: Sequence[Network]) -> list[dict[str, float]]:
    by_seed = [np.mean([scene.measures(network) for scene in scenes], axis=0) for network in networks]
    return [spread(values) for values in np.transpose(by_seed)]


def _sides(area: Area) -> Ints:
    """By bus: whether it is behind the line that comes nearest to halving the grid."""
    halving = np.argmin(np.abs(area.below.sum(axis=1) - area.size / 2))
    return area.below[halving][area.node_of_bus].astype(int)


def _claims(
    measures: dict[str, list[dict[str, float]]], usual: list[Any], few: list[Any], scenes: list[_Scene], f1: list[float]
) -> list[Claim]:
    trained, untrained, across, large = ([cell["mean"] for cell in row] for row in measures.values())

    def clusters(claim: str, shares: list[float], expected: bool = True) -> Claim:
        found, chance = shares
        # A cluster closes at least a quarter of the gap between chance and all neighbours being alike.
        holds = found - chance >= (1 - chance) / 4
        return Claim(claim, f"{found:.2f} of neighbours, {chance:.2f} by chance", holds == expected)

    pca, tsne = (picture["error_likeness"] for picture in usual[:2])
    size = np.abs(np.concatenate([scene.cloud.features[_FEATURE] for scene in scenes]))
    labels = np.concatenate([scene.labels for scene in scenes])
    wrong, sound = size[labels].mean(), size[~labels].mean()
    many, more = usual[1]["fragments"], few[0]["fragments"]
    return [
        clusters("Wrongly connected buses form a cluster", trained[:2]),
        clusters("In an untrained network they do not", untrained[:2], expected=False),
        clusters("Buses cluster by their side of the grid", trained[2:]),
        clusters("They do so in an untrained network too", untrained[2:]),
        Claim("t-SNE shows that cluster clearly better than PCA", f"{tsne:.2f} against {pca:.2f}", tsne > pca + 0.1),
        Claim("The voltage difference is larger at wrong buses", f"{wrong:.2f} against {sound:.2f}", wrong > sound),
        Claim("One feature does about as well as four", f"F1 {f1[1]:.2f} against {f1[0]:.2f}", f1[1] >= f1[0] - 0.05),
        Claim("A perplexity of 10 fragments the picture", f"{more} islands against {many}", more > many),
        clusters("The errors' cluster forms for an error between the sides", across[:2]),
        clusters("It forms in a grid of 80 buses", large[:2]),
    ]
