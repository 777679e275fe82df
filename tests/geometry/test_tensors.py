import numpy as np
import pytest
import sympy as sp

from symgeo import Model, SymgeoError

R = sp.Rational
a, b, k, m, nu, p, q, s, t, x = sp.symbols("a b k m nu p q s t x")
NORMAL = Model("exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))")
GAMMA = Model("b^a*x^(a - 1)*exp(-b*x)/Gamma(a)")
SIMPLEX = Model("[p, q, 1 - p - q]")


def test_results_read_like_the_textbook():
    weibull = Model("k/s*(x/s)^(k - 1)*exp(-(x/s)^k)").fisher()
    assert weibull[0, 0] == ((1 - sp.EulerGamma) ** 2 + sp.pi**2 / 6) / k**2
    student = "Gamma((nu+1)/2)/(Gamma(nu/2)*sqrt(nu*pi)*s)*(1 + (x-m)^2/(nu*s^2))^(-(nu+1)/2)"
    assert Model(student, params="m").fisher() == sp.Matrix([(nu + 1) / ((nu + 3) * s**2)])


def test_the_normal_family():
    assert NORMAL.scalar_curvature() == -1
    assert NORMAL.bias() == sp.Matrix([0, -3 * s / 4])
    assert NORMAL.jeffreys_prior() == sp.sqrt(2) / s**2
    assert NORMAL.natural_gradient("m^2 + s") == sp.Matrix([2 * m * s**2, s**2 / 2])
    assert NORMAL.natural_gradient()[0] == x - m
    assert NORMAL.natural_gradient(at=[1, 2]).subs(x, 3) == sp.Matrix([2, 0])


def test_the_simplex_is_a_sphere_of_radius_two():
    assert SIMPLEX.scalar_curvature() == R(1, 2)


def test_dual_connections_add_up_to_the_derivative_of_the_metric():
    g, plus, minus = GAMMA.fisher(), GAMMA.connection("alpha"), GAMMA.connection("-alpha")
    for i, j, c in np.ndindex(2, 2, 2):
        assert sp.cancel(g[i, j].diff(GAMMA.params[c]) - plus[c, i, j] - minus[c, j, i]) == 0


def test_scalar_curvature_from_moments_is_that_from_the_metric(monkeypatch):
    from_metric = GAMMA.scalar_curvature([2, 3])
    monkeypatch.setattr("symgeo.geometry.tensors._from_metric", lambda *_: None)
    assert GAMMA.scalar_curvature([2, 3]) == from_metric


def test_only_the_entry_without_a_closed_form_stays_a_sum():
    model = Model("Gamma(x + k)/(Gamma(k)*x!)*(k/(k + m))^k*(m/(k + m))^x", discrete=True)
    g = model.fisher()
    assert g[0, 0].has(sp.Sum)
    assert (g[0, 1], g[1, 1]) == (0, k / (m * (k + m)))


def test_a_narrow_peak_far_from_the_origin():
    model = Model("(exp(-(x - m)^2/(2*s^2)) + exp(-(x + m)^2/(2*s^2)))/(2*s*sqrt(2*pi))", params="m")
    assert abs(model.fisher({"m": 10**4, "s": "1/100"})[0] / 10**4 - 1) < 1e-15


def test_points_where_the_general_formula_fails():
    assert Model("(1 + t*x)/2").fisher([0])[0] == R(1, 3)
    assert abs(Model("t*exp(-t*x)/(1 - exp(-t))").fisher([0])[0] - R(1, 12)) < 1e-15
    assert Model("a*b*x^(a - 1)*(1 - x^a)^(b - 1)", params="a").fisher({"a": 3, "b": 1})[0] == R(1, 9)


def test_a_huge_argument_gives_a_float_and_not_a_huge_fraction():
    assert abs(GAMMA.fisher([10**6, 1])[0, 0] - 1.0000005000001667e-6) < 1e-21


def test_a_partial_point_leaves_the_other_symbols():
    assert GAMMA.fisher({"b": 2}) == sp.Matrix([[sp.polygamma(1, a), -R(1, 2)], [-R(1, 2), a / 4]])


def test_alpha_is_no_symbol_of_the_model():
    with pytest.raises(SymgeoError, match="alpha"):
        NORMAL.connection("s")


def test_a_tail_that_overflows_floats_is_not_taken_for_a_peak():
    on_the_line = Model("(w*exp(-exp(x - m)) + 4*(1 - w)*exp(-4*exp(x - m)))*exp(x - m)", params="m")
    on_the_half_line = Model("(w*exp(-x/e^m) + 4*(1 - w)*exp(-4*x/e^m))/e^m", params="m")
    first, second = (list(map(float, model.fisher(at={"w": 0.3, "m": 2}))) for model in (on_the_line, on_the_half_line))
    assert first == pytest.approx(second, rel=1e-13)
