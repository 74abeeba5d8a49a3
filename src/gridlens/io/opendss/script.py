"""Picking the description of a grid out of an OpenDSS script.

A script can write files, load libraries and start programs. So only commands and classes that can do none of this
are passed on, and included files are opened here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gridlens.errors import InputError, Problem
from gridlens.io.files import MAX_GRID_BYTES, read_text, too_large
from gridlens.io.wording import quoted

MAX_NESTING = 20
MAX_FILES = 10_000
MAX_CONDUCTORS = 24

_PASSIVE = {
    *("circuit", "vsource", "line", "transformer", "load", "reactor", "capacitor", "swtcontrol"),
    *("linecode", "linegeometry", "linespacing", "wiredata", "cndata", "tsdata", "xfmrcode"),
}
# Their other properties name files and libraries. Curves are only there for what refers to them.
_KEPT = {
    **dict.fromkeys(("generator", "pvsystem", "storage"), ("bus1", "phases", "conn", "kw", "pmpp", "enabled", "like")),
    **dict.fromkeys(("loadshape", "growthshape", "spectrum"), ()),
}
_ON_ELEMENTS = ("new", "edit", "batchedit", "open", "close", "enable", "disable")
_VERBS = ("set", "redirect", "compile", "buscoords", "latlongcoords", "select", *_ON_ELEMENTS)
_OPTIONS = ("defaultbasefrequency", "earthmodel")
_IDLE = ("solve", "calcvoltagebases", "makebuslist", "set", "clear", "clearall")
_VALUE = r"""\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}|"[^"]*"|'[^']*'"""
_TOKEN = re.compile(rf"""(?:(?<![^\s,\])}}"'])([^\s=,"'\[({{][^\s=,]*)\s*=\s*)?({_VALUE}|[^\s,=]+)""")
_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|(?:!|//).*""")
_COUNTS = ("phases", "nphases", "nconds", "windings", "numsteps", "seasons")

Token = tuple[str, str]
"""A property's name in lower case, which is empty if it goes by position, and its value."""


@dataclass(slots=True)
class Script:
    """`commands` are safe to run, each with its file and line. `spelled` has names as the user wrote them."""

    commands: list[tuple[str, Path, int]] = field(default_factory=list)
    points: dict[str, tuple[str, str]] = field(default_factory=dict)
    spelled: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    size: int = 0


def read_script(path: Path) -> Script:
    script = Script()
    _include(script, path, ())
    return script


def _include(script: Script, path: Path, parents: tuple[Path, ...]) -> None:
    if path.resolve() in parents or len(parents) >= MAX_NESTING:
        message = f"this file includes itself, or lies more than {MAX_NESTING} includes deep"
        raise InputError(Problem(str(path), message, "Remove the Redirect that leads back"))
    for line, tokens in _statements(_text(script, path)):
        (target, word), rest = tokens[0], tokens[1:]
        verb, values = word.lower(), [_bare(value) for _, value in rest]
        if len(verb) > 2:
            verb = next((full for full in _VERBS if full.startswith(verb)), verb).replace("select", "edit")
        if target.count(".") >= 2:
            element, _, name = target.rpartition(".")
            verb, rest = "edit", [("", element), (name, word), *rest]
        if verb in ("redirect", "compile") and values:
            _include(script, _sibling(path, values[0]), (*parents, path.resolve()))
        elif verb in ("buscoords", "latlongcoords") and values:
            for _, cells in _statements(_text(script, _sibling(path, values[0]))):
                if len(cells) >= 3:
                    bus, x, y = (_bare(value) for _, value in cells[:3])
                    script.points[bus.lower()] = (x, y) if verb == "buscoords" else (y, x)
        elif verb == "setbusxy" and len(values) == 3:
            script.points[values[0].lower()] = (values[1], values[2])
        elif verb == "set":
            options = [token for token in rest if len(token[0]) > 4 and any(o.startswith(token[0]) for o in _OPTIONS)]
            script.commands += [
                (f"set {name}={value}", path, line) for name, value in options if re.fullmatch(r"[\w.]+", value)
            ]
        elif verb in _ON_ELEMENTS and rest:
            if command := _safe(script, verb, rest, Problem(str(path), "", "", f"line {line}")):
                script.commands.append((command, path, line))
        elif not any(idle.startswith(verb) for idle in _IDLE):
            script.skipped.append(verb)


def _safe(script: Script, verb: str, tokens: list[Token], where: Problem) -> str | None:
    """The command, put together again from its parts, or None if it is about something else than the grid."""

    def refusal(message: str, remedy: str) -> InputError:
        return InputError(Problem(where.source, message, remedy, where.place))

    kind, _, name = _bare(tokens[0][1]).partition(".")
    kind, properties = kind.lower(), tokens[1:]
    if kind in _KEPT:
        properties = (
            [token for token in properties if token[0] in _KEPT[kind]] if verb in _ON_ELEMENTS[:3] else properties
        )
    elif kind not in _PASSIVE:
        script.skipped.append(kind)
        return None
    if not name or '"' in name:
        raise refusal(f"{quoted(tokens[0][1])} does not name an element", "Write it like Line.L1")
    script.spelled.setdefault(f"{kind}.{name.lower()}", name)
    for key, value in properties:
        if re.search(r"file\s*=|^\W*@", value, re.IGNORECASE) or key.endswith("file"):
            raise refusal(f"{quoted(value)} is taken from a file or a variable", "Write the values in its place")
        if value[0] in "[({\"'" and not re.fullmatch(_VALUE, value):
            raise refusal(f"the bracket or quotation mark of {quoted(value)} is never closed", "Close it")
        if key in _COUNTS and not (
            re.fullmatch(r"[0-9]{1,2}", _bare(value)) and 0 < int(_bare(value)) <= MAX_CONDUCTORS
        ):
            raise refusal(f"{key} is {quoted(value)}", f"Give a whole number from 1 to {MAX_CONDUCTORS}")
        if key.startswith("bus"):
            for bus in re.findall(r"[^\s,]+", _bare(value)):
                script.spelled.setdefault(f"bus.{bus.partition('.')[0].lower()}", bus.partition(".")[0])
    return " ".join([verb, f'"{kind}.{name}"', *(f"{key}={value}" if key else value for key, value in properties)])


def _statements(text: str) -> Iterator[tuple[int, list[Token]]]:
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


def _text(script: Script, path: Path) -> str:
    script.files.append(path)
    text = "" if path.is_file() and not path.stat().st_size else read_text(path, MAX_GRID_BYTES)
    script.size += len(text)
    if script.size > MAX_GRID_BYTES or len(script.files) > MAX_FILES:
        raise too_large(str(script.files[0]), f"{MAX_GRID_BYTES >> 20} MiB in {MAX_FILES:,} files")
    return text


def _sibling(path: Path, name: str) -> Path:
    """Most models are written on Windows, with backslashes and in any letter case."""
    parts = name.replace("\\", "/").split("/")
    if max(map(len, map(str.encode, parts))) > 255 or len(parts) > MAX_NESTING:
        raise InputError(Problem(str(path), f"{quoted(name)} is too long for a path", "Correct it"))
    path = path.parent if parts[0] else Path("/")
    for part in parts:
        alike = (other for other in path.glob("*") if other.name.lower() == part.lower())
        path = path / part if (path / part).exists() else next(alike, path / part)
    return path


def _bare(value: str) -> str:
    return value[1:-1].strip() if re.fullmatch(_VALUE, value) else value
