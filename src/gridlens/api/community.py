"""Fitting a community on healthy history, saving the model, and revising it when homes or parts change."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from pydantic import ValidationError

from gridlens.api.community_monitor import Monitor
from gridlens.community import model_file
from gridlens.community.alarms.guard import Guard
from gridlens.community.alarms.mechanism import Part
from gridlens.community.alarms.watch import Watch
from gridlens.community.config import CommunityConfig, ConfigArg, System, read_config
from gridlens.community.structure import Structure, fit_structure
from gridlens.community.telemetry import Stepper, Telemetry, duration, read_telemetry, step_for
from gridlens.errors import InputError, Problem
from gridlens.io.output import PathArg, paths_among, write_file
from gridlens.io.table import TableSource
from gridlens.io.wording import listing, quoted
from gridlens.progress import Progress, silent

_MIN_ROWS = 100


@dataclass(frozen=True, eq=False)
class CommunityModel:
    """What a healthy community does. It never changes: `accept`, `join` and `leave` return a new model."""

    guard: Guard = field(repr=False)
    structure: Structure = field(repr=False)
    interval: pd.Timedelta
    inputs: tuple[PathArg, ...] = field(default=(), repr=False)

    @property
    def config(self) -> CommunityConfig:
        return self.guard.config

    @property
    def notes(self) -> list[str]:
        """What was assumed or found amiss in the history, and each check that stood down."""
        return [
            *self.guard.notes,
            *(f'{u.system or "Community"}: not checking "{u.title}": {u.reason}.' for u in self.guard.unchecked),
        ]

    def monitor(
        self, live: TableSource | None = None, *, interval: str | pd.Timedelta | None = None, keep_days: int = 400
    ) -> Monitor:
        """Watch `live`, and then any rows that are given to the result's `update`.

        `interval` is the time between rows; by default that of `live`, or else of the history. `update` forgets
        rows older than `keep_days`, which bounds the memory; alarms are kept.
        """
        telemetry = None if live is None else self._read(live, "the live data")
        guard, shortest = self.guard, pd.Timedelta(milliseconds=1)
        apart = (
            self._live_interval(telemetry) if interval is None else duration("interval", interval, shortest, guard.step)
        )
        watch = Watch(guard.checks, guard.config, guard.step, pd.Timedelta(days=keep_days))
        monitor = Monitor(guard, self.structure, Stepper(guard.step, apart), watch, self.inputs + paths_among(live))
        if telemetry:
            monitor.update(telemetry)
        return monitor

    def accept(self, rows: TableSource, system: str | None, component: Part) -> "CommunityModel":
        """Take a harmless change or a repair as the new normal, from a week or more of `rows` since it happened.

        Only that part's level is learned again. `system=None` is the community's own meter.
        """
        if component not in get_args(Part):
            raise InputError(Problem("component", f"{quoted(component)} is unknown", f"Use {listing(get_args(Part))}"))
        if system is None and not (component == "meter" and self.config.grid):
            raise InputError(Problem("system", f"the community has no {component} of its own", "Name the home"))
        telemetry = self._read(rows, "the rows")
        columns = self.config.home(system).channels.values() if system else [self.config.grid or ""]
        steps = _steps(telemetry, self.guard.step)
        guard = self.guard.accepted(steps, system, component, telemetry.source)
        structure = self.structure.accept(guard.corrected(steps), list(columns))
        return CommunityModel(guard, structure, self.interval, self.inputs + paths_among(rows))

    def join(self, system: str, columns: System | ConfigArg, history: TableSource) -> "CommunityModel":
        """Add a home, or learn one afresh, from a `history` that has all homes' columns.

        `columns` is a community.toml that has the home, or only its section of one.
        """
        if not self.config.systems:
            raise InputError(Problem("system", "this model has no homes to join", "Fit on a configuration with homes"))
        if isinstance(columns, System) or (isinstance(columns, Mapping) and "systems" not in columns):
            smaller = self.guard.left_by(system).config if system in self.config.systems else self.config
            own = [column for column in self.config.reversed if column in dict(columns).values()]
            section = {"systems": smaller.model_dump()["systems"] | {system: dict(columns)}}
            columns = smaller.model_dump() | section | {"reversed": [*smaller.reversed, *own]}
        config = self.config.joined_by(system, read_config(columns))
        telemetry = read_telemetry(history, config, "the history")
        steps = _steps(telemetry, self.guard.step)
        guard = self.guard.model_copy(update={"config": config}).learned(steps, [system], telemetry.source)
        structure = self.structure
        if system in self.config.systems:
            structure = structure.reconfigured(self.guard.left_by(system).config)
        structure = structure.reconfigured(config, guard.corrected(steps))
        return CommunityModel(guard, structure, self.interval, self.inputs + paths_among(history))

    def leave(self, system: str) -> "CommunityModel":
        """Stop watching a home, whose columns need no longer be there."""
        self.config.home(system)
        if len(self.config.systems) == 1:
            raise InputError(Problem("system", f"{quoted(system)} is the only home", "Stop using this model instead"))
        guard = self.guard.left_by(system)
        return CommunityModel(guard, self.structure.reconfigured(guard.config), self.interval, self.inputs)

    def save(self, path: PathArg) -> Path:
        """Write one file, which holds arrays and JSON and no code."""
        network, arrays = self.structure.to_state()
        document = {"alarms": self.guard.model_dump(), "network": network, "interval_s": self.interval.total_seconds()}
        document["sha256"] = _digest(document, arrays)
        return write_file(path, model_file.pack(document, arrays), inputs=self.inputs)

    def _live_interval(self, live: Telemetry | None) -> pd.Timedelta:
        if live is None or live.interval is None:
            return self.interval
        if live.interval <= self.guard.step:
            return live.interval
        if (live.table.index.to_series().diff() <= self.guard.step).any():
            return self.interval
        apart, step = (f"{span.total_seconds() / 60:g} minutes" for span in (live.interval, self.guard.step))
        message = f"its rows are {apart} apart, but the model works in steps of {step}"
        raise InputError(Problem(live.source, message, "Fit on a history with the same interval"))

    def _read(self, source: TableSource, name: str) -> Telemetry:
        return read_telemetry(source, self.config, name, self.guard.columns)


def fit_community(
    history: TableSource, config: ConfigArg = None, *, seed: int = 0, progress: Progress = silent
) -> CommunityModel:
    """Learn a community from healthy `history` (a table's path or a DataFrame) and its community.toml (or a mapping).

    With no homes in the configuration, only the interaction network is learned, on the table's own interval.
    """
    settings = read_config(config)
    telemetry = read_telemetry(history, settings, "the history")
    if (interval := telemetry.interval) is None or len(telemetry.table) < _MIN_ROWS:
        message = f"too little history: {len(telemetry.table)} rows"
        raise InputError(
            Problem(telemetry.source, message, "Give 60 days of homes, or some hundred rows of other data")
        )
    step = step_for(interval) if settings.systems else interval
    steps, source = _steps(telemetry, step), telemetry.source
    guard = Guard(config=settings, columns=tuple(steps), step_s=step.total_seconds(), notes=telemetry.notes)
    del telemetry  # The rows can be many times the size of their steps.
    if settings.systems:
        guard = guard.learned(steps, settings.systems, source, progress)
    structure = fit_structure(steps, settings, seed=seed, progress=progress)
    return CommunityModel(guard, structure, interval, paths_among(history, config))


def load_community(path: PathArg) -> CommunityModel:
    """Read what `CommunityModel.save` wrote."""
    document, arrays = model_file.unpack(Path(path))
    try:
        guard = Guard.model_validate(document["alarms"])
        interval, network = pd.Timedelta(seconds=document["interval_s"]), document["network"]
        if document["sha256"] != _digest(document, arrays) or not pd.Timedelta(0) < interval <= guard.step:
            raise model_file.not_a_model(Path(path))
    except (ValidationError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise model_file.not_a_model(Path(path)) from error
    return CommunityModel(guard, Structure.from_state(network, arrays, guard.config, source=str(path)), interval)


def _digest(document: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    """A damaged digit or tree would still load, and give wrong alarms."""
    digest = hashlib.sha256(json.dumps([document[key] for key in ("alarms", "network", "interval_s")]).encode())
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()


def _steps(telemetry: Telemetry, step: pd.Timedelta) -> pd.DataFrame:
    return Stepper(step, min(telemetry.interval or step, step)).push(telemetry.table)[0]
