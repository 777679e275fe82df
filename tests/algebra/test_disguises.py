"""Recovering squares and short coordinates from an expanded polynomial."""

import math
import random

import pytest
from flint import fmpq_mat

from symgeo.algebra.heuristics.coordinates import simpler_coordinates
from symgeo.algebra.heuristics.squares import as_sum_of_squares
from symgeo.algebra.polynomials import ring
from symgeo.runtime.deadline import Deadline

a, b, c, d = VARIABLES = ring(4).gens()
TANH = (a * b + c * d) ** 2 + (a * b**3 + c * d**3) ** 2
DIAGONAL = a**2 + b**4 + c**6 + d**8


def dense_linear_map(seed):
    choices = random.Random(seed)
    while True:
        rows = [[choices.randint(-2, 2) for _ in VARIABLES] for _ in VARIABLES]
        if fmpq_mat(rows).det() != 0:
            return [sum(k * v for k, v in zip(row, VARIABLES, strict=True)) for row in rows]


@pytest.mark.parametrize(
    ("poly", "count"),
    [
        (TANH, 2),
        ((a**2 + 2 * a * b - 2 * b**2) ** 2, 1),  # the term a^2 b^2 cancels
        ((b - a - b**2) ** 2 + a**12 / 7, 2),
        ((3 * a * b - 17 * c * d + a**3) ** 2 + 5 * (a * c + 11 * b * d - a * b) ** 2, 2),
    ],
)
def test_squares_are_recovered_exactly(poly, count):
    squares = as_sum_of_squares(poly, Deadline(math.inf))
    assert len(squares) == count
    assert all(weight > 0 for weight, _ in squares)
    assert sum(weight * f**2 for weight, f in squares) == poly


@pytest.mark.parametrize(
    "poly",
    [
        a**4 * b**2 + a**2 * b**4 + c**6 - 3 * a**2 * b**2 * c**2,  # Motzkin's: never negative, yet no sum of squares
        a**2 - b**2,
        a**3,
        (a - b) ** 2 - b**2 / 10**30,
    ],
)
def test_no_squares_are_invented(poly):
    assert as_sum_of_squares(poly, Deadline(math.inf)) is None


@pytest.mark.parametrize("poly", [TANH, DIAGONAL], ids=["tanh", "diagonal"])
@pytest.mark.parametrize(
    "change",
    [dense_linear_map(0), dense_linear_map(1), [a + 2 * b * c, b - d**2, c, d], [a + b + c**2, b - 2 * d, c, d]],
    ids=["linear", "another linear", "polynomial", "mixed"],
)
def test_a_change_of_coordinates_is_undone(poly, change):
    disguised = poly.compose(*change)
    images = simpler_coordinates([disguised], Deadline(math.inf))
    assert len(disguised.compose(*images)) == len(poly)
    assert all(image(0, 0, 0, 0) == 0 for image in images)
    determinants = {
        fmpq_mat([[image.derivative(i)(*point) for i in range(4)] for image in images]).det()
        for point in [(0, 0, 0, 0), (1, -2, 3, 5)]
    }
    assert len(determinants) == 1
    assert 0 not in determinants


def test_short_polynomials_are_left_alone():
    assert simpler_coordinates([a * b + c * d, a * b**3 + c * d**3], Deadline(math.inf)) is None
