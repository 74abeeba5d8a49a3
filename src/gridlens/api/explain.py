"""Why the network flags a bus, or does not."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from gridlens.api.check import check
from gridlens.api.check_result import CheckResult
from gridlens.api.devices import on_device
from gridlens.api.display import Displayed
from gridlens.detect.model import Model, load_model
from gridlens.detect.survey import Survey
from gridlens.errors import InputError, Problem, check_ranges
from gridlens.explain.explanations import Explanations
from gridlens.explain.fidelity import scores
from gridlens.explain.masks import MASK_SIZE
from gridlens.explain.methods import CONTROL, DEFAULT, explainer_for
from gridlens.explain.named import questions
from gridlens.grid.model import Grid, Ints
from gridlens.io.output import PathArg, to_json, write_files
from gridlens.io.table import TableSource
from gridlens.progress import Progress, silent

FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False)
class ExplainResult(Displayed):
    """The explanations, likeliest bus first. `seconds` is the CPU time of the explainer and of the random control."""

    _document: dict[str, Any]
    _checked: CheckResult
    seconds: tuple[float, float]

    @property
    def explanations(self) -> list[dict[str, Any]]:
        return self.to_dict()["explanations"]

    def __repr__(self) -> str:
        return f"<ExplainResult: {len(self._document['explanations'])} buses by {self._document['method']}>"

    def to_dict(self) -> dict[str, Any]:
        """The content of explanations.json."""
        return deepcopy(self._document)

    def save(self, folder: PathArg) -> Path:
        """Write explanations.json and report.html, both or neither."""
        files = {"explanations.json": to_json(self._document), "report.html": self._page()}
        return write_files(folder, files, inputs=self._checked._inputs)

    def _page(self) -> str:
        from gridlens.report.explain import explain_page

        source = self._checked._grid_file
        return explain_page(self._document, self.seconds, source.grid, Path(source.source).name)

    def _tables(self) -> dict[str, Any]:
        entries = self._document["explanations"]
        weights = [
            {"bus": entry["bus"], "kind": kind, "element": name, "weight": weight}
            for entry in entries
            for kind, key in (("bus", "buses"), ("line", "lines"))
            for name, weight in entry[key].items()
        ]
        plain = [
            {key: value for key, value in entry.items() if not isinstance(value, dict | list)} for entry in entries
        ]
        return {"buses": plain, "weights": weights}

    def _figures(self) -> dict[str, Any]:
        from gridlens.report.drawing import GridDrawing
        from gridlens.report.explain import explanation_figure

        drawing = GridDrawing(self._checked._grid_file.grid)
        return {entry["bus"]: explanation_figure(drawing, entry) for entry in self._document["explanations"]}


def explain_grid(
    grid: Any,
    meters: TableSource,
    *,
    method: str = DEFAULT,
    buses: str | Iterable[str] = (),
    every_bus: bool = False,
    model: Model | PathArg | None = None,
    size: int = MASK_SIZE,
    plus_weight: float = 0.5,
    seed: int = 0,
    device: str = "cpu",
    timezone: str | None = None,
    columns: PathArg | Mapping[str, Any] | None = None,
    meter_map: TableSource | None = None,
    crs: str | None = None,
    progress: Progress = silent,
) -> ExplainResult:
    """Explain the network's answer for `buses`, for `every_bus`, or else for the buses that it flags.

    An explanation names at most `size` buses and as many lines. `plus_weight` is the share of fidelity+ in the
    characterization. The other options are those of `check`. Raises `InputError` where the input cannot be used.
    """
    check_ranges(size=(size, 1, 1000), plus_weight=(plus_weight, 0, 1), seed=(seed, 0, 2**32))
    network = on_device(load_model(model).network, device)
    explainer_for(network, method)
    checked = check(
        grid, meters, model=model, timezone=timezone, columns=columns, meter_map=meter_map, crs=crs, progress=progress
    )
    model_grid, survey = checked._grid_file.grid, checked._survey
    rows = _chosen(model_grid, survey, [buses] if isinstance(buses, str) else list(map(str, buses)), every_bus)
    entries, found, control = [], [], []
    for question in questions(model_grid, survey.verdicts, network, rows):
        found.append(question.answer(method, size, seed, progress))
        control.append(question.answer(CONTROL, size, seed))
        entries += question.in_words(found[-1], plus_weight)
    document = {
        "format": FORMAT,
        "method": method,
        "size": size,
        "plus_weight": plus_weight,
        "overall": _overall(found, plus_weight),
        "random_control": _overall(control, plus_weight),
        "areas_not_checked": [area for area in checked.to_dict()["areas"] if not area["checked"]],
        "explanations": sorted(entries, key=lambda entry: (-entry["gnn_probability"], entry["bus"])),
    }
    return ExplainResult(document, checked, (sum(one.seconds for one in found), sum(one.seconds for one in control)))


def _chosen(grid: Grid, survey: Survey, names: list[str], every_bus: bool) -> Ints:
    """Rows of the grid's bus table."""
    probability, known = np.full(len(grid.buses), np.nan), list(grid.buses.name)
    for verdict in survey.verdicts:
        node = verdict.evidence.area.node_of_bus
        probability[node >= 0] = verdict.gnn_probability[node[node >= 0]]
    problems = []
    for name in dict.fromkeys(names):
        if name not in known:
            remedy = f"Give a name from the grid file, such as {', '.join(get_close_matches(name, known) or known[:3])}"
            problems.append(Problem(f"bus {name!r}", "the grid has no such bus", remedy))
        elif np.isnan(probability[row := known.index(name)]):
            reasons = [(skip.reason, skip.remedy) for skip in survey.skipped if skip.area.node_of_bus[row] >= 0]
            unfed = ("the network sees only low-voltage buses that the model feeds", "Choose one of those")
            problems.append(Problem(f"bus {name!r}", *(reasons[0] if reasons else unfed)))
    if problems:
        raise InputError(*problems)
    return np.flatnonzero(np.isin(known, names) if names and not every_bus else probability >= 0.5 * (not every_bus))


def _overall(found: Sequence[Explanations], plus_weight: float) -> dict[str, float] | None:
    if not found:
        return None
    necessary, sufficient = np.hstack([[one.necessary, one.sufficient] for one in found])
    return scores(necessary, sufficient, plus_weight)
