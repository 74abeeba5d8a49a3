"""PV against the weather, against the neighbours, or, with neither, against going dark."""

from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat

from gridlens.community.alarms.mechanism import Evidence, Mechanism, Part, StandDown, Stored, percent, require
from gridlens.community.alarms.robust import lower_median, peak, spread
from gridlens.community.alarms.roof import Roof, Sky
from gridlens.community.alarms.rows import Rows, trailing
from gridlens.community.alarms.sun import Site
from gridlens.community.config import CommunityConfig
from gridlens.grid.model import Flags, Floats


class Light(Stored):
    """Where the light is read: an irradiance column, or neighbours' PV. `full` is each column's value at 1 kW/m²."""

    site: Site
    full: dict[str, PositiveFloat] = Field(min_length=1)
    temperature: str | None = None

    def sky(self, rows: Rows) -> Sky:
        light = lower_median(np.array([rows.fresh(column) / full for column, full in self.full.items()]))
        warmth_c = np.clip(np.nan_to_num(rows.raw(self.temperature) - 15), -50, 40)
        return Sky(np.clip(light, 0, 1.5), self.site.sun(rows.day), warmth_c)


class _Solar(Mechanism):
    system: str

    part: ClassVar[Part] = "pv"
    quantity = "PV output"
    cost = "not generated"

    def reads(self, config: CommunityConfig) -> set[str]:
        return {config.systems[self.system].pv or ""}


class PvWeather(_Solar):
    """A home that was never seen to export may curtail its PV, so there a full battery excuses it."""

    name: Literal["pv_weather"] = "pv_weather"
    light: Light
    roof: Roof
    may_curtail: bool
    level: PositiveFloat = 1.0

    title = "PV follows the weather"
    reference: ClassVar[str] = "the weather"
    ladder = (-0.045, -0.08, -0.14, -0.25, -0.5)
    row_cap = 1.0
    min_noise = 0.02

    @classmethod
    def fit(cls, rows: Rows, system: str, light: Light) -> Self:
        pv_kw = rows.kw(system, "pv")
        may_curtail = bool(rows.config.systems[system].grid) and peak(-rows.kw(system, "grid")) < 0.15 * peak(pv_kw)
        roof = Roof.fit(light.sky(rows), np.where(may_curtail & _full(rows, system), np.nan, pv_kw))
        model = cls(system=system, light=light, roof=roof, may_curtail=may_curtail).accepted(rows)
        expected, observed = model.compare(rows, None)
        if spread((observed / expected - 1)[np.isfinite(observed)]) > 0.6:
            raise StandDown("its PV follows them too loosely in the history")
        return model

    def compare(self, rows: Rows, suspect: str | None) -> tuple[Floats, Floats]:
        sky = self.light.sky(rows)
        expected = self.level * self.roof.output_kw(sky) * self._shared_error(rows, sky)
        usable = sky.bright & (expected > 0.05 * self.roof.most_kw) & (expected < 0.95 * self.roof.most_kw)
        usable &= ~(self.may_curtail & _full(rows, self.system))
        return expected, np.where(usable, rows.kw(self.system, "pv"), np.nan)

    def summary(self, size: float, suspect: str | None) -> str:
        if size < -1.5:
            return "the sign of the PV reading is reversed"
        return f"PV yields {percent(size)} less than {self.reference} calls for"

    def accepted(self, rows: Rows) -> Self:
        expected, observed = self.compare(rows, None)
        require(np.isfinite(observed), 20, "rows with daylight and PV")
        return self.model_copy(update={"level": self.level * max(1 + self.size(expected, observed), 0.01)})

    def evidence(self, rows: Rows) -> Evidence:
        plain = super().evidence(rows)
        return replace(plain, magnitude=plain.magnitude * (1 + 1.5 * self._lowness(rows)))

    def tolerance(self, rows: Rows, strangeness: Floats) -> Floats:
        return 0.12 * strangeness + 0.04 * self._lowness(rows)

    def _lowness(self, rows: Rows) -> Floats:
        """A low sun magnifies every error in tilt, shade and the share of beam."""
        return np.clip((0.5 - self.light.site.sun(rows.day)[2]) / 0.3, 0, 1)

    def _shared_error(self, rows: Rows, sky: Sky) -> Floats | float:
        return 1.0


class PvNeighbours(PvWeather):
    """The neighbours' roofs correct the weather station by a median vote, which no single fault can carry upward."""

    name: Literal["pv_neighbours"] = "pv_neighbours"  # type: ignore[assignment]
    peers: dict[str, Roof] = Field(default_factory=dict)

    title = "PV follows the neighbours'"
    reference = "the neighbours' output"

    def tolerance(self, rows: Rows, strangeness: Floats) -> Floats:
        return super().tolerance(rows, strangeness if self.peers else 1.5 * strangeness)

    def _shared_error(self, rows: Rows, sky: Sky) -> Floats | float:
        if not self.peers:
            return 1.0
        votes = [rows.fresh(column) / np.maximum(roof.output_kw(sky), 1e-3) for column, roof in self.peers.items()]
        votes += [np.ones(len(rows))] * (len(votes) < 3)
        return lower_median(np.array(votes))


class PvOutage(_Solar):
    """Without weather or neighbours, clouds can explain anything but days with next to no output."""

    name: Literal["pv_outage"] = "pv_outage"
    faint_kw: float
    mean_kw: float

    title = "PV produces at all"
    ladder = (-1.0,)
    row_cap = 5.0
    min_noise = 0.05
    daily = True

    @classmethod
    def fit(cls, rows: Rows, system: str) -> Self:
        pv_kw = rows.kw(system, "pv")
        require(pv_kw > 0, 60, "rows with PV")
        return cls(system=system, faint_kw=0.02 * peak(pv_kw), mean_kw=float(np.nanmean(pv_kw)))

    def evidence(self, rows: Rows) -> Evidence:
        pv_kw = rows.kw(self.system, "pv")
        best_kw = np.fmax.reduce(trailing(pv_kw, rows.per_day), axis=1) + 0 * rows.daily_mean(pv_kw)
        faint_kw = np.full(len(rows), self.faint_kw)
        return Evidence(np.minimum(best_kw - faint_kw, 0), faint_kw, -faint_kw[:, None])

    def compare(self, rows: Rows, suspect: str | None) -> tuple[Floats, Floats]:
        return np.full(len(rows), self.mean_kw), rows.daily_mean(rows.kw(self.system, "pv"))

    def summary(self, size: float, suspect: str | None) -> str:
        return "PV has produced next to nothing for days"


def _full(rows: Rows, system: str) -> Flags:
    return ~(rows.soc_pct(system) < 90)
