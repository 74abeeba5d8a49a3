"""Names and counts as messages and notes spell them."""

from collections.abc import Iterable
from typing import SupportsInt


def quoted(value: object) -> str:
    """A cell as a message shows it: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(names: Iterable[object], at_most: int = 6) -> str:
    """
    >>> listing("abcd", at_most=2)
    "'a', 'b' and 2 more"
    """
    names = list(names)
    shown = ", ".join(map(quoted, names[:at_most]))
    return f"{shown} and {len(names) - at_most:,} more" if len(names) > at_most else shown


def counted(count: SupportsInt, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "bus")
    ('1 row', '1,200 buses')
    """
    count = int(count)
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('s', 'ch')) else 's'}"


def unique_name(name: str, kind: str, taken: set[str]) -> str:
    """Take the name, with the kind of element in front of it if it is not free."""
    while name in taken:
        name = f"{kind} {name}"
    taken.add(name)
    return name


def no_column(missing: Iterable[str], headers: Iterable[str]) -> str:
    """
    >>> no_column(["time"], ["Zeit", "", "P"])
    "there is no column 'time'; it has 'Zeit', 'P'"
    """
    return f"there is no column {listing(missing, 20)}; it has {listing(filter(None, headers), 12)}"
