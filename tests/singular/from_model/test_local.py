"""Learning coefficients of densities. The expected values are model-derived, from the ideal named beside each."""

import itertools
import pickle

import numpy as np
import pytest
import sympy as sp

from symgeo import Model, SymgeoError, SymgeoWarning
from symgeo.builders import mixture, reduced_rank_regression, regression
from symgeo.cli.main import main
from symgeo.display import as_json, as_latex
from symgeo.model import declared_model
from symgeo.singular.from_model import comparison
from symgeo.singular.from_model.generators import ideal

LINE = ("-oo", "oo")
ROW = np.sqrt([0.01001, 0.5])
NORMAL = "exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))"
COMPONENTS = {
    "normal": lambda: Model(NORMAL.replace("s^2", "1").replace("s*", ""), support=LINE),
    "scaled normal": lambda: Model(NORMAL, support=LINE, domain={"s": (0, "oo")}),
    "poisson": lambda: Model("exp(-r)*r^x/factorial(x)", support=(0, "oo"), discrete=True),
    "exponential": lambda: Model("r*exp(-r*x)", support=(0, "oo")),
    "binomial 2": lambda: Model("binomial(2, x)*p^x*(1 - p)^(2 - x)", support=(0, 2), discrete=True),
    "binomial 12": lambda: Model("binomial(12, x)*p^x*(1 - p)^(12 - x)", support=(0, 12), discrete=True),
    "bernoulli": lambda: Model("p^x*(1 - p)^(1 - x)", support=(0, 1), discrete=True),
    "cauchy": lambda: Model("s/(pi*(s^2 + (x - m)^2))", support=LINE, domain={"s": (0, "oo")}),
}


def pair(text):
    value, multiplicity = text.split()
    return sp.Rational(value), int(multiplicity)


def normal_with_mean(mean):
    return Model(f"exp(-(x - ({mean}))^2/2)/sqrt(2*pi)", support=LINE)


@pytest.mark.parametrize(
    ("name", "count", "at", "expected"),
    [
        ("normal", 2, "1/2, 0, 0", "3/4 1"),  # the mean, and the square of the gap
        ("normal", 2, "1/3, 0, 2", "3/2 1"),  # regular
        ("normal", 2, "0, 3, 0", "1 1"),  # the weight and one mean
        ("normal", 3, "1/3, 1/3, 0, 0, 0", "1 1"),  # the mean, and the square of a radius in a plane
        ("normal", 3, "1/4, 1/4, 0, 0, 1", "7/4 1"),
        ("poisson", 2, "0, 3/2, 3/2", "3/4 1"),
        ("poisson", 2, "1, 1, 5", "1 1"),
        ("exponential", 2, "1/4, 2, 2", "3/4 1"),
        ("exponential", 2, "0, 2/3, 1", "1 1"),  # an unbounded ratio that is still square-integrable
        ("binomial 2", 2, "1/2, 1/3, 1/3", "3/4 1"),
        ("binomial 12", 2, "1/2, 1/3, 1/3", "3/4 1"),
        ("bernoulli", 2, "1/2, 1/3, 1/3", "1/2 1"),  # one trial shows the mean alone
        ("binomial 2", 2, "1/2, 0, 0", "2 1"),  # K is comparable to p1 + p2
        ("scaled normal", 2, "1/2, 0, 1, 0, 1", "3/2 2"),  # mean, variance, t*v and v^2 - t^4
        ("scaled normal", 2, "0, 1, 1/2, 0, 1", "3/2 1"),
        ("cauchy", 2, "1/2, 0, 1, 0, 1", "3/2 1"),  # two means, and the square of a complex gap
    ],
)
def test_mixtures(name, count, at, expected):
    assert tuple(mixture(COMPONENTS[name](), count).learning_coefficient(at)) == pair(expected)


def test_a_shared_variance_absorbs_the_second_moment():
    model = mixture(COMPONENTS["scaled normal"](), shared="s")
    assert tuple(model.learning_coefficient("1/2, 0, 0, 1")) == pair("7/6 1")


@pytest.mark.parametrize(
    ("mean", "at", "expected"),
    [
        ("a*x + b^25*x^2", "0, 0", "13/25 1"),
        ("a*tanh(b*x) + c*tanh(d*x)", "0, 0, 0, 0", "2/3 1"),
        ("a*tanh(b*x) + c*tanh(d*x)", "1, 1, 0, -1", "5/4 1"),  # the units agree up to sign
        ("a*sin(b*x) + c*sin(d*x)", "1, 1, 0, -1", "5/4 1"),
        ("a/(1 + exp(-b*x)) + c/(1 + exp(-d*x))", "0, 0, 0, 0", "1 2"),
        ("a*exp(b*x) + c*exp(d*x)", "0, 0, 0, 0", "1 2"),
        ("a*tanh(b*x) + c*x", "0, 0, 0", "2/3 1"),  # a*b + c and a*b^3
        ("a*tanh(b*tanh(c*x))", "0, 0, 0", "1/2 3"),
        ("a*tanh(b*x + c) + d", "0, 0, 0, 0", "1 2"),
        ("a*sin(x)^2 + b*cos(x)^2 + c + d*cos(2*x)", "0, 0, 0, 0", "1 1"),  # four atoms span two functions
        ("a*b*Abs(x) + c*x", "0, 0, 0", "1 2"),
        ("a*(tanh(b*x) - b*x + (b*x)^3/3)", "0, 0", "1/10 1"),  # a*b^5
        ("(u + v)*tanh((w + u^2)*x) + z*tanh((v - u)*x)", "0, 0, 0, 0", "2/3 1"),
    ],
)
def test_regressions(mean, at, expected):
    assert tuple(regression(mean).learning_coefficient(at)) == pair(expected)


def test_a_relation_that_algebra_misses_gives_no_wrong_value():
    # The two functions are proportional, so only a + b matters.
    model = regression("a*atan(x) + b*asin(x/sqrt(1 + x^2))")
    with pytest.warns(SymgeoWarning, match="not determined"):
        result = model.learning_coefficient([0, 0])
    assert result.bounds[0] <= sp.Rational(1, 2) <= result.bounds[1]


@pytest.mark.parametrize(
    ("density", "support", "discrete"),
    [
        ("exp(y*a*tanh(b*x))/(1 + exp(a*tanh(b*x)))/2", (0, 1), True),
        ("exp(y*a*sin(b*x) - exp(a*sin(b*x)))/factorial(y)/2", (0, "oo"), True),
        ("1/(2*pi*(1 + (y - a*b*x)^2))", LINE, False),
    ],
)
def test_other_links_and_noise(density, support, discrete):
    model = declared_model(density, ["x", "y"], ["a", "b"], support=[(-1, 1), support], discrete=[False, discrete])
    assert tuple(model.learning_coefficient([0, 0])) == pair("1/2 2")


def test_the_skew_normal_loses_two_orders():
    model = Model(f"{NORMAL}*erfc(-a*(x - m)/(s*sqrt(2)))", support=LINE, domain={"s": (0, "oo")})
    result = model.learning_coefficient({"a": 0, "m": 0, "s": 1})
    assert (tuple(result), result.fisher_rank) == (pair("7/6 1"), 2)
    (direction,) = result.unidentifiable
    assert sp.simplify(direction[1] / direction[0]) == -sp.sqrt(2 / sp.pi)


def test_gamma_laws_with_shapes_one_apart_lose_two_orders():
    model = mixture(Model("r^k*x^(k - 1)*exp(-r*x)/gamma(k)", support=(0, "oo")))
    assert tuple(model.learning_coefficient({"w1": "1/2", "k1": 2, "k2": 3, "r1": 1, "r2": 1})) == pair("13/6 1")


def test_the_spread_of_many_components_bounds_their_higher_moments():
    result = mixture(COMPONENTS["poisson"](), 8).learning_coefficient(["1/8"] * 7 + [1, 1, 1, 1, 2, 2, 3, 3])
    assert tuple(result) == pair("15/4 1")  # (3r + H - 2)/4, of Sato and Watanabe


def test_a_gate_between_equal_experts_drops_out():
    density = "(exp(-(y - a*x)^2/2) + exp(c*x)*exp(-(y - b*x)^2/2))/(2*sqrt(2*pi)*(1 + exp(c*x)))"
    result = declared_model(density, "x, y", "a, b, c", support=[(-1, 1), LINE]).learning_coefficient([0, 0, 0])
    assert (tuple(result), len(result.generators)) == (pair("1 2"), 3)


def test_a_boltzmann_machine_has_short_generators():
    def kernel(spins):
        return sp.prod(sp.cosh(sum(w * s for w, s in zip(row, spins, strict=True))) for row in weights)

    x, weights = sp.symbols("x:3"), [sp.symbols("a:3"), sp.symbols("b:3")]
    density = kernel([2 * v - 1 for v in x]) / sum(map(kernel, itertools.product((1, -1), repeat=3)))
    model = declared_model(density, x, sp.flatten(weights), support=[(0, 1)] * 3, discrete=True)
    result = model.learning_coefficient([0] * 6)
    assert (tuple(result), len(result.generators)) == (pair("3/2 3"), 3)


def test_coordinates_do_not_matter():
    unit = "exp(-(x - ({}))^2/2)/sqrt(2*pi)"
    density = f"{unit.format('exp(u) - 1 + v')}/(1 + exp(-w)) + {unit.format('sin(v) - u')}/(1 + exp(w))"
    model = declared_model(density, "x", ["u", "v", "w"], support=LINE)
    assert tuple(model.learning_coefficient([0, 0, 0])) == pair("3/4 1")


def test_an_analytic_change_of_all_parameters_is_undone():
    u, v, w = sp.symbols("u v w")
    poissons = mixture(COMPONENTS["poisson"]())
    images = [sp.S.Half + sp.sin(3 * u - v) + v**2, sp.exp(3 * v + 3 * w) + w**2, 1 + (u + w) / (1 + u + w)]
    density = poissons.density.xreplace(dict(zip(poissons.params, images, strict=True)))
    result = declared_model(density, "x", [u, v, w], support=(0, "oo"), discrete=True).learning_coefficient([0, 0, 0])
    assert (tuple(result), result.fisher_rank) == (pair("3/4 1"), 1)
    assert set().union(*(generator.free_symbols for generator in result.generators)) == {u, v, w}


def test_expanding_the_density_does_not_matter():
    model = mixture(COMPONENTS["normal"]())
    expanded = declared_model(sp.expand(model.density), "x", model.params, support=LINE, domain={"w1": (0, 1)})
    assert tuple(expanded.learning_coefficient(["1/2", 1000, 1000])) == pair("3/4 1")


def test_weights_may_be_irrational_functions():
    density = "(sin(a)^2*exp(-(x - b)^2/2) + cos(a)^2*exp(-(x - c)^2/2))/sqrt(2*pi)"
    model = declared_model(density, "x", ["a", "b", "c"], support=LINE)
    assert tuple(model.learning_coefficient([1, "sqrt(2)", "sqrt(2)"])) == pair("3/4 1")


def test_inputs_that_never_occur_tell_nothing():
    # Where x has mass, |x| and x are one function, so the value is 1/2 and not 1.
    density = "Piecewise((1, x > 0), (0, True))*exp(-(y - a*Abs(x) - b*x)^2/2)/sqrt(2*pi)"
    model = declared_model(density, ["x", "y"], ["a", "b"], support=[(-1, 1), LINE])
    assert tuple(model.learning_coefficient([0, 0])) == pair("1/2 1")


def test_a_normalising_constant_need_not_be_expanded():
    zipf = declared_model("x^(-s)/zeta(s)", "x", ["s"], support=(1, "oo"), discrete=True, domain={"s": (1, "oo")})
    assert tuple(zipf.learning_coefficient([3])) == pair("1/2 1")


def test_a_regular_model_gives_half_its_dimension():
    gumbel = Model("exp(-(x - m)/s - exp(-(x - m)/s))/s", support=LINE, domain={"s": (0, "oo")})
    result = gumbel.learning_coefficient({"m": "1/3", "s": 2})
    assert (tuple(result), result.fisher_rank, result.unidentifiable) == (pair("1 1"), 2, ())


def test_the_edge_of_the_domain_counts():
    free, cornered = (
        Model("exp(-(x - a - b)^2/2)/sqrt(2*pi)", support=LINE, domain=dict.fromkeys("ab", span))
        for span in (LINE, (0, 1))
    )
    assert free.learning_coefficient([0, 0]).value == sp.Rational(1, 2)
    assert cornered.learning_coefficient([0, 0]).value == 1


def test_a_dirichlet_prior_changes_the_multiplicity():
    result = mixture(COMPONENTS["normal"]()).learning_coefficient([0, 0, 0], prior="(w1*(1 - w1))^(-1/2)")
    assert tuple(result) == pair("3/4 2")


def test_a_symbolic_exponent_of_the_prior_shows_the_phase_transition():
    result = mixture(COMPONENTS["normal"]()).learning_coefficient([0, 0, 0], prior="w1^(alpha - 1)")
    (alpha,) = result.value.free_symbols
    values = [tuple(part.subs(alpha, sp.Rational(k, 4)) for part in result) for k in (1, 2, 4)]
    assert values == [pair("5/8 1"), pair("3/4 2"), pair("3/4 1")]


def test_a_pole_in_one_term_of_the_prior_counts():
    prior = "1/2 + 1/(2*pi*sqrt(p)*sqrt(1 - p))"
    assert tuple(Model(["1 - p", "p"]).learning_coefficient([0], prior=prior)) == pair("1/2 1")


@pytest.mark.parametrize(("name", "at"), [("exponential", "0, 1/3, 1"), ("exponential", "0, 1/2, 1")])
def test_a_ratio_that_is_not_square_integrable_gives_bounds(name, at):
    with pytest.warns(SymgeoWarning, match="square-integrable"):
        result = mixture(COMPONENTS[name]()).learning_coefficient(at)
    assert (result.value, result.bounds) == (None, (1, sp.Rational(3, 2)))


def test_a_zero_of_the_density_gives_bounds():
    # K is of order |a|^3 here, not the a^4 that the generator suggests.
    model = Model("(x^2 + a^2)*exp(-x^2/2)/((1 + a^2)*sqrt(2*pi))", support=LINE, domain={"a": LINE})
    with pytest.warns(SymgeoWarning, match="vanish"):
        assert model.learning_coefficient([0]).bounds == (sp.Rational(1, 4), sp.oo)


def test_inputs_with_no_moments_give_bounds():
    density = "exp(-(y - a*b*x)^2/2)/(sqrt(2*pi)*pi*(1 + x^2))"
    with pytest.warns(SymgeoWarning, match="moments"):
        assert (
            not declared_model(density, ["x", "y"], ["a", "b"], support=[LINE] * 2).learning_coefficient([0, 0]).exact
        )


@pytest.mark.parametrize(
    ("build", "at", "cause"),
    [
        (lambda: mixture(COMPONENTS["normal"]()), [0.5, 0.1 + 0.2, 0.3], "m1 and m2 agree"),
        (lambda: normal_with_mean("a*b"), [0, 0.1 + 0.2 - 0.3], "b is 0"),
        (lambda: normal_with_mean("(a - 1)*b"), [0.1 * 3 / 0.3, 0], "a is 1"),
        (lambda: normal_with_mean("(a - b)^2"), np.array([0.3, 0.3000001], np.float32).tolist(), "a and b agree"),
        (lambda: mixture(COMPONENTS["normal"](), 3), [0.30001, 0.69999 - 1e-15, 1.0, 2.0, 3.0], "is 0"),
        (lambda: reduced_rank_regression(2, 2, 2, noise=1), [*ROW, *3 * ROW, 1, 0.5, 2, 1], "lower rank"),
    ],
)
def test_floats_within_rounding_of_a_more_singular_point_are_refused(build, at, cause):
    with pytest.raises(SymgeoError, match=cause):
        build().learning_coefficient(at)
    assert build().learning_coefficient([round(value, 2) for value in at]).exact


def test_a_near_coincidence_that_changes_nothing_is_accepted():
    model = COMPONENTS["scaled normal"]()
    assert model.learning_coefficient([1e-17, 1.0]).value == model.learning_coefficient([0.1 + 0.2, 0.3]).value == 1


def test_weights_in_very_different_units_are_accepted():
    at = np.array([1000, 2100, 0.001, 0.003], np.float32)
    assert tuple(reduced_rank_regression(2, 2, 1, noise=1).learning_coefficient(at)) == pair("3/2 1")


def test_a_series_that_is_not_proved_complete_narrows_the_bounds(monkeypatch):
    monkeypatch.setattr(ideal, "_ORDERS", (1, 2, 3))
    with pytest.warns(SymgeoWarning, match="proved complete"):
        lower, upper = regression("(1 + a*x)^b + c*x").learning_coefficient([0, 0, 0]).bounds
    assert sp.S.Half < lower <= sp.Rational(3, 4) <= upper < 1  # the ideal is (a*b + c, a^2*b)


def test_a_step_that_outlasts_its_share_gets_the_rest_of_the_time(monkeypatch):
    monkeypatch.setattr(comparison, "_SHARE_FOR_STEP", 0)
    assert tuple(normal_with_mean("a*b").learning_coefficient([0, 0])) == pair("1/2 2")
    assert normal_with_mean("a").learning_coefficient([0], prior="Abs(a)^k").exact
    with pytest.warns(SymgeoWarning, match="square-integrable"):
        assert mixture(COMPONENTS["exponential"]()).learning_coefficient("0, 1/3, 1").bounds == (1, sp.Rational(3, 2))


def test_no_time_gives_true_bounds():
    with pytest.warns(SymgeoWarning):
        lower, upper = normal_with_mean("a*b").learning_coefficient([0, 0], timeout=0).bounds
    assert lower <= sp.Rational(1, 2) <= upper


@pytest.mark.parametrize(
    ("build", "arguments", "cause"),
    [
        (lambda: Model("1/t", support=(0, "t")), {"at": [1]}, "support moves"),
        (lambda: Model("exp(-Abs(x - m))/2", support=LINE), {"at": [0]}, "kink"),
        (COMPONENTS["poisson"], {"at": [0]}, "analytic"),
        (COMPONENTS["scaled normal"], {"at": [0, 0]}, "not defined"),
        (COMPONENTS["scaled normal"], {"at": [0, -1]}, "outside"),
        (COMPONENTS["normal"], {"at": "global"}, "true parameter"),
        (COMPONENTS["normal"], {"at": [0], "prior": "x"}, "prior holds x"),
        (COMPONENTS["normal"], {"at": [0], "order": 1.5}, "order"),
    ],
)
def test_refusals(build, arguments, cause):
    with pytest.raises(SymgeoError, match=cause):
        build().learning_coefficient(**arguments)


def test_the_result_shows_its_working_and_pickles():
    a, b = sp.symbols("a b")
    result = normal_with_mean("a + b^2").learning_coefficient([0, 0], order=3)
    assert result.generators == (a + b**2,)
    assert result.taylor() == a**2 / 2 + a * b**2
    assert result.taylor(6) == sp.expand((a + b**2) ** 2 / 2)
    assert result.unidentifiable == (sp.ImmutableMatrix([0, 1]),)
    assert "K to order 3" in repr(result)
    assert "Fisher" in as_latex(result)
    assert '"generators"' in as_json(result)
    assert "Generators: a + b**2" in result.explain()
    assert pickle.loads(pickle.dumps(result)) == result


def test_the_expansion_agrees_with_the_closed_form():
    model = COMPONENTS["exponential"]()
    (r,) = model.params
    series = sp.series(model.kl({"r": 2}), r, 2, 5).removeO()
    assert sp.expand(model.learning_coefficient([2]).taylor(4) - series) == 0


def test_standard_form_of_a_regular_model_uses_its_own_divergence():
    model = COMPONENTS["scaled normal"]()
    form = model.standard_form([0, 1])
    assert (form.learning_coefficient, form.multiplicity) == pair("1 1")
    assert sp.simplify(form.function - model.kl({"m": 0, "s": 1})) == 0
    assert form.verify()


def test_standard_form_of_a_singular_model():
    form = mixture(COMPONENTS["normal"]()).standard_form(["1/2", 0, 0])
    assert (form.learning_coefficient, form.multiplicity, form.verify()) == (*pair("3/4 1"), True)


def test_standard_form_of_the_skew_normal_follows_the_curve_of_equal_mean_and_variance():
    form = Model(f"2*{NORMAL}*Phi(a*(x - m)/s)").standard_form({"a": 0, "m": 0, "s": 1})
    a, m, s = form.variables
    assert form.function == a**6 + (m + sp.sqrt(2 / sp.pi) * a) ** 2 + (s - 1 - a**2 / sp.pi) ** 2
    assert (form.learning_coefficient, form.multiplicity, form.verify()) == (*pair("7/6 1"), True)


def test_the_command_line_takes_a_density(capsys):
    assert main(["rlct", "--density", "exp(-(x - a*b)^2/2)/sqrt(2*pi)", "--at", "a=0,b=0"]) == 0
    output = capsys.readouterr().out
    assert "1/2" in output
    assert "a*b" in output


def test_charts_where_the_fisher_matrix_has_no_closed_form():
    model = Model("(exp(-(x - a)^2/2) + exp(-(x - b)^2/2))/(2*sqrt(2*pi))")
    form = model.standard_form([0, 2])
    assert (form.learning_coefficient, form.multiplicity, form.verify()) == (1, 1, True)
    chart = form.charts[0]
    on_axis = chart.jacobian.subs(dict(zip(chart.coordinates, (1, 0), strict=True)))
    assert float(on_axis) == pytest.approx(2 / float(model.fisher(at=[0, 2])[0, 0]))


@pytest.mark.parametrize("atom", ["(x == 0)", "0^x"])
def test_an_excess_of_zeros_has_no_tails(atom):
    model = Model(f"w*{atom} + (1 - w)*exp(-t)*t^x/x!", discrete=True)
    assert tuple(model.learning_coefficient({"w": 0, "t": 1})) == (1, 1)
