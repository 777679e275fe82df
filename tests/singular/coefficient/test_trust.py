"""The trusted core is what the manual says it is, and it checks whatever else it calls."""

import ast
import re
from pathlib import Path

import pytest
import sympy as sp
from flint import fmpq

import symgeo
from symgeo import SymgeoError
from symgeo.algebra import lp
from symgeo.singular.coefficient.proof import comparison, coordinates, normal
from symgeo.singular.coefficient.proof.posing import LocalExpansion, pose
from symgeo.singular.coefficient.proof.statement import Statement

PACKAGE = Path(symgeo.__file__).parent
MANUAL = (Path(__file__).parents[3] / "docs" / "learning-coefficients.md").read_text("utf-8")
x, y = sp.symbols("x y")


def listed(heading):
    """Return the files that the first column names, in the table under a heading of the manual."""
    section = MANUAL.split(f"### {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\| ([^|]*)\|", section, re.MULTILINE)
    found = [list(PACKAGE.glob(pattern)) for cell in cells for pattern in re.findall(r"`(.+?)`", cell)]
    assert all(found)
    return {path for paths in found for path in paths}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if name.startswith("symgeo"):
                    place = PACKAGE.parent.joinpath(*name.split("."))
                    yield next(p for p in (place.with_suffix(".py"), place.parent.with_suffix(".py")) if p.exists())


def test_the_core_imports_only_itself_and_the_listed_helpers():
    core, helpers = listed("What is trusted"), listed("What else the core imports")
    assert set((PACKAGE / "singular/coefficient/proof").rglob("*.py")) <= core
    assert {other for path in core for other in imported(path)} - core == helpers


def test_the_core_is_no_longer_than_the_manual_says():
    (limit,) = re.findall(r"under ([\d,]+) lines", MANUAL)
    assert sum(len(path.read_text("utf-8").splitlines()) for path in listed("What is trusted")) < int(
        limit.replace(",", "")
    )


def posed(function, point=(0, 0), **options):
    statement = Statement(function, (x, y), point and tuple(map(sp.Integer, point)), sp.S.One)
    return [root.node.text for root in pose(statement, LocalExpansion(4, **options), lambda poly: None).roots]


@pytest.mark.parametrize(
    ("module", "finder", "lie", "function", "options"),
    [
        (normal, "canonical_order", lambda node, kept: (0, 0), x**2 * y**4, {}),
        (comparison, "grouped_factors", lambda expression: [x**2], x**2 * y**4, {}),
        (coordinates, "polynomial_inverse", list, (x + y**2) ** 2, {"inner": ("x1^2 + x0", "x1"), "point": None}),
        (coordinates, "pull_back", lambda poly, images: poly, (x + x * y + y**2) ** 2, {"inner": ("x0*x1 + x0", "x1")}),
    ],
)
def test_a_finder_that_lies_is_caught(module, finder, lie, function, options, monkeypatch):
    assert posed(function, **options)
    monkeypatch.setattr(module, finder, lie)
    with pytest.raises(SymgeoError, match=r"not shown|no polynomial"):
        posed(function, **options)


def test_a_false_rewriting_is_passed_over(monkeypatch):
    function, honest = sp.exp(x) - 1 - sp.sin(x) + x**2 * y**2, comparison.in_atoms
    monkeypatch.setattr(comparison, "convex_terms", lambda *arguments: [])
    expected = posed(function)
    monkeypatch.setattr(comparison, "in_atoms", lambda expression: honest(sp.expand((sp.exp(y) - 1) ** 2)))
    assert posed(function) == expected


def test_a_false_optimum_is_caught(monkeypatch):
    monkeypatch.setattr(lp, "interior_optimum", lambda *program: ([fmpq(1), fmpq(1)], [fmpq(1), fmpq(1)]))
    with pytest.raises(ArithmeticError, match="optimality"):
        lp.maximise([1, 1], [[2, 0], [0, 4]], [1, 1])
