"""An inferred support or domain holds every law that the formula describes, but for the stated conventions."""

import numpy as np
import pytest
import sympy as sp

from symgeo import Model, SymgeoError, fit

R, oo = sp.Rational, sp.oo
LINE, POSITIVE, UNIT = (-oo, oo), (0, oo), (0, 1)
REGRESSION = "exp(-(y - ({}))^2/2)/sqrt(2*pi)"
GIVEN_T = {"x": "y", "covariates": "t"}
Z = "((x - m)/s)"


@pytest.mark.parametrize(
    ("density", "options", "ranges"),
    [
        (f"exp(-{Z}^2/2)/(s*sqrt(2*pi))*(1 + k/24*({Z}^4 - 6*{Z}^2 + 3))", {}, [(0, 4), LINE, POSITIVE]),
        ("exp(-x^2/2)/sqrt(2*pi)*(1 + k*(x^4 - 6*x^2 + 3))", {}, [(0, R(1, 6))]),
        ("l*exp(-l*x)*(1 - a + 2*a*exp(-l*x))", {}, [(-1, 1), POSITIVE]),
        ("exp(-(x - m)^2/(2*(1 + a*sign(x - m))^2))/sqrt(2*pi)", {}, [(-1, 1), LINE]),
        ("exp(-(x - t)^2/(2*t^2))/sqrt(2*pi*t^2)", {}, [LINE]),
        (["2*exp(-t)", "1 - 2*exp(-t)"], {}, [(sp.log(2), oo)]),
        ("x^a*exp(-b*x)", {"normalise": True}, [(-1, oo), POSITIVE]),
        ("(t - 100)*exp(-(t - 100)*x)", {}, [(100, oo)]),
        ("q^(x^b) - q^((x + 1)^b)", {"discrete": True}, [POSITIVE, UNIT]),
        ("0.9*exp(-x^2/2)/sqrt(2*pi) + 0.1*exp(-x^2/(2*k^2))/(k*sqrt(2*pi))", {}, [POSITIVE]),
        (
            ["w*p^2 + (1 - w)*q^2", "2*w*p*(1 - p) + 2*(1 - w)*q*(1 - q)", "w*(1 - p)^2 + (1 - w)*(1 - q)^2"],
            {},
            [UNIT] * 3,
        ),
        ("w*exp(-x) + (1 - w)*2*exp(-2*x)", {}, [UNIT]),
        ("w*a*x^(a - 1) + 1 - w", {"support": UNIT}, [POSITIVE, UNIT]),
        ("exp(-(y - a*t)^2/(2*(c*a*t)^2))/sqrt(2*pi*(c*a*t)^2)", GIVEN_T, [LINE, POSITIVE, LINE]),
        ("w*binomial(2, x)*p^x*(1 - p)^(2 - x) + (1 - w)/3", {"support": range(3)}, [UNIT, UNIT]),
        (["(1 - p)^10", "1 - (1 - p)^10"], {}, [UNIT]),
        ("(l + a*exp(y + c*t))*exp(-l*y - a*exp(c*t)*(exp(y) - 1))", GIVEN_T, [POSITIVE, LINE, POSITIVE, LINE]),
        ("1 + a/(1 + (x - m)^2)", {"support": (0, 10), "normalise": True}, [POSITIVE, LINE]),
        ("binomial(8, x)*(1 - (1 - p)^4)^x*((1 - p)^4)^(8 - x)", {"discrete": True}, [UNIT]),
        ("exp(-x) + a*exp(-(x - m)^2)", {"support": (0, 10), "normalise": True}, [POSITIVE, LINE]),
        ("exp(-abs(x/s)^p)", {"normalise": True}, [POSITIVE, POSITIVE]),
        ("(1 + a*x)/20000", {"support": (-10000, 10000)}, [(-R(1, 10000), R(1, 10000))]),
        ("x^(-a) - (x + 1)^(-a)", {"discrete": True, "support": (1, oo)}, [POSITIVE]),
        ("x^2*exp(-b*abs(x))", {"normalise": True}, [POSITIVE]),
        ("f*exp(x)/(e - 1) + (1 - f)", {"support": UNIT}, [UNIT]),
        ("exp(b*t)*(1 + v*exp(b*t)*y)^(-1/v - 1)", GIVEN_T, [LINE, POSITIVE, LINE]),
        ("(1 + t)*(x*y)^(-1 - t)*(x^-t + y^-t - 1)^(-2 - 1/t)", {"x": ["x", "y"], "support": UNIT}, [POSITIVE]),
        (REGRESSION.format("a + K1(b)"), {"x": "y"}, [LINE, POSITIVE]),
    ],
)
def test_ranges_end_where_the_density_does_or_by_convention(density, options, ranges):
    assert list(Model(density, **options).domain.values()) == [sp.Interval.open(*ends) for ends in ranges]


def test_the_last_allele_has_a_probability_though_it_is_squared():
    model = Model(["p^2 + 2*p*(1 - p - q)", "q^2 + 2*q*(1 - p - q)", "2*p*q", "(1 - p - q)^2"])
    assert str(model.constraints) == "(p + q < 1,)"


def test_a_table_is_found_that_few_values_make_valid():
    model = Model(["p^2 + D", "2*p*(1 - p) - 2*D", "(1 - p)^2 + D"])
    assert model.expect("x == 1", at={"D": -0.1, "p": 0.5}) == R(7, 10)


def test_a_mixture_of_two_round_normals_lies_in_the_plane():
    bell = "exp(-((x - {})^2 + (y - {})^2)/(2*{s}))/(2*pi*{s})"
    model = Model(f"w*{bell.format('a', 'b', s='u')} + (1 - w)*{bell.format('c', 'd', s='v')}", x=["x", "y"])
    assert model.support == (sp.Interval(-oo, oo),) * 2


def test_an_upper_end_is_likelier_than_a_negative_scale():
    assert Model("c/s*((m - x)/s)^(c - 1)*exp(-((m - x)/s)^c)").support == (sp.Interval.open(-oo, sp.Symbol("m")),)


def test_a_domain_with_an_unknown_boundary_is_too_wide_and_its_points_are_checked():
    model = Model("(1 + a*cos(x) + b*cos(2*x))/(2*pi)")
    assert "only part" in repr(model)
    assert model.expect("cos(x)", at=[-1.2, 0.4]) == R(-3, 5)
    with pytest.raises(SymgeoError, match="negative"):
        model.expect("cos(x)", at=[0, 2])
    assert model.reparametrise({"a": "2*u"}).expect("cos(x)", at=[-0.6, 0.4]) == R(-3, 5)
    with pytest.raises(SymgeoError, match="No values"):
        model.fix(b=5)
    x, height = np.random.default_rng(0).uniform([-np.pi, 0], [np.pi, 2], (4000, 2)).T
    found = fit(model, x[height < 1 - 0.5 * np.cos(x) - 0.2 * np.cos(2 * x)]).estimate
    assert (found["a"], found["b"]) == pytest.approx((-0.5, -0.2), abs=0.1)


@pytest.mark.parametrize(
    ("density", "options", "message"),
    [
        ("exp(-x^2/2)/sqrt(2*pi)*(1 + g*(x^3 - 3*x))", {}, "mass 1 on the whole line, but is negative"),
        ("x^2*exp(-x^2/a^2)", {"normalise": True}, "whole line"),
        (REGRESSION.format("c + (d - c)/(1 + exp(b*(t - e)))"), GIVEN_T, "Euler"),
        (REGRESSION.format("a*exp(-E/t)"), GIVEN_T, "Euler"),
        ("exp(-(y - a*t)^2/(2*e^2))/(e*sqrt(2*pi))", GIVEN_T, "Euler"),
        (REGRESSION.format("a + b*cos(2*pi*x/c)"), {}, "Pass x='y', .* covariates="),
        ("exp(y*b*x - exp(b*x))/y!", {}, "Pass x='y' and discrete=True"),
        ("w*exp(-a)*a^x/x! + (1 - w)*exp(-b)*b^x/x!", {}, "Pass discrete=True"),
        ("exp(-a)*a^x/Gamma(x + 1)", {}, "Pass discrete=True"),
        ("exp(-a)*a^x/x!", {"support": range(21)}, "not 1"),
        ("l^(1 - c)*exp(-l*x)", {"covariates": "c", "normalise": True}, "pass 1 - c to fit"),
    ],
)
def test_a_second_reading_is_not_passed_over(density, options, message):
    with pytest.raises(SymgeoError, match=message):
        Model(density, **options)


def test_the_rows_of_a_design_must_leave_some_value_of_the_parameters():
    model = Model("a*t*exp(-a*t*y)", x="y", covariates="t")
    assert model.fisher(design=[1, 2])[0].subs("a", 1) == 2
    with pytest.raises(SymgeoError, match="every row"):
        model.fisher(design=[1, -2])
    line = Model("(1 + a*log(t))*exp(-(1 + a*log(t))*y)", x="y", covariates="t", domain={"a": (2, oo)})
    assert line.fisher(design=[0.7, 3]).free_symbols
    with pytest.raises(SymgeoError, match="every row"):
        line.fisher(design=[0.5, 3])
