"""How well each single-phase meter's voltage would fit on each phase."""

import numpy as np
import pandas as pd

from gridlens.detect.cleaning import known_mean
from gridlens.detect.residuals import felt_on
from gridlens.detect.signals import Signals
from gridlens.grid.area import Area
from gridlens.grid.model import Flags, Floats, Ints
from gridlens.grid.readings import Readings


def phase_misfit(
    readings: Readings, signals: Signals, area: Area, single: Ints, on_record: Flags, drop_volt: Floats
) -> tuple[Floats, Floats]:
    """Meter by phase: the mean square of its voltage's departure from that of the phase, were it on it.

    An error in the model shifts the voltages of a whole branch, which could then pass for another phase. So in the
    second array, a meter also fits a phase if it departs just as another does that is on record there.
    """
    nodes, now, every = signals.meters[single], signals.meter_phase[single], np.arange(len(single))
    cells = np.ix_(signals.channels[single], signals.instants)
    amps = np.nan_to_num(readings.p_kw[cells] + 1j * np.nan_to_num(readings.q_kvar[cells])) * (1000 / area.rated_volt)
    own_ohm = (area.z_ohm @ area.paths[:, nodes] ** 2)[:, :, None]
    departure = signals.v_volt[single] + drop_volt[:, nodes]
    known = ~np.isnan(departure[0])
    departure -= known_mean(departure, known[None], axis=2)
    as_now = pd.DataFrame(departure[now, every])
    common = [as_now[(now == phase) | (np.sum(now == phase) < 5)].median().fillna(0) for phase in range(3)]
    departure = np.where(known, departure - np.array(common)[:, None], 0)
    as_now, counts = departure[now, every], known.sum(axis=1)

    # A meter's own power also changes the others' voltages, by the share of the path that they have in common.
    shared = area.along(area.paths[:, nodes], area.z_ohm[0])[nodes]
    shared /= np.diagonal(shared)[:, None]
    alone, paired = np.empty((2, len(single), 3))
    overruling = on_record.any(axis=1, keepdims=True) & ~on_record
    for phase in range(3):
        moved = amps * ((np.arange(3) == phase)[:, None] * 1.0 - (np.arange(3)[:, None] == now))[:, :, None]
        own = (own_ohm * felt_on(phase, moved, area)).sum(axis=0)
        own = (own - known_mean(own, known, axis=1)) * known
        there, companions = departure[phase] + own, np.flatnonzero(on_record[:, phase] & (now == phase))
        others, share = as_now[companions], shared[:, companions]
        by_itself = there - own * np.median(shared, axis=1, keepdims=True)
        alone[:, phase] = np.vecdot(by_itself, by_itself) / counts
        gaps = np.vecdot(others, others) - 2 * there @ others.T + 2 * share * (own @ others.T)
        gaps += share * (share * np.vecdot(own, own)[:, None] - 2 * np.vecdot(there, own)[:, None])
        gaps[companions, np.arange(len(companions))] = np.inf
        # One companion may itself be recorded wrongly, so it takes two to overrule the record.
        first, second = np.sort(np.pad(gaps, ((0, 0), (0, 2)), constant_values=np.inf))[:, :2].T
        paired[:, phase] = (np.vecdot(there, there) + np.where(overruling[:, phase], second, first)) / counts
    noise = float(np.quantile(np.minimum(alone, 0.55 * paired).min(axis=1), 0.25))
    paired = np.minimum(alone, np.maximum(paired - np.where(overruling, 0.3, 0.6) * noise, 0.6 * paired))
    # To overrule the record, another phase must explain the voltage, and not just fit a little less badly.
    alone, paired = (
        misfit + 2 * overruling * np.maximum(misfit - 1.5 * noise, 0) + 1e-12 for misfit in (alone, paired)
    )
    return alone, paired
