"""The explanation loss (section 4.5): as written, in a form that works, and what it costs."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from gridlens.studies.thesis.bench import Bench
from gridlens.studies.thesis.explainability import (
    fine_tuned,
    measures,
    smallest,
    step_seconds,
    table,
    with_meters_missing,
)
from gridlens.studies.thesis.result import Claim, Experiment, Table, curves, spread
from gridlens.train.explanation_loss import ExplanationLoss, ExplanationTerms

TUNED = ExplanationTerms(alpha=0.02, plus_weight=0.9)

_ALPHAS = (-1.0, -0.5, 0.0, 0.5, 1.0)
_PLUS_WEIGHTS = (0.0, 0.5, 1.0)
_MISSING_SHARE = 0.1
_PUBLISHED_SCORE = 0.65


def run(bench: Bench) -> list[Experiment]:
    return [_as_written(bench), smooth_form(bench)]


def _as_written(bench: Bench) -> Experiment:
    training, test = smallest(bench, 16), bench.graphs("test")[:40]

    def after(alpha: float, plus_weight: float) -> dict[str, dict[str, float]]:
        terms = ExplanationTerms(alpha, plus_weight, form="indicator")
        by_seed = [measures(network, test, 8) for network in fine_tuned(bench, terms, 1, training, rate=0.0005)]
        return {name: spread([seed[name] for seed in by_seed]) for name in by_seed[0]}

    results = {f"w+ = {weight:g}": [after(alpha, weight) for alpha in _ALPHAS] for weight in _PLUS_WEIGHTS}
    f1, score = ({k: [one[name] for one in row] for k, row in results.items()} for name in ("F1", "Characterization"))
    f1_range, score_range = (np.ptp([cell["mean"] for row in by.values() for cell in row]) for by in (f1, score))
    learned = [_learned(bench, seed) for seed in range(bench.plan.seeds)]
    alpha, plus_weight = (spread([seed[name] for seed in learned])["mean"] for name in ("alpha", "plus_weight"))
    return Experiment(
        "4.5",
        "The explanation loss as written",
        "Equation 26 counts changed answers, so its gradient for the network is zero. To show that, each network "
        f"is trained on for one pass over {len(training)} snapshots under every weighting. The learnable weights start "
        "where the thesis's do. One less the characterization is never negative, so descent can only lower alpha.",
        [
            Claim("No weighting clearly changes F1", f"it varies by {f1_range:.3f}", bool(f1_range < 0.01)),
            Claim(
                f"Alpha = 1 raises the characterization from 0.18 to {_PUBLISHED_SCORE}",
                f"it varies by {score_range:.3f} over all weightings",
                bool(score_range > 0.1),
            ),
            Claim("The learnable alpha goes to 1", f"{alpha:.2f}", alpha > 0.9),
            Claim("The learnable w+ goes to 1", f"{plus_weight:.2f}", plus_weight > 0.9),
        ],
        figures=[
            curves("Figure 23: F1", _ALPHAS, f1, "Alpha", "F1", "The three curves coincide." * bool(f1_range == 0)),
            curves("Figure 24: characterization", _ALPHAS, score, "Alpha", "Characterization"),
        ],
    )


def _learned(bench: Bench, seed: int) -> dict[str, float]:
    """Small batches of small grids give the weights enough steps to reach a bound."""
    small = smallest(bench, 30 if bench.plan.quick else 130)
    loss = ExplanationLoss(ExplanationTerms(learnable=True, form="indicator"))
    schedule = replace(bench.schedule(seed), epochs=3, batch_size=1)
    bench.fit(deepcopy(bench.networks[seed]), schedule, "learnable", loss=loss, training=small, validation=small[:8])
    return loss.weights()


def smooth_form(bench: Bench) -> Experiment:
    """Its first two claims and tables are those by which the loss is judged."""
    epochs, training, test = 1 if bench.plan.quick else 6, bench.graphs("training"), bench.graphs("test")
    networks = {
        "Trained": bench.networks,
        "Fine-tuned without the loss": fine_tuned(bench, None, epochs, training),
        "Fine-tuned with it": fine_tuned(bench, TUNED, epochs, training),
    }
    gappy, validation = with_meters_missing(test, _MISSING_SHARE), bench.graphs("validation")[:240]
    on_test = {
        name: [measures(one, test) | {"F1, meters missing": measures(one, gappy, 0)["F1"]} for one in by_seed]
        for name, by_seed in networks.items()
    }
    on_validation = {name: [measures(one, validation) for one in by_seed] for name, by_seed in networks.items()}
    by_size = {len(graph.x): graph for graph in training}
    costs = {size: step_seconds(bench.networks[0], [by_size[size]] * 4, TUNED) for size in sorted(by_size)}
    ratios = [loss / plain for plain, loss in costs.values()]
    return Experiment(
        "4.5",
        "The explanation loss, made differentiable",
        f"The two fidelities become cross-entropies, and each trained network is fine-tuned for {epochs} epochs with "
        f"alpha = {TUNED.alpha} and w+ = {TUNED.plus_weight}. Characterization is Saliency's on all buses, with equal "
        "weights. For a healthy bus it is high only if masking makes the bus look faulty, so the last column zeroes "
        f"the features of {_MISSING_SHARE:.0%} of the buses, as missing meters would.",
        [
            _gain("test", on_test),
            _gain("validation", on_validation),
            Claim(
                "It costs 10 times plain training, and more on larger grids",
                f"{min(ratios):.1f} to {max(ratios):.1f} times, from {min(costs)} to {max(costs)} buses",
                max(ratios) > 5,
            ),
        ],
        [
            table("On the test grids", on_test),
            table("On the validation grids", on_validation),
            Table(
                "CPU time of one step on four snapshots",
                ["Buses", "Plain, ms", "With the loss, ms", "Ratio", "Ratio, thesis"],
                [[size, 1000 * plain, 1000 * loss, loss / plain, 10] for size, (plain, loss) in costs.items()],
            ),
        ],
    )


def _gain(part: str, rows: dict[str, list[dict[str, float]]]) -> Claim:
    before, _, after = ({key: np.mean([seed[key] for seed in seeds]) for key in seeds[0]} for seeds in rows.values())
    return Claim(
        f"An explanation loss can raise the characterization to {_PUBLISHED_SCORE} and keep F1 ({part} grids)",
        ", ".join(f"{key} {before[key]:.3f} to {after[key]:.3f}" for key in ("Characterization", "F1")),
        bool(after["Characterization"] > _PUBLISHED_SCORE and after["F1"] >= before["F1"] - 0.01),
    )
