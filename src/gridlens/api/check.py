"""The main job: find and repair the errors in a grid model."""

from collections.abc import Mapping
from typing import Any

from threadpoolctl import ThreadpoolController

from gridlens.api.check_result import CheckResult
from gridlens.api.crew_sheet import CrewSheet
from gridlens.detect.model import Model, load_model
from gridlens.detect.survey import survey
from gridlens.detect.verdict import METHODS, Method
from gridlens.errors import check_choice
from gridlens.io.folder import tables_in
from gridlens.io.inputs import read_inputs
from gridlens.io.output import PathArg, paths_among
from gridlens.io.table import TableSource
from gridlens.progress import Progress, silent

_THREADS = ThreadpoolController()


def check(
    grid: Any,
    meters: TableSource,
    *,
    model: Model | PathArg | None = None,
    method: Method = "both",
    timezone: str | None = None,
    columns: PathArg | Mapping[str, Any] | None = None,
    meter_map: TableSource | None = None,
    crs: str | None = None,
    verdicts: TableSource | list[TableSource] | tuple[TableSource, ...] = (),
    progress: Progress = silent,
) -> CheckResult:
    """Compare a grid model with meter readings. Neither is changed.

    `grid` is a path or a pandapower net, and `meters` a path or a DataFrame. `model` is a trained network, by default
    the shipped one. `method` can leave out the network (`physics`) or its verification (`network`). `verdicts` are
    findings.csv files that crews have filled in: what they rejected is not raised again. The other options say how to
    read the files; see docs/formats.md. Raises `InputError` where the input cannot be used.
    """
    check_choice("method", method, METHODS)
    sheet = CrewSheet.read(verdicts if isinstance(verdicts, list | tuple) else [verdicts])
    grid_file, readings = read_inputs(grid, meters, timezone=timezone, columns=columns, meter_map=meter_map, crs=crs)
    sheet.require_about(grid_file.grid)
    loaded = load_model(model)
    # The matrices are small: threads that wait for each other cost more than they give.
    with _THREADS.limit(limits=1):
        found = survey(grid_file.grid, readings, loaded, method, progress, sheet.confirmed)
    paths = paths_among(*tables_in(meters), model, columns, meter_map)
    network = None if method == "physics" else loaded
    return CheckResult(grid_file, readings, found, (*grid_file.inputs, *paths), sheet, network)
