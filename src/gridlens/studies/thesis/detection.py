"""The grids (tables 2 and 3), and how well the thesis's network finds their errors (section 3.2)."""

import numpy as np

from gridlens.grid.statistics import topology_statistics
from gridlens.grid.topology import find_areas
from gridlens.studies.thesis.bench import Bench
from gridlens.studies.thesis.grids import ORIGINALS, Part, stand_in
from gridlens.studies.thesis.result import Cell, Claim, Experiment, Table, curves, spread
from gridlens.train.loop import bus_logits
from gridlens.train.metrics import f1_score

_PUBLISHED_F1 = 0.66
_SHAPE = {"mean_degree": "Mean degree", "diameter": "Diameter", "mean_path": "Mean path"}


def run(bench: Bench) -> Experiment:
    plan, schedule = bench.plan, bench.schedule(0)
    validation, test = _scores(bench, "validation"), _scores(bench, "test")
    by_epoch = np.array([[row["validation_f1"] for row in history] for _, history in bench.trained]).T
    f1 = validation[-1]["mean"]
    return Experiment(
        "3.2",
        "Grids and detection",
        f"Eight generated grids have the sizes of the thesis's and are split as they are. Every snapshot has exact "
        f"voltages and angles at all buses, and one rerouted line. The network of table 4 is trained {plan.seeds} "
        f"times on {plan.training} snapshots, for {plan.epochs} epochs in batches of {schedule.batch_size}; the "
        "thesis trains for 1000 epochs in batches of 200.",
        [
            Claim(
                f"The network reaches a bus F1 of {_PUBLISHED_F1} on validation grids", f"{f1:.2f}", f1 >= _PUBLISHED_F1
            )
        ],
        [
            _grids(),
            Table(
                "Detection of wrongly connected buses",
                ["Grids", "Precision", "Recall", "F1", "F1, thesis"],
                [["Validation", *validation, _PUBLISHED_F1], ["Test", *test, None]],
            ),
        ],
        [
            curves(
                "Training",
                list(range(1, plan.epochs + 1)),
                {"Validation grids": list(map(spread, by_epoch))},
                "Epoch",
                "F1",
            )
        ],
    )


def _scores(bench: Bench, part: Part) -> list[dict[str, float]]:
    scores = []
    for network in bench.networks:
        logits, labels = bus_logits(network, bench.graphs(part))
        flagged = logits >= 0
        hits = np.sum(flagged & labels)
        scores.append([hits / max(flagged.sum(), 1), hits / labels.sum(), f1_score(flagged, labels)])
    return [spread(by_seed) for by_seed in np.transpose(scores)]


def _grids() -> Table:
    rows = []
    for original in ORIGINALS:
        ours = topology_statistics(find_areas(stand_in(original, 2022))[0])
        row: list[Cell] = [original.name, original.part, ours["buses"]]
        rows.append(row + [value for name in _SHAPE for value in (ours[name], getattr(original, name))])
    columns = [column for label in _SHAPE.values() for column in (label, f"{label}, thesis")]
    return Table("Tables 2 and 3: the grids", ["Stands in for", "Used for", "Buses", *columns], rows)
