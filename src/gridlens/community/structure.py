"""A community's interaction network: the join between its configuration and the `vin` library.

    structure = fit_structure(history, config, seed=0, progress=silent)
    structure.analyse(live)              # the `vin` object of alarms.json; see `Structure.analyse`
    structure.accept(rows, columns)      # a new Structure, for which these rows are normal
    structure.reconfigured(config, rows) # a new Structure, after homes have joined or left
    document, arrays = structure.to_state()      # JSON, and arrays whose names begin with "vin."
    Structure.from_state(document, arrays, config, source="model file")

Tables have a UTC DatetimeIndex, any regular interval, and gaps as missing rows or NaN.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from gridlens.community.config import CommunityConfig
from gridlens.community.knowledge import TOTALS, energy_components, with_totals
from gridlens.community.vin import Analysis, Component, Method, Network, analyse, fit_components, storage
from gridlens.community.vin.layout import comprehensive, layered, with_previous
from gridlens.community.vin.mechanism import MIN_ROWS
from gridlens.errors import InputError, Problem
from gridlens.progress import Progress, silent

FOREST = ExtraTreesRegressor(n_estimators=30, min_samples_leaf=2, bootstrap=True)
"""Random split points average into slopes, which follow a battery's piecewise linear law better than steps do."""

_HOUR = pd.Timedelta(hours=1)
_MAX_NMSE = 0.5
_MAX_TRAINING_ROWS = 2 * 8760
_DEPARTED = 1.0
_MANY_EDGES = 60


@dataclass(frozen=True, eq=False)
class Structure:
    """`network` is None where no variable can be predicted from the others. `step` is the interval of its rows."""

    network: Network | None
    config: CommunityConfig
    step: pd.Timedelta

    def analyse(self, live: pd.DataFrame, method: Method | None = None) -> dict[str, Any]:
        """Strict JSON. Every key is always there; lists are empty and names None if no window is full.

        time, spearman, ndcg   one entry per window, labelled by its last row
        hot_path               variables, from cause to effect
        root, system           the variable on the hot path whose own model changed, and its home
        layers                 lists of variables, causes first
        nodes                  {name, layer (index), system, nmse, misfit}; the last three may be None
        edges                  {source, target, before, after, kind}: unchanged, changed, new or removed
        """
        result: dict[str, Any] = {
            key: [] for key in ("time", "spearman", "ndcg", "hot_path", "layers", "nodes", "edges")
        }
        if self.network is None:
            return result | {"root": None, "system": None}
        analysis = self._analysis(self.network, live, method)
        similarity, changes = analysis.similarity.dropna().round(6), analysis.changes()
        layers, nmse = self._layers(self.network), {m.component.target: m.nmse for m in self.network.mechanisms}
        return similarity.to_dict("list") | {
            "time": [time.isoformat() for time in similarity.index],
            "hot_path": list(changes.hot_path),
            "root": changes.root,
            "system": self.config.system_of(changes.root) if changes.root else None,
            "layers": layers,
            "nodes": [
                {"name": name, "layer": depth, "system": self.config.system_of(name)}
                | {"nmse": nmse.get(name), "misfit": changes.misfit.get(name)}
                for depth, layer in enumerate(layers)
                for name in layer
            ],
            "edges": [asdict(edge) for edge in changes.edges],
        }

    def accept(self, rows: pd.DataFrame, columns: Collection[str] | None = None) -> Self:
        """Take these rows as normal for the models of `columns`; by default, for every model that they do not fit."""
        if self.network is None:
            return self
        if columns is None:
            misfit = self._analysis(self.network, rows).misfit.mean()
            columns = list(misfit.index[misfit > _DEPARTED])
        targets = [name for name in columns if name in self.network.targets]
        return replace(self, network=self.network.accepted(self._prepared(rows), targets))

    def reconfigured(self, config: CommunityConfig, rows: pd.DataFrame | None = None) -> Self:
        """Keep the models of the homes that stay, and fit those of new homes on `rows`."""
        gone = set(self.config.columns) - set(config.columns)
        mechanisms = [m for m in (self.network.mechanisms if self.network else ()) if m.component.target not in gone]
        if rows is not None:
            table = replace(self, config=config)._prepared(rows)
            new = [c for c in _components(table, config) if c.target not in self.config.columns]
            mechanisms += added.mechanisms if (added := _fitted(table, new)) else ()
        mechanisms = [m for m in mechanisms if set(m.component.inputs) - gone]
        network = Network(tuple(mechanisms)).pruned(lambda source, _: source not in gone) if mechanisms else None
        return replace(self, network=network, config=config)

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        document, arrays = storage.to_state(self.network) if self.network else (None, {})
        return {"step_s": self.step.total_seconds(), "vin": document}, arrays

    @classmethod
    def from_state(
        cls,
        document: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
        config: CommunityConfig,
        *,
        source: str = "the model",
    ) -> Self:
        match document:
            case {"step_s": float() | int() as step_s, "vin": vin} if 0 < step_s < 1e9:
                network = storage.from_state(vin, arrays, source=source) if vin else None
                return cls(network, config, pd.Timedelta(seconds=step_s))
        raise InputError(Problem(source, "its network is damaged", "Fit the model again"))

    def _prepared(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Means over each step. The network's variables are all there, if only as NaN."""
        table = rows.select_dtypes(["number", "bool"]).astype(float).resample(self.step, origin="epoch").mean()
        table = with_totals(table, self.config)
        return table.reindex(columns=list(dict.fromkeys([*table, *(self.network.variables if self.network else ())])))

    def _analysis(self, network: Network, rows: pd.DataFrame, method: Method | None = None) -> Analysis:
        table = self._prepared(rows)
        method = method or Method(repeats=5 if len(network.edges) <= _MANY_EDGES else 2)
        return analyse(network, table, method, first_row=table.index[0].value // self.step.value if len(table) else 0)

    def _layers(self, network: Network) -> list[list[str]]:
        given = [list(layer) for layer in self.config.variable_layers()]
        placed = {name for layer in given for name in layer}
        layers = [[name for name in network.variables if name not in placed], *given]
        return [kept for layer in layers if (kept := [name for name in layer if name in network.variables])]


def fit_structure(
    history: pd.DataFrame, config: CommunityConfig, *, seed: int = 0, progress: Progress = silent
) -> Structure:
    """A knowledge-structured network of forests; with no homes and no layers, a comprehensive one.

    Homes are modelled on hourly means, other data on its own interval.
    """
    interval = history.index.to_series().diff().median() if len(history) > 1 else _HOUR
    blank = Structure(None, config, max(interval, _HOUR) if config.systems else interval)
    table = blank._prepared(history).tail(_MAX_TRAINING_ROWS)
    return replace(blank, network=_fitted(table, _components(table, config), seed, progress))


def _components(table: pd.DataFrame, config: CommunityConfig) -> list[Component]:
    counts = table.count()
    known = list(counts.index[counts >= max(MIN_ROWS, counts.max() / 10)])
    if config.layers:
        layers = [[name for name in layer if name in known] for layer in config.layers]
        return layered(
            [layer for layer in layers if layer], states=[home.soc or "" for home in config.systems.values()]
        )
    if config.systems:
        return energy_components(config, known)
    return comprehensive(known) if len(known) > 1 else []


def _fitted(
    table: pd.DataFrame, components: list[Component], seed: int = 0, progress: Progress = silent
) -> Network | None:
    """Leaves out what has too few complete rows, and what cannot be predicted: household load, as a rule."""

    def has_rows(component: Component) -> bool:
        rows = np.column_stack(component.read(with_previous(table, component.variables)))
        return bool((~np.isnan(rows).any(axis=1)).sum() >= MIN_ROWS)

    if not (components := list(filter(has_rows, components))):
        return None
    network = fit_components(table, components, models=FOREST, seed=seed, progress=progress)
    good = tuple(mechanism for mechanism in network.mechanisms if mechanism.nmse <= _MAX_NMSE)
    return Network(good) if good else None
