"""Live data against a fitted community, in one batch or row by row."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pandas as pd

from gridlens.api.display import Displayed
from gridlens.community.alarms.alarm import Alarm
from gridlens.community.alarms.coverage import Coverage, coverage
from gridlens.community.alarms.guard import Guard
from gridlens.community.alarms.plausibility import wrong_units
from gridlens.community.alarms.watch import Watch
from gridlens.community.structure import Structure
from gridlens.community.telemetry import Stepper, Telemetry, read_telemetry
from gridlens.community.vin.change import Spell
from gridlens.errors import InputError, Problem
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.io.table import TableSource
from gridlens.io.wording import counted, quoted


class Monitor(Displayed):
    """Made by `CommunityModel.monitor`. However the rows are split over calls of `update`, the alarms are the same."""

    def __init__(
        self,
        guard: Guard,
        structure: Structure,
        stepper: Stepper,
        watch: Watch,
        inputs: tuple[PathArg, ...],
        notes: Iterable[str] = (),
    ) -> None:
        self._guard, self._structure, self._inputs = guard, structure, inputs
        self._stepper, self._watch = stepper, watch
        self._notes = dict.fromkeys([*guard.notes, *notes])
        self._vin: tuple[dict[str, Any], list[Spell]] | None = None

    def update(self, rows: TableSource | None = None, *, now: str | pd.Timestamp | None = None) -> list[Alarm]:
        """Take the next rows, and return the alarms that they raised or cleared.

        Rows for a step that is already complete are set aside. Pass the time as `now`, with rows or without, so
        that silence raises `no_data` at once and not only with the next row.
        """
        clock = None if now is None else pd.to_datetime(now, utc=True, errors="coerce")
        if clock is pd.NaT:
            raise InputError(Problem("now", f"{quoted(now)} is not a time", "Give one such as 2025-06-01T12:00Z"))
        table = self._watch.table.iloc[:0]
        if rows is not None and not (isinstance(rows, pd.DataFrame) and rows.empty):
            if not isinstance(rows, Telemetry):
                rows = read_telemetry(rows, self._guard.config, "the live data", self._guard.columns)
            table = self._guard.corrected(rows.table)
            if problems := wrong_units(table, self._watch.table, self._guard.config, rows.source):
                raise InputError(*(problem for _, problem in problems))
            self._notes |= dict.fromkeys(rows.notes)
        self._vin = None
        return self._watch.feed(*self._stepper.push(table, clock))

    @property
    def alarms(self) -> list[Alarm]:
        """All so far, open and cleared, in the order in which they were raised."""
        return self._watch.alarms()

    def behaviour(self, alarm: Alarm) -> pd.DataFrame | None:
        """What the part should have done and what it did, by step, from two weeks before the onset; None for `no_data`.

        The columns are `expected_kw` and `observed_kw`, NaN where the check cannot judge. For a battery that follows
        its home's surplus they are its power (charging positive), with `expected_soc_pct` and `observed_soc_pct`.
        """
        return self._watch.behaviour(alarm)

    @property
    def checks(self) -> list[Coverage]:
        """What each check could see, or why it could not."""
        return coverage(self._guard, self._watch)

    @property
    def notes(self) -> list[str]:
        notes = list(self._notes)
        if not self._guard.config.systems:
            notes.append("The configuration names no homes, so there are no alarms. The network shows what changed.")
        if late := self._stepper.late_rows:
            notes.append(f"Set aside {counted(late, 'row')} that came late or twice.")
        return notes

    @property
    def vin(self) -> dict[str, Any]:
        """The interaction network's analysis of the same rows. It is worked out on demand, and ignores the alarms."""
        return self._analysed()[0]

    def to_dict(self) -> dict[str, Any]:
        """The content of alarms.json."""
        time = self._watch.table.index
        return {
            "format": 1,
            "period": [time[0].isoformat(), (time[-1] + self._guard.step).isoformat()] if len(time) else None,
            "systems": list(self._guard.config.systems),
            "alarms": [alarm.to_dict() for alarm in self.alarms],
            "checks": [asdict(check) for check in self.checks],
            "notes": self.notes,
            "vin": self.vin,
        }

    def save(self, folder: PathArg) -> Path:
        """Write alarms.json and report.html."""
        document = self.to_dict()
        files = {"alarms.json": to_json(document), "report.html": self._page(document)}
        return write_files(folder, files, inputs=self._inputs)

    def _analysed(self) -> tuple[dict[str, Any], list[Spell]]:
        if self._vin is None:
            self._vin = self._structure.analyse_in_spells(self._watch.table)
        return self._vin

    def _page(self, document: dict[str, Any] | None = None) -> str:
        from gridlens.report.community import community_report

        document = document or self.to_dict()
        return community_report(document, self._analysed()[1], lambda alarm: self.behaviour(Alarm.from_dict(alarm)))

    def _tables(self) -> dict[str, Any]:
        alarms, checks, vin = self.alarms, self.checks, self.vin
        columns = ["id", *(item.name for item in fields(Alarm) if item.name != "evidence")]
        return {
            "alarms": {name: [getattr(alarm, name) for alarm in alarms] for name in columns},
            "checks": {item.name: [getattr(check, item.name) for check in checks] for item in fields(Coverage)},
            "similarity": {"time": pd.to_datetime(vin["time"], utc=True, format="ISO8601")}
            | {key: vin[key] for key in ("spearman", "ndcg")},
            "nodes": vin["nodes"],
            "edges": vin["edges"],
        }

    def _figures(self) -> dict[str, Any]:
        from gridlens.report.community_figures import behaviour_figure, similarity_figure
        from gridlens.report.community_network import network_figure

        vin, behaviours = self.vin, {alarm.id: self.behaviour(alarm) for alarm in self.alarms}
        network = {"similarity": similarity_figure(vin), "network": network_figure(vin)} if vin["edges"] else {}
        return network | {key: behaviour_figure(table) for key, table in behaviours.items() if table is not None}
