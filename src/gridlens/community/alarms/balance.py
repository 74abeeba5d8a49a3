"""Meters that must add up: those of one home, and the homes' against the community's."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from gridlens.community.alarms.mechanism import Evidence, Mechanism, Part, StandDown, percent, require
from gridlens.community.alarms.robust import regress, spread
from gridlens.community.alarms.rows import IDLE_KW, Rows, lag, trailing
from gridlens.community.config import CommunityConfig
from gridlens.grid.model import Flags, Floats

_MARGIN = 12.0


class Balance(Mechanism):
    """`offset_kw + Σ weight · column` is zero. A sensor whose gain changes leaves a residual shaped like its column."""

    columns: tuple[str, ...]
    weights: tuple[float, ...]
    offset_kw: float = 0.0
    slack: float = 0.0

    part: ClassVar[Part] = "meter"
    quantity = "The reading, and what the other meters imply"
    cost = "metered wrongly"
    ladder = (0.018, -0.018, 0.06, -0.06, 0.18, -0.18)
    min_noise = 0.004

    @model_validator(mode="after")
    def _has_a_weight_per_column(self) -> Self:
        if len(self.weights) != len(self.columns):
            raise ValueError("columns and weights differ in number")
        return self

    def evidence(self, rows: Rows) -> Evidence:
        terms = self._terms(rows)
        shifts = (terms[:, :, None] * np.array(self.ladder)).reshape(len(rows), -1)
        return Evidence(self._residual(rows, terms), np.sqrt((terms**2).sum(axis=1)), shifts)

    def compare(self, rows: Rows, suspect: str | None) -> tuple[Floats, Floats]:
        terms = self._terms(rows)
        term, residual = terms[:, self.columns.index(suspect or self.columns[0])], self._residual(rows, terms)
        implied = term - np.nan_to_num(residual)
        direction = np.sign(np.where(_opposite(term, implied), implied, term + implied))
        return direction * implied, np.where(np.isnan(residual), np.nan, direction * term)

    def suspects(self, rows: Rows, noise_kw: Floats, since: int) -> list[str]:
        """The column whose gain, steady or ramping, best explains the residual; then any that do nearly as well."""
        terms = self._terms(rows)
        residual = self._residual(rows, terms)
        known = np.isfinite(residual) & (np.arange(len(rows)) >= since)
        off = known & (np.abs(residual) > 10 * noise_kw)
        if broken := self._broken(terms[off], residual[off]):
            return broken
        z, terms = (residual / noise_kw)[known], (terms / noise_kw[:, None])[known]
        ramp = (np.flatnonzero(known) - since) / (len(rows) - since)

        def misfit(term: Floats) -> float:
            inputs = np.column_stack([term, term * ramp])
            return float(5 * np.log1p((z - inputs @ regress(inputs, z, [0, 0], 1.0)) ** 2 / 4).sum())

        misfits = np.array([misfit(term) for term in terms.T])
        return [self.columns[i] for i in np.argsort(misfits, kind="stable") if misfits[i] < misfits.min() + _MARGIN]

    def summary(self, size: float, suspect: str | None) -> str:
        if size < -1.5:
            return f"the sign of {suspect} is reversed"
        return f"{suspect} reads {percent(size)} {'high' if size > 0 else 'low'} against the other meters"

    def reads(self, config: CommunityConfig) -> set[str]:
        return set(self.columns)

    @property
    def sizes(self) -> Floats:
        return np.tile(self.ladder, len(self.columns))

    def tolerance(self, rows: Rows, strangeness: Floats) -> Floats:
        return self.slack * (0.4 + strangeness)

    def _usable(self, rows: Rows) -> Flags:
        return np.ones(len(rows), bool)

    def _broken(self, terms: Floats, residual: Floats) -> list[str]:
        """Sensors that are reversed, or else zero, on all these rows that are far off. No small gain matches them."""
        for symptom in (_opposite(terms, terms - residual[:, None]), terms == 0) if len(terms) >= 5 else ():
            if broken := [c for c, share in zip(self.columns, symptom.mean(axis=0), strict=True) if share > 0.9]:
                return broken
        return []

    def _terms(self, rows: Rows) -> Floats:
        return np.column_stack([rows.fresh(column) for column in self.columns]) * self.weights

    def _residual(self, rows: Rows, terms: Floats) -> Floats:
        return np.where(
            self._usable(rows) & (np.abs(terms).sum(axis=1) > 2 * IDLE_KW), terms.sum(axis=1) + self.offset_kw, np.nan
        )

    def _corrected(self, rows: Rows, what: str) -> Self:
        """Learn gains and losses around the physical weights, relative to the first column."""
        terms = self._terms(rows)
        usable = np.isfinite(self._residual(rows, terms))
        require(usable, 40, what)
        inputs = np.column_stack([terms[usable, 1:], np.ones(usable.sum())])
        target = -terms[usable, 0]
        noise = 1 + np.sqrt((terms[usable] ** 2).sum(axis=1))
        gains = regress(inputs / noise[:, None], target / noise, [*np.ones(len(self.columns) - 1), 0], 0.02)
        error = spread(target - inputs @ gains) / max(np.sqrt((terms[usable] ** 2).sum(axis=1).mean()), 1e-9)
        if error > 0.2 or np.abs(gains[:-1] - 1).max() > 0.35:
            raise StandDown("the meters do not add up in the history; a flow may be missing or in another unit")
        weights = (self.weights[0], *(gains[:-1] * self.weights[1:]).tolist())
        return self.model_copy(update={"weights": weights, "offset_kw": float(gains[-1]), "slack": float(error)})


class HomeBalance(Balance):
    """Grid and PV supply the load and the battery. Without battery power, only rows with an idle battery count."""

    name: Literal["home_balance"] = "home_balance"
    system: str
    idle_pct: tuple[float, float] | None = None
    unshared_only: bool = False

    title = "The home's meters add up"

    @classmethod
    def fit(cls, rows: Rows, system: str) -> Self:
        home = rows.config.systems[system]
        if not (home.grid and home.load):
            raise StandDown("it needs the columns `grid` and `load`")
        signs = {home.grid: 1.0, home.load: -1.0, home.pv: 1.0, home.battery: -1.0}
        terms = {column: sign for column, sign in signs.items() if column}
        idle = rows.soc_range_pct(system) if home.soc and not home.battery else None
        model = cls(system=system, columns=tuple(terms), weights=tuple(terms.values()), idle_pct=idle)
        if rows.config.shares_surplus and not model._sees_shared_energy(rows):
            model = model.model_copy(update={"unshared_only": True})
        return model._corrected(rows, "rows with the battery full or empty" if idle else "complete rows")

    def _usable(self, rows: Rows) -> Flags:
        usable = ~rows.may_share if self.unshared_only else np.ones(len(rows), bool)
        if self.idle_pct is None:
            return usable
        soc, surplus = rows.soc_pct(self.system), rows.surplus_kw(self.system)
        blocked = np.where(surplus > 0, soc >= self.idle_pct[1] - 0.5, soc <= self.idle_pct[0] + 0.5)
        # A grid meter that rests while the home does not shows a working battery, whatever a stuck gauge says.
        exchanging = np.abs(rows.kw(self.system, "grid")) > 0.3 * np.abs(surplus)
        return (lag(usable & blocked & exchanging) == 1) & (np.ptp(trailing(soc, 3), axis=1) < 0.25)

    def _terms(self, rows: Rows) -> Floats:
        """Only the next row shows that the battery stayed idle to the end, so a row is judged then."""
        terms = super()._terms(rows)
        return terms if self.idle_pct is None else np.apply_along_axis(lag, 0, terms)

    def _sees_shared_energy(self, rows: Rows) -> bool:
        """Some homes meter only their exchange with the public grid, so the history has to prove otherwise."""
        evidence = self.evidence(rows)
        off = np.abs(evidence.residual) > 0.05 + 0.1 * evidence.magnitude
        shared = np.isfinite(evidence.residual) & (lag(rows.may_share, int(self.idle_pct is not None)) == 1)
        giving = shared & (self._terms(rows)[:, 1:].sum(axis=1) > 0.2)
        return bool(giving.sum() >= 30 and off[giving].mean() < 0.05 + off[~shared].mean())


class MeterSum(Balance):
    """The community's meter reads the sum of the homes' meters."""

    name: Literal["meter_sum"] = "meter_sum"

    title = "The homes' meters add up to the community's"

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        meters = [home.grid for home in rows.config.systems.values() if home.grid]
        if not rows.config.grid or len(meters) < len(rows.config.systems):
            raise StandDown("it needs the community's `grid` column and that of every home")
        model = cls(system=None, columns=(rows.config.grid, *meters), weights=(1.0, *[-1.0] * len(meters)))
        return model._corrected(rows, "rows with every meter").model_copy(update={"slack": 0.001})


def _opposite(reading: Floats, implied: Floats) -> Flags:
    return np.abs(reading + implied) < 0.2 * np.abs(reading)
