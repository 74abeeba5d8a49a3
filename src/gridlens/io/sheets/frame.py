"""A pandas DataFrame as a sheet."""

from typing import Any

import pyarrow as pa

from gridlens.io.cells import Column, header_key
from gridlens.io.sheets.sheet import Sheet, check_shape, joined


def from_frame(frame: Any, source: str) -> Sheet:
    """The columns of a DataFrame, and the levels of its index that have a name or hold times."""
    check_shape(source, *frame.shape)
    named = [(str(header), column) for header, column in frame.items()]
    taken = {header_key(header) for header, _ in named}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        header = str(name) if name is not None else "time" if values.dtype.kind == "M" else ""
        if header and header_key(header) not in taken:
            named.append((header, values.to_series()))
    return Sheet([header for header, _ in named], [_from_series(column) for _, column in named])


def _from_series(series: Any) -> Column:
    if series.dtype == object and len(series) and not isinstance(series.iloc[0], str):
        # Arrow would give all cells the first one's type and time zone.
        return series.where(series.notna(), None).tolist()
    try:
        return joined(pa.array(series, from_pandas=True))
    except (pa.ArrowException, TypeError, OverflowError):
        return series.astype(object).where(series.notna(), None).tolist()
