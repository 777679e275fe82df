import numpy as np
import pytest
import sympy as sp

from symgeo.programs.adjoint import with_gradients
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.reading.expressions import read_expression

SYMBOLS = sp.symbols("a b t", real=True)


@pytest.mark.parametrize(
    "text",
    [
        "a*tanh(b*t + a)^2 - b/(1 + a^2)",
        "1/(1 + exp(a - b*t)) + log(1 + exp(a*t))",
        "Max(0, a - b*t) + Min(a, b*t) + Abs(a - t)*b",
        "Piecewise((sqrt(a + t^2), t > 1), (a*b, True))",
        "(a + t)^b*erf(a*b) + loggamma(a + t) + atan2(a, b)",
        "exp(a*t) - 1 - a*t + log(1 + b*t)",
    ],
)
def test_gradients_match_differences(text):
    program = lower([read_expression(text, SYMBOLS)], SYMBOLS, SYMBOLS[2:], scaled=False)
    adjoint, entries = with_gradients(program, [0, 1])
    point, t = np.array([0.7, 1.3]), np.array([0.2, 0.9, 2.5])
    value, *gradient = adjoint.run(DOUBLE, [*point, t])
    assert entries == [[0, 1]]
    assert value == pytest.approx(program.run(DOUBLE, [*point, t])[0])
    for derivative, step in zip(gradient, 1e-6 * np.eye(2), strict=True):
        ahead, behind = (program.run(DOUBLE, [*place, t])[0] for place in (point + step, point - step))
        assert derivative + 0 * t == pytest.approx((ahead - behind) / 2e-6, rel=1e-6, abs=1e-8)
