"""Priors with symbolic exponents. The values are model-derived, from monomials."""

import json
import pickle

import pytest
import sympy as sp

from symgeo import SymgeoError, SymgeoWarning, learning_coefficient, verify_certificate

alpha, beta = sp.symbols("alpha beta")
HALF = sp.S.Half
MIXTURE = "[a*b + (1 - a)*c, a*b^2 + (1 - a)*c^2]"
DIRICHLET = {"prior": "(a*(1 - a))^(alpha - 1)/beta(alpha, alpha)", "constraints": ["0 <= a <= 1", "alpha > 0"]}


@pytest.fixture(scope="module")
def mixture():
    return learning_coefficient(MIXTURE, at="global", **DIRICHLET)


def test_a_mixture_has_a_transition_at_one_half(mixture):
    assert mixture.value == sp.Piecewise((alpha / 2 + HALF, alpha <= HALF), (sp.Rational(3, 4), True))
    assert mixture.multiplicity == sp.Piecewise((2, sp.Eq(alpha, HALF)), (1, True))


def test_a_phase_diagram_is_verified_explained_and_pickled(mixture):
    assert verify_certificate(mixture.certificate()) == mixture == pickle.loads(pickle.dumps(mixture))
    assert "where alpha = 1/2" in mixture.explain()


def test_a_certificate_must_cover_the_point_of_transition(mixture):
    data = json.loads(mixture.certificate())
    data["cases"] = [case for case in data["cases"] if case["problem"]["exponents"] != {"alpha": "1/2"}]
    with pytest.raises(SymgeoError, match="cover the exponents"):
        verify_certificate(data)


def test_a_certificate_may_not_mix_problems(mixture):
    data = json.loads(mixture.certificate())
    data["problem"]["K"] = ["a*b"]
    with pytest.raises(SymgeoError, match="one problem"):
        verify_certificate(data)


def test_a_transition_far_out_is_found():
    value = learning_coefficient("x^2000*y^2", prior="Abs(x)^(alpha - 1)").value
    assert [value.subs(alpha, at) for at in (500, 1000, 10**9)] == [HALF / 2, HALF, HALF]


@pytest.mark.parametrize("edge", ["1/4", "49/50"])
def test_the_multiplicity_holds_on_the_edge_of_the_range(edge):
    result = learning_coefficient("(x*y*z)^2", prior="Abs(x*y)^(alpha - 1)", constraints=f"alpha >= {edge}")
    assert [result.multiplicity.subs(alpha, sp.Rational(at)) for at in (edge, "99/100", "1", "2")] == [2, 2, 3, 1]


def test_two_exponents():
    result = learning_coefficient("(a*b)^2", prior="Abs(a)^(alpha - 1)*Abs(b)^(beta - 1)")
    points = [{alpha: 1, beta: 3}, {alpha: 3, beta: 2}, {alpha: 3, beta: 3}]
    assert [tuple(f.subs(point) for f in result) for point in points] == [(HALF, 1), (1, 1), (3 * HALF, 2)]


def test_the_result_is_undefined_where_the_prior_has_infinite_mass():
    value = learning_coefficient("x^2 + y^2", prior="Abs(x^2 - y^3)^alpha").value
    assert value.subs(alpha, sp.Rational(-2, 3)) == HALF / 2 and value.subs(alpha, sp.Rational(-5, 6)) is sp.nan


@pytest.mark.parametrize(
    ("function", "prior", "constraints", "values"),
    [
        ("x^2", "Abs(y)^(alpha - 1)", [], {"0": "nan", "1/9": "1/2"}),
        ("x^2 + y^2", "x^(alpha - 1)", ["x > 0", "0 < y < x^2"], {"-2": "nan", "-1": "1/2", "1": "3/2"}),
        ("z^2", "x^(1 - alpha)*Abs(z)^(alpha - 1)", ["x >= y >= 0"], {"0": "nan", "5/2": "5/4", "3": "nan"}),
        ("x^2", "1 + Abs(x)^(alpha - 1)", [], {"0": "nan", "1/4": "1/8", "3": "1/2"}),
        (
            "[3*x + y, 2*x*z + 2*y^2*z - y]",
            "Abs(x)^(beta - 1)*Abs(x - y)^(alpha - 1)",
            ["alpha + beta <= 2"],
            {"0": "nan", "1/4": "3/8"},
        ),
    ],
)
def test_the_result_is_defined_wherever_the_mass_is_finite(function, prior, constraints, values):
    result = learning_coefficient(function, "x, y, z", prior=prior, constraints=constraints)
    assert {at: str(result.value.subs({alpha: sp.Rational(at), beta: HALF})) for at in values} == values
    assert verify_certificate(result.certificate()) == result


def test_the_result_is_in_the_users_symbol():
    shape, a = sp.symbols("shape a", positive=True)
    assert tuple(learning_coefficient(a**2, [a], prior=a ** (shape - 1))) == (shape / 2, 1)


def test_the_exponent_of_a_unit_does_not_matter():
    assert tuple(learning_coefficient("x^2", prior="(1 - x)^(beta - 1)")) == (HALF, 1)


def test_an_open_case_gives_bounds():
    with pytest.warns(SymgeoWarning, match="alpha = "):
        result = learning_coefficient("(c*x)^2 + x^4", ["x"], prior="Abs(x)^alpha")
    assert not result.exact and result.bounds[0].subs(alpha, 1) <= HALF and result.bounds[1].subs(alpha, 1) >= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "Abs(x)^(alpha^2)"}, "not linear"),
        ({"prior": "Abs(x)^alpha", "constraints": ["alpha > 2", "alpha < 1"]}, "cannot all hold"),
        ({"prior": "Abs(x)^alpha", "constraints": "alpha < -2"}, "infinite mass"),
        ({"prior": "tanh(Abs(x)^alpha)"}, "not known to be analytic"),
        ({"prior": "x^alpha"}, "prior is negative"),
    ],
)
def test_refused(options, message):
    with pytest.raises(SymgeoError, match=message):
        learning_coefficient("x^2", **options)
