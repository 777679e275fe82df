"""Vectors and matrices as parameters and as data."""

import numpy as np
import pytest
import sympy as sp
from sympy import stats

from symgeo import Model, SymgeoError, lambdify
from symgeo.model import family_of

R = sp.Rational
FORM = "Sum(inv(S)[i, j]*(x[i] - m[i])*(x[j] - m[j]), (i, 0, 1), (j, 0, 1))"
NORMAL = f"exp(-{FORM}/2)/(2*pi*sqrt(det(S)))"


def kinds(model):
    return {block.name: block.kind for block in family_of(model).layout.blocks if block.kind != "array"}


def test_entries_are_ordered_by_index_and_packed_again():
    model = Model("exp(-(y - Sum(a[j]*t^j, (j, 1, 11)))^2/2)/sqrt(2*pi)", x="y", covariates="t")
    assert list(map(str, model.params)) == [f"a[{j}]" for j in range(1, 12)]
    layout = family_of(model).layout
    assert layout.pack(layout.unpack({"a": range(11)}))["a"].tolist() == list(range(11))


def test_results_are_in_the_arrays_given():
    a, t, (j, y) = sp.IndexedBase("a"), sp.IndexedBase("t"), sp.symbols("j y")
    mean = sp.Sum(a[j] ** 2 * t[j], (j, 0, 1))
    model = Model(sp.exp(-((y - mean) ** 2) / 2) / sp.sqrt(2 * sp.pi), y, a, covariates=t, domain={a: (0, sp.oo)})
    assert (model.params, model.fisher()[0, 1]) == ((a[0], a[1]), 4 * a[0] * a[1] * t[0] * t[1])
    assert lambdify([*model.params, *model.covariates], model.fisher()[0, 1])(1, 2, 3, 4) == 96
    assert model.fisher({a: [1, 1]}, design={"t": [[1, 0], [1, 2]]}) == sp.Matrix([[8, 8], [8, 16]])


def normal_in_matrices():
    x, m, S = sp.MatrixSymbol("x", 2, 1), sp.MatrixSymbol("m", 2, 1), sp.MatrixSymbol("S", 2, 2)
    return sp.exp(-sp.Trace((x - m).T * S.inv() * (x - m)) / 2) / sp.sqrt(sp.Determinant(2 * sp.pi * S))


@pytest.mark.parametrize(
    "density",
    [
        NORMAL,
        normal_in_matrices(),
        stats.MultivariateNormal("X", sp.MatrixSymbol("m", 2, 1), sp.MatrixSymbol("S", 2, 2)),
    ],
)
def test_the_multivariate_normal(density):
    model = Model(density)
    assert kinds(model) == {"S": "covariance"}
    inverse = sp.Matrix([[2, 1], [1, 3]]).inv()
    steps = [inverse * sp.Matrix(step) for step in ([[1, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]])]
    spread = sp.Matrix(3, 3, lambda i, j: (steps[i] * steps[j]).trace() / 2)
    assert model.fisher({"S": [[2, 1], [1, 3]], "m": [0, 1]}) == sp.diag(spread, inverse)


def test_the_multivariate_t_against_the_formulas_of_lange_little_and_taylor():
    form = FORM.replace("0, 1", "0, 2")
    model = Model(f"Gamma((n + 3)/2)/(Gamma(n/2)*(n*pi)^(3/2)*sqrt(det(S)))*(1 + {form}/n)^(-(n + 3)/2)")
    g = model.fisher({"S": np.eye(3), "m": np.zeros(3), "n": 5})
    assert (g[6, 6], g[0, 0], g[0, 3], g[1, 1], g[0, 9]) == (R(4, 5), R(7, 20), R(-1, 20), R(4, 5), R(-1, 80))
    trigammas = sp.polygamma(1, R(5, 2)) - sp.polygamma(1, 4)
    assert float(g[9, 9]) == pytest.approx(float(trigammas / 4 - R(3 * 12, 2 * 5 * 8 * 10)))


def test_a_matrix_is_symmetric_only_in_a_density():
    assert lambdify("M[0, 0], M[0, 1], M[1, 0], M[1, 1]", sp.sqrt(sp.MatrixSymbol("M", 2, 2).det()))(3, 1, 2, 2) == 2


def test_a_spherical_normal_law():
    model = Model("exp(-Sum((x[j] - m[j])^2, (j, 0, 3))/(2*s^2))/(s*sqrt(2*pi))^4")
    assert model.fisher({"s": 1}) == sp.diag(*[1] * 4, 8)


def test_a_kernel_in_a_precision_matrix_is_normalised():
    model = Model("exp(-Sum(P[i, j]*x[i]*x[j], (i, 1, 2), (j, 1, 2))/2)", domain={"P": "covariance"}, normalise=True)
    assert model.fix(P=[[2, 1], [1, 5]]).density.subs(dict.fromkeys(model.x, 0)) == 3 / (2 * sp.pi)
    assert model.fisher({"P": np.eye(2)}) == sp.diag(R(1, 2), 1, R(1, 2))


def test_the_dirichlet():
    a = sp.symbols("a:3", positive=True)
    expected = sp.diag(*map(sp.trigamma, a)) - sp.ones(3) * sp.trigamma(sum(a))
    assert Model(stats.MultivariateBeta("X", a)).fisher() == expected
    typed = Model("Gamma(Sum(a[j], (j, 0, 2)))*Product(x[j]^(a[j] - 1)/Gamma(a[j]), (j, 0, 2))", support="simplex")
    assert typed.fisher({"a": [1, 2, 3]}) == expected.subs(dict(zip(a, [1, 2, 3], strict=True))).expand()


def test_the_weights_of_a_mixture_are_probabilities():
    model = Model("Sum(w[k]*r[k]*exp(-r[k]*x), (k, 0, 2))")
    assert (kinds(model), str(model.constraints)) == ({"w": "simplex"}, "(w[0] + w[1] < 1,)")
    second = NORMAL.replace("(S)", "(T)").replace("m[", "n[")
    assert set(kinds(Model(f"w[0]*{NORMAL} + w[1]*{second}"))) == {"S", "T", "w"}


def test_a_declared_simplex():
    model = Model(["p[0]", "p[1]", "p[2]"], domain={"p": "simplex"})
    assert model.fisher({"p": [0.25, 0.25, 0.5]}) == sp.Matrix([[6, 2], [2, 6]])
    assert (kinds(model), kinds(model.fix({"p[0]": 0.5}))) == ({"p": "simplex"}, {})
    with pytest.raises(SymgeoError, match="add up to 1"):
        model.fisher({"p": [0.25, 0.25, 0.25]})


@pytest.mark.parametrize(
    ("value", "message"), [([[1, 2], [2, 1]], "outside"), ([[2, 1], [0, 2]], "symmetric"), ([1, 2], "shape")]
)
def test_a_covariance_must_be_one(value, message):
    with pytest.raises(SymgeoError, match=message):
        Model(NORMAL).fisher({"S": value})


@pytest.mark.parametrize(
    ("density", "message"),
    [
        ("a[j]*exp(-x)", "whole number"),
        ("Sum(a[j], (j, 0, n))*exp(-x)", "whole numbers"),
        ("Sum(a[j], (j, 0, 10^9))*exp(-x)", "terms"),
        ("Gamma(a + b)/(Gamma(a)*Gamma(b))*x[0]^(a - 1)*x[1]^(b - 1)", "simplex"),
        ("a*a[0]*exp(-x)", "a number and for an array"),
        ("a[0, 0]*a[0]*exp(-x)", "numbers of indices"),
        ("det(S)*exp(-x)", "size of the matrix"),
        (NORMAL.replace("0, 1", "0, 9"), "limit is 6"),
        (NORMAL.replace("2*pi", "pi"), "is 2, not 1"),
    ],
)
def test_refusals(density, message):
    with pytest.raises(SymgeoError, match=message):
        Model(density)


def test_an_expectation_may_use_entries_that_are_not_free():
    model = Model("w[0]*exp(-x) + 2*w[1]*exp(-2*x)")
    assert model.expect("w[1]*x", at={"w": [0.5, 0.5]}) == sp.Rational(3, 8)
