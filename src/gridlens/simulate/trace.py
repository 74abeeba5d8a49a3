"""How strongly an error shows in the voltage readings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridlens.grid.area import Area
from gridlens.grid.model import Floats
from gridlens.simulate.demand import Sites
from gridlens.simulate.scenario import Scenario


class Trace:
    """Compares linearised drops on a sample of the instants, less what an area or a meter has in common."""

    def __init__(self, sites: Sites, scenario: Scenario, rated_volt: float) -> None:
        self._stride = max(1, sites.kva.shape[2] // 48) | 1
        self._sites, metering = self._sampled(sites), scenario.metering
        noise_volt = max(np.hypot(metering.noise_volt, metering.step_volt / np.sqrt(12)), 1e-6 * rated_volt)
        steps = scenario.steps * (1 - (scenario.change_at or 0))
        self._per_volt = np.sqrt(steps / self._sites.kva.shape[2]) / noise_volt

    def signal_sd(self, before: Sequence[Area], after: Sequence[Area], changed: Sites | None = None) -> float:
        """Of other wiring, of `changed` sites, or both; in standard deviations of the noise."""
        sites, square = self._sites, 0.0
        difference = _drop_volt(after, self._sampled(changed) if changed else sites) - _drop_volt(before, sites)
        for area in before:
            trace = difference[sites.reads_voltage & (area.node_of_bus[sites.bus] >= 0)]
            trace -= trace.mean(axis=0) if len(trace) else 0
            if trace.shape[1] > 1:
                trace -= trace.mean(axis=1, keepdims=True)
            square += np.vdot(trace, trace)
        return float(np.sqrt(square) * self._per_volt)

    def _sampled(self, sites: Sites) -> Sites:
        return replace(sites, kva=sites.kva[:, :, :: self._stride].sum(axis=0, keepdims=True))


def _drop_volt(areas: Sequence[Area], sites: Sites) -> Floats:
    drop_volt = np.zeros(sites.kva.shape[1:])
    for area in areas:
        amps, node = sites.node_kva(area)[0] * 1000 / (3 * area.rated_volt), area.node_of_bus[sites.at]
        drop_volt[node >= 0] = area.drop_volt(amps.real, amps.imag)[node[node >= 0]]
    return drop_volt
