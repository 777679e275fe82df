"""The exact engine against the Monte Carlo estimate, on random K. SYMGEO_RANDOM_CASES sets how many."""

import os
import random

import pytest
import sympy as sp

from symgeo import estimate_learning_coefficient
from symgeo.singular.coefficient.learning_coefficient import resolve

CASES = int(os.environ.get("SYMGEO_RANDOM_CASES", "4"))


def random_generators(rng):
    """Return short polynomials that vanish at the origin, half the time in sheared coordinates."""
    symbols = sp.symbols("x y z")[: rng.choice([2, 3])]

    def term():
        return rng.choice([-2, -1, 1, 2]) * sp.Mul(*rng.choices(symbols, k=rng.randint(1, 4)))

    def polynomial():
        return sp.Add(*(term() for _ in range(rng.randint(1, 3)))) or polynomial()

    generators = [sp.Mul(*(polynomial() for _ in range(rng.randint(1, 2)))) for _ in range(rng.randint(1, 2))]
    first, second = rng.sample(symbols, 2)
    shear = {first: first + second ** rng.randint(1, 2)} if rng.random() < 0.5 else {}
    return [generator.xreplace(shear) for generator in generators], symbols


@pytest.mark.parametrize("seed", range(CASES))
def test_the_estimate_lies_within_the_proved_bounds(seed):
    generators, symbols = random_generators(random.Random(seed))
    lower, upper = map(float, resolve(generators, symbols, timeout=20).bounds)
    estimate = estimate_learning_coefficient(generators, symbols, radius=0.1, particles=320, timeout=None)
    allowance = max(4 * estimate.error, 0.04)
    assert lower - allowance <= estimate.value <= upper + allowance, generators


def test_a_population_that_sticks_in_a_valley_does_not_stall_the_sampler():
    generators = ["x*(x^2 + y)^2*(2*x^2 + 2*x*(x^2 + y)^3 + 2*y)", "-2*x^2 - x*(x^2 + y)^2 - x - 2*y"]
    estimate = estimate_learning_coefficient(generators, radius=0.1, particles=320, timeout=120)
    assert abs(estimate.value - 5 / 8) < 4 * estimate.error < 0.4
