"""Steps and comparisons at constants that floating point cannot tell from 0, and roots of negative numbers."""

import pytest
import sympy as sp

from symgeo import SymgeoError
from symgeo.reading.expressions import read_expression

STEPS = {
    "sign(Z*x)": 0,
    "floor(1 + Z)": 1,
    "ceil(Z)": 0,
    "|Z|": 0,
    "Max(Z, -1)": 0,
    "sqrt(Z)": 0,
    "0^Z + 0^(-Z)": 2,
    "Heaviside(Z)": sp.S.Half,
    "(Z > 0) + (Z < 0)": 0,
    "where(x + Z == x, 1, 2)": 1,
}


@pytest.mark.parametrize("text", STEPS)
def test_a_hidden_zero_is_zero(text):
    assert read_expression(text.replace("Z", "sinh(log(6) - log(2) - log(3))")) == STEPS[text]


@pytest.mark.parametrize("text", STEPS)
def test_a_sign_that_is_not_proved_is_not_guessed(text):
    with pytest.raises(SymgeoError, match="too close to 0"):
        read_expression(text.replace("Z", "tanh(atanh(1/2) - log(3)/2)"))


def test_plain_constants_are_decided():
    assert read_expression("floor(pi*10^20) + (pi < 22/7)") == 314159265358979323847
    assert read_expression("Min(pi, 22/7)") == sp.pi


def test_a_cube_root_is_real():
    assert read_expression("cbrt(-8)") == -2
    assert read_expression("cbrt(x)^2").subs("x", -27) == 9


def test_square_brackets_around_a_formula_are_a_product():
    assert read_expression("p[1 - p]") == read_expression("p*(1 - p)")
