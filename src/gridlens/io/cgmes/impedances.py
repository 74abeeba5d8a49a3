"""The impedance of a line segment: its own, or its length times that of a catalogue's cable."""

from collections.abc import Sequence

import numpy as np

from gridlens.io.cgmes.objects import Model, Object
from gridlens.io.impedances import sequence_values

CATALOGUE = "ACLineSegment.PerLengthImpedance"

_PARTS = ("r", "x", "r0", "x0", "bch")
_LEAST_OHM_PER_KM = 0.01
_LONG_LV_LINE_KM = 2.0
_MOST_CONDUCTORS = 4


def is_catalogued(line: Object) -> bool:
    return bool(line[CATALOGUE]) and not (line.number("ACLineSegment.r") > 0 or line.number("ACLineSegment.x") > 0)


def lengths_are_metres(lines: Sequence[Object], low_voltage: Sequence[Object]) -> bool:
    """CGMES has km, and CIM itself has metres. The lines' own impedances tell which, or else their lengths do."""
    if 2 * sum(map(is_catalogued, lines)) > len(lines):
        lengths = np.nan_to_num([line.number("Conductor.length") for line in low_voltage])
        return bool(len(lengths) and np.quantile(lengths, 0.9, method="lower") > _LONG_LV_LINE_KM)
    per_length = np.array(
        [
            np.hypot(line.number("ACLineSegment.r"), line.number("ACLineSegment.x")) / line.number("Conductor.length")
            for line in lines
        ]
    )
    per_length = per_length[np.isfinite(per_length) & (per_length > 0)]
    return bool(np.count_nonzero(per_length < _LEAST_OHM_PER_KM) > len(per_length) / 2)


def totals(model: Model, line: Object, length_km: float) -> dict[str, float]:
    """r, x, r0 and x0 in ohm and bch in siemens, for the whole line. NaN where unknown."""
    if not is_catalogued(line):
        return {part: line.number(f"ACLineSegment.{part}") for part in _PARTS}
    cable = model[line[CATALOGUE]]
    if cable.kind == "PerLengthPhaseImpedance":
        values = _from_matrix(model.referring("PhaseImpedanceData.PhaseImpedance", cable))
    else:
        values = [cable.number(f"PerLengthSequenceImpedance.{part}") for part in _PARTS]
    # Catalogues come per metre and per km, and no cable is within a factor of a thousand of another.
    length = length_km * (1000 if np.hypot(values[0], values[1]) < _LEAST_OHM_PER_KM else 1)
    return {part: value * length for part, value in zip(_PARTS, values, strict=True)}


def _from_matrix(cells: Sequence[Object]) -> list[np.float64]:
    """The cells are one triangle of a symmetric matrix. A fourth conductor is an earthed neutral."""
    places = np.array([[cell.number(f"PhaseImpedanceData.{axis}") for axis in ("row", "column")] for cell in cells])
    if not len(cells) or not np.isin(places, np.arange(_MOST_CONDUCTORS) + 1).all():
        return [np.float64(np.nan)] * len(_PARTS)
    count = int(places.max())
    z, b = np.full((count, count), complex(np.nan)), np.zeros((count, count), complex)
    for cell, (row, column) in zip(cells, places.astype(int) - 1, strict=True):
        z[row, column] = z[column, row] = complex(
            cell.number("PhaseImpedanceData.r"), cell.number("PhaseImpedanceData.x")
        )
        b[row, column] = b[column, row] = cell.number("PhaseImpedanceData.b", default=0)
    neutral = np.arange(count) == 3
    (positive, zero), bch = sequence_values(z, neutral), sequence_values(b[:3, :3], neutral[:3])[0]
    return list(np.array([positive.real, positive.imag, zero.real, zero.imag, bch.real]))
