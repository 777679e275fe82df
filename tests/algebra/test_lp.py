import random

import numpy as np
import pytest
from flint import fmpq
from scipy.optimize import linprog

from symgeo.algebra.newton import minimal_points, newton_threshold
from symgeo.algebra.simplex import maximise


def test_a_program_that_sympy_gets_wrong():
    points = [[4, 6, 6], [6, 0, 0], [4, 0, 0], [4, 0, 6], [0, 4, 4], [0, 2, 0]]
    assert newton_threshold([(points, 1)], [1, 1, 1]).value == fmpq(3, 4)


@pytest.mark.parametrize("seed", range(40))
def test_degenerate_programs_agree_with_highs(seed):
    source = random.Random(seed)
    matrix = [[source.randint(-1, 3) for _ in range(7)] for _ in range(5)]
    costs, limits = [source.randint(0, 2) for _ in range(7)], [source.randint(0, 2) for _ in range(5)]
    ours, theirs = maximise(costs, matrix, limits), linprog([-c for c in costs], matrix, limits)
    if theirs.status == 0:
        assert float(ours.value) == pytest.approx(-theirs.fun)
    else:
        assert ours is None


@pytest.mark.parametrize(
    ("points", "value", "multiplicity"),
    [
        ([[6, 0], [2, 2], [0, 6]], fmpq(1, 2), 2),
        ([[4, 0], [2, 2], [0, 4]], fmpq(1, 2), 1),
        ([[8, 0, 0], [0, 8, 0], [0, 0, 8], [2, 2, 2]], fmpq(1, 2), 3),
        ([[2, 2, 0], [2, 0, 2]], fmpq(1, 2), 1),
        ([[2, 2, 0, 0], [0, 0, 2, 2]], fmpq(1), 3),
    ],
)
def test_multiplicity_is_the_codimension_of_the_face(points, value, multiplicity):
    assert newton_threshold([(points, 1)], [1] * len(points[0]))[:2] == (value, multiplicity)


def test_a_product_of_ideals_equals_its_expansion():
    left, right = [[3, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 2]]
    expanded = [np.add(p, q) for p in left for q in right]
    assert newton_threshold([(left, 2), (right, 2)], [1, 2, 1])[:2] == newton_threshold([(expanded, 2)], [1, 2, 1])[:2]


def test_a_unit_has_no_threshold():
    assert newton_threshold([([[0, 0], [1, 2]], 2)], [1, 1]) is None


def test_minimal_points_drop_multiples_and_repeats():
    assert minimal_points(np.array([[2, 1], [1, 1], [1, 1], [0, 3]])).tolist() == [[1, 1], [0, 3]]
