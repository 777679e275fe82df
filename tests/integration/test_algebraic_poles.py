import mpmath
import pytest
import sympy as sp

from symgeo import Model


@pytest.mark.parametrize("denominator", [lambda z: 1 + z + z**4, lambda z: (2 + z + 3 * z**6) * (1 + z**2) ** 2])
def test_irreducible_factors_of_high_degree_give_closed_forms(denominator):
    x, m, s = sp.symbols("x m s")
    kernel = 1 / denominator((x - m) / s)
    model = Model(kernel, params=[m], support=("-oo", "oo"), domain={s: (0, "oo")}, normalise=True)
    information = model.fisher()[0, 0]
    assert not information.has(sp.Integral, sp.Float)

    line = [-mpmath.inf, -1, 0, 1, mpmath.inf]
    mass = mpmath.quad(lambda z: 1 / denominator(z), line)
    expected = mpmath.quad(lambda z: mpmath.diff(denominator, z) ** 2 / denominator(z) ** 3, line) / mass
    assert float(information.subs(s, 2)) == pytest.approx(float(expected) / 4, rel=1e-10)
