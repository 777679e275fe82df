"""The trusted core is what the manual says it is, and it checks whatever else it calls."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from flint import fmpq

import symgeo
from symgeo import SymgeoError
from symgeo.algebra import lp
from symgeo.singular.coefficient.proof import comparison, leaves, normal
from symgeo.singular.coefficient.proof.optional import analytic, coordinates, fractions
from symgeo.singular.coefficient.proof.posing import LocalExpansion, pose
from symgeo.singular.coefficient.proof.statement import Statement

PACKAGE = Path(symgeo.__file__).parent
MANUAL = (Path(__file__).parents[3] / "docs" / "learning-coefficients.md").read_text("utf-8")
PROOF = PACKAGE / "singular/coefficient/proof"
x, y = sp.symbols("x y")


def listed(heading):
    """Return the files that the first column names, in the table under a heading of the manual."""
    section = MANUAL.split(f"### {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\| ([^|]*)\|", section, re.MULTILINE)
    names = (name for cell in cells for name in re.findall(r"`(.+?)`", cell))
    found = [[*PACKAGE.glob(name), *PROOF.parent.glob(name)] for name in names]
    assert all(found)
    return {path for paths in found for path in paths}


KERNEL, OPTIONAL = listed("What is trusted"), listed("Trusted only where it is used") | {PROOF / "optional/__init__.py"}
HELPERS = listed("What else these files import")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if name.startswith("symgeo"):
                    place = PACKAGE.parent.joinpath(*name.split("."))
                    yield next(p for p in (place.with_suffix(".py"), place.parent.with_suffix(".py")) if p.exists())


def test_the_core_imports_only_itself_and_the_listed_helpers():
    core = KERNEL | OPTIONAL
    assert set(PROOF.rglob("*.py")) <= core
    assert {other for path in core for other in imported(path)} - core == HELPERS


def test_the_core_is_no_longer_than_the_manual_says():
    for files, limit in zip((KERNEL, KERNEL | OPTIONAL), re.findall(r"under ([\d,]+) lines", MANUAL), strict=True):
        assert sum(len(path.read_text("utf-8").splitlines()) for path in files) < int(limit.replace(",", ""))


def test_a_proof_loads_only_the_rules_that_it_uses():
    script = (
        "import json, sys, symgeo\n"
        "for text in json.load(sys.stdin):\n"
        "    symgeo.verify_certificate(text)\n"
        "    print(json.dumps([module.__file__ for name, module in sys.modules.items() if name.startswith('symgeo')]))"
    )
    texts = [symgeo.learning_coefficient(K).certificate() for K in ("(x^2 - x*y^2)^2 + y^10", "(x*sin(y))^2")]
    run = subprocess.run([sys.executable, "-c", script], input=json.dumps(texts), capture_output=True, text=True)
    polynomial, analytic = (set(map(Path, json.loads(line))) for line in run.stdout.splitlines())
    assert PROOF / "blow_ups.py" in polynomial and not polynomial & OPTIONAL
    assert {path.parent.name for path in polynomial}.isdisjoint({"reading", "functions", "search", "heuristics"})
    assert PROOF / "optional/analytic.py" in analytic and PROOF / "lemmas/hypotheses.py" not in analytic


def posed(function, point=(0, 0), **options):
    statement = Statement(function, (x, y), point and tuple(map(sp.Integer, point)), sp.S.One)
    return [root.node.text for root in pose(statement, LocalExpansion(4, **options), lambda poly: None).roots]


@pytest.mark.parametrize(
    ("module", "finder", "lie", "function", "options"),
    [
        (normal, "canonical_order", lambda node, kept: (0, 0), x**2 * y**4, {}),
        (fractions, "grouped_factors", lambda expression: [x**2], x**2 * sp.sin(y) ** 4, {}),
        (coordinates, "polynomial_inverse", list, (x + y**2) ** 2, {"inner": ("x1^2 + x0", "x1"), "point": None}),
        (coordinates, "pull_back", lambda poly, images: poly, (x + x * y + y**2) ** 2, {"inner": ("x0*x1 + x0", "x1")}),
    ],
)
def test_a_finder_that_lies_is_caught(module, finder, lie, function, options, monkeypatch):
    assert posed(function, **options)
    monkeypatch.setattr(module, finder, lie)
    with pytest.raises(SymgeoError, match=r"not shown|no polynomial"):
        posed(function, **options)


def test_a_false_optimum_is_caught(monkeypatch):
    monkeypatch.setattr(lp, "interior_optimum", lambda *program: ([fmpq(1), fmpq(1)], [fmpq(1), fmpq(1)]))
    with pytest.raises(ArithmeticError, match="optimality"):
        lp.maximise([1, 1], [[2, 0], [0, 4]], [1, 1])


@pytest.mark.parametrize(
    ("module", "finder", "nothing", "lie"),
    [
        (analytic, "in_atoms", None, analytic.in_atoms(sp.expand((sp.exp(y) - 1) ** 2))),
        (analytic, "calls_by_argument", ({}, []), ({y: sp.cosh(analytic.ARGUMENT)}, [-1])),
        (comparison, "separate_groups", [], [x**2, y**2]),
    ],
)
def test_a_false_rewriting_is_passed_over(module, finder, nothing, lie, monkeypatch):
    function = sp.exp(x) - 1 - sp.sin(x) + x**2 * y**2 - y**6
    monkeypatch.setattr(module, finder, lambda *arguments: nothing)
    expected = posed(function)
    monkeypatch.setattr(module, finder, lambda *arguments: lie)
    assert posed(function) == expected


@pytest.mark.parametrize(("function", "derivative"), [((x**2 - y**3) ** 2, [1, 0]), ((sp.sin(x) - y**3) ** 2, [9, 9])])
def test_a_derivative_with_a_zero_is_caught(function, derivative, monkeypatch):
    statement = Statement(function, (x, y), (sp.S.Zero,) * 2, sp.S.One)
    (root,) = pose(statement, LocalExpansion(4), lambda poly: None).roots
    monkeypatch.setattr(leaves, "nonzero_derivative", lambda node, *_: np.resize([*derivative, 0], node.size))
    with pytest.raises(SymgeoError, match="the derivative"):
        leaves.newton_bounds(root.node, 1)
