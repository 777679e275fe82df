"""Densities as people give them, and what is inferred."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp
from sympy import stats

from symgeo import Model, SymgeoError
from symgeo.families.records import from_record, to_record
from symgeo.model import family_of

R, oo = sp.Rational, sp.oo
NORMAL = "exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))"


@pytest.mark.parametrize(
    ("density", "options", "at", "diagonal"),
    [
        ("lambda*e^(-lambda*x)", {}, [2], [R(1, 4)]),
        ("gamma/(pi*(gamma^2 + x^2))", {}, [2], [R(1, 8)]),
        ("exp(-(x−μ)²/(2σ²))/(σ*sqrt(2π))", {}, [0, 2], [R(1, 4), R(1, 2)]),
        ("0.375*(1 + 0.25*(x - m)**2)**-2.5", {}, [0], [R(5, 7)]),
        ("0.3989422804014327*np.exp(-(x - m)**2/2)", {}, [0], [1]),
        ("Piecewise((t*exp(-t*x), x >= 0))", {}, [2], [R(1, 4)]),
        ("t*exp(-t*x)*(x > 0)", {}, [2], [R(1, 4)]),
        ("exp(-100*t)*(100*t)^x/x!", {"discrete": True}, [4], [25]),
        ("binomial(1000, x)*p^x*(1 - p)^(1000 - x)", {"discrete": True}, [0.5], [4000]),
        ("x*exp(-x*u)", {"x": "u"}, [2], [R(1, 4)]),
        (["t^2", "2*t*(1 - t)", "(1 - t)^2"], {}, [0.5], [8]),
        ({-1: "p", 1: "1 - p"}, {}, [0.5], [4]),
        ("x^2*exp(-b*x)", {"normalise": True}, [1], [3]),
        ("exp(-(x - 1000 - m)^2/0.0002)/(0.01*sqrt(2pi))", {}, [0], [10**4]),
    ],
)
def test_typed_densities(density, options, at, diagonal):
    assert Model(density, **options).fisher(at) == sp.diag(*diagonal)


def test_a_log_density():
    assert Model.from_log_density("x*log(t) - t - loggamma(x + 1)", discrete=True).fisher([4])[0] == R(1, 4)


def test_sympy_stats_variables():
    p, rate, n = sp.Symbol("p"), sp.Symbol("rate", positive=True), sp.Symbol("n", positive=True, integer=True)
    assert Model(stats.Exponential("x", rate)).fisher()[0] == 1 / rate**2
    assert Model(stats.Poisson("X", rate)).fisher()[0] == 1 / rate
    assert Model(stats.Bernoulli("X", p)).fisher()[0] == 1 / (p * (1 - p))
    assert Model(stats.Binomial("X", n, p)).fisher()[0] == n / (p * (1 - p))


def test_results_are_in_the_very_symbols_given():
    x, rate = sp.Symbol("x"), sp.Dummy("u", real=True)
    model = Model(rate * sp.exp(-rate * x))
    assert (model.score()[0], model.fisher()[0]) == (1 / rate - x, 1 / rate**2)
    assert Model("x^(-a)/zeta(a)", discrete=True).fisher().free_symbols == {sp.Symbol("a")}


@pytest.mark.parametrize(
    ("density", "ranges"),
    [
        ("exp(-(x - m)^2/(2*s^2))/sqrt(2*pi*s^2)", [(-oo, oo), (0, oo)]),
        ("exp(a*x + b*x^2 + a^2/(4*b))*sqrt(-b/pi)", [(-oo, oo), (-oo, 0)]),
        ("(1 + 2*r*cos(x))/(2*pi)", [(-R(1, 2), R(1, 2))]),
        ("(a - 1)*x^(-a)", [(1, oo)]),
        ("exp(-x)*(1 + t*(x^2 - 4*x + 2))", [(0, R(1, 2))]),
        ("exp(k*cos(x - m))/(2*pi*I0(k))", [(0, oo), (-oo, oo)]),
        ("(w*exp(-(x - a)^2/2) + (1 - w)*exp(-x^2/2))/sqrt(2*pi)", [(-oo, oo), (0, 1)]),
    ],
)
def test_inferred_ranges(density, ranges):
    assert list(Model(density).domain.values()) == [sp.Interval.open(*ends) for ends in ranges]


def test_a_joint_constraint_is_inferred_and_enforced():
    model = Model("[p, q, 1 - p - q]")
    assert "p + q < 1" in repr(model)
    with pytest.raises(SymgeoError, match="outside"):
        model.fisher([0.6, 0.6])


def test_two_readings_make_the_error_ask():
    with pytest.raises(SymgeoError, match="Choose one with support="):
        Model("2/(pi*(1 + x^2))")  # on (0, oo) and on (-1, 1)


@pytest.mark.parametrize(
    ("density", "options", "message"),
    [
        ("x^2*exp(-b*x)", {}, r"2/b\*\*3, not 1.*normalise=True"),
        ("1/(pi*(1 + x^2)) + t*exp(-x^2)/10^30", {}, "not 1"),
        ("1/x", {"support": (1, "oo")}, "infinite"),
        ("1 + t*(x - 1/2)", {"support": (0, 1), "domain": {"t": (0, 5)}}, "negative"),
        ("exp(-t)*t^x/x!", {}, "discrete=True"),
        ("1/(pi*(1 + (y - m)^2))", {}, "symbols are: m, y"),
        ("binomial(n, x)*p^x*(1 - p)^(n - x)", {"discrete": True, "params": "n"}, "integer"),
        (NORMAL, {"params": "q"}, "params names q"),
        (NORMAL, {"domain": {"s": (3, 1)}}, "empty"),
        (NORMAL, {"domain": [0, 1]}, "dictionary"),
        (NORMAL, {"support": 5}, "two ends"),
        (NORMAL, {"discrete": "yes"}, "True or False"),
        (NORMAL, {"constraints": "x > 0"}, "among the parameters"),
        (None, {}, "NoneType"),
        ("sin(" * 60 + "x" + ")" * 60, {}, "too large"),
        ("t^x/(x!*Sum(t^k/k!, (k, 0, oo)))", {"discrete": True}, "kernel alone"),
    ],
)
def test_refusals(density, options, message):
    with pytest.raises(SymgeoError, match=message):
        Model(density, **options)


def test_fixing_and_reparametrising():
    normal, r = Model(NORMAL), sp.Symbol("r")
    assert normal.fix(s=2).fisher() == sp.Matrix([R(1, 4)])
    assert normal.reparametrise({"s": "log"}).fisher()[1, 1] == 2
    assert normal.reparametrise({"m": "r", "s": "r"}).fisher()[0] == 3 / r**2
    logit = Model("[1 - p, p]").reparametrise({"p": "logit"})
    assert (logit.fisher([0])[0], *logit.domain.values()) == (R(1, 4), sp.S.Reals)
    with pytest.raises(SymgeoError, match="finite lower end"):
        normal.reparametrise({"m": "log"})


def test_a_declared_range_carries_over_to_new_parameters():
    model = Model("t*exp(-t*x)", domain={"t": (2, "oo")}).reparametrise({"t": "1/u"})
    with pytest.raises(SymgeoError, match="outside"):
        model.fisher([1])


@pytest.mark.parametrize("density", [NORMAL, "[p, q, 1 - p - q]", {-1: "p", 1: "1 - p"}, "lambda*exp(-lambda*|x|)/2"])
def test_a_model_survives_pickling_and_its_record(density):
    model = Model(density)
    assert pickle.loads(pickle.dumps(model)) == model
    assert from_record(json.loads(json.dumps(to_record(family_of(model))))) == family_of(model)


@pytest.mark.parametrize("change", [{"version": 9}, {"density": "__import__('os')"}, {"params": ["z"]}, {"domain": 3}])
def test_a_damaged_record(change):
    with pytest.raises(SymgeoError):
        from_record({**to_record(family_of(Model(NORMAL))), **change})


def test_conditions_that_could_leave_no_mass_constrain_the_parameters():
    assert str(Model("(x >= a)*(x <= b)/(b - a)").expect("x", at=[-3, 5])) == "1"


def test_a_point_is_refused_if_a_far_tail_is_negative():
    model = Model("(1 + a)*exp(-x) - 0.99*a*exp(-0.99*x)", domain={"a": (0, "1/100")})
    with pytest.raises(SymgeoError, match="negative"):
        model.expect("x", at=["1/1000"])


@pytest.mark.parametrize(
    ("density", "advice"), [("t^x/x!", "discrete=True"), ("exp(-(y - 2*x)^2/2)/sqrt(2*pi)", "covariates=")]
)
def test_likelier_causes_of_a_wrong_mass_come_before_normalising(density, advice):
    with pytest.raises(SymgeoError, match=f"{advice}.*normalise"):
        Model(density, support=(0, "oo"), domain={"t": (1, 2)} if "t^" in density else None)


def test_threads_may_share_a_model():
    model = Model(NORMAL)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda s: model.fisher([0, s])[0], [1, 2, 3])) == [1, R(1, 4), R(1, 9)]
