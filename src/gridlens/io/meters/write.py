"""From `Readings` to a meter table."""

from typing import TYPE_CHECKING

import numpy as np

from gridlens.grid.model import Grid
from gridlens.grid.readings import Readings
from gridlens.io.meters.headers import QUANTITIES

if TYPE_CHECKING:
    import pandas as pd


def to_meter_table(readings: Readings, grid: Grid) -> "pd.DataFrame":
    """The table that `read_meters` turns back into these readings, without empty rows or empty optional columns."""
    import pandas as pd

    known = {name: ~np.isnan(getattr(readings, name)) for name in QUANTITIES}
    channel, instant = np.nonzero(np.logical_or.reduce(list(known.values())))
    table = {
        "time": pd.to_datetime(readings.time.astype("datetime64[ns]")[instant], utc=True),
        "bus": grid.buses.name[readings.bus][channel],
    }
    if (readings.phase != "ABC").any():
        table["phase"] = readings.phase[channel]
    for name in QUANTITIES:
        if name in ("p_kw", "v_volt") or known[name].any():
            table[name] = getattr(readings, name)[channel, instant]
    return pd.DataFrame(table)
