import itertools
import math
import pickle

import numpy as np
import pytest
import sympy as sp

from symgeo import (
    LearningCoefficient,
    SymgeoError,
    SymgeoWarning,
    free_energy,
    learning_coefficient,
    select_model,
    singular_bic,
)
from symgeo.builders import mixture, reduced_rank, reduced_rank_regression, regression

TABLE = [[(0, 1)], [("1/2", 2), (1, 1)], [("3/4", 1), ("5/4", 2), (2, 1)]]
BOUNDS = LearningCoefficient(None, None, (sp.S.Half, sp.S.One))


def test_free_energy_beside_bic():
    n = sp.Symbol("n")
    energy = free_energy(regression("a*b*x").learning_coefficient([0, 0]), log_likelihood=-3)
    assert energy.value == sp.log(n) / 2 - sp.log(sp.log(n)) + 3
    assert energy.bic == sp.log(n) + 3
    assert float(free_energy((1, 1), 100)) == pytest.approx(math.log(100))


def test_the_scores_solve_the_defining_equations():
    fits, n, prior = [-20.0, -17.5, -16.0], 30, [3, 2, 1]
    result = singular_bic(fits, n, TABLE, prior=prior)
    masses = [weight * math.exp(score) for weight, score in zip(prior, result.scores, strict=True)]
    for i, row in enumerate(result.coefficients):
        terms = [math.exp(fits[i]) * math.log(n) ** (m - 1) / n ** float(value) for value, m in row]
        mean = sum(term * mass for term, mass in zip(terms, masses, strict=False)) / sum(masses[: i + 1])
        assert math.log(mean) == pytest.approx(result.scores[i])
    assert result.probabilities == pytest.approx([mass / sum(masses) for mass in masses])
    assert pickle.loads(pickle.dumps(result)) == result


def test_regular_models_get_bic_even_far_beyond_the_range_of_floats():
    result = singular_bic([-3e6, -2e6, -2e6 + 1], 10**6, lambda i, j: (i + 1, 1))
    assert result.scores == pytest.approx(result.bic, abs=1e-6)
    assert result.best == result.best_by_bic == 1


def test_coefficients_come_from_the_engine():
    result = singular_bic([-9, -8, -7], 20, lambda i, j: reduced_rank(2, 2, i, true_rank=j))
    assert [[str(value) for value, _ in row] for row in result.coefficients] == [["0"], ["1", "3/2"], ["3/2", "2", "2"]]
    assert singular_bic([-9, -8, -7], 20, result.coefficients) == result


def test_the_worst_of_several_points_counts():
    one, two = (mixture("exp(-(x - m)^2/2)/sqrt(2*pi)", count) for count in (1, 2))
    rows = [[(one, [0])], [(two, [0, 1, 0], ["1/2", 0, 0]), (two, ["1/2", 0, 1])]]
    assert singular_bic([-9, -8], 20, rows).coefficients[1] == ((sp.Rational(3, 4), 1), (sp.Rational(3, 2), 1))


def poissons(count):
    return mixture("exp(-r)*r^x/x!", count, support=(0, "oo"), discrete=True)


def test_the_recursion_agrees_with_the_package_sbic_for_r():
    def coefficient(i, j):
        i, j = i + 1, j + 1
        return sp.Rational(min(6 * j - 1 + 3 * (i - j), 5 * i + j - 1), 2), 1

    fits = [-732.9610, -697.5850, -683.9564, -676.2722, -668.5807, -661.2474, -653.9223, -646.2799]
    scores = [-747.6058, -729.8036, -727.4262, -728.7474, -729.9027, -731.3697, -732.8346, -733.9800]
    result = singular_bic(fits, 350, coefficient)
    assert (result.scores, result.best) == (pytest.approx(scores, abs=2e-4), 2)


def test_any_partial_order_in_any_listing():
    subsets = [{0, 1}, set(), {1}, {0}]
    fits, n = [-16.0, -20.0, -19.0, -17.5], 30

    def coefficient(i, j):
        assert subsets[j] <= subsets[i]
        return sp.Rational(len(subsets[i]) + len(subsets[j]), 4), 1

    result = singular_bic(fits, n, coefficient, order=[(1, 2), (1, 3), (2, 0), (3, 0)])
    assert result == singular_bic(fits, n, result.coefficients, order=lambda j, i: subsets[j] < subsets[i])
    masses = np.exp(result.scores)
    for i, outer in enumerate(subsets):
        within = [j for j, inner in enumerate(subsets) if inner <= outer]
        terms = [math.exp(fits[i]) / n ** float(coefficient(i, j)[0]) for j in within]
        assert np.average(terms, weights=masses[within]) == pytest.approx(masses[i])


def test_bounds_decide_the_choice_or_say_that_they_do_not():
    def table(low, middle):
        return [[(0, 1)], [low, (1, 1)], [middle, ("3/2", 1), (2, 1)]]

    clear = singular_bic([-30, -20, -19.9], 100, table(BOUNDS, BOUNDS))
    assert (clear.best, clear.decided) == (1, True)
    with pytest.warns(SymgeoWarning, match="open"):
        close = singular_bic([-23.5, -20, -19.9], 100, table(BOUNDS, BOUNDS))
    assert close.best is None
    for values in itertools.product([("1/2", 1), ("3/4", 1), (1, 1)], repeat=2):
        exact = singular_bic([-23.5, -20, -19.9], 100, table(*values))
        assert exact.best in close.possible
        assert all(
            low - 1e-9 <= s <= high + 1e-9 for s, (low, high) in zip(exact.scores, close.score_bounds, strict=True)
        )


def test_a_local_value_is_used_only_on_request():
    model, natural = regression("a*(a - 1)^2"), [0]
    K = "x^2*(x - 1)^4"
    for entry, local, least in [
        ((model, natural), "1/2", "1/4"),
        (model.learning_coefficient(natural), "1/2", "1/4"),
        (K, "1/2", "1/4"),
        (learning_coefficient(K), "1/2", "1/4"),
    ]:
        values = [singular_bic([0], 10, [[entry]], scope=scope).coefficients[0][0][0] for scope in ("local", "global")]
        assert list(map(str, values)) == [local, least]
    assert singular_bic([0], 10, [["(x - 1)^4"]]).coefficients[0][0] == (sp.Rational(1, 4), 1)
    assert singular_bic([0], 10, [["sin(x)^2"]]).coefficients[0][0].bounds == (0, sp.S.Half)


def test_the_number_of_components_from_data():
    counts = np.random.default_rng(0).poisson(np.repeat([1, 6], 150))
    result = select_model(poissons, range(1, 4), counts)
    assert (result.choice, result.fits[result.best].n) == (2, 300)
    assert [str(value) for row in result.coefficients for value, _ in row] == ["1/2", "3/4", "3/2", "1", "7/4", "5/2"]
    assert "sizes" in repr(result)


def test_a_generic_law_of_a_model_has_half_its_dimension():
    def waves(count):
        return regression("+".join(f"sin(a{k})*x^{k}" for k in range(count)))  # no algebra covers its fibres

    x = np.linspace(-1, 1, 200)
    y = 0.5 + 0.8 * x + np.random.default_rng(0).normal(size=200)
    result = select_model(waves, [2, 3], {"x": x, "y": y})
    assert (result.coefficients[0][0], result.coefficients[1][1]) == ((1, 1), (sp.Rational(3, 2), 1))
    assert result.coefficients[1][0].bounds == (1, sp.Rational(3, 2))


def test_a_rank_from_data_with_any_inputs():
    rng = np.random.default_rng(0)
    x = 5 * rng.normal(size=(2, 60))
    y = np.outer([1, -2], x[0] + x[1]) + rng.normal(size=(2, 60))
    data = {"x1": x[0], "x2": x[1], "y1": y[0], "y2": y[1]}
    assert select_model(lambda rank: reduced_rank_regression(2, 2, rank), [0, 1, 2], data).choice == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: free_energy(BOUNDS), "bounds"),
        (lambda: free_energy(0.5), "lambda, m"),
        (lambda: free_energy((1, 0)), "lambda, m"),
        (lambda: free_energy((1, 1), 2), "3 or more"),
        (lambda: singular_bic([-1.0], 10, [[LearningCoefficient(None, None, (sp.S.One, sp.oo))]]), "bounds"),
        (lambda: singular_bic([-1.0, -2.0], 10, TABLE, order=[(0, 1), (1, 0)]), "within each other"),
        (lambda: singular_bic([-1.0, -2.0], 10, TABLE, order=[(0, 2)]), "indices from 0 to 1"),
        (lambda: singular_bic([-1.0], 10, TABLE, scope="fibre"), "scope"),
        (lambda: select_model(poissons, [2, 1], [1, 2, 3]), "size 2 within that of size 1"),
        (lambda: select_model(lambda k: reduced_rank(2, 2, k), [1, 2], [1, 2, 3]), "must return a Model"),
        (lambda: select_model(poissons, [], [1, 2, 3]), "empty"),
        (lambda: singular_bic([-1.0, -2.0], 10, [[(1, 1)]]), "model 1"),
        (lambda: singular_bic([], 10, TABLE), "one finite number"),
        (lambda: singular_bic([-1.0], "n", TABLE), "as a number"),
        (lambda: singular_bic([-1.0], 10, TABLE, prior=[0]), "positive weight"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(SymgeoError, match=cause):
        call()
