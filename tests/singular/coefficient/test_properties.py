"""Laws that every learning coefficient obeys, on seeded random K."""

import random

import numpy as np
import pytest
import sympy as sp

from symgeo import learning_coefficient, verify_certificate
from symgeo.singular.coefficient.learning_coefficient import resolve
from symgeo.singular.coefficient.search import driver
from symgeo.singular.coefficient.search.proposals import STRATEGIES

SEEDS = range(12)
X, U = sp.symbols("x y z"), sp.symbols("u v")


def random_function(draw, variables):
    def monomial():
        return draw.choice([1, -1, 2, -2]) * sp.Mul(*draw.choices(variables, k=draw.randint(1, 3)))

    def generator():
        return (monomial() + monomial() or variables[0]) * draw.choice([1, *variables])

    return sp.Add(*(generator() ** 2 for _ in range(draw.randint(1, 2))))


def solve(function, variables=X, **options):
    return tuple(learning_coefficient(function, variables, **options))


@pytest.mark.parametrize("seed", SEEDS)
def test_renaming_changes_nothing(seed):
    draw = random.Random(seed)
    function, names = random_function(draw, X), draw.sample(sp.symbols("p q r"), 3)
    assert solve(function.xreplace(dict(zip(X, names, strict=True))), sorted(names, key=str)) == solve(function)


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_expanded_change_of_coordinates_changes_nothing(seed, degree):
    draw = random.Random(seed)
    changed = function = random_function(draw, X)
    for power in (degree, 1, 1):
        target, source = draw.sample(X, 2)
        changed = changed.xreplace({target: draw.choice([1, -2]) * target + draw.choice([1, -1, 3]) * source**power})
    assert solve(sp.expand(changed)) == solve(function)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_change_with_no_polynomial_inverse_changes_nothing_in_the_plane(seed):
    x, y = X[:2]
    function = random_function(random.Random(seed), (x, y))
    assert solve(sp.expand(function.xreplace({x: x + y**2, y: y - x * y + x}))) == solve(function)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_unit_changes_nothing(seed):
    x, y, z = X
    function = random_function(random.Random(seed), X)
    assert solve(sp.expand(function * (2 - x + y * z))) == solve(function * (sp.exp(y) + z)) == solve(function)


@pytest.mark.parametrize("seed", SEEDS)
def test_sum_and_product_rules(seed):
    draw = random.Random(seed)
    left, right = random_function(draw, X[:2]), random_function(draw, U)
    (first, m), (second, n) = solve(left), solve(right, U)
    # The shear hides that the variables are separate.
    mixed, variables = {U[0]: U[0] + X[0]}, [*X[:2], *U]
    assert solve(sp.expand((left + right).xreplace(mixed)), variables) == (first + second, m + n - 1)
    multiplicity = m * bool(first <= second) + n * bool(second <= first)
    assert solve(sp.expand((left * right).xreplace(mixed)), variables) == (min(first, second), multiplicity)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_worse_of_two_complementary_regions_is_the_whole(seed):
    x, y, z = X
    draw = random.Random(seed)
    function, edge = random_function(draw, X), draw.choice([x, x - y, y - x**2, x * y - z**2])
    halves = [solve(function, constraints=[side >= 0]) for side in (edge, -edge)]
    assert min(halves, key=lambda pair: (pair[0], -pair[1])) == solve(function)


@pytest.mark.parametrize("seed", SEEDS)
def test_k_as_its_own_prior_adds_one(seed):
    function = random_function(random.Random(seed), X)
    value, multiplicity = solve(function)
    assert solve(function, prior=function) == (value + 1, multiplicity)


@pytest.mark.parametrize("seed", SEEDS)
def test_bounds_under_a_tiny_time_limit_hold_the_value(seed):
    function = random_function(random.Random(seed), X)
    value, _ = solve(function)
    for timeout in (0, 0.003):
        lower, upper = resolve(function, X, timeout=timeout).bounds
        assert lower <= value <= upper


def test_a_long_curve_is_followed_by_its_jets():
    x, y = X[:2]
    function = ((y**2 - x**3) ** 2 - 4 * x**5 * y - x**7) ** 2 + x**14 + x**15
    result = learning_coefficient(sp.expand(function.xreplace({x: x + y**2, y: y - x**2 + x})))
    assert tuple(result) == solve(function) and '"truncate"' in result.certificate()
    assert verify_certificate(result.certificate()) == result


@pytest.mark.parametrize(
    ("rule", "strategy", "generators", "value"),
    [
        ("drop", 1, ["x*y + z^3", "y*z + x^3", "x*z + y^3 + x*y", "x^4 + y^4 + z^5 + x*y*z"], "3/4"),
        ("change", 5, [sp.expand("(x + y + z)*(x - y + 2*z)"), sp.expand("(x + y + z)*(x + 3*y - z)**2")], "1/2"),
    ],
)
def test_a_rule_that_only_some_strategies_use_is_replayed(rule, strategy, generators, value, monkeypatch):
    monkeypatch.setattr(driver, "STRATEGIES", (STRATEGIES[strategy],))
    text = resolve(generators).certificate()
    assert f'"{rule}"' in text and tuple(verify_certificate(text)) == (sp.Rational(value), 1)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_alone_gives_the_same_answer(strategy, monkeypatch):
    monkeypatch.setattr(driver, "STRATEGIES", (strategy,))
    assert solve("(x^2 - y^2*z)^2") == (sp.S.Half, 2)
    assert solve("((y^2 - x^3)^2 - 4*x^5*y - x^7)^2") == (sp.Rational(5, 24), 1)


@pytest.mark.parametrize(
    "function", ["(x^2 + y^2 - z^2)^2 + z^6", "(x - y*z)^2 + (y^2 + z^2)^2", "(x^2 + y^2 + z^2)^2"]
)
def test_the_value_is_the_slope_of_the_volume(function):
    value, multiplicity = solve(function)
    points = np.random.default_rng(0).uniform(-1, 1, (3, 1_000_000))
    values = sp.lambdify(X, sp.sympify(function))(*points)
    low, high = np.quantile(values, [3e-4, 1e-2])
    assert multiplicity == 1 and np.log(1e-2 / 3e-4) / np.log(high / low) == pytest.approx(float(value), abs=0.1)
