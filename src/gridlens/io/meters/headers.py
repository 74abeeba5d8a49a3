"""What a header says besides its quantity: the unit, the phase and, in a wide table, the meter."""

import re
import unicodedata
from functools import cache

from gridlens.io.cells import header_key

_ACTIVE = {"kW": 1.0, "W": 1e-3, "MW": 1e3, "kWh": 1.0, "Wh": 1e-3, "MWh": 1e3}
_REACTIVE = {"kvar": 1.0, "var": 1e-3, "Mvar": 1e3, "kvarh": 1.0, "varh": 1e-3, "Mvarh": 1e3}

QUANTITIES: dict[str, dict[str, float]] = {
    "p_kw": _ACTIVE,
    "q_kvar": _REACTIVE,
    "v_volt": {"V": 1.0, "kV": 1e3, "pu": 1.0, "volt": 1.0},
    "angle_deg": {"deg": 1.0, "rad": 57.29577951308232},
    "feed_kw": _ACTIVE,
    "feed_kvar": _REACTIVE,
}
"""Each quantity's units, with the factor to its own. A unit that ends in h is energy. Per unit is resolved later."""

_GAP = r"[\s_()\[\]\".:]"
_PLACEHOLDERS = {
    "{meter}": r"(?P<meter>\S.*?)",
    "{phase}": r"(?P<phase>l?[123]|[abcrst])",
    "{unit}": r"(?P<unit>[a-z]+)",
}


def known_unit(name: str, unit: str) -> str | None:
    """The unit as `QUANTITIES` spells it. Letter case does not matter, except that milli is not mega."""
    if re.match("m[W]|mvar", unit):
        return None
    return next((known for known in QUANTITIES[name] if known.lower() == unit.lower()), None)


def unit_in(header: str) -> str:
    """What stands at a header's end as a unit: anything short in square brackets, or else a unit that is known.

    >>> [unit_in(header) for header in ("Netz(W)", "Import T1 kWh", "S [kVA]", "Power (Avg)")]
    ['W', 'kWh', 'kVA', '']
    """
    if bracketed := re.search(r"\[(\S{1,6})\]\s*$", header):
        return bracketed[1]
    last = re.split(f"{_GAP}+", header.strip(" )"))[-1]
    return last if any(known_unit(name, last.replace("m", "M", 1)) for name in QUANTITIES) else ""


def parts_of(header: str, pattern: str) -> dict[str, str] | None:
    """What stands in the header for each placeholder of the pattern, or None if it does not fit.

    >>> parts_of("House 7 P [W]", "{meter} p {unit}"), parts_of("U_L2", "U {phase}"), parts_of("Uhr", "U {phase}")
    ({'meter': 'House 7', 'unit': 'W'}, {'phase': 'L2'}, None)
    """
    if not any(placeholder in pattern for placeholder in _PLACEHOLDERS):
        return {} if header_key(header) == header_key(pattern) else None
    if pattern == "{meter}":
        return {"meter": header} if header else None
    header = unicodedata.normalize("NFKC", header)
    words = re.split(f"{_GAP}+|{{[a-z]+}}", pattern.lower())
    match = len(header) < 300 and all(word in header.lower() for word in words) and _compiled(pattern).fullmatch(header)
    return match.groupdict() if match else None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.split(f"({'|'.join(map(re.escape, _PLACEHOLDERS))})", re.sub(f"^{_GAP}+|{_GAP}+$", "", pattern))
    body = "".join(
        _PLACEHOLDERS.get(piece) or f"{_GAP}+".join(map(re.escape, re.split(f"{_GAP}+", piece))) for piece in pieces
    )
    return re.compile(f"{_GAP}*{body}{_GAP}*", re.IGNORECASE)
