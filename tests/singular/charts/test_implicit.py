import pytest
import sympy as sp

from symgeo.singular.charts.implicit import ImplicitRoot


def test_roots_are_ranked_from_the_left_within_the_radius():
    cubic = (6, -7, 0, 1)  # (y + 3)(y - 1)(y - 2)
    assert [float(ImplicitRoot(rank, 4, *cubic)) for rank in range(4)] == pytest.approx([-3, 1, 2, 8])
    assert float(ImplicitRoot(0, sp.Rational(5, 2), *cubic)) == pytest.approx(1)


def test_precision_and_derivative():
    t = sp.Symbol("t")
    root = ImplicitRoot(0, 2, -t, 0, 0, 1)
    assert abs(root.subs(t, 2).evalf(60) - sp.cbrt(2)) < sp.Rational(1, 10**58)
    assert float(root.diff(t).subs(t, 1)) == pytest.approx(1 / 3)
