import math
import pickle

import pytest
import sympy as sp

from symgeo import LearningCoefficient, SymgeoError, free_energy, singular_bic
from symgeo.builders import mixture, reduced_rank, regression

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


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: free_energy(BOUNDS), "bounds"),
        (lambda: free_energy(0.5), "lambda, m"),
        (lambda: free_energy((1, 0)), "lambda, m"),
        (lambda: free_energy((1, 1), 2), "3 or more"),
        (lambda: singular_bic([-1.0], 10, [[BOUNDS]]), "bounds"),
        (lambda: singular_bic([-1.0, -2.0], 10, [[(1, 1)]]), "model 1"),
        (lambda: singular_bic([], 10, TABLE), "one finite number"),
        (lambda: singular_bic([-1.0], "n", TABLE), "as a number"),
        (lambda: singular_bic([-1.0], 10, TABLE, prior=[0]), "positive weight"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(SymgeoError, match=cause):
        call()
