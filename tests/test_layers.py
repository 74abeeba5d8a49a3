import ast
from pathlib import Path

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


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "gridlens" and len(name) > 1)


def test_imports_point_one_way():
    root = Path(gridlens.__file__).parent
    assert {path.parent.name for path in root.glob("*/__init__.py")} == set(LAYERS)
    upward = [
        f"{path.relative_to(root)} imports {package}"
        for rank, layer in enumerate(LAYERS)
        for path in (root / layer).rglob("*.py")
        for package in imported_packages(path)
        if package in LAYERS[:rank]
    ]
    assert upward == []
