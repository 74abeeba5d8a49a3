"""Readings by meter and time, before they are matched to a grid."""

from dataclasses import dataclass, replace
from itertools import compress

from gridlens.grid.model import Flags, Floats
from gridlens.io.meters.blocks import Meter
from gridlens.io.meters.columns import Column
from gridlens.io.times import Times


@dataclass(frozen=True, slots=True)
class Measured:
    """`values` has a row per meter and a column per time, with power in kW whatever the table held.

    `stamp` is the end of its interval that a time was taken to mark.
    """

    source: str
    meters: list[Meter]
    time: Times
    values: dict[str, Floats]
    columns: dict[str, list[Column]]
    notes: list[str]
    stamp: str = "start"

    def only(self, kept: Flags) -> "Measured":
        """With some of the meters."""
        values = {name: matrix[kept] for name, matrix in self.values.items()}
        return replace(self, meters=list(compress(self.meters, kept)), values=values)
