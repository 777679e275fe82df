"""Exceptional values are right or excluded on the face of a result, and nothing undecided becomes an answer."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

from symgeo import Model, SymgeoError

R, oo = sp.Rational, sp.oo
LINE, HALF, XY = (-oo, oo), (0, oo), ["x", "y"]
p, t = sp.symbols("p t")
NORMAL = Model("exp(-(x - m)^2/2)/sqrt(2*pi)")
PLANE = Model("exp(-x^2/2 - y^2/2)/(2*pi)", x=XY)
COUNT_AND_TIME = Model("exp(-y)*exp(-t)*t^x/x!", x=XY, support=[HALF, HALF], discrete=[True, False])
POISSON = Model("exp(-t)*t^x/x!", discrete=True)
BINOMIAL = Model("binomial(n, x)*p^x*(1 - p)^(n - x)", discrete=True)


@pytest.mark.parametrize(("wave", "resonant"), [("cos(x)", 1), ("cos(3*x)", 3), ("cos(x)^2", 2)])
def test_an_integer_frequency_resonates(wave, resonant):
    domain = {"k": sp.S.Naturals, "a": (-1, 1)}
    model = Model("(1 + a*cos(k*x))/(2*pi)", support=(-sp.pi, sp.pi), params="a", domain=domain)
    general = model.expect(wave)
    excess = general.subs({"k": resonant, "a": R(1, 2)}) - general.subs({"k": 5, "a": R(1, 2)})
    assert excess == (R(1, 8) if resonant == 2 else R(1, 4))
    assert model.expect(wave, at={"k": resonant, "a": "1/2"}) == general.subs({"k": resonant, "a": R(1, 2)})


@pytest.mark.parametrize("expr", ["s^2*x > 0", "s*x > 0", "Abs(s)*x < 0", "sign(s*x)^2", "s^2*x^2 > 0"])
def test_a_factor_that_vanishes(expr):
    assert NORMAL.expect(expr, at={"s": 0, "m": 1}) == 0
    assert NORMAL.expect(expr).subs({"s": 0, "m": 1}) in (0, sp.nan)


def test_a_rate_that_vanishes():
    cauchy = Model("1/(pi*(1 + x^2))")
    expr = "pi*(1 + x^2)*Abs(s)*exp(-s^2*x^2)"
    assert [cauchy.expect(expr, at={"s": s}) for s in (0, 2)] == [0, sp.sqrt(sp.pi)]


def test_a_count_is_zero_with_positive_probability():
    assert COUNT_AND_TIME.expect("x*y > 0") == COUNT_AND_TIME.expect("sign(x*y)") == 1 - sp.exp(-t)
    coin = Model("exp(-y)*p^x*(1 - p)^(1 - x)", x=XY, support=[(0, 1), HALF], discrete=[True, False])
    assert coin.expect("x*y > 0") == p


def test_no_variable_escapes_from_a_leftover_integral():
    assert COUNT_AND_TIME.expect("x*y + sin(y) > 1").free_symbols == {t}


@pytest.mark.parametrize("expr", ["1/cos(x/5)^2", "tan(x/4)^2", "1/sin(x/3 + 1/10)^2"])
def test_a_pole_that_enters_the_support(expr):
    with pytest.raises(SymgeoError, match="diverges"):
        Model("1/t", support=(0, "t")).expect(expr, at={"t": 10})


@pytest.mark.parametrize("expr", ["y/x", "x*y*exp(x^2)", "x/y + 1", "x*y/(x^2 + y^2)^2", "exp((x*y)^2/10^4)"])
def test_terms_that_cancel_do_not_hide_a_divergence(expr):
    with pytest.raises(SymgeoError, match="diverges"):
        PLANE.expect(expr)


@pytest.mark.parametrize(
    ("density", "span", "expr"),
    [
        ("1", (0, 1), "(x^2 - y^2)/(x^2 + y^2)^2"),
        ("1", (0, 1), "(x - y)/(x + y)^3"),
        ("exp(-x - y)", HALF, "(x - y)*exp(x + y - Abs(x - y))"),
        ("exp(-x - y)", HALF, "1/(x + y - 100)^2"),
    ],
)
def test_iterated_integrals_are_no_expectation_without_fubini(density, span, expr):
    with pytest.raises(SymgeoError, match="does not exist"):
        Model(density, x=XY, support=[span, span]).expect(expr)


@pytest.mark.parametrize(
    ("expr", "function"),
    [
        ("sin(pi*x/2)^2 > 0", lambda k: k % 2),
        ("cos(pi*x/2) > 0", lambda k: k % 4 == 0),
        ("log(x + 1) <= log(2) + log(3)", lambda k: k <= 5),
        ("t^x/x! >= t^3/6", lambda k: k == 3),
        ("floor(x/t)", lambda k: 3 * k // 10),
        ("floor(log(x + 1)/log(3))", lambda k: sum(k + 1 >= 3**n for n in range(1, 5))),
    ],
)
def test_a_tie_at_an_integer_is_decided_exactly(expr, function):
    counts = np.arange(60)
    assert float(POISSON.expect(expr, at=["10/3"])) == pytest.approx(
        stats.poisson(10 / 3).pmf(counts) @ function(counts)
    )


def test_a_constant_that_is_zero_in_disguise():
    assert NORMAL.expect("(log(s) - log(2) - log(3))^2*x > 0", at={"s": 6, "m": 1}) == 0
    assert BINOMIAL.expect("log(x + 1) <= log(2) + log(3)", at={"n": 5, "p": "1/2"}) == 1
    assert NORMAL.expect("sin(x)^2 + cos(x)^2 >= 1") == 1


def test_a_count_at_which_an_inner_integral_changes_its_formula():
    model = Model("exp(-t)*t^x/x!/(y*log(2))", x=XY, support=[HALF, (1, 2)], discrete=[True, False])
    terms = [(1 if k == 3 else (2.0 ** (k - 3) - 1) / (k - 3) / math.log(2)) / math.factorial(k) for k in range(40)]
    assert float(model.expect("y^(x - 3)", at=[1])) == pytest.approx(sum(terms) / math.e)


@pytest.mark.parametrize(
    ("truth", "weight"),
    [("(x - 2)^2*exp(-1)/x!/2", lambda k: (k - 2) ** 2 / 2), ("(1 + (-1)^x)/(2*cosh(1)*x!)", lambda k: 1 - k % 2)],
)
def test_empty_cells_of_a_count_add_nothing(truth, weight):
    counts = np.arange(40)
    model, truth = stats.poisson(1).pmf(counts), Model(truth, support=HALF, discrete=True)
    assert float(POISSON.kl(truth, at=[1])) == pytest.approx(stats.entropy(model * weight(counts), model))


def test_a_model_with_one_empty_cell_far_out():
    assert Model("(x - 40)^2*exp(-1)/x!/1522", support=HALF, discrete=True).kl(POISSON, at=[1]) == oo


def test_a_binomial_law_on_a_wider_support():
    wide = Model("binomial(2, x)/4", support=HALF, discrete=True)
    assert float(Model(["1/3"] * 3).kl(wide)) == pytest.approx(math.log(9 / 8) / 2)
    assert wide.kl(POISSON, at=[1]) == oo


def test_a_divergence_from_a_kernel_whose_mass_is_an_integral():
    model = Model("exp(-exp(x^2/50))", support=LINE, normalise=True)
    mass = integrate.quad(lambda x: math.exp(-math.exp(x * x / 50)), -20, 20)[0]
    value = model.kl(Model("exp(-x^2/32)/sqrt(32*pi)"))
    assert float(value) == pytest.approx(5 / 3 + math.log(mass) - stats.norm(0, 4).entropy())


def test_a_density_whose_terms_diverge_one_by_one():
    model = Model("(exp(-x) - exp(-a*x))/(x*log(a))", support=HALF, domain={"a": (1, oo)})
    assert float(model.expect("x", at=[2])) == pytest.approx(1 / math.log(4))


def test_a_truth_with_an_array_of_values():
    assert Model("w[0]*exp(-x) + 2*w[1]*exp(-2*x)").kl({"w": [0.5, 0.5]}, at={"w": [0.5, 0.5]}) == 0


def test_a_finite_divergence_whose_tail_is_barely_light_enough():
    model = Model("(1 + 1/x)^x/(1 + x)^2", support=HALF, normalise=True)
    value = model.kl(Model("(1 + x)^(-1001/1000)/1000", support=HALF))
    mass = integrate.quad(lambda x: (1 + 1 / x) ** x / (1 + x) ** 2, 0, np.inf)[0]
    # With u = log(1 + x), the truth is exponential with mean 1000, and x*log(1 + 1/x) tends to 1.
    lack = integrate.quad(lambda u: (1 + np.expm1(u) * np.log1p(-np.exp(-u))) * np.exp(-u / 1000) / 1000, 0, 50)[0]
    assert float(value) == pytest.approx(math.log(mass / 1000) + 999 - (1 - lack), rel=1e-10)


@pytest.mark.parametrize(
    ("mean", "point"), [("sqrt(1 - cos(t))", 0), ("acos(cos(t))", 0), ("t + |log(t/3) - log(2)|", 6)]
)
def test_a_kink_in_the_parameter_in_another_spelling(mean, point):
    model = Model(f"exp(-(x - ({mean}))^2/2)/sqrt(2*pi)")
    with pytest.raises(SymgeoError, match=r"kink|undefined"):
        model.fisher([point])


def test_an_alternating_series_whose_size_has_no_known_leading_term():
    zipf = Model("6/(pi^2*x^2)", support=(1, oo), discrete=True)
    with pytest.raises(SymgeoError, match="diverges"):
        zipf.expect("(-1)^x*x^2/polygamma(0, x + 1)")


def test_a_mean_of_zero_hides_no_pole_at_an_outcome():
    model = Model("p^x*(1 - p)^(1 - x)*exp(-y^2/2)/sqrt(2*pi)", x=XY, support=[(0, 1), LINE], discrete=[True, False])
    with pytest.raises(SymgeoError, match="diverges"):
        model.expect("y/x", at=["1/2"])


def test_symmetric_noise_hides_no_heavy_tail_of_an_input():
    with pytest.raises(SymgeoError, match="diverges"):
        Model("exp(-(y - b*x)^2/2)/sqrt(2*pi)*2/(pi*(1 + x^2)^2)", x=XY).amari_chentsov([1])


def test_an_angle_jumps_across_its_cut():
    model = Model("exp(-(x - atan2(b, a))^2/2)/sqrt(2*pi)")
    assert model.fisher([1, 0]) == sp.diag(0, 1)
    with pytest.raises(SymgeoError, match="undefined"):
        model.fisher([-1, 0])


def test_a_mean_of_zero_keeps_the_conditions_of_the_other_variable():
    assert PLANE.expect("x*y + x^3*y^2") == 0
    value = Model("a*(1 + x)^(-a - 1)*exp(-y^2/2)/sqrt(2*pi)", x=XY, support=[HALF, LINE]).expect("x*y")
    assert [value.subs({"a": a}) for a in (2, R(1, 2))] == [0, sp.nan]


def test_a_generating_function_outside_its_disc():
    model = Model("-p^x/(x*log(1 - p))", support=(1, oo), discrete=True)
    assert model.expect("z^x").subs({p: R(1, 2), "z": -5}) is sp.nan
    with pytest.raises(SymgeoError, match="diverges"):
        model.expect("z^x", at={"p": "1/2", "z": -5})


@pytest.mark.parametrize("expr", ["x^(2/3)", "log(x)"])
def test_an_expression_that_is_not_real(expr):
    with pytest.raises(SymgeoError, match="real"):
        NORMAL.expect(expr, at=[0])


@pytest.mark.parametrize("mean", ["sqrt(a^2 + b^2)", "a + a^3/(a - b)", "a^2*b/(a^2 + b^2)", "b + a*atan(1/a)"])
def test_a_limit_that_depends_on_the_direction(mean):
    with pytest.raises(SymgeoError, match="undefined"):
        Model(f"exp(-(x - ({mean}))^2/2)/sqrt(2*pi)", domain={"a": LINE, "b": LINE}).fisher([0, 0])


def test_a_removable_singularity_along_a_line():
    model = Model("exp(-(x - (exp(a) - exp(b))/(a - b))^2/2)/sqrt(2*pi)", domain={"a": LINE, "b": LINE})
    assert [float(entry) for entry in model.fisher([0, 0])] == pytest.approx([0.25] * 4)


def test_a_kink_in_the_parameter_alone_is_excluded():
    assert Model("exp(-(x - |t|)^2/2)/sqrt(2*pi)").fisher()[0] == sp.Piecewise((1, sp.Ne(t, 0)))


def test_a_kink_in_another_spelling():
    laplace = Model("exp(-sqrt(x^2 - 2*m*x + m^2))/2", support=LINE)
    assert laplace.fisher()[0] == 1
    with pytest.raises(SymgeoError, match="kink"):
        laplace.efron_curvature()


@pytest.mark.parametrize("step", ["atan(1/(x - m))/pi", "(x - m)/sqrt(x^2 - 2*m*x + m^2)/2", "tanh(1/(x - m))/2"])
def test_a_jump_in_another_spelling(step):
    with pytest.raises(SymgeoError, match="jump"):
        Model(f"exp(-(x - m)^2/2)/sqrt(2*pi)*(1 + {step})", support=LINE).fisher()


def test_a_jump_that_only_distant_parameters_put_in_the_support():
    density = "exp(1000 - x)*(1 + (x > m))"
    with pytest.raises(SymgeoError, match="jump"):
        Model(density, support=(1000, oo), domain={"m": LINE}, normalise=True).fisher()


def test_an_outcome_that_the_truth_never_gives_adds_nothing():
    value = Model(["p", "1 - p"]).kl(Model(["q", "1 - q", "0"]), at={"p": "1/2", "q": "1/4"})
    assert float(value) == pytest.approx(float(sp.log(R(1, 2)) / 4 + 3 * sp.log(R(3, 2)) / 4))
    assert Model(["1/2", "1/2"]).kl(Model(["1/2", "1/2 - s^2", "s^2"], domain={"s": ("-1/2", "1/2")}), at=[0]) == 0


def test_a_truth_on_points_against_a_support_that_moves():
    value = BINOMIAL.kl(Model({1: "1/2", 3: "1/2"}))
    assert value.subs({"n": 2, p: R(1, 2)}) == oo
    assert float(value.subs({"n": 3, p: R(1, 2)})) == pytest.approx(float(sp.log(R(16, 3)) / 2))
    assert Model({1: "1/2", 3: "1/2"}).kl(BINOMIAL) == oo


def test_a_divergence_that_is_finite_on_a_part_of_the_domain():
    makeham, truth = Model("(1 + exp(5*x))*exp(-x - (exp(5*x) - 1)/5)", support=HALF), Model("t*exp(-t*x)")
    assert float(makeham.kl(truth).subs(t, 10)) == pytest.approx(float(sp.log(10) - R(17, 10)))
    assert makeham.kl(truth, at={"t": 2}) == oo


def test_a_binomial_with_a_billion_trials():
    model = Model("binomial(10^9, x)*p^x*(1 - p)^(10^9 - x)", discrete=True)
    assert model.fisher()[0] == 10**9 / (p * (1 - p))
    assert model.expect("x", at=["1/4"]) == 250_000_000


def test_a_count_whose_first_value_needs_its_own_formula():
    assert sp.expand(COUNT_AND_TIME.expect("x*exp(y - x*y)")) == 1 - sp.exp(-t)


def test_absolute_convergence_is_proved_where_no_rule_integrates_the_bound():
    network = Model("exp(-x^2/2 - (y - a/(1 + exp(b*x)))^2/2)/(2*pi)", x=XY)
    assert not any(sp.flatten(network.amari_chentsov()))


@pytest.mark.parametrize("expr", ["exp(x^2/10^5)", "(-1)^x*exp(x^2/1000)", "(-1)^x*x!/(x + 1)", "cos(pi*x)*x!/(x + 1)"])
def test_a_series_that_does_not_converge_absolutely(expr):
    with pytest.raises(SymgeoError, match="diverges"):
        POISSON.expect(expr, at=[1])


def test_a_shape_of_either_sign():
    pareto = Model("(x > 0)*(1 + c*x > 0)*(1 + c*x)^(-1 - 1/c)", domain={"c": LINE})
    assert [pareto.fisher()[0].subs({"c": c}) for c in (-R(1, 4), 1, -R(3, 4))] == [R(16, 3), R(1, 3), sp.nan]
    assert pareto.kl({"c": "-1/4"}, at={"c": "-1/2"}) == oo


def test_an_objective_with_a_kink_at_the_point():
    with pytest.raises(SymgeoError, match="no gradient"):
        NORMAL.natural_gradient("Abs(m)", at=[0])


def test_a_number_too_small_to_write_as_a_fraction():
    with pytest.raises(SymgeoError, match="too extreme"):
        NORMAL.expect("exp(-x^2)/(1 + x^4)", at=[10**5])


def test_a_probability_far_below_the_range_of_floats():
    model = Model("exp(-(x - a)^2/(2*b^2))/(b*sqrt(2*pi))")
    value = model.expect("(x > c) & (x <= d)", at={"a": 20, "b": "1/20", "c": -1, "d": 0})
    assert float(sp.log(value.evalf(20))) == pytest.approx(stats.norm.logcdf(-400))
