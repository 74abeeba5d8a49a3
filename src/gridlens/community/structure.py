"""A community's interaction network: the join between its configuration and the `vin` library.

Tables have a UTC DatetimeIndex, any regular interval, and gaps as missing rows or NaN.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gridlens.community.config import CommunityConfig
from gridlens.community.knowledge import MAX_LINKED_HOMES, energy_components, with_totals
from gridlens.community.vin import Analysis, Component, Method, Network, analyse, storage
from gridlens.community.vin.change import Spell
from gridlens.community.vin.layout import comprehensive, layered, with_previous
from gridlens.community.vin.learners import Learner, extra_trees
from gridlens.community.vin.mechanism import MIN_ROWS, Mechanism, fit_mechanism
from gridlens.errors import InputError, Problem
from gridlens.grid.model import Floats
from gridlens.progress import Progress, silent

_HOUR = pd.Timedelta(hours=1)
_MAX_NMSE = 0.5
_MAX_TRAINING_ROWS = 2 * 8760
_MAX_ROWS_OF_MANY_HOMES = 2200
_SPELL_ROWS = 120
_WEAK = 0.02
_DEPARTED = 1.0
_REPEATS_UP_TO_EDGES = {5: 60, 2: 500, 1: np.inf}
"""A rank correlation over more edges averages more of their noise away."""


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
        return self.analyse_in_spells(live, method, most=0)[0]

    def analyse_in_spells(
        self, live: pd.DataFrame, method: Method | None = None, *, most: int = 60
    ) -> tuple[dict[str, Any], list[Spell]]:
        """What `analyse` gives, and the change networks of at `most` equal spells that cover all windows."""
        result: dict[str, Any] = {
            key: [] for key in ("time", "spearman", "ndcg", "hot_path", "layers", "nodes", "edges")
        }
        if self.network is None:
            return result | {"root": None, "system": None}, []
        analysis = self._analysis(self.network, live, method)
        similarity, changes = analysis.similarity.dropna().round(6), analysis.changes()
        layers, nmse = self._layers(self.network), {m.component.target: m.nmse for m in self.network.mechanisms}
        windows = analysis.impacts.index
        parts = np.array_split(np.arange(len(windows)), count) if (count := min(most, len(windows))) else []
        spells = [Spell(windows[part[0]], windows[part[-1]], analysis.changes(windows[part])) for part in parts]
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
        }, spells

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
        """Keep the models of the homes that stay, and fit new homes and the community's meter on `rows`."""
        gone = set(self.config.columns) - set(config.columns)
        mechanisms = [
            m
            for m in (self.network.mechanisms if self.network else ())
            if gone.isdisjoint([m.component.target, *m.component.baseline]) and set(m.component.inputs) - gone
        ]
        if rows is not None:
            table = replace(self, config=config)._prepared(rows)
            new = [
                c for c in _components(table, config) if c.target not in self.config.columns or c.target == config.grid
            ]
            mechanisms = [m for m in mechanisms if m.component.target != config.grid] + _fitted(table, new, config)
        network = Network(tuple(mechanisms)).pruned(lambda source, _: source not in gone) if mechanisms else None
        return replace(self, network=network, config=config)

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON, and arrays whose names begin with `vin.`."""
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
        method = method or Method(
            repeats=max(n for n, most in _REPEATS_UP_TO_EDGES.items() if len(network.edges) <= most)
        )
        return analyse(network, table, method, first_row=table.index[0].value // self.step.value if len(table) else 0)

    def _layers(self, network: Network) -> list[list[str]]:
        given = [list(layer) for layer in self.config.variable_layers()]
        placed = {name for layer in given for name in layer}
        layers = [[name for name in network.nodes if name not in placed], *given]
        return [kept for layer in layers if (kept := [name for name in layer if name in network.nodes])]


def fit_structure(
    history: pd.DataFrame, config: CommunityConfig, *, seed: int = 0, progress: Progress = silent
) -> Structure:
    """A knowledge-structured network of forests; with no homes and no layers, a comprehensive one.

    Homes are modelled on hourly means, other data on its own interval.
    """
    interval = history.index.to_series().diff().median() if len(history) > 1 else _HOUR
    blank = Structure(None, config, max(interval, _HOUR) if config.systems else interval)
    table = blank._prepared(history).tail(_MAX_TRAINING_ROWS)
    mechanisms = _fitted(table, _components(table, config), config, seed, progress)
    return replace(blank, network=Network(tuple(mechanisms))) if mechanisms else blank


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
    table: pd.DataFrame,
    components: list[Component],
    config: CommunityConfig,
    seed: int = 0,
    progress: Progress = silent,
) -> list[Mechanism]:
    """Leaves out what has too few complete rows, and what cannot be predicted: household load, as a rule."""
    mechanisms, many = [], len(config.systems) > MAX_LINKED_HOMES
    # Random split points average into slopes, which follow a battery's piecewise linear law better than steps do.
    forest = extra_trees(n_estimators=15 if many else 30, min_samples_leaf=2, bootstrap=True)
    table = _thinned(table) if many else table
    for done, component in enumerate(components, 1):
        columns = with_previous(table, component.variables)
        if np.isfinite(np.column_stack(component.read(columns))).all(axis=1).sum() >= MIN_ROWS:
            mechanism = fit_mechanism(component, columns, [forest], folds=0, seed=seed)
            mechanisms.append(mechanism if config.systems else _narrowed(mechanism, columns, forest, seed))
        progress("Fitting the network", done, len(components))
    return [mechanism for mechanism in mechanisms if mechanism.nmse <= _MAX_NMSE]


def _thinned(table: pd.DataFrame) -> pd.DataFrame:
    """Spells of days from all seasons. A forest's size and cost grow with its rows, and each home has three or four."""
    share, spell = _MAX_ROWS_OF_MANY_HOMES / max(table.count().max(), 1), np.arange(len(table)) // _SPELL_ROWS
    return table.where(pd.Series(spell * share % 1 < share, table.index), axis=0)


def _narrowed(draft: Mechanism, columns: Mapping[str, Floats], forest: Learner, seed: int) -> Mechanism:
    """For data that we know little of, fit again with more care.

    Inputs that barely help are dropped: they are stand-ins for others, and mislead once a fault parts the two. And
    rows may be near copies of their neighbours, which hourly means of homes are not, so the error is cross-validated.
    """
    impact = draft.rise[0].clip(0)
    weak = [name for name, own in zip(draft.component.inputs, impact, strict=True) if own < _WEAK * impact.max()]
    return fit_mechanism(draft.component.without(weak) or draft.component, columns, [forest], folds=4, seed=seed)
