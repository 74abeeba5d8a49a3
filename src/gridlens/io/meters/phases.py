"""Three-phase meters that report both per phase and in total."""

import numpy as np

from gridlens.io.meters.measured import Measured
from gridlens.io.wording import counted


def one_view_per_meter(measured: Measured) -> Measured:
    """Keep a meter's phases if they have its power, and else its total, so that no power is counted twice.

    Total power goes with the mean of the three voltages. Each phase's own also follows how that power is split,
    which is not known, and would be blamed on the lines.
    """
    if all(meter.phase == "ABC" for meter in measured.meters):
        return measured
    row_of = {meter: row for row, meter in enumerate(measured.meters)}
    values, dropped, averaged = measured.values, list[int](), 0
    for meter, total in row_of.items():
        if meter.phase != "ABC" or not (own := [row_of[m] for p in "ABC" if (m := meter._replace(phase=p)) in row_of]):
            continue
        has = {name: [not np.isnan(matrix[row]).all() for row in (total, *own)] for name, matrix in values.items()}
        for name in {"feed_kw", "feed_kvar"} & has.keys():
            if any(has[name][1:]):
                values[name][total] = np.nan
        if any(has["p_kw"][1:]):
            for name in {"p_kw", "q_kvar"} & has.keys():
                values[name][total] = np.nan
        elif (
            has["p_kw"][0]
            and len(own) == 3
            and not any(any(has[name][1:]) for name in has.keys() - {"v_volt", "angle_deg"})
        ):
            phases = values["v_volt"][own]
            if not has["v_volt"][0]:
                values["v_volt"][total] = np.where((phases == 0).any(axis=0), 0, phases.mean(axis=0))
            dropped += own
            averaged += 1
        if all(np.isnan(matrix[total]).all() for matrix in values.values()):
            dropped.append(total)
    if not dropped:
        return measured
    if averaged:
        measured.notes.append(f"Used one voltage for all phases at {counted(averaged, 'meter')} with only total power.")
    return measured.only(~np.isin(np.arange(len(row_of)), dropped))
