"""A grid together with its readings."""

from typing import Any

from gridlens.errors import InputError
from gridlens.grid.readings import Readings
from gridlens.io.grids import GridFile, read_grid
from gridlens.io.meters.layout import ColumnsArg
from gridlens.io.meters.read import meter_problems, read_meters
from gridlens.io.mistakes import ModelError
from gridlens.io.table import TableSource


def read_inputs(
    grid: Any,
    meters: TableSource,
    *,
    timezone: str | None = None,
    columns: ColumnsArg = None,
    meter_map: TableSource | None = None,
    crs: str | None = None,
) -> tuple[GridFile, Readings]:
    """As `read_grid` and `read_meters`, but the mistakes of the model and of the readings are raised together."""
    options: dict[str, Any] = {"timezone": timezone, "columns": columns, "meter_map": meter_map}
    try:
        file = read_grid(grid, crs=crs)
    except ModelError as error:
        raise InputError(*error.problems, *meter_problems(meters, error.grid, **options)) from None
    return file, read_meters(meters, file.grid, unchecked=file.unchecked, **options)
