"""Picking the description of a grid out of an OpenDSS script.

A script can write files, load libraries and start programs. So only commands and classes that can do none of this
are passed on, and included files are opened here.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from gridlens.errors import InputError, Problem
from gridlens.io.files import MAX_GRID_BYTES, read_text, too_large
from gridlens.io.opendss.syntax import VALUE, Token, bare, statements, substituted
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
# The only ones of these classes that the engine can take from a file. None bears on the grid.
_UNUSED_ARRAYS = ("ratings", "kvar", "cuf")
_FROM_FILE = re.compile(r"file\s*=", re.IGNORECASE)
_COUNTS = ("phases", "nphases", "nconds", "windings", "numsteps", "seasons")


@dataclass(slots=True)
class Script:
    """`commands` are safe to run, each with its file and line. `spelled` has names as the user wrote them."""

    commands: list[tuple[str, Path, int]] = field(default_factory=list)
    points: dict[str, tuple[str, str]] = field(default_factory=dict)
    spelled: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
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
    for line, tokens in statements(_text(script, path)):
        where = Problem(str(path), "", "", f"line {line}")
        if tokens[0][1].lower() == "var":
            for name, value in tokens[1:]:
                script.variables[name] = _filled(script, value)
            continue
        tokens = [(name, _filled(script, value)) for name, value in tokens]
        (target, word), rest = tokens[0], tokens[1:]
        verb, values = word.lower(), [bare(value) for _, value in rest]
        if len(verb) > 2:
            verb = next((full for full in _VERBS if full.startswith(verb)), verb).replace("select", "edit")
        if target.count(".") >= 2:
            element, _, name = target.rpartition(".")
            verb, rest = "edit", [("", element), (name, word), *rest]
        if verb in ("redirect", "compile") and values:
            _include(script, _sibling(path, values[0]), (*parents, path.resolve()))
        elif verb in ("buscoords", "latlongcoords") and values:
            for _, cells in statements(_text(script, _sibling(path, values[0]))):
                if len(cells) >= 3:
                    bus, x, y = (bare(value) for _, value in cells[:3])
                    script.points[bus.lower()] = (x, y) if verb == "buscoords" else (y, x)
        elif verb == "setbusxy" and len(values) == 3:
            script.points[values[0].lower()] = (values[1], values[2])
        elif verb == "set":
            options = [token for token in rest if len(token[0]) > 4 and any(o.startswith(token[0]) for o in _OPTIONS)]
            script.commands += [
                (f"set {name}={value}", path, line) for name, value in options if re.fullmatch(r"[\w.]+", value)
            ]
        elif verb in _ON_ELEMENTS and rest:
            if command := _safe(script, verb, rest, where):
                script.commands.append((command, path, line))
        elif not any(idle.startswith(verb) for idle in _IDLE):
            script.skipped.append(verb)


def _filled(script: Script, value: str) -> str:
    """A variable that is not known stays. It is refused later, if its value is needed."""
    if "@" not in value or (filled := substituted(value, script.variables)) is None:
        return value
    _count(script, len(filled))
    return filled


def _safe(script: Script, verb: str, tokens: list[Token], where: Problem) -> str | None:
    """The command, put together again from its parts, or None if it is about something else than the grid."""

    def refusal(message: str, remedy: str) -> InputError:
        return InputError(Problem(where.source, message, remedy, where.place))

    kind, _, name = bare(tokens[0][1]).partition(".")
    kind, properties = kind.lower(), tokens[1:]
    if kind not in _KEPT and kind not in _PASSIVE:
        script.skipped.append(kind)
        return None
    if kind in _KEPT and verb in _ON_ELEMENTS[:3]:
        properties = [(full, value) for key, value in properties if (full := _in_full(key, _KEPT[kind]))]
    elif all(key for key, _ in properties):
        properties = [(k, v) for k, v in properties if not (k in _UNUSED_ARRAYS and _FROM_FILE.search(v))]
    if not name or '"' in name:
        raise refusal(f"{quoted(tokens[0][1])} does not name an element", "Write it like Line.L1")
    script.spelled.setdefault(f"{kind}.{name.lower()}", name)
    for key, value in properties:
        if _FROM_FILE.search(value) or key.endswith("file"):
            raise refusal(f"{quoted(value)} is taken from a file", "Write the values in its place")
        if re.search(r"(?<!\w)@", value):
            remedy = "Define it above with Var, or write the value in its place"
            raise refusal(f"{quoted(value)} has a variable that is not known or does not fit here", remedy)
        if value[0] in "[({\"'" and not re.fullmatch(VALUE, value):
            raise refusal(f"the bracket or quotation mark of {quoted(value)} is never closed", "Close it")
        if key in _COUNTS and not (re.fullmatch(r"[0-9]{1,2}", bare(value)) and 0 < int(bare(value)) <= MAX_CONDUCTORS):
            raise refusal(f"{key} is {quoted(value)}", f"Give a whole number from 1 to {MAX_CONDUCTORS}")
        if key.startswith("bus"):
            for bus in re.findall(r"[^\s,]+", bare(value)):
                script.spelled.setdefault(f"bus.{bus.partition('.')[0].lower()}", bus.partition(".")[0])
    return " ".join([verb, f'"{kind}.{name}"', *(f"{key}={value}" if key else value for key, value in properties)])


def _in_full(key: str, names: tuple[str, ...]) -> str | None:
    """OpenDSS takes the start of a property's name for the whole."""
    return next((name for name in names if name == key or (len(key) > 2 and name.startswith(key))), None)


def _text(script: Script, path: Path) -> str:
    script.files.append(path)
    text = "" if path.is_file() and not path.stat().st_size else read_text(path, MAX_GRID_BYTES)
    _count(script, len(text))
    return text


def _count(script: Script, characters: int) -> None:
    script.size += characters
    if script.size > MAX_GRID_BYTES or len(script.files) > MAX_FILES:
        raise too_large(str(script.files[0]), f"{MAX_GRID_BYTES >> 20} MiB in {MAX_FILES:,} files")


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
