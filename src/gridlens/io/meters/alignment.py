"""From the columns of a table to one value per quantity, meter and interval, whichever end of it a time marks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridlens.grid.model import Floats, Ints
from gridlens.io.meters import intervals
from gridlens.io.meters.energy import mean_power
from gridlens.io.meters.measured import Measured
from gridlens.io.wording import counted

_CLEAR_LEAD = 4.0


@dataclass(frozen=True, slots=True)
class Part:
    """One of the matrices that add up to a quantity."""

    sign: int
    form: str
    values: Floats


@np.errstate(over="ignore", invalid="ignore")  # Placeholders such as 1e308 are set aside later.
def best_aligned(raw: Measured, parts: Mapping[str, list[Part]], stamp: str | None, by_register: bool) -> Measured:
    """Where it matters which end of an interval a time marks, and nobody says, the physics does."""
    first = _as_power(raw, parts, stamp or "start", by_register)
    steps = {name: intervals.steps_s(values, raw.time) for name, values in first.values.items()}
    pair = [~np.isnan(np.fmax.reduce(first.values[name])) for name in ("p_kw", "v_volt") if name in parts]
    step_s = intervals.common_step_s(steps, staggered=len(pair) == 2 and not (pair[0] & pair[1]).any())
    has_counter = any(part.form == "counter" for some in parts.values() for part in some)
    options = [first]
    if not stamp and (step_s or has_counter) and len(pair) == 2:
        options.append(_as_power(raw, parts, "end", by_register))
    as_read = list(options)
    if step_s:
        options = [_resampled(option, steps, step_s) for option in options]
        if len(pair) == 2 and steps["v_volt"].max() >= step_s > steps["p_kw"].max():
            note = "Took the voltages as readings of one moment, not as means over their longer interval."
            options += [replace(option, notes=[*option.notes, note]) for option in as_read]
    if len(options) == 1:
        return options[0]
    scores = np.array([intervals.coupling(option.values["p_kw"], option.values["v_volt"]) for option in options])
    best = options[scores.argmax() if scores.max() > scores[0] + _CLEAR_LEAD else 0]
    if not stamp:
        shown = np.ptp(scores) > _CLEAR_LEAD
        reason = "as voltage follows power best so" if shown else 'unless the columns file sets stamp = "end"'
        best.notes.append(f"Times were taken to mark the {best.stamp} of their interval, {reason}.")
    return best


def _as_power(raw: Measured, parts: Mapping[str, list[Part]], stamp: str, by_register: bool) -> Measured:
    values, notes = {}, list(raw.notes)
    for name, some in parts.items():
        powers, unknown = [], 0
        for part in _tariffs_merged(some) if by_register else some:
            power = part.values
            if part.form != "level":
                power, lost = mean_power(power, raw.time, counter=part.form == "counter", at_end=stamp == "end")
                unknown += lost
            powers.append(power if part.sign > 0 else -power)
        values[name] = powers[0] if len(powers) == 1 else _total(powers)
        if unknown:
            notes.append(f"Set aside {counted(unknown, 'step')} of a counter across a gap or a reset.")
    return replace(raw, values=values, notes=notes, stamp=stamp)


def _tariffs_merged(parts: Sequence[Part]) -> list[Part]:
    """A table with a row per register has, for each interval, only the row of the tariff that was in force."""
    groups = defaultdict(list)
    for i, part in enumerate(parts):
        groups[part.sign, part.form, i if part.form == "counter" else 0].append(part.values)
    return [
        Part(sign, form, np.where(np.isnan(some).all(axis=0), np.nan, np.nansum(some, axis=0)))
        for (sign, form, _), some in groups.items()
    ]


def _total(parts: Sequence[Floats]) -> Floats:
    """A part that a meter never reports, such as export, is zero. One that is only missing makes the sum unknown."""
    reported = [~np.isnan(part).all(axis=1, keepdims=True) for part in parts]
    total = sum(np.where(is_reported, part, 0) for part, is_reported in zip(parts, reported, strict=True))
    return np.where(np.any(reported, axis=0), total, np.nan)


def _resampled(measured: Measured, steps: Mapping[str, Ints], step_s: int) -> Measured:
    at_end, values, notes = measured.stamp == "end", {}, list(measured.notes)
    stamps = intervals.windows(measured.time, step_s, at_end=at_end)
    for name, matrix in measured.values.items():
        if name == "v_volt":
            # An outage stays one, and is not averaged into a low voltage.
            outage = intervals.averaged(
                np.abs(np.sign(matrix)), measured.time, steps[name], stamps, step_s, at_end=at_end
            )
        values[name] = intervals.averaged(matrix, measured.time, steps[name], stamps, step_s, at_end=at_end)
        if name == "v_volt":
            values[name][outage < 1 - 1e-9] = 0
        if (lost := np.isnan(values[name]).all(axis=1) & ~np.isnan(matrix).all(axis=1)).any():
            notes.append(f"Set aside {name} of {counted(lost.sum(), 'meter')} with a longer or no regular interval.")
    minutes = sorted({int(step) / 60 for some in steps.values() for step in some if 0 < step <= step_s})
    notes.append(
        f"Averaged readings of {' and '.join(f'{m:g}' for m in minutes)} minutes over {step_s / 60:g} minutes."
    )
    return replace(measured, time=stamps, values=values, notes=notes)
