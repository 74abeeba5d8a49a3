"""Small charts as plain SVG, for pages that must stay light."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
from markupsafe import Markup

from gridlens.grid.model import Floats
from gridlens.report import palette

_WIDTH, _RIGHT, _TOP, _BOTTOM, _LETTER = 420, 14, 8, 20, 7
_STEPS_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 20_160, 40_320)
_MOST_TICKS = 5
_MOST_LETTERS = 8


@dataclass(frozen=True, eq=False)
class Curve:
    """NaN leaves a gap. A `dashed` curve has hollow dots, so that colour is never the only difference."""

    name: str
    values: Floats
    colour: str
    dashed: bool = False
    width: float = 1.5


def chart(
    x: np.ndarray,
    curves: Sequence[Curve],
    *,
    label: str,
    unit: str,
    height: int = 130,
    marks: Sequence[tuple[np.datetime64, str]] = (),
) -> Markup:
    """Lines where `x` are times, and dots where they are names. `label` describes the chart to screen readers.

    `marks` are named times. Their names stand on alternate sides, so that two close ones can be read.
    """
    values = np.concatenate([curve.values for curve in curves])
    levels = levels_around(float(np.nanmin(values)), float(np.nanmax(values)))
    left = _LETTER * (1 + max(6, *(len(f"{level:g} {unit}") for level in levels)))
    in_time = x.dtype.kind == "M"
    along, ticks = time_axis(x) if in_time else _name_axis(x)

    def across(share: Floats | float) -> Floats:
        return np.round(left + share * (_WIDTH - left - _RIGHT), 1)

    def up(value: Floats | float) -> Floats:
        return np.round(np.interp(value, [levels[0], levels[-1]], [height - _BOTTOM, _TOP]), 1)

    rule = Markup('<path d="M{},{}H{}" stroke="{}"/><text x="{}" y="{}" dy="4" text-anchor="end">{:g} {}</text>')
    parts = [
        rule.format(left, y, _WIDTH - _RIGHT, palette.FAINT if level else palette.GREY, left - 5, y, level, unit)
        for level, y in zip(levels, up(np.array(levels)), strict=True)
    ]
    tick = Markup('<text x="{}" y="{}" text-anchor="middle">{}</text>')
    parts += [tick.format(across(share), height - 4, text) for share, text in ticks]
    parts += [(line if in_time else _dots)(curve, across(along), up(curve.values)) for curve in curves]
    mark = Markup('<path class="mark" d="M{0},{1}V{2}"/><text class="mark" x="{0}" y="{2}" dy="-4" {3}>{4}</text>')
    for place, (time, name) in enumerate(marks):
        if x[0] < time <= x[-1]:
            side = Markup('dx="4"' if place % 2 else 'dx="-4" text-anchor="end"')
            parts.append(mark.format(across((time - x[0]) / (x[-1] - x[0])), _TOP, height - _BOTTOM, side, name))
    svg = Markup('<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>')
    return svg.format(_WIDTH, height, label, Markup().join(parts))


def legend(curves: Sequence[Curve], *, dots: bool = False) -> Markup:
    x, y = (np.array([13.0]), np.array([8.0])) if dots else (np.array([0.0, 26.0]), np.array([8.0, 8.0]))
    item = Markup('<li><svg aria-hidden="true">{}</svg>{}</li>')
    items = (item.format((_dots if dots else line)(curve, x, y), curve.name) for curve in curves)
    return Markup('<ul class="legend">{}</ul>').format(Markup().join(items))


def line(curve: Curve, x: Floats, y: Floats) -> Markup:
    known = ~np.isnan(y)
    starts = known & ~np.append(False, known[:-1])
    points = zip(starts[known].tolist(), x[known].tolist(), y[known].tolist(), strict=True)
    path = "".join(f"M{x:g},{y:g}h0" if start else f"L{x:g},{y:g}" for start, x, y in points)
    return Markup(
        '<path d="{}" fill="none" stroke="{}" stroke-width="{}" stroke-dasharray="{}" stroke-linejoin="round"/>'
    ).format(path, curve.colour, curve.width, "4 2" if curve.dashed else "none")


def _dots(curve: Curve, x: Floats, y: Floats) -> Markup:
    dot = Markup('<circle cx="{}" cy="{}" r="{}" fill="{}" stroke="{}" stroke-width="1.5"/>')
    radius, fill = 1.5 + curve.width + curve.dashed, "none" if curve.dashed else curve.colour
    return Markup().join(dot.format(*at, radius, fill, curve.colour) for at in zip(x, y, strict=True) if at[1] == at[1])


def levels_around(low: float, high: float) -> list[float]:
    """A few round values that enclose the range.

    >>> levels_around(228.7, 233.2), levels_around(-0.31, 0.02), levels_around(230.0, 230.0)
    ([228, 230, 232, 234], [-0.4, -0.2, 0.0, 0.2], [229.0, 230.0, 231.0])
    """
    if high - low < 1e-6:
        low, high = low - 1, high + 1
    digits = floor(log10((high - low) / 3))
    step = next(step for factor in (1, 2, 5, 10) if (step := factor * 10**digits) >= (high - low) / 3)
    return [round(step * count, -digits) for count in range(floor(low / step), ceil(high / step) + 1)]


def time_axis(time: np.ndarray) -> tuple[Floats, list[tuple[float, str]]]:
    """Where each time lies between 0 and 1, and the ticks."""
    minutes = (time - np.datetime64(0, "m")) / np.timedelta64(1, "m")
    first, span = minutes[0], max(minutes[-1] - minutes[0], 1e-9)
    step = next((step for step in _STEPS_MINUTES if span / step <= _MOST_TICKS), ceil(span / _MOST_TICKS))
    ticks = []
    for minute in range(ceil(first / step) * step, floor(first + span) + 1, step):
        at = np.datetime64(minute, "m").item()
        ticks.append(((minute - first) / span, f"{at:%H:%M}" if step < 1440 and minute % 1440 else f"{at.day} {at:%b}"))
    return (minutes - first) / span, ticks


def _name_axis(names: np.ndarray) -> tuple[Floats, list[tuple[float, str]]]:
    along = (np.arange(len(names)) + 0.5) / len(names)
    short = (name if len(name) <= _MOST_LETTERS else f"…{name[1 - _MOST_LETTERS :]}" for name in names)
    return along, list(zip(along.tolist(), short, strict=True))
