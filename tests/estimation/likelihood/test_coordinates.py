import math

import numpy as np
import pytest

from symgeo.estimation.likelihood.jets import inverse_root
from symgeo.estimation.likelihood.transforms import Axis, slope

AXES = [Axis(-math.inf, math.inf), Axis(2, math.inf), Axis(-math.inf, 5), Axis(2, 5)]


@pytest.mark.parametrize("axis", AXES)
def test_steps_invert_and_have_the_stated_slope(axis):
    for step in (-6.0, -0.1, 4.0):
        value = axis.shift(3.0, step)
        assert axis.lo < value < axis.hi
        assert axis.between(3.0, value) == pytest.approx(step)
    assert (axis.shift(3.0, 1e-6) - 3) / 1e-6 == pytest.approx(slope(3.0, axis.lo, axis.hi), rel=1e-5)


def test_a_small_step_keeps_the_digits_of_a_large_value():
    assert Axis(0, math.inf).shift(1e9, 1e-15) - 1e9 == pytest.approx(1e-6, rel=0.2)


@pytest.mark.parametrize("size", [3, 5])
def test_inverse_root_inverts_only_positive_definite_matrices(size):
    factor = np.random.default_rng(0).normal(size=(size, size)) * [1e-6, 1, 1e3, 1e9, 1][:size]
    root = inverse_root(factor.T @ factor)
    assert root @ factor.T @ factor @ root.T == pytest.approx(np.eye(size), abs=1e-10)
    assert inverse_root(factor[1:].T @ factor[1:] - 1e-6 * np.diag((factor**2).sum(axis=0))) is None
    for matrix in ([[1, 2], [2, 1]], [[1, 1], [1, 1]], [[math.nan]], [[0.0]]):
        assert inverse_root(np.array(matrix, float)) is None
