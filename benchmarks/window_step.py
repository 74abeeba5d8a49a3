"""One step of the sliding window beside scikit-learn's `permutation_importance`, on the same forests and window.

python benchmarks/window_step.py

The network is the paper's KSN of random forests for three homes. Both sides use 5 repeats and one core; times are
CPU seconds. Exits with 1 if a step is not 200 times as fast, or if the two differ by more than permutation noise.
"""

import sys
import time

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from threadpoolctl import threadpool_limits

from gridlens.community.config import read_config
from gridlens.community.vin import fit_network
from gridlens.community.vin.window import SlidingWindow
from gridlens.simulate.community import random_community

LEAST_RATIO, MOST_NOISE_RATIO = 200, 1.5
WINDOW, REPEATS, SINGLE_STEPS, COMPARED_WINDOWS = 100, 5, 100, 3
FOREST = RandomForestRegressor(n_estimators=50, max_features=0.5, max_samples=0.3, random_state=0)


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def reference(forests, rows, seed):
    """The rise of the mean squared error, by edge and repeat."""
    results = [
        permutation_importance(
            forest,
            rows[list(component.inputs)].to_numpy(),
            rows[component.target].to_numpy(),
            scoring=lambda model, x, y: -np.mean((y - model.predict(x)) ** 2),
            n_repeats=REPEATS,
            random_state=seed,
        ).importances
        for component, forest in forests
    ]
    return np.vstack(results)


def main():
    community = random_community(seed=0)
    history, live = community.telemetry("2023-01-01", 365), community.telemetry("2024-04-01", 30)
    network = fit_network(history, layers=read_config(community.config()).variable_layers(), models=FOREST, folds=0)
    components = [mechanism.component for mechanism in network.mechanisms]
    forests = [(c, clone(FOREST).fit(history[list(c.inputs)].to_numpy(), history[c.target])) for c in components]

    def window(seed=0):
        return SlidingWindow(network.mechanisms, size=WINDOW, repeats=REPEATS, seed=seed)

    _, batch_s = timed(lambda: window().update(live))
    stream = window()
    stream.update(live[:WINDOW])
    arrivals = [live[row : row + 1] for row in range(WINDOW, WINDOW + SINGLE_STEPS)]
    _, singles_s = timed(lambda: [stream.update(row) for row in arrivals])

    ours_off, own_off, reference_s = [], [], []
    for seed, start in enumerate(np.linspace(0, len(live) - WINDOW, COMPARED_WINDOWS).astype(int)):
        rows = live[start : start + WINDOW]
        (one, seconds), (other, _) = (timed(lambda: reference(forests, rows, 2 * seed + k)) for k in (0, 1))  # noqa: B023
        # Each edge in its own standard errors; otherwise the few strongest would decide the comparison.
        error = np.hstack([one, other]).std(axis=1, ddof=1) * np.sqrt(2 / REPEATS) + 1e-9
        ours_off.append((window(seed).update(rows).rise[-1] - one.mean(axis=1)) / error)
        own_off.append((other - one).mean(axis=1) / error)
        reference_s.append(seconds)

    theirs_s, steps_s = min(reference_s), {"a recording": batch_s / len(live), "row by row": singles_s / SINGLE_STEPS}
    ours_rms, own_rms = (np.sqrt(np.mean(np.square(off))) for off in (ours_off, own_off))
    print(f"{len(components)} forests, {len(network.edges)} edges; scikit-learn takes {theirs_s:.2f} s a step")
    for mode, step_s in steps_s.items():
        print(f"{mode}: {1000 * step_s:.2f} ms a step, {theirs_s / step_s:.0f} times as fast")
    print(f"RMS difference from scikit-learn, in standard errors: {ours_rms:.2f}; between its own seeds: {own_rms:.2f}")
    return theirs_s / max(steps_s.values()) < LEAST_RATIO or ours_rms > MOST_NOISE_RATIO * own_rms


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(int(main()))
