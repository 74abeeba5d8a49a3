"""The conditions that the network is trained and judged on."""

from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.random import Generator

from gridlens.simulate.scenario import PERFECT, MeterFault, Metering, Scenario


def random_scenario(rng: Generator) -> Scenario:
    """Any condition: from one exact snapshot to weeks of coarse meters at half of the customers, on any phases."""
    errors = rng.choice(4, p=[0.2, 0.45, 0.22, 0.13])
    reroutes = int(rng.binomial(errors, 0.82))
    scenario = replace(_any_grid(rng), reroutes=reroutes, wrong_impedances=errors - reroutes)
    if rng.random() < 0.3:
        noise_volt = rng.choice([0.0, _log_uniform(rng, 1e-4, 0.1)])
        scatter = rng.choice([0.0, 0.0, rng.uniform(0.01, 0.12)])
        metering = replace(PERFECT, noise_volt=noise_volt, every_bus=rng.random() < 0.85)
        return replace(scenario, steps=1, scatter=scatter, signal_sd=(5.0, np.inf), metering=metering)
    partial = rng.random() < 0.06
    metering = Metering(
        noise_volt=_log_uniform(rng, 0.06, 0.5),
        gain_error=rng.uniform(0, 0.003),
        step_volt=rng.choice([0.01, 0.1, 1.0], p=[0.2, 0.7, 0.1]),
        power_error=rng.uniform(0.002, 0.015),
        missing_share=rng.choice([0.0, 0.01, 0.04]),
        customer_share=1.0 if rng.random() < 0.78 else rng.uniform(0.4, 0.9),
        busbar=rng.random() < 0.55,
        reactive=rng.random() < 0.85,
        feed=rng.random() < 0.7,
        power_only_share=partial * rng.uniform(0, 0.4),
        voltage_only_share=partial * rng.uniform(0, 0.2),
    )
    scenario = replace(scenario, metering=metering, closed_rings=int(rng.random() < 0.06))
    if rng.random() < 0.15:
        scenario = _unbalanced(rng, scenario)
    elif rng.random() < 0.08 and scenario.buses < 150:
        scenario = replace(scenario, transformers=2, reroutes=2 * reroutes, wrong_impedances=2 * (errors - reroutes))
    return replace(
        scenario,
        steps=int(rng.choice([48, 96, 168, 336, 672], p=[0.1, 0.3, 0.3, 0.2, 0.1])),
        step_minutes=int(rng.choice([15, 30, 60])),
        scatter=rng.uniform(0.03, 0.15),
        signal_sd=[(6.0, 20.0), (15.0, np.inf), (0.0, np.inf)][rng.choice(3, p=[0.3, 0.6, 0.1])],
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


def sparse_scenario(rng: Generator) -> Scenario:
    """Meters at half of the customers, and in two cases of three the power that the transformer delivers."""
    feed = rng.random() < 2 / 3
    metering = Metering(customer_share=0.5, busbar=feed, feed=feed)
    return replace(_sound(rng), reroutes=_count(rng, 1), signal_sd=(60.0, np.inf), metering=metering)


def phases_scenario(rng: Generator) -> Scenario:
    """Single-phase customers, some with no recorded phase; a rerouted line and wrong phases, or neither."""
    scenario, faulty = _unbalanced(rng, _sound(rng)), _count(rng, 1)
    scenario = replace(scenario, unrecorded_phase_share=rng.choice([0.0, 0.2]))
    return replace(scenario, reroutes=faulty, wrong_phases=faulty * (1 + scenario.buses // 30))


def partial_scenario(rng: Generator) -> Scenario:
    """No reactive power; meters with only power or only voltage; or voltage every 10 minutes and power every 15."""
    metering = [
        Metering(reactive=False),
        Metering(power_only_share=0.3),
        Metering(voltage_only_share=0.2),
        Metering(voltage_minutes=10),
    ][rng.integers(4)]
    return replace(_sound(rng), reroutes=_count(rng, 2), metering=metering)


def rings_scenario(rng: Generator) -> Scenario:
    """One or two closed rings, and line errors on them or elsewhere."""
    reroutes = rng.binomial(errors := _count(rng, 2), 0.7)
    return replace(
        _sound(rng), closed_rings=int(rng.integers(1, 3)), reroutes=reroutes, wrong_impedances=errors - reroutes
    )


def town_scenario(rng: Generator) -> Scenario:
    """Three to five areas, with moved open points, reroutes, and a branch or a customer under the wrong transformer."""
    scenario = replace(_sound(rng), transformers=int(rng.integers(3, 6)), buses=round(_log_uniform(rng, 40, 120)))
    if not _count(rng, 1):
        return scenario
    loads = int(rng.random() < 0.3)
    return replace(scenario, reroutes=2, moved_open_points=2, misplaced_branches=1 - loads, misplaced_loads=loads)


def meters_scenario(rng: Generator) -> Scenario:
    """Up to two faulty meters."""
    return replace(_sound(rng), meter_faults=tuple(rng.choice(get_args(MeterFault), _count(rng, 2)).tolist()))


def records_scenario(rng: Generator) -> Scenario:
    """Up to two of: a wrong tap, a live bus that is dead in the model, an unmetered load, a misplaced customer."""
    taps, buses, unmetered, misplaced = (rng.permutation(4) < _count(rng, 2)).astype(int).tolist()
    scenario = replace(_sound(rng), metering=Metering(medium_voltage=True, feed=rng.random() < 0.5))
    return replace(
        scenario, wrong_taps=taps, energised_buses=buses, unmetered_loads=unmetered, misplaced_loads=misplaced
    )


def change_scenario(rng: Generator) -> Scenario:
    """A line is rerouted or an open point moved during the week, or nothing happens."""
    reroutes = rng.binomial(errors := _count(rng, 1), 0.5)
    return replace(_sound(rng), reroutes=reroutes, moved_open_points=errors - reroutes, change_at=rng.uniform(0.3, 0.7))


LINE_SETTINGS = {
    "snapshot": snapshot_scenario,
    "week": week_scenario,
    "faint": faint_scenario,
    "mixed": random_scenario,
}
"""One area with errors in its lines, on which the network and physics are compared."""
SURVEY_SETTINGS = {
    "sparse": sparse_scenario,
    "phases": phases_scenario,
    "partial": partial_scenario,
    "rings": rings_scenario,
    "town": town_scenario,
    "meters": meters_scenario,
    "records": records_scenario,
    "change": change_scenario,
}
"""Conditions on which the whole of `check` is scored."""


def _sound(rng: Generator) -> Scenario:
    """A week of ordinary meters with no error yet. Those that are added will show clearly."""
    scenario = replace(_any_grid(rng), buses=round(_log_uniform(rng, 40, 200)), reroutes=0, signal_sd=(30.0, np.inf))
    return replace(scenario, metering=Metering(busbar=rng.random() < 0.5))


def _count(rng: Generator, most: int) -> int:
    """Of errors. A quarter of the cases have none."""
    return int(rng.integers(1, most + 1)) if rng.random() < 0.75 else 0


def _unbalanced(rng: Generator, scenario: Scenario) -> Scenario:
    share = rng.choice([1.0, rng.uniform(0.3, 0.9), 0.0], p=[0.55, 0.3, 0.15])
    metering = replace(scenario.metering, per_phase=share == 0 or rng.random() < 0.5)
    return replace(scenario, single_phase_share=share, zero_ratio=rng.uniform(2.5, 5), metering=metering)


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
