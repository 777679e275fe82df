"""The trusted code is what the manual says it is, and it checks whatever else it calls or is given."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from flint import fmpq

import symgeo
from symgeo import SymgeoError
from symgeo.algebra import constants, newton, realroots
from symgeo.algebra.lift import ARGUMENT
from symgeo.algebra.polynomials import ring
from symgeo.singular.coefficient.proof import leaves, maps, normal, strata
from symgeo.singular.coefficient.proof.estimates import SizeRules
from symgeo.singular.coefficient.proof.node import FREE, NEAR, Node, Part, Variable
from symgeo.singular.coefficient.proof.posing import by_estimates, in_coordinates
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.theorems import InvalidStep
from symgeo.singular.coefficient.witnesses import estimating, posing, rewriting
from symgeo.singular.coefficient.witnesses.posing import LocalExpansion, pose

PACKAGE = Path(symgeo.__file__).parent
MANUAL = (Path(__file__).parents[3] / "docs" / "learning-coefficients.md").read_text("utf-8")
PROOF = PACKAGE / "singular/coefficient/proof"
x, y = sp.symbols("x y")
u, v = ring(2).gens()


def listed(heading):
    """Return the files that the first column names, in the table under a heading of the manual."""
    section = MANUAL.split(f"### {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\| ([^|]*)\|", section, re.MULTILINE)
    names = (name for cell in cells for name in re.findall(r"`(.+?)`", cell))
    found = [[*PACKAGE.glob(name), *PROOF.parent.glob(name)] for name in names]
    assert all(found)
    return {path for paths in found for path in paths}


CORE, FURTHER = listed("What is trusted"), listed("Trusted for lemmas and phase diagrams")
HELPERS = listed("What else these files import")


def syntax(path):
    return ast.walk(ast.parse(path.read_text("utf-8")))


def imported(path):
    for node in syntax(path):
        if isinstance(node, ast.ImportFrom | ast.Import):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if name.startswith("symgeo"):
                    place = PACKAGE.parent.joinpath(*name.split("."))
                    yield next(p for p in (place.with_suffix(".py"), place.parent.with_suffix(".py")) if p.exists())


def test_the_trusted_files_import_only_each_other_and_the_listed_helpers():
    assert set(PROOF.rglob("*.py")) <= CORE | FURTHER
    assert FURTHER.isdisjoint(other for path in CORE for other in imported(path))
    assert {other for path in CORE | FURTHER for other in imported(path)} - CORE - FURTHER == HELPERS


def test_the_trusted_files_are_no_longer_than_the_manual_says():
    for files, limit in zip((CORE, CORE | FURTHER), re.findall(r"under ([\d,]+) lines", MANUAL), strict=True):
        assert sum(len(path.read_text("utf-8").splitlines()) for path in files) < int(limit.replace(",", ""))


def test_only_the_rules_make_theorems():
    makers = {"Theorem", "Reduction", "SizeFact", "Posing", "RootNode", "reduction", "leaf"}
    for path in set(PROOF.parent.rglob("*.py")) - CORE - FURTHER:
        calls = (node.func for node in syntax(path) if isinstance(node, ast.Call))
        assert makers.isdisjoint(call.id for call in calls if isinstance(call, ast.Name)), path


def statement(function, point=(0, 0)):
    return Statement(function, (x, y), point and tuple(map(sp.sympify, point)), sp.S.One)


def posed(function, point=(0, 0), **options):
    roots = pose(statement(function, point), LocalExpansion(4, **options), lambda poly: None).roots
    return [root.node for root in roots]


@pytest.mark.parametrize(
    ("module", "finder", "lie", "function", "options"),
    [
        (normal, "canonical_order", lambda node, kept: (0, 0), x**2 * y**4, {}),
        (normal, "common_factors", lambda node, generators: ([], (u**0,), 1), (x + y**2) ** 2, {}),
        (estimating, "grouped_factors", lambda e: [x**2, sp.sin(y) ** 2] if e.is_Mul else [e], x**2 * y**4, {}),
        (estimating, "factors", lambda poly: [(u, 2)], x**2 - x**2 * y**2 + x**3, {}),
        (maps, "polynomial_inverse", list, (x + y**2) ** 2, {"inner": ("x1^2 + x0", "x1"), "point": None}),
        (posing, "pull_back", lambda poly, images: poly, (x + x * y + y**2) ** 2, {"inner": ("x0*x1 + x0", "x1")}),
        (
            constants,
            "field_of",
            lambda roots: (roots[0], [-realroots.field_of(roots)[1][0]]),
            (x - sp.sqrt(2) * y) ** 2,
            {},
        ),
    ],
)
def test_a_finder_that_lies_is_caught(module, finder, lie, function, options, monkeypatch):
    assert posed(function, **options)
    monkeypatch.setattr(module, finder, lie)
    with pytest.raises((InvalidStep, ArithmeticError)):
        posed(function, **options)


def test_a_false_optimum_is_caught(monkeypatch):
    monkeypatch.setattr(newton, "maximise", lambda *program: (1, [fmpq(1)] * 3, [fmpq(1)] * 3))
    with pytest.raises(ArithmeticError, match="optimality"):
        newton.newton_threshold([([[23, 0], [0, 41]], 1)], [1, 1])


@pytest.mark.parametrize(
    ("finder", "nothing", "lie"),
    [
        ("in_atoms", None, rewriting.in_atoms(sp.expand((sp.exp(y) - 1) ** 2))),
        ("calls_by_argument", ({}, []), ({y: sp.cosh(ARGUMENT)}, [-1])),
        ("separate_groups", [], [x**2, y**2]),
    ],
)
def test_a_false_rewriting_is_passed_over(finder, nothing, lie, monkeypatch):
    function = sp.exp(x) - 1 - sp.sin(x) + x**2 * y**2 - y**6
    monkeypatch.setattr(estimating, finder, lambda *arguments: nothing)
    expected = posed(function)
    monkeypatch.setattr(estimating, finder, lambda *arguments: lie)
    assert posed(function) == expected


@pytest.mark.parametrize(
    "inference",
    [
        lambda e: e.of_sum(x + y**2, [e.of_fraction(x), e.of_fraction(y**2)]),
        lambda e: e.of_power(e.of_fraction(x), sp.S.Half),
        lambda e: e.of_power(e.of_constant(sp.S.Zero), sp.S.Zero),
        lambda e: e.of_factors(sp.S.One, [(e.of_fraction(0 * u), 0)], False, True),
        lambda e: e.of_call(sp.sign(x * (y + 1) - x * y - x), e.of_fraction(x * (y + 1) - x * y - x)),
        lambda e: e.of_call(sp.sin(x), e.of_fraction(x)),
        lambda e: e.of_call(sp.tanh(1 / x), e.of_fraction(1 / x)),
        lambda e: e.of_call(sp.exp(1 / x)),
        lambda e: e.of_unit(1 + sp.sqrt(x), []),
        lambda e: e.of_unit(2 + sp.sign(x), []),
        lambda e: e.of_squares(u**2 - v**2, [(fmpq(1), u), (fmpq(-1), v)]),
        lambda e: e.of_critical_point(u**2 + 3 * u * v + v**2, [0, 1], 2, True, None),
        lambda e: e.of_leading_term(sp.cosh(ARGUMENT), sp.S.Zero, 2, e.of_fraction(x), e.of_fraction(x**2)),
        lambda e: by_estimates([e.of_fraction(x * y)], e.of_constant(sp.S.One), []),
        lambda e: by_estimates([e.of_fraction(x**2)], e.of_constant(sp.S.One), []),
        lambda e: e.of_power(SizeRules(statement(x, (1, 0)), 4, []).of_fraction(x), sp.Integer(2)),
    ],
)
def test_a_false_inference_about_k_is_refused(inference):
    with pytest.raises(InvalidStep):
        inference(SizeRules(statement(x * y), 4, []))


def test_a_constraint_is_not_refuted_by_assuming_that_it_fails():
    rules = SizeRules(replace(statement(x**2), positive=(1 + y,)), 4, [])
    false = rules.of_factors(-1 - y, [(rules.of_positive(1 + v), 1)], True, True)
    roots = by_estimates([rules.of_fraction(x**2)], rules.of_constant(sp.S.One), [false]).roots
    assert [root.role for root in roots] == ["K", "prior < 0"] and not any(root.node.equations for root in roots)


def test_a_kink_is_no_polynomial_far_from_the_origin():
    with pytest.raises(InvalidStep, match="forms agree"):
        in_coordinates(statement(abs(x + 1), None), [u, v], lambda term, lift: ({term}, u + 1), None)


def test_new_coordinates_do_not_turn_the_side_of_a_kink_into_an_assumption():
    side = sp.Symbol("c") * (x * (x + 1) - x**2 - x + 1)
    piece = replace(statement(x**2), positive=(side,), is_piece=True)
    with pytest.raises(InvalidStep, match="assumption"):
        pose(piece, LocalExpansion(4, inner=("x0", "x1")), lambda poly: None)


def test_the_sign_of_a_sum_with_an_unknown_function_may_be_zero_everywhere():
    unknown = sp.Symbol("r")
    assert statement(x).is_jump(sp.sign(x + unknown))
    assert not replace(statement(x), unknowns=(unknown,)).is_jump(sp.sign(x + unknown))


def test_a_theorem_about_another_node_is_no_premise():
    (cusp,), (other,) = posed((x**2 - y**3) ** 2), posed(x**2 + y**2)
    with pytest.raises(InvalidStep, match="all cases"):
        strata.both(cusp).theorem([leaves.newton_bounds(other, 0)] * 2)


@pytest.mark.parametrize("rule", [strata.as_sum, strata.as_product])
def test_groups_that_share_a_polynomial_are_not_separate(rule):
    with pytest.raises(InvalidStep):
        rule(Node((Variable(NEAR),) * 2, parts=(Part((u, u + v**2), fmpq(2)),)), [{0}, {1}])


@pytest.mark.parametrize(
    "lie",
    [lambda found: found[1:], lambda found: found[:1] * 2, lambda found: [e._replace(new=2 * e.new) for e in found]],
)
def test_a_missing_or_false_root_is_caught(lie, monkeypatch):
    node = Node((Variable(FREE), Variable(NEAR)), equations=(u**2 - 2,))
    assert len(maps.move_to_roots(node, 0).children) == 2
    monkeypatch.setattr(maps, "adjoin_roots", lambda *arguments: lie(realroots.adjoin_roots(*arguments)))
    with pytest.raises(InvalidStep, match="root"):
        maps.move_to_roots(node, 0)


def test_a_false_form_in_the_surfaces_is_caught():
    (node,) = posed((x - y**2) ** 4)
    with pytest.raises(InvalidStep, match="the same"):
        leaves.normal_crossing(node, [u + v], set(), lambda poly: poly.context().gen(2), 1)


@pytest.mark.parametrize(("function", "derivative"), [((x**2 - y**3) ** 2, [1, 0]), ((sp.sin(x) - y**3) ** 2, [9, 9])])
def test_a_derivative_with_a_zero_is_caught(function, derivative, monkeypatch):
    (node,) = posed(function)
    monkeypatch.setattr(leaves, "nonzero_derivative", lambda node, *_: np.resize([*derivative, 0], node.size))
    with pytest.raises(SymgeoError, match="the derivative"):
        leaves.newton_bounds(node, 1)
