"""Seeded inputs that are built to hit edges, against independent routes and against relations that must hold.

SYMGEO_RANDOM_CASES sets the number of seeds for each property. Bounds are compared, so an open case does not fail.
"""

import os
import random
from contextlib import suppress

import pytest
import sympy as sp

from symgeo import SymgeoError, standard_form, verify_certificate
from symgeo.singular.coefficient.learning_coefficient import resolve
from symgeo.singular.coefficient.search.branching import NotIntegrable

X = x, y = sp.symbols("x y")
c, alpha = sp.symbols("c alpha")
POLES = [sp.Rational(n, 6) for n in (-5, -3, -2, 0, 3, 6)]
seeds = pytest.mark.parametrize("seed", range(int(os.environ.get("SYMGEO_RANDOM_CASES", "4"))))


def solve(function, **options):
    return resolve(function, X, timeout=2, **options)


def polynomial(draw):
    terms = (
        draw.choice([1, -1, 2]) * sp.Mul(*draw.choices(X, k=draw.randint(1, 3))) for _ in range(draw.randint(1, 2))
    )
    return sp.Add(*terms) or x


def loss(draw):
    return sp.Add(*((polynomial(draw) * draw.choice([1, *X])) ** 2 for _ in range(draw.randint(1, 2))))


def assert_agree(*results):
    assert max(r.bounds[0] for r in results) <= min(r.bounds[1] for r in results), results
    assert len({r.multiplicity for r in results if r.exact}) <= 1, results


def assert_holds(result, value, multiplicity):
    assert result.bounds[0] <= value <= result.bounds[1] and result.multiplicity in (None, multiplicity), result


@seeds
def test_a_monomial_under_a_sum_of_poles_in_disguised_coordinates(seed):
    draw = random.Random(seed)
    u = x + draw.choice([0, y, -(y**2), sp.sin(y), sp.sqrt(2) * y])
    v = draw.choice([y, y + x * y, sp.exp(y) - 1, y / (1 + x)])
    orders, terms = draw.choices([2, 4, 6], k=2), [draw.choices(POLES, k=2) for _ in range(draw.randint(1, 3))]
    units = [1, 2, sp.pi, sp.exp(x), 1 + y]
    prior = sp.Add(*(draw.choice(units) * abs(u) ** h * abs(v) ** g for h, g in terms))
    ratios = [[(h + 1) / k for h, k in zip(term, orders, strict=True)] for term in terms]
    value, count = min((min(own), -own.count(min(own))) for own in ratios)
    assert_holds(solve(u ** orders[0] * v ** orders[1], prior=prior), value, -count)


@seeds
def test_a_factor_that_cancels_changes_nothing(seed):
    draw = random.Random(seed)
    root, factor, at = polynomial(draw), polynomial(draw) + draw.choice([0, 0, 1]), draw.choice(["global", "origin"])
    respelled = sp.expand(root * factor) / sp.expand(factor * (1 + x**2))
    result = solve(draw.choice([respelled**2 + y**4, [respelled, y**2]]), at=at)
    assert_agree(result, solve([root, y**2], at=at))
    assert verify_certificate(result.certificate()).bounds == result.bounds


@seeds
def test_the_global_value_is_at_most_a_local_one(seed):
    draw = random.Random(seed)
    point = [draw.choice([0, 1, -2, sp.Rational(1, 1000)]) for _ in X]
    moved = {w: w - value for w, value in zip(X, point, strict=True)}
    function = loss(draw).xreplace(moved) * draw.choice([1, (x - 3) ** 2, 1 / (y - 3) ** 2, 1 / ((x - 5) ** 2 + y**2)])
    options = {"prior": abs(x - draw.choice([point[0], 3])) ** draw.choice(POLES)}
    options["constraints"] = [draw.choice([x**2 + 1, x, y, y - x**2, 1 / x]).xreplace(moved) >= 0]
    assert solve(function, at="global", **options).bounds[0] <= solve(function, at=point, **options).bounds[1]


@seeds
def test_a_result_holds_where_a_constant_vanishes(seed):
    draw = random.Random(seed)
    edge = draw.choice([0, 0, 1])
    weight = draw.choice([c - edge, (c - edge) ** 2, sp.sin(c - edge) ** 2])
    function = loss(draw) + draw.choice([weight, 1 + weight]) * polynomial(draw) ** 2
    side = draw.choice([1, weight]) * draw.choice([x, x**4 - y**2, y - x**2, x * y])
    general = resolve(function, X, constraints=[c >= edge, side >= 0], timeout=0.15)
    for value in (edge, edge + 1):
        assert_agree(general, solve(function.subs(c, value), constraints=[side.subs(c, value) >= 0]))


@seeds
def test_a_constant_that_is_zero_in_disguise_changes_nothing(seed):
    draw = random.Random(seed)
    zeros = [
        sp.log(6) - sp.log(2) - sp.log(3),
        sp.atan(2) + sp.atan(3) - 3 * sp.pi / 4,
        sp.sqrt(3 + sp.sqrt(8)) - 1 - sp.sqrt(2),
    ]
    zero, root = draw.choice([sp.sinh, sp.tanh, sp.erf, sp.sin])(draw.choice(zeros)), polynomial(draw)
    assert_agree(resolve([root + zero * draw.choice(X), y**3], X, timeout=0.15), solve([root, y**3]))


@seeds
def test_a_kink_may_be_spelled_in_any_way(seed):
    draw = random.Random(seed)
    u, rest = draw.choice([x, x - y, y - x**2, x * y]), polynomial(draw)
    spellings = [sp.Max(u, 0), (u + abs(u)) / 2, u - sp.Min(u, 0)]
    result = solve([draw.choice(spellings) + rest, y**3])
    halves = [solve([u + rest, y**3], constraints=[u >= 0]), solve([rest, y**3], constraints=[u <= 0])]
    assert_agree(result, min(halves, key=lambda half: (half.bounds[0], -(half.multiplicity or 0))))


@seeds
def test_a_phase_diagram_agrees_with_each_exponent(seed):
    draw = random.Random(seed)
    function, base = loss(draw), draw.choice([x, x * y, x - y**2, x**2 - y**3])
    options = {"constraints": draw.choice([[], [x >= 0], [x >= 0, y >= x]])}
    least = sp.Rational(draw.randint(1, 7), 12)
    diagram = solve(function, prior=abs(base) ** (alpha - 1), constraints=[*options["constraints"], alpha >= least])
    breaks = [edge.rhs for edge in sp.Tuple(*diagram.bounds).atoms(sp.Le)]
    for value in (least, *(edge for edge in breaks[:2] if edge > least), sp.Rational(draw.randint(7, 60), 12)):
        lower, upper = (bound.subs(alpha, value) for bound in diagram.bounds)
        if lower is not sp.nan:
            try:
                single = solve(function, prior=abs(base) ** (value - 1), **options)
            except NotIntegrable:
                assert lower == 0
                assert not diagram.exact or diagram.value.subs(alpha, value) is sp.nan
                continue
            assert lower <= single.bounds[1] and single.bounds[0] <= upper
            if diagram.exact and single.exact:
                assert sp.S(diagram.multiplicity).subs(alpha, value) == single.multiplicity


@seeds
def test_the_charts_give_the_same_value(seed):
    draw = random.Random(seed)
    function = loss(draw).xreplace({y: draw.choice([y, y, y + x**2, y - sp.sqrt(2) * x])})
    options = {
        "prior": abs(draw.choice([x, y, x - y, y - x**2])) ** draw.choice(POLES),
        "constraints": [side >= 0 for side in draw.sample([x, y - x**2, x**3 - y**2, x * y], draw.randint(0, 1))],
        "at": draw.choice(["origin", "global"]),
    }
    signed = {x: sp.Symbol("x", positive=draw.choice([True, None, None]))}
    function, variables = function.xreplace(signed), (signed[x], y)
    options["prior"] = options["prior"].xreplace(signed)
    options["constraints"] = [condition.xreplace(signed) for condition in options["constraints"]]
    with suppress(SymgeoError):
        form = standard_form(function, variables, timeout=1, **options)
        assert_holds(resolve(function, variables, timeout=2, **options), form.learning_coefficient, form.multiplicity)
