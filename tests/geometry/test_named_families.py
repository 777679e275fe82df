"""Families whose geometry needs a leftover sum, or a special function at numbers, against plain summation."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from symgeo import Model

HALF = (0, "oo")
COUNTS = np.arange(200.0)


def information(probabilities, point):
    """The Fisher matrix of a table, by central differences."""
    p = probabilities(*point)
    slopes = np.array([probabilities(*(point + h)) - probabilities(*(point - h)) for h in 1e-5 * np.eye(len(point))])
    slopes = slopes[:, p > 0] / 2e-5
    return slopes / p[p > 0] @ slopes.T


def test_a_count_whose_normaliser_is_a_sum():
    model = Model("l^x/x!^v", support=HALF, domain={"l": HALF, "v": HALF}, discrete=True, normalise=True)
    expected = information(lambda r, v: special.softmax(COUNTS * np.log(r) - v * special.gammaln(COUNTS + 1)), [2, 1.5])
    assert np.array(model.fisher([2, 1.5]), dtype=float) == pytest.approx(expected, rel=1e-7)


def test_a_power_of_a_count_that_starts_at_zero():
    model = Model("2^(-x^b) - 2^(-(x + 1)^b)", support=HALF, domain={"b": HALF}, discrete=True)
    expected = information(lambda b: 0.5**COUNTS**b - 0.5 ** (COUNTS + 1) ** b, [1.5])
    assert float(model.fisher([1.5])[0]) == pytest.approx(expected[0, 0], rel=1e-7)


def test_a_power_of_a_count_in_a_normaliser():
    model = Model("exp(-x^b)", support=HALF, domain={"b": HALF}, discrete=True, normalise=True)
    expected = information(lambda b: special.softmax(-(COUNTS**b)), [1.5])
    assert float(model.fisher([1.5])[0]) == pytest.approx(expected[0, 0], rel=1e-7)


def test_a_beta_function_whose_arguments_differ_by_one():
    model = Model("binomial(2, x)*B(x + a, 2 - x + b)/B(a, b)", support=(0, 2), discrete=True)
    assert float(model.entropy(["3/2", "5/2"])) == pytest.approx(stats.betabinom(2, 1.5, 2.5).entropy())


def test_a_derivative_in_the_order_of_a_function_that_is_elementary_at_the_point():
    model = Model("x^(a - 1)*exp(-x)", support=(0, 2), domain={"a": HALF}, normalise=True)
    m0, m1, m2 = (integrate.quad(lambda x, k=k: np.log(x) ** k * np.sqrt(x) * np.exp(-x), 0, 2)[0] for k in range(3))
    assert float(model.fisher(["3/2"])[0]) == pytest.approx(m2 / m0 - (m1 / m0) ** 2)
