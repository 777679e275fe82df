"""The least coefficient over all parameters that give the true law."""

import pytest
import sympy as sp

from symgeo import Model, SymgeoError, SymgeoWarning
from symgeo.builders import factor_analysis, latent_class, mixture, reduced_rank_regression, regression, tanh_network
from symgeo.model import family_of
from symgeo.runtime.deadline import Deadline
from symgeo.singular.from_model.budget import Budget
from symgeo.singular.from_model.fibre import spare_components
from symgeo.singular.from_model.fibre.classes import rank_with_spares
from symgeo.singular.from_model.fibre.mixtures import as_mixture
from symgeo.singular.from_model.fibre.normals import normal_bounds, shared_variance_bound
from symgeo.singular.from_model.local import local_coefficient
from symgeo.singular.from_model.true_point import read_model_at_truth

POISSON = Model("exp(-r)*r^x/x!", support=(0, "oo"), discrete=True)
NORMAL = Model("exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))", support=("-oo", "oo"), domain={"s": (0, "oo")})
HALF = "1/2"


def worst(model, at, **options):
    return model.learning_coefficient(at, scope="global", **options)


@pytest.mark.parametrize(
    ("build", "at", "value", "multiplicity"),
    [
        (lambda: POISSON, [2], "1/2", 1),
        (lambda: Model("s/(pi*(s^2 + (x - m)^2))"), [0, 1], "1", 1),
        # Sato and Watanabe: (3r + H - 2)/4 for H Poisson laws and r true ones
        (lambda: mixture(POISSON, 2), [0, 5, 1], "3/4", 1),
        (lambda: mixture(POISSON, 6), ["1/6"] * 5 + [1, 1, 2, 2, 5, 5], "13/4", 1),
        (lambda: mixture("r*exp(-r*x)", 3), [0, HALF, "1/9", 1, 2], "7/4", 1),  # the local value is only bounded
        (lambda: mixture("1/(pi*(1 + (x - m)^2))", 3), [0, 0, 4, 5, 0], "1", 1),
        (lambda: mixture(NORMAL), [HALF, 0, 1, 2, 1], "5/2", 1),
        (lambda: mixture(NORMAL, 3, shared=["s"]), [0, HALF, 5, 0, 3, 1], "9/4", 1),
        # Rusakov and Geiger: (n + 1)/2 at an independent truth, and (2n + 1)/2 at a generic one
        (lambda: latent_class(2, [2] * 4), [HALF] * 9, "5/2", 1),
        (lambda: latent_class(2, [2] * 3), ["1/3"] + ["1/4"] * 3 + ["2/3"] * 3, "7/2", 1),
        # Aoyagi and Watanabe, for networks and for reduced rank
        (lambda: tanh_network(2), [1, -1, 1, 1], "2/3", 1),
        (lambda: tanh_network(2), [1, 0, 1, 2], "5/4", 1),
        (lambda: tanh_network(3), [1, 0, 0, 1, 2, 3], "3/2", 2),
        (lambda: tanh_network(4), [1, 0, 0, 0, 1, 2, 3, 4], "5/3", 1),
        (lambda: tanh_network(2, bias=True), [1, 0, 1, 2, 0, 1], "2", 2),
        (lambda: tanh_network(2, inputs=2), [2, 1, 1, 2, -1, -2], "2", 2),
        (lambda: regression("a*Max(0, b*x)"), [0, 1], "1/2", 2),
        (lambda: reduced_rank_regression(2, 2, 1, noise=1), [1, 2, 0, 0], "1", 2),
        (lambda: reduced_rank_regression(2, 2, 2, noise=1), [1, 2, 0, 1, 1, 0, 2, 0], "2", 2),
        (lambda: factor_analysis(5, 2), [1, 0, 2, 0, 1, 0, 3, 0, 1, 0, 1, 1, 1, 1, 1], "6", 1),
        (lambda: factor_analysis(4, 1), [1, 0, 0, 0, 1, 1, 1, 1], "3", 1),
        (lambda: Model("exp(-(x - a^2*(a - 1)^3)^2/2)/sqrt(2*pi)"), [1], "1/6", 1),
        (lambda: Model("1/(pi*(1 + (x - a*(a - 1)^2)^2))"), [0], "1/4", 1),
        (lambda: regression("a*(a - 3)^2"), [0], "1/4", 1),
    ],
)
def test_the_least_value_is_attained_at_the_point_given(build, at, value, multiplicity):
    model = build()
    result = worst(model, at)
    assert tuple(result) == (sp.Rational(value), multiplicity) == tuple(model.learning_coefficient(result.at))


def test_each_empty_class_adds_a_half():
    assert tuple(worst(latent_class(3, [2] * 4), ["1/3"] * 2 + [HALF] * 12, timeout=30)) == (3, 1)


@pytest.fixture
def without_certificates(monkeypatch):
    monkeypatch.setattr(spare_components, "_MAX_SECONDS_FOR_CERTIFICATE", 0.01)


@pytest.mark.usefixtures("without_certificates")
@pytest.mark.parametrize(
    ("build", "at", "value", "multiplicity"),
    [
        # Drton and Plummer's upper bound, which counts the true parameters and the spare weights, is attained.
        (lambda: latent_class(3, [2] * 4), ["1/6", "1/6"] + ["1/4"] * 8 + ["2/3"] * 4, "5", 1),
        (lambda: latent_class(4, [2] * 5 + [3]), [0, 0, HALF] + ["1/4"] * 21 + ["1/3"] * 7, "17/2", 1),
        (lambda: mixture(NORMAL), [HALF, 0, 1, 0, 1], "3/2", 3),
        (lambda: mixture(NORMAL, 3), [0, HALF, 5, 9, 0, 1, 3, 2], "3", 3),
        (lambda: mixture(NORMAL, 3, shared=["s"]), [0, 0, 5, 3, 0, 1], "4/3", 1),
        (lambda: mixture(NORMAL, 4), ["1/4"] * 3 + [0, 1, 0, 1, 3, 2, 3, 2], "27/8", 1),
    ],
)
def test_the_structure_of_a_mixture_gives_both_bounds(build, at, value, multiplicity):
    model = build()
    result = worst(model, at)
    assert tuple(result) == (sp.Rational(value), multiplicity) == tuple(model.learning_coefficient(result.at))
    with pytest.raises(SymgeoError, match="no certificate covers"):
        result.certificate()


@pytest.mark.parametrize("shares", [(sp.Rational(1, 3), sp.Rational(2, 3)), (0, 1)])
def test_the_volume_of_a_normal_cluster_agrees_with_its_resolution(shares):
    model = read_model_at_truth(family_of(mixture(NORMAL)), [shares[0], 0, 1, 0, 1], 1)
    assert tuple(normal_bounds([shares])) == tuple(local_coefficient(model, Budget(Deadline(60))))


def test_the_third_cumulant_agrees_with_the_resolution_for_one_variance():
    model = read_model_at_truth(family_of(mixture(NORMAL, shared=["s"])), [0, 0, 0, 1], 1)
    assert (
        tuple(shared_variance_bound(1, 1))
        == tuple(local_coefficient(model, Budget(Deadline(60))))
        == (sp.Rational(7, 6), 1)
    )


def test_classes_that_agree_in_a_variable_do_not_count_it():
    model = latent_class(3, [2] * 4)
    truth = read_model_at_truth(family_of(model), [0, HALF] + ["1/4"] * 8 + ["1/4", "2/3", "2/3", "2/3"], 1)
    classes = as_mixture(truth.density, truth.family)
    assert rank_with_spares(classes, truth, classes.measure(truth.truth.point)) is None


@pytest.mark.parametrize(
    ("constraint", "at", "value"), [("n > m + 1", [-3, 0, 0], 1), ("w^2 > 1/9", [0, 0, HALF], sp.Rational(3, 4))]
)
def test_only_points_within_the_constraints_count(constraint, at, value):
    density = "(w*exp(-(x - m)^2/2) + (1 - w)*exp(-(x - n)^2/2))/sqrt(2*pi)"
    model = Model(density, params=["m", "n", "w"], domain={"w": (0, 1)}, constraints=[constraint])
    assert worst(model, at).value == value


def test_a_power_of_a_parameter_is_no_coordinate_at_zero():
    model = regression("a*((a^2 - 2)^2 + s^4)", domain={"s": (0, "oo")})
    with pytest.warns(SymgeoWarning, match="not ruled out"):
        assert worst(model, [0, 1]).bounds[0] == sp.Rational(3, 8)  # at a = sqrt(2), s = 0


def test_a_dirichlet_prior_moves_the_least_value():
    assert worst(mixture(POISSON), [HALF, 1, 1], prior="(w1*(1 - w1))^(-3/4)").value == sp.Rational(5, 8)


def test_too_few_trials_do_not_pass_for_an_identifiable_mixture():
    bernoullis = mixture("p^x*(1 - p)^(1 - x)", support=(0, 1), discrete=True)
    assert worst(bernoullis, [HALF, "1/4", "3/4"]).bounds[0] <= sp.S.Half


def test_a_worse_point_that_is_not_found_leaves_bounds():
    with pytest.warns(SymgeoWarning, match="not ruled out"):
        result = worst(Model("exp(-(x - a*(a^2 - 2)^2)^2/2)/sqrt(2*pi)"), [0])
    assert (result.exact, result.bounds) == (False, (sp.Rational(1, 4), sp.S.Half))


def test_covariates_need_no_law():
    model = Model("exp(-(y - a*tanh(b*t))^2/2)/sqrt(2*pi)", x="y", covariates=["t"])
    assert tuple(model.learning_coefficient([0, 2])) == (sp.S.Half, 1)
    assert tuple(worst(model, [0, 2])) == (sp.S.Half, 2)


def test_a_scope_is_local_or_global():
    with pytest.raises(SymgeoError, match="scope"):
        POISSON.learning_coefficient([1], scope="fibre")
