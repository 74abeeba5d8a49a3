"""The words of an OpenDSS script."""

import re
from collections.abc import Iterator, Mapping

VALUE = r"""\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}|"[^"]*"|'[^']*'"""
_TOKEN = re.compile(rf"""(?:(?<![^\s,\])}}"'])([^\s=,"'\[({{][^\s=,]*)\s*=\s*)?({VALUE}|[^\s,=]+)""")
_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|(?:!|//).*""")
_VARIABLE = re.compile(r"""(?<![^\s,|\[({"'])@[^\s,|.^\])}"']+""")
MAX_VALUE_CHARACTERS = 10_000

Token = tuple[str, str]
"""A property's name in lower case, which is empty if it goes by position, and its value."""


def statements(text: str) -> Iterator[tuple[int, list[Token]]]:
    """Without comments, and with the lines that continue them."""
    first, statement, in_comment = 0, list[Token](), False
    for number, line in enumerate(text.splitlines(), 1):
        line = " ".join(line.split())
        if in_comment or line.startswith("/*"):
            in_comment = "*/" not in line
            continue
        line = _COMMENT.sub(lambda match: match[1] or "", line)
        more = re.match(r"~|(more|m)\s", line, re.IGNORECASE)
        tokens = [(name.lower(), value) for name, value in _TOKEN.findall(line[more.end() if more else 0 :])]
        if more:
            statement += tokens
        elif tokens:
            if statement:
                yield first, statement
            first, statement = number, tokens
    if statement:
        yield first, statement


def substituted(value: str, variables: Mapping[str, str]) -> str | None:
    """With the variables, which are in lower case, filled in. None if one is unknown or the result is not one value.

    >>> [substituted(value, {"@b": '"B7"', "@v": "[11 0.4]"}) for value in ("@B.1", "@v", "[@b x]", "@v.1", "@z")]
    ['B7.1', '[11 0.4]', '[B7 x]', None, None]
    """
    if value.lower() in variables:
        return variables[value.lower()]
    if not (names := [name.lower() for name in _VARIABLE.findall(value)]):
        return value
    if not all(name in variables for name in names) or sum(len(variables[n]) for n in names) > MAX_VALUE_CHARACTERS:
        return None
    filled = _VARIABLE.sub(lambda match: bare(variables[match[0].lower()]), value)
    return filled if re.fullmatch(rf"""{VALUE}|[^\s,=\[({{"']+""", filled) else None


def bare(value: str) -> str:
    return value[1:-1].strip() if re.fullmatch(VALUE, value) else value
