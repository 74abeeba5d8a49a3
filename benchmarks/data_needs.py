"""F1 of `check` against the meters' noise, the share of customers with a meter, and the days of data.

python benchmarks/data_needs.py [CASES]

Every cell has the same grids and errors, and only the readings are made worse. An error is planted if a week of
ordinary meters at every customer would show it by 15 standard deviations. Errors in a refused area count as missed.
"""

import sys
from dataclasses import fields, replace
from itertools import product

import numpy as np

from gridlens.detect.model import load_model
from gridlens.simulate.cases import simulate_case
from gridlens.simulate.scenario import Metering, Scenario
from gridlens.train.surveys import mark

NOISES_VOLT, SHARES, DAYS = (0.1, 0.23, 0.5), (1.0, 0.75, 0.5), (1, 7, 28)
ORDINARY_VOLT, STEPS_IN_A_DAY = 0.23, 96


def best_case(seed):
    rng = np.random.default_rng([seed, 5])
    least_sd = 15 * ORDINARY_VOLT / NOISES_VOLT[0] * np.sqrt(DAYS[-1] / 7)
    scenario = Scenario(
        buses=int(rng.integers(40, 110)),
        steps=DAYS[-1] * STEPS_IN_A_DAY,
        reroutes=[2, 1, 2, 0][seed % 4],
        wrong_impedances=int(seed % 4 == 1),
        signal_sd=(least_sd, np.inf),
        rough_coordinates=True,
        metering=Metering(noise_volt=NOISES_VOLT[0], feed=True),
    )
    return simulate_case(rng, scenario)


def worsened(case, seed, noise_volt, share, days):
    rng, readings, steps = np.random.default_rng(seed), case.readings, days * STEPS_IN_A_DAY
    rank = rng.permutation(len(readings.bus)) / len(readings.bus)
    kept = (rank < share) | ~np.isin(readings.bus, case.model.customers.bus)
    cut = {f.name: value[kept, :steps] for f in fields(readings) if np.ndim(value := getattr(readings, f.name)) == 2}
    cut["v_volt"] = cut["v_volt"] + np.sqrt(noise_volt**2 - NOISES_VOLT[0] ** 2) * rng.normal(size=cut["v_volt"].shape)
    rows = {"time": readings.time[:steps], "bus": readings.bus[kept], "phase": readings.phase[kept]}
    return replace(case, readings=replace(readings, **cut, **rows))


def main(count):
    cases, model = [best_case(seed) for seed in range(count)], load_model()
    print(f"{sum(len(case.errors) for case in cases)} errors. Each cell: F1 (false findings).\n")
    print("| Noise | Metered |", " | ".join(f"{days} days" for days in DAYS), "|")
    for noise_volt, share in product(NOISES_VOLT, SHARES):
        cells = []
        for days in DAYS:
            marks = [mark(worsened(case, seed, noise_volt, share, days), model) for seed, case in enumerate(cases)]
            right = [bool(error) for case in marks for finding, error in case.findings if finding.probability >= 0.5]
            f1 = 2 * sum(right) / (len(right) + sum(len(case.errors) for case in marks))
            cells.append(f"{f1:.2f} ({len(right) - sum(right)})")
        print(f"| {noise_volt} V | {share:.0%} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 24)
