"""Units that are typed into the cells, as in 35 m or 4 %."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from gridlens.grid.model import Floats
from gridlens.io.cells import CellError, Column, distinct, header_key
from gridlens.io.numbers import parse_numbers
from gridlens.io.wording import quoted

_PREFIXED = ("w", "wh", "var", "varh", "va", "v", "a", "ohm", "ohm/km", "ohm/m")
_OTHERS = {
    "m": ("m", 1.0),
    "km": ("m", 1e3),
    "ft": ("m", 0.3048),
    "%": ("%", 1.0),
    "percent": ("%", 1.0),
    "pu": ("%", 100.0),
    "volt": ("v", 1.0),
    "deg": ("deg", 1.0),
    "°": ("deg", 1.0),
    "rad": ("deg", 180 / np.pi),
    "nf/km": ("nf/km", 1.0),
}
_WITH_UNIT = re.compile(r"(.*\d)\s*([^\d\s.,()+-]{1,10})\s*")


def unit_of_cell(cell: str) -> str:
    """
    >>> [unit_of_cell(cell) for cell in ("0,5 kW", "4%", "12", "17b")]
    ['kW', '%', '', '']
    """
    match = _WITH_UNIT.fullmatch(cell) if len(cell) < 60 else None
    return match[2] if match and _size(match[2]) else ""


def unit_of_header(header: str) -> str:
    """
    >>> [unit_of_header(header) for header in ("r_ohm_per_km", "P [kW] L1", "p_mw", "power")]
    ['ohm/km', 'kw', 'Mw', '']
    """
    words = header_key(header).replace("_per_", "/").replace("ohm_km", "ohm/km").split("_")
    # A header has no letter case to tell milli from mega, and only mega is in use there.
    return next(filter(_size, (re.sub("^m(?=[wv])", "M", word) for word in words[::-1])), "")


def parse_with_units(column: Column, unit: str, decimal_of: Callable[[Column], str | None]) -> Floats | None:
    """The numbers in `unit`, or None if no cell has one of its own. `decimal_of` gives the bare numbers' mark."""
    if isinstance(column, list):
        # A spreadsheet's own numbers have no decimal mark to be read by.
        text = [cell if isinstance(cell, str) else None for cell in column]
        values = parse_with_units(pa.array(text, pa.string()), unit, decimal_of)
        rest = [None if isinstance(cell, str) else cell for cell in column]
        return None if values is None else np.fmax(values, parse_numbers(rest, None))
    codes, cells = distinct(column)
    texts = [str(cell) for cell in cells.to_pylist()]
    units = [unit_of_cell(text) for text in texts]
    if not any(units):
        return None
    factors, wanted = {"": 1.0}, _size(unit)
    for written in dict.fromkeys(filter(None, units)):
        own, first = _size(written), units.index(written)
        if not own or not wanted or own[0] != wanted[0]:
            message = f"{quoted(texts[first])} has a unit, but " + (
                f"the column is in {unit}" if wanted else "the header states none"
            )
            remedy = "Correct the cell" if wanted else "Put the unit in the header, or remove it from the cells"
            raise CellError(int(np.argmax(codes == first)), message, remedy)
        factors[written] = own[1] / wanted[1]
    numbers = pa.array([text.rstrip().removesuffix(own) for text, own in zip(texts, units, strict=True)], pa.string())
    bare = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), numbers)
    return parse_numbers(bare, decimal_of(numbers)) * np.array([*(factors[own] for own in units), 1.0])[codes]


def _size(unit: str) -> tuple[str, float] | None:
    """What it measures, and how large it is."""
    unit = unicodedata.normalize("NFKC", unit).replace("\u03a9", "ohm")
    if unit.lower() in _OTHERS:
        return _OTHERS[unit.lower()]
    for prefix, factor in (("", 1.0), ("k", 1e3), ("K", 1e3), ("M", 1e6), ("m", 1e-3)):
        base = unit.removeprefix(prefix).lower()
        # In small letters throughout, mw and mvar may be milli or mega.
        if unit.startswith(prefix) and base in _PREFIXED and not re.fullmatch("m(w|wh|var|varh|va)", unit):
            return ("ohm/km", 1e3 * factor) if base == "ohm/m" else (base, factor)
    return None
