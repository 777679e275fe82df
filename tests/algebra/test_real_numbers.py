import math
from contextlib import nullcontext

import pytest
import sympy as sp
from flint import fmpq, fmpq_poly

from symgeo.algebra.constants import common_field, sign_of
from symgeo.algebra.numberfields import RATIONALS, isolated_real_roots
from symgeo.algebra.polynomials import ring
from symgeo.algebra.realroots import adjoin_roots, real_roots
from symgeo.algebra.realzeros import find_point, has_solution
from symgeo.algebra.solver import holds_at
from symgeo.singular.coefficient.proof.node import NEAR, Node, Variable
from symgeo.singular.coefficient.proof.theorems import InvalidStep
from symgeo.singular.coefficient.witnesses.steps import RuleStep, bound_leaf
from symgeo.verdict import Verdict

x, y = ring(2).gens()
ONE, ZERO, ALPHA = fmpq_poly([1]), fmpq_poly([]), fmpq_poly([0, 1])


def test_a_tangential_zero_is_found_and_a_near_miss_is_not():
    circle = (x**2 + y**2 - 1, "==")
    assert has_solution([circle, (y - 1, ">=")]) is Verdict.HOLDS
    assert has_solution([circle, (y - 1 - fmpq(1, 10**12), ">=")]) is Verdict.FAILS


def test_no_time_gives_no_answer():
    assert has_solution([(x**2 + y**2 + 1, "==")], seconds=0) is Verdict.UNKNOWN


def test_a_point_in_a_thin_region():
    region = [(y - x**2, ">"), (x**2 + x**9 - y, ">"), (fmpq(1, 100) - x, ">")]
    assert holds_at(region, find_point(region))


@pytest.mark.parametrize(
    ("poly", "is_positive"),
    [
        ((y - x**2) ** 2 + x**20, True),
        ((y - x**2) ** 2 - x**20, False),
        ((y - x**2) ** 2 + x**21, False),
        ((y - x**2) ** 2 - x**21, False),
        (x**2 + y**2 - 10**9 * x**3, True),
        ((y**2 - x**3) ** 2 - x**9 + y**8, False),
        (-(x**2) - y**2, False),
        (x * (x**2 + y**2), False),
    ],
)
def test_the_sign_around_the_origin_of_the_plane(poly, is_positive):
    negative_region = Node((Variable(NEAR),) * 2, constraints=(-poly,))
    with nullcontext() if is_positive else pytest.raises(InvalidStep):
        assert not bound_leaf(negative_region, RuleStep("discriminant"), 0).bounds.lower.is_finite


def test_conjugates_have_different_real_roots():
    negative, positive = real_roots(fmpq_poly([-2, 0, 1]))
    assert adjoin_roots(negative, [-ALPHA, ZERO, ONE]) == []
    roots = adjoin_roots(positive, [-ALPHA, ZERO, ONE])
    assert sorted(field.sign(new) for field, _, new in roots) == [-1, 1]
    assert all(field.sign(new**2 - old) == 0 and field.sign(old) == 1 for field, old, new in roots)


def test_close_roots_of_different_multiplicities_get_disjoint_balls():
    just_above = fmpq(math.isqrt(2 * 10**120) + 1, 10**60)
    _, root, above = isolated_real_roots((ALPHA**2 - 2) ** 2 * (ALPHA - just_above))
    assert root < above


def test_a_repeated_rational_root_stays_rational():
    ((field, _, new),) = adjoin_roots(RATIONALS, [ONE, -4 * ONE, 4 * ONE])
    assert field == RATIONALS and new == fmpq(1, 2)


def test_a_common_field_keeps_the_relations():
    field, (two, three, six) = common_field([sp.sqrt(2), -sp.sqrt(3), sp.sqrt(6)])
    assert field.minimal.degree() == 4 and field.sign(two * three + six) == 0


@pytest.mark.parametrize(
    ("constant", "sign"),
    [
        (sp.pi - sp.Rational(355, 113), -1),
        (sp.sin(1) ** 2 + sp.cos(1) ** 2 - 1, 0),
        (sp.sqrt(3 + 2 * sp.sqrt(2)) - 1 - sp.sqrt(2), 0),
        (1 / sp.Symbol("s", positive=True), 1),
        (sp.Symbol("c"), None),
    ],
)
def test_signs_of_constants(constant, sign):
    assert sign_of(constant) == sign
