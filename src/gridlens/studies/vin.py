"""The VIN paper's experiments: table 1 and figures 6, 9, 10 and 11."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from gridlens.community.config import CommunityConfig, read_config
from gridlens.community.structure import Structure, fit_structure
from gridlens.community.vin import PAPER, Analysis, Method, Network, analyse, fit_network
from gridlens.community.vin.learners import Learner
from gridlens.errors import import_extra
from gridlens.progress import Progress, silent
from gridlens.simulate.community import Fault, random_community
from gridlens.studies import vin_published, vin_runs
from gridlens.studies.vin_runs import READINGS, Plan, Run

OURS = "gridlens"
"""The default network of `community monitor`, scored beside the paper's thirteen."""


def run_study(plan: Plan, progress: Progress = silent) -> dict[str, Any]:
    """The content of results.json."""
    import_extra("pyoperon", "symbolic")
    community = random_community(seed=plan.seed)
    config, history = read_config(community.config()), vin_runs.history(community, plan)
    networks = _networks(history, config, plan, progress)
    ours = fit_structure(history, config, seed=plan.seed)
    assert ours.network is not None

    outcomes: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    runs = list(vin_runs.runs(community, plan))
    for done, run in enumerate(runs, 1):
        analyses = dict(shared_analyses(networks, run.rows, replace(PAPER, repeats=plan.repeats)))
        analyses[OURS] = analyse(ours.network, run.rows, Method(repeats=plan.repeats))
        for name, analysis in analyses.items():
            outcome = _outcome(analysis, run.fault, config, stops=name == OURS)
            outcomes[run.fault.how if run.fault else "healthy"][name].append(outcome)
        progress("Sliding windows over the runs", done, len(runs))

    scores = {how: {name: _summary(each) for name, each in outcomes[how].items()} for how in outcomes}
    return {
        "format": 1,
        "plan": asdict(plan),
        "faults": [run.fault.truth() for run in runs if run.fault and run.fault.how == READINGS[0]],
        "table_1": _table_1(networks, history, config),
        "mixed_models": {m.component.target: m.learner for m in networks["KSN MX"].mechanisms},
        "scores": scores,
        "example": _example(runs, replace(ours, network=networks["KSN RFR"]), ours),
        "paper": {"table_1": vin_published.TABLE_1, "roots": vin_published.ROOTS, "best_r": vin_published.BEST_R},
        "claims": {how: vin_published.claims(scores[how]) for how in READINGS},
    }


def _networks(history: pd.DataFrame, config: CommunityConfig, plan: Plan, progress: Progress) -> dict[str, Network]:
    weather, *rest = config.variable_layers()
    layers = [(*weather, "hour"), *rest]
    common: dict[str, Any] = {"layers": layers, "states": [home.soc for home in config.systems.values()]}
    learners: dict[str, Learner] = {"LR": "linear", "SR": plan.symbolic, "RFR": "forest"}
    networks = {}
    for label, learner in learners.items():
        for kind, folds in (("ccn", 0), ("ksn", plan.folds)):
            name = f"{kind.upper()} {label}"
            networks[name] = fit_network(
                history,
                kind,  # type: ignore[arg-type]
                models=learner,
                folds=folds,
                seed=plan.seed,
                progress=lambda _, done, total, name=name: progress(f"Fitting {name}", done, total),  # type: ignore[misc]
                **common,
            )
        whole = networks[f"CCN {label}"]
        networks[f"CAN {label}"] = whole.acyclic()
        networks[f"STM {label}"] = whole.pruned(lambda _, target: target == config.grid)
    rivals = zip(*(networks[f"KSN {label}"].mechanisms for label in learners), strict=True)
    return networks | {"KSN MX": Network(tuple(min(each, key=lambda m: m.nmse) for each in rivals))}


def shared_analyses(
    networks: Mapping[str, Network], rows: pd.DataFrame, method: Method
) -> Iterator[tuple[str, Analysis]]:
    """The thirteen networks share six sets of models, so only those six slide over the rows."""
    slid = {name: net for name, net in networks.items() if name[:3] in ("CCN", "KSN") and name != "KSN MX"}
    whole = {name: analyse(network, rows, method) for name, network in slid.items()}
    source = {id(m.model): whole[name] for name, network in slid.items() for m in network.mechanisms}
    for name, network in networks.items():
        parts = [(source[id(m.model)], m.component) for m in network.mechanisms]
        edges = [(part, [(name, c.target) for name in c.inputs]) for part, c in parts]
        impacts = pd.concat([part.impacts[own] for part, own in edges], axis=1)
        reference = pd.concat([part.reference[own] for part, own in edges], axis=1)
        yield (
            name,
            Analysis(impacts, reference, pd.concat([part.misfit[c.target] for part, c in parts], axis=1), method),
        )


def _outcome(analysis: Analysis, fault: Fault | None, config: CommunityConfig, *, stops: bool) -> dict[str, Any]:
    """R against the drift; in a healthy run, against a clock. The paper's root is the hot path's first home."""
    similarity = analysis.similarity
    curve = 1 - fault.progress(similarity.index) if fault else -np.arange(len(similarity))
    outcome: dict[str, Any] = {
        f"{measure}_r": float(np.corrcoef(values, curve)[0, 1]) if np.ptp(values) > 1e-12 else 0.0
        for measure, values in similarity.items()
    }
    if fault:
        changes = analysis.changes()
        first = next(filter(None, map(config.system_of, changes.hot_path)), None)
        stopped = config.system_of(changes.root or "")
        outcome["root"] = (stopped if stops else first) == fault.system
        outcome["root_with_stopping_rule"] = stopped == fault.system
        outcome["part"] = changes.root == config.systems[fault.system].soc
    return outcome


def _summary(outcomes: list[dict[str, Any]]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    for key in outcomes[0]:
        values = [outcome[key] for outcome in outcomes]
        summary |= {key: values, f"mean_{key}": fmean(values)} if key.endswith("_r") else {key: fmean(values)}
    return summary


def _table_1(networks: Mapping[str, Network], history: pd.DataFrame, config: CommunityConfig) -> dict[str, Any]:
    """A state's error is taken relative to the variance of its level, as in the paper, not of its step."""
    homes = config.systems.values()
    groups = [[home.channels[channel] for home in homes] for channel in ("pv", "load", "soc", "grid")]
    groups.append([str(config.grid)])
    nmse = {
        label: {
            m.component.target: m.nmse * m.variance / history[m.component.target].var(ddof=0)
            for m in networks[f"KSN {label}"].mechanisms
        }
        for label in ("LR", "SR", "RFR")
    }
    return {
        row: {label: fmean(errors[name] for name in group) for label, errors in nmse.items()}
        for row, group in zip(vin_published.TABLE_1, groups, strict=True)
    }


def _example(runs: list[Run], published: Structure, ours: Structure) -> dict[str, Any]:
    """Figure 6: home C's power limit falls, by the middle one of the levels."""
    candidates = [
        (run.fault, run.rows) for run in runs if run.fault and (run.fault.system, run.fault.how) == ("C", "rate")
    ]
    fault, rows = candidates[len(candidates) // 2]
    views = {"KSN RFR": published.analyse(rows, PAPER), OURS: ours.analyse(rows)}
    health = 1 - fault.progress(pd.DatetimeIndex(views[OURS]["time"]))
    return {"fault": fault.truth(), "health": health.round(3).tolist(), "networks": views}
