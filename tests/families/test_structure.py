"""Covariates, supports that move, mixtures, and the checks at a point."""

import pickle

import pytest
import sympy as sp

from symgeo import Model, SymgeoError
from symgeo.families.cases import cases
from symgeo.model import family_of

oo = sp.oo
LINE, POSITIVE = sp.Interval(-oo, oo), sp.Interval.open(0, oo)
GEV = "(1 + c*(x - m)/s)^(-1/c - 1)*exp(-(1 + c*(x - m)/s)^(-1/c))/s*(1 + c*(x - m)/s > 0)"


def normal(mean, scale="s"):
    return f"exp(-(y - ({mean}))^2/(2*({scale})^2))/(({scale})*sqrt(2*pi))"


def restricted(model):
    return {str(symbol): span for symbol, span in model.domain.items() if span != LINE}


@pytest.mark.parametrize(
    ("density", "discrete", "positive", "constraints"),
    [
        (normal("a*(b + t)^(-1/c)"), False, "s", "()"),
        (normal("1/(a + b*t)"), False, "s", "()"),
        (["Phi(a - b*t)", "Phi(c - b*t) - Phi(a - b*t)", "1 - Phi(c - b*t)"], True, "", "(c > a,)"),
        (normal("exp(-a*t)/(b + c*t)"), False, "s", "()"),
        (normal("a + b*t", "s*exp(c*t)"), False, "s", "()"),
        (normal("a + b*t", "s*t^c"), False, "s", "(t > 0,)"),
        ("1/(pi*s*(1 + ((y - a*sin(b*t))/s)^2))", False, "s", "()"),
        ("(k/exp(a + b*t))^k*y^(k - 1)*exp(-k*y/exp(a + b*t))/gamma(k)", False, "k", "()"),
        ("Phi(a + b*t)^y*(1 - Phi(a + b*t))^(1 - y)", True, "", "()"),
        ("(a + b*t)^y*exp(-a - b*t)/y!", True, "", "(a + b*t > 0,)"),
    ],
)
def test_a_regression_restricts_only_what_its_law_needs(density, discrete, positive, constraints):
    model = Model(density, x="y", covariates=["t"], discrete=discrete)
    assert (model.covariates, model.constants) == ((sp.Symbol("t"),), ())
    assert (restricted(model), str(model.constraints)) == (dict.fromkeys(positive, POSITIVE), constraints)
    assert pickle.loads(pickle.dumps(model)) == model


def test_an_input_far_from_zero_leaves_the_coefficients_free():
    inputs = "exp(-(z - 20000)^2/200)/sqrt(200*pi)"
    density = f"{inputs}*k*t^(k - 1)*exp(-k*(a + b*z))*exp(-t^k*exp(-k*(a + b*z)))"
    assert restricted(Model(density, x=["z", "t"], support=[(-oo, oo), (0, oo)])) == {"k": POSITIVE}


@pytest.mark.parametrize("support", [None, (-oo, oo)])
def test_a_first_variable_with_a_location_of_its_own_is_no_input(support):
    assert Model("exp(-((x - a)^2 + (y - b)^2)/2)/(2*pi)", "x, y", support=support).fisher() == sp.eye(2)


def test_a_joint_kernel_is_divided_by_one_constant():
    model = Model("exp(y*(a + b*x))", "x, y", support=(0, 1), discrete=True, normalise=True)
    assert sp.simplify(1 / model.density.subs({"x": 0, "y": 0}) - sp.S("2 + exp(a) + exp(a + b)")) == 0


def test_covariates_outlast_fixing_and_reparametrising():
    model = Model(normal("a*t"), x="y", covariates="t")
    assert model.reparametrise({"s": "log"}).fix(a=1).covariates == model.covariates
    assert model.fix(t=2).fisher({"s": 1}) == sp.diag(4, 2)


def test_a_wrong_constant_in_a_large_regression_is_reported_with_its_link():
    with pytest.raises(SymgeoError, match=r"not 1.*u1 is"):
        Model("exp(-(y - Sum(a[j]*tanh(b[j]*t), (j, 0, 9)))^2/2)", x="y", covariates="t", support=(-oo, oo))


@pytest.mark.parametrize(
    ("options", "message"), [({"covariates": "z"}, "names z"), ({"covariates": "t", "params": "t"}, "both")]
)
def test_bad_covariates(options, message):
    with pytest.raises(SymgeoError, match=message):
        Model(normal("a*t"), x="y", **options)


def test_a_written_condition_allows_either_sign_of_a_shape():
    model = Model(GEV)
    family = family_of(model)
    assert (restricted(model), family.moving_support, len(family.margins)) == ({"s": POSITIVE}, True, 1)
    assert not family.interior_log_density.has(sp.Piecewise)
    heavy, light = (case.supports[0] for case in cases(family))
    assert (heavy.hi, light.lo, str(heavy.lo)) == (oo, -oo, str(light.hi))
    assert Model("(1 + c*x/s)^(-1/c - 1)/s*(x > 0)*(1 + c*x/s > 0)").support == (POSITIVE,)


@pytest.mark.parametrize("kernel", ["exp(-(x - m)^2/(2*s^2))", "exp(-|x - m|/s)"])
def test_the_scale_of_a_truncated_kernel_is_positive(kernel):
    assert restricted(Model(kernel, support=(1000, 1010), normalise=True)) == {"s": POSITIVE}


@pytest.mark.parametrize(
    ("density", "options"),
    [
        ("l^d*exp(-l*x)", {}),
        ("(k*x^(k - 1))^d*exp(-x^k)", {"x": "x, d", "discrete": [False, True], "support": [(0, oo), (0, 1)]}),
        ("(k*x^(k - 1))^(1 - d)*exp(-x^k)", {"covariates": "d", "normalise": True}),
        ("where(d == 1, l*exp(-l*x), exp(-l*x))", {"covariates": "d", "support": (0, oo)}),
    ],
)
def test_a_censored_likelihood_is_not_to_be_normalised(density, options):
    with pytest.raises(SymgeoError, match="event=") as refusal:
        Model(density, **options)
    assert "normalise" not in str(refusal.value)


@pytest.mark.parametrize(
    ("density", "support", "period"),
    [
        ("(1 + 2*r*cos(x - m))/(2*pi)", None, 2 * sp.pi),
        ("(1 + 2*r*cos(pi*(x - m)/12))/24", (0, 24), 24),
        ("(1 + 2*r*cos(x))/pi", (0, sp.pi), None),
    ],
)
def test_angles_have_a_period(density, support, period):
    family = family_of(Model(density, support=support))
    assert family.period(*family.variables) == period


@pytest.mark.parametrize("count", [4, 9])
def test_plain_weights_of_a_mixture_add_up_to_less_than_one(count):
    weights = [f"w{k}" for k in range(1, count)]
    terms = (f"({w})*exp(-p{k})*p{k}^x/x!" for k, w in enumerate([*weights, "1 - " + " - ".join(weights)]))
    model = Model(" + ".join(terms), discrete=True, support=(0, oo), domain=dict.fromkeys(weights, (0, 1)))
    assert str(model.constraints) == f"({' + '.join(weights)} < 1,)"


def test_a_branching_law_keeps_its_mass_only_below_the_critical_rate():
    borel = "exp(-R*x)*(R*x)^(x - 1)/x!"
    assert str(Model(borel.replace("R", "l*d"), discrete=True, support=(1, oo)).constraints) == "(d*l < 1,)"
    assert restricted(Model(borel.replace("R", "t/5"), discrete=True, support=(1, oo))) == {"t": sp.Interval.open(0, 5)}


@pytest.mark.parametrize(
    ("density", "options", "message"),
    [
        ("exp(-t^2*x/10^4)*(t^2*x/10^4)^(x - 1)/x!", {"discrete": True, "support": (1, oo)}, "has mass"),
        ("(1 + (exp(t/100) - 1)*cos(x))/(2*pi)", {"support": (0, 2 * sp.pi)}, "is negative"),
    ],
)
def test_a_point_beyond_the_probes_is_checked_when_it_is_used(density, options, message):
    model = Model(density, domain={"t": (0, oo)}, **options)
    for use in (model.fisher, model.fix, model.entropy):
        with pytest.raises(SymgeoError, match=message):
            use({"t": 200})
