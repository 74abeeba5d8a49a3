"""Making a model's probabilities true to their word: on simulated errors, or on what crews found."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.special import expit

from gridlens.api.display import Displayed
from gridlens.detect.model import Model, load_model
from gridlens.detect.rescaling import METHODS, Method, Rescaling, finding_logits
from gridlens.errors import InputError, Problem, check_ranges
from gridlens.io.grids import read_grid
from gridlens.io.output import PathArg, paths_among, to_json, write_files
from gridlens.io.table import TableSource
from gridlens.io.verdicts import read_verdicts
from gridlens.progress import Progress, silent
from gridlens.train.calibration import best_method, cross_validated, fit_rescaling
from gridlens.train.dataset import graphs
from gridlens.train.reliability import reliability
from gridlens.train.samples import Split
from gridlens.train.scores import Scores, bus_scores

FORMAT = 1
LEAST_LABELS = 20


@dataclass(frozen=True, eq=False, repr=False)
class CalibrationResult(Displayed):
    """`model` is the calibrated one, for `check(..., model=)`. The figures come from labels that no fit has seen."""

    model: Model
    _document: dict[str, Any]
    _inputs: tuple[Any, ...]

    def to_dict(self) -> dict[str, Any]:
        """The content of calibration.json."""
        return {"format": FORMAT} | self._document

    def save(self, folder: PathArg) -> Path:
        """Write model.safetensors, calibration.json and report.html, all or none."""
        files = {"calibration.json": to_json(self.to_dict()), "report.html": self._page()}
        inputs = [path / "model.safetensors" if path.is_dir() else path for path in paths_among(*self._inputs)]
        return write_files(folder, {"model.safetensors": self.model.to_bytes()} | files, inputs=inputs)

    def _page(self) -> str:
        from gridlens.report.calibration import calibration_page

        return calibration_page(self.to_dict())

    def _tables(self) -> dict[str, Any]:
        rows = [{"method": name} | figures for name, figures in self._document["reliability"].items()]
        bins = [{"method": row["method"]} | one for row in rows for one in row.pop("bins")]
        return {"methods": rows, "bins": bins}

    def _figures(self) -> dict[str, Any]:
        from gridlens.report.calibration import calibration_diagrams

        return calibration_diagrams(self._document)[self._document["method"]]


def calibrate_network(
    model: Model | PathArg | None = None,
    *,
    method: Method | None = None,
    cases: int = 500,
    grids: Iterable[Any] = (),
    seed: int = 0,
    workers: int | None = None,
    progress: Progress = silent,
) -> CalibrationResult:
    """Calibrate `gnn_probability` on `cases` simulated cases, and compare all methods on as many others.

    With no `method`, cross-validation on the first set chooses. Half of the cases are on `grids`, if any are given.
    """
    _require_known(method, METHODS)
    check_ranges(cases=(cases, 1, 100_000), seed=(seed, 0, 2**32 - 1))
    loaded, grids = load_model(model), list(grids)
    own_grids, preset = [read_grid(source).grid for source in grids], loaded.network.architecture.preset

    def scores(split: Split) -> Scores:
        with TemporaryDirectory() as folder:
            options: dict[str, Any] = {"own_grids": own_grids, "workers": workers or os.cpu_count() or 1}
            drawn = graphs(Path(folder), split, preset, cases, seed=seed, progress=progress, **options)
        return bus_scores(loaded.network, drawn)

    fitting = scores("calibration")
    _require_enough(int(fitting.labels.sum()), "the simulated cases", "wrongly connected buses", "Ask for more cases")
    test, fits = scores("test"), {name: fit_rescaling(name, fitting) for name in METHODS}
    answers = {"uncalibrated": expit(test.logits), "before": loaded.bus_probability(test.logits, test.ratio)}
    answers |= {name: fit.probability(test.logits, test.ratio) for name, fit in fits.items()}
    chosen = fits[method or best_method(METHODS, fitting)]
    document = _document("buses", chosen, answers, test) | {"cases": cases, "seed": seed}
    return CalibrationResult(replace(loaded, buses=chosen), document, (model, *grids))


def calibrate_findings(
    findings: TableSource | Sequence[TableSource], model: Model | PathArg | None = None, *, method: Method = "platt"
) -> CalibrationResult:
    """Calibrate the findings' `probability` on findings.csv files or DataFrames with a `verdict` column.

    Give all verdicts so far: the result replaces any earlier calibration on verdicts.
    """
    methods = [name for name in METHODS if name != "ratio-binned"]
    _require_known(method, methods)
    loaded, sources = load_model(model), findings if isinstance(findings, list | tuple) else [findings]
    probability, confirmed = read_verdicts(sources)
    _require_enough(len(confirmed), "the findings", "verdicts", "Add the findings of other areas or earlier runs")
    scores = Scores(finding_logits(probability), confirmed, np.ones(len(confirmed)), np.arange(len(confirmed)))
    answers = {"before": probability} | {name: cross_validated(name, scores) for name in methods}
    chosen = fit_rescaling(method, scores)
    return CalibrationResult(
        replace(loaded, findings=chosen), _document("findings", chosen, answers, scores), (model, *sources)
    )


def _document(subject: str, chosen: Rescaling, answers: dict[str, Any], scores: Scores) -> dict[str, Any]:
    return {
        "subject": subject,
        "method": chosen.method,
        "rescaling": asdict(chosen),
        "positives": int(scores.labels.sum()),
        "reliability": {name: reliability(answer, scores.labels, scores.case) for name, answer in answers.items()},
    }


def _require_known(method: str | None, methods: Sequence[str]) -> None:
    if method is not None and method not in methods:
        message = "it needs a grid, and findings have none" if method in METHODS else "there is no such method"
        raise InputError(Problem(f"method {method!r}", message, f"Choose from {', '.join(methods)}"))


def _require_enough(count: int, source: str, what: str, remedy: str) -> None:
    if count < LEAST_LABELS:
        message = f"too few labels to calibrate on: it takes {LEAST_LABELS} {what}, and there are {count}"
        raise InputError(Problem(source, message, remedy))
