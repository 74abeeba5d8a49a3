import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import gridlens

LAYERS = [
    "cli",
    "fleets",
    "api",
    "report",
    "studies",
    "train",
    "explain",
    "detect",
    "community",
    "simulate",
    "io",
    "grid",
]


def imported_names(source, package):
    """The name after `gridlens` in each import, wherever in the module it stands."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("gridlens."))


def layer_of(name):
    """A public name such as `gridlens.check` counts as the package that defines it."""
    return gridlens._HOME_OF[name].split(".")[1] if name in gridlens._HOME_OF else name


def upward_imports(root):
    ranks = {layer: rank for rank, layer in enumerate(LAYERS)}
    for path in sorted(set(root.rglob("*.py")) - {root / "__init__.py"}):
        parts = path.relative_to(root).parts
        for name in imported_names(path.read_text(encoding="utf-8"), ".".join(["gridlens", *parts[:-1]])):
            # Modules outside the packages, such as errors.py, are below all of them.
            if ranks.get(layer_of(name), len(ranks)) < ranks.get(parts[0], len(ranks)):
                yield f"{'/'.join(parts)} imports {name}"


def test_imports_point_one_way():
    root = Path(gridlens.__file__).parent
    assert {path.parent.name for path in root.glob("*/__init__.py")} == set(LAYERS)
    assert list(upward_imports(root)) == []


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("io/table.py", "import gridlens.api.check"),
        ("io/table.py", "def late():\n    from gridlens.report.page import render"),
        ("io/live/file.py", "from ...detect import survey"),
        ("grid/model.py", "from gridlens import io"),
        ("report/page.py", "from gridlens import check"),
        ("errors.py", "from gridlens.grid.model import Grid"),
    ],
)
def test_an_upward_import_is_caught(tmp_path, module, source):
    (tmp_path / module).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / module).write_text(source)
    assert len(list(upward_imports(tmp_path))) == 1
