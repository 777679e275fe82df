"""The shape of the package: what is public, what loads when, and which way imports go."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import symgeo

ROOT = Path(symgeo.__file__).parent
LAYERS = [
    "errors verdict",
    "runtime functions",
    "algebra datafiles display",
    "reading programs",
    "quadrature",
    "compiling simplify",
    "integration",
    "families",
    "geometry",
    "singular/variables",
    "singular/problem",
    "singular/coefficient",
    "singular/charts",
    "singular/from_model",
    "model",
    "builders estimation/likelihood singular/monte_carlo",
    "estimation/batch",
    "estimation/online singular/selection distributions",
    "cli plot",
    "__main__",
]
LEVEL = {part: level for level, layer in enumerate(LAYERS) for part in layer.split()}


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(symgeo, name).__doc__ for name in dir(symgeo) if name != "__version__")
    with pytest.raises(AttributeError):
        _ = symgeo.missing


def test_importing_and_asking_for_help_load_nothing_heavy():
    program = (
        "import contextlib, sys, symgeo.cli.main\n"
        "with contextlib.suppress(SystemExit): symgeo.cli.main.main(['--help'])\n"
        "print(sorted({'sympy', 'numpy', 'mpmath', 'scipy', 'flint', 'llvmlite', 'z3'} & set(sys.modules)))"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "standard-form" in printed
    assert printed.endswith("[]\n")


def part_of(names):
    return "/".join(names[:2]) if names[0] in ("singular", "estimation") else names[0]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (part_of(name[1:]) for name in names if name[0] == "symgeo" and len(name) > 2)


def test_imports_go_one_way():
    upward = [
        (str(path.relative_to(ROOT)), imported)
        for path in ROOT.rglob("*.py")
        if not (part := part_of(path.relative_to(ROOT).with_suffix("").parts)).endswith("__init__")
        for imported in imported_parts(path)
        if imported != part and LEVEL[imported] >= LEVEL[part]
    ]
    assert upward == []


def test_the_package_runs_as_a_module():
    printed = subprocess.run([sys.executable, "-m", "symgeo", "--version"], capture_output=True, text=True).stdout
    assert printed == f"symgeo {symgeo.__version__}\n"


def catches_a_time_out(node):
    """Tell whether a statement goes on after a SymgeoError without a word on time-outs."""
    if isinstance(node, ast.Call):
        caught = list(map(ast.unparse, node.args)) if ast.unparse(node.func).endswith("suppress") else []
        return "SymgeoError" in caught and "OutOfTime" not in caught
    for handler in node.handlers if isinstance(node, ast.Try) else ():
        caught = re.findall(r"\w+", ast.unparse(handler.type))
        if "OutOfTime" in caught:
            return False
        if "SymgeoError" in caught and not isinstance(handler.body[-1], ast.Raise):
            return True
    return False


def test_no_time_out_is_taken_for_a_refusal():
    places = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in ROOT.rglob("*.py")
        if path.parent.name != "cli"
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if catches_a_time_out(node)
    ]
    assert places == []
