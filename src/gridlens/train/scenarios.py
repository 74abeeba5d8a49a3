"""The conditions that the network is trained and judged on."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from gridlens.simulate.cases import Scenario
from gridlens.simulate.meters import PERFECT, Metering


def random_scenario(rng: Generator) -> Scenario:
    """Any condition: from one exact snapshot to a week of coarse meters at half of the customers."""
    errors = rng.choice(4, p=[0.2, 0.45, 0.22, 0.13])
    reroutes = int(rng.binomial(errors, 0.82))
    scenario = replace(_any_grid(rng), reroutes=reroutes, wrong_impedances=errors - reroutes)
    if rng.random() < 0.3:
        noise_volt = rng.choice([0.0, _log_uniform(rng, 1e-4, 0.1)])
        scatter = rng.choice([0.0, 0.0, rng.uniform(0.01, 0.12)])
        metering = replace(PERFECT, noise_volt=noise_volt, every_bus=rng.random() < 0.85)
        return replace(scenario, steps=1, scatter=scatter, signal_sd=(5.0, np.inf), metering=metering)
    metering = Metering(
        noise_volt=_log_uniform(rng, 0.06, 0.5),
        gain_error=rng.uniform(0, 0.003),
        step_volt=rng.choice([0.01, 0.1, 1.0], p=[0.2, 0.7, 0.1]),
        power_error=rng.uniform(0.002, 0.015),
        missing_share=rng.choice([0.0, 0.01, 0.04]),
        customer_share=1.0 if rng.random() < 0.82 else rng.uniform(0.5, 1),
        busbar=rng.random() < 0.5,
        reactive=rng.random() < 0.88,
    )
    return replace(
        scenario,
        steps=int(rng.choice([48, 96, 168, 336, 672], p=[0.1, 0.3, 0.3, 0.2, 0.1])),
        step_minutes=int(rng.choice([15, 30, 60])),
        scatter=rng.uniform(0.03, 0.15),
        signal_sd=[(6.0, 20.0), (15.0, np.inf), (0.0, np.inf)][rng.choice(3, p=[0.3, 0.6, 0.1])],
        metering=metering,
    )


def snapshot_scenario(rng: Generator) -> Scenario:
    """The thesis's setting: one exact snapshot with angles at every bus, and one rerouted line."""
    return replace(_any_grid(rng), steps=1, scatter=0.0, signal_sd=(0.0, np.inf), metering=PERFECT)


def week_scenario(rng: Generator) -> Scenario:
    """A week of ordinary meters at every customer, with up to three errors that show clearly."""
    errors = int(rng.integers(4))
    reroutes = int(rng.binomial(errors, 0.82))
    metering = Metering(busbar=rng.random() < 0.5)
    scenario = replace(_any_grid(rng), signal_sd=(20.0, np.inf), metering=metering)
    return replace(scenario, reroutes=reroutes, wrong_impedances=errors - reroutes)


def faint_scenario(rng: Generator) -> Scenario:
    """A week of ordinary meters, with no error or with one rerouted line that barely shows."""
    return replace(week_scenario(rng), reroutes=int(rng.random() < 0.75), wrong_impedances=0, signal_sd=(6.0, 12.0))


SETTINGS = {"snapshot": snapshot_scenario, "week": week_scenario, "faint": faint_scenario, "mixed": random_scenario}


def _any_grid(rng: Generator) -> Scenario:
    return Scenario(
        buses=round(_log_uniform(rng, 20, 300) if rng.random() < 0.95 else rng.uniform(300, 600)),
        year=int(rng.choice([2022, 2030, 2040])),
        odd_lines=int(rng.integers(5)),
        load_scale=_log_uniform(rng, 0.3, 1.5),
        rough_coordinates=True,
    )


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
