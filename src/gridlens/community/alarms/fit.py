"""Fitting every check that a history allows, and recording why the others stand down."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np
import pandas as pd

from gridlens.community.alarms.balance import HomeBalance, MeterSum
from gridlens.community.alarms.capacity import Capacity
from gridlens.community.alarms.check import AnyMechanism, Check
from gridlens.community.alarms.dispatch import Dispatch
from gridlens.community.alarms.habit import Habit
from gridlens.community.alarms.mechanism import Evidence, Mechanism, Part, StandDown, Stored
from gridlens.community.alarms.reserve import Reserve
from gridlens.community.alarms.robust import peak
from gridlens.community.alarms.roof import Roof
from gridlens.community.alarms.rows import Rows
from gridlens.community.alarms.solar import Light, PvNeighbours, PvOutage, PvWeather
from gridlens.community.alarms.sun import Site, clear_sky
from gridlens.progress import Progress, silent

_FOLD_DAYS = 4
_FOLDS = 3
_PEERS = 5

Recipe = tuple[type[Mechanism], Callable[[Rows], AnyMechanism]]


class Unchecked(Stored):
    """Something that is not watched, and why."""

    system: str | None
    part: Part
    title: str
    reason: str


def fit_checks(
    rows: Rows, systems: Collection[str], progress: Progress = silent
) -> tuple[list[Check], list[Unchecked]]:
    """The checks of these homes, and of the community's meter."""
    fold = rows.day // _FOLD_DAYS % _FOLDS
    folds = [(rows.only(fold != index), fold == index) for index in range(_FOLDS)]
    daylight, checks, unchecked = _Daylight(rows), [], []
    owners: list[str | None] = [*systems, *([None] if rows.config.grid and rows.config.systems else [])]
    for done, system in enumerate(owners, 1):
        for kind, fit in _recipes(rows, system, daylight) if system else [(MeterSum, MeterSum.fit)]:
            try:
                mechanism = fit(rows)
                checks.append(Check.calibrate(mechanism, _held_out(mechanism, fit, rows, folds), rows))
            except StandDown as reason:
                unchecked.append(Unchecked(system=system, part=kind.part, title=kind.title, reason=str(reason)))
        progress("Fitting alarms", done, len(owners))
    return checks, unchecked


def _held_out(
    mechanism: AnyMechanism, fit: Callable[[Rows], AnyMechanism], rows: Rows, folds: list[tuple[Rows, np.ndarray]]
) -> Evidence:
    """Each row's evidence by a model that has not seen it; by the whole model where the other rows give none."""
    whole = mechanism.evidence(rows)
    residual = whole.residual.copy()
    for others, held in folds:
        try:
            residual[held] = fit(others).evidence(rows).residual[held]
        except StandDown:
            continue
    return Evidence(residual, whole.magnitude, whole.shifts)


def _recipes(rows: Rows, system: str, daylight: "_Daylight") -> Iterator[Recipe]:
    home = rows.config.systems[system]
    yield HomeBalance, partial(HomeBalance.fit, system=system)
    if home.pv:
        yield PvWeather, partial(daylight.against_weather, system=system)
        if len(rows.config.systems) > 1:
            yield PvNeighbours, partial(daylight.against_neighbours, system=system)
        yield PvOutage, partial(PvOutage.fit, system=system)
    if home.soc or home.battery:
        for kind in (Capacity, Dispatch, Reserve):
            yield kind, partial(kind.fit, system=system)
    if home.load:
        yield Habit, partial(Habit.fit, system=system, temperature=daylight.temperature)


class _Daylight:
    """What the PV checks share: the site, the irradiance column, and which roofs see the same clouds."""

    def __init__(self, rows: Rows) -> None:
        weather = rows.config.weather
        pv = pd.DataFrame({name: rows.kw(name, "pv") for name, home in rows.config.systems.items() if home.pv})
        self.temperature = next((c for c in weather if "temp" in c.lower() and peak(rows.raw(c)) < 60), None)
        self._fitted: dict[tuple[int, str], PvWeather] = {}
        self._station: Light | None = None
        self._likeness = pv.corr()
        if pv.empty or not (pv > 0).any(axis=None):
            return
        typical = (pv / pv.apply(lambda column: max(peak(column.to_numpy()), 1e-3))).mean(axis=1)
        likeness = pd.DataFrame({"": typical} | {c: rows.fresh(c) for c in weather}).corr().iloc[0, 1:].dropna()
        column = likeness.idxmax() if (likeness > 0.6).any() else None
        light = rows.fresh(column) if column else typical.to_numpy()
        self._site = Site.fit(rows.day, rows.step_h, light)
        self._clear = clear_sky(self._site.sun(rows.day)[2])
        if column:
            full = 1000.0 if 500 < self._full(light) < 1500 else self._full(light)  # in W/m², or in some other unit
            self._station = Light(site=self._site, full={column: full}, temperature=self.temperature)

    def against_weather(self, rows: Rows, system: str) -> PvWeather:
        if self._station is None:
            raise StandDown("the configuration's weather has no irradiance that the PV follows")
        if (key := (id(rows), system)) not in self._fitted:
            self._fitted[key] = PvWeather.fit(rows, system, self._station)
        return self._fitted[key]

    def against_neighbours(self, rows: Rows, system: str) -> PvNeighbours:
        likeness = self._likeness[system].drop(system)
        peers = {name: rows.config.systems[name].pv or "" for name in likeness[likeness > 0.6].nlargest(_PEERS).index}
        if not peers:
            raise StandDown("no neighbour's PV sees the same clouds")
        if self._station is None:
            full = {column: self._full(rows.fresh(column)) for column in peers.values()}
            return PvNeighbours.fit(rows, system, Light(site=self._site, full=full))
        roofs = {column: roof for name, column in peers.items() if (roof := self._roof(rows, name))}
        own = dict(self.against_weather(rows, system))
        return PvNeighbours.model_validate(own | {"name": "pv_neighbours", "peers": roofs}).accepted(rows)

    def _roof(self, rows: Rows, system: str) -> Roof | None:
        try:
            return self.against_weather(rows, system).roof
        except StandDown:
            return None

    def _full(self, light: np.ndarray) -> float:
        """What this column reads at 1 kW/m², taking its brighter hours to be clear ones."""
        high = np.isfinite(light) & (self._clear > 0.5 * peak(self._clear))
        return max(float(np.quantile(light[high] / self._clear[high], 0.9)), 1e-6) if high.any() else 1.0
