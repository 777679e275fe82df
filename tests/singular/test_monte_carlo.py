import math
import pickle

import pytest
import sympy as sp

from symgeo import Model, SymgeoError, SymgeoWarning, estimate_learning_coefficient
from symgeo.builders import mixture, regression
from symgeo.singular.monte_carlo import tempering
from symgeo.singular.monte_carlo.targets import FormulaTarget

x, y = sp.symbols("x y")


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(tempering, "LAST_LOG_N", 36)


@pytest.mark.parametrize(
    ("K", "options", "value"),
    [
        ("x^2*y^2*z^2", {}, 1 / 2),  # a plain slope would be too low by 2/log(n)
        (["a*b + c*d", "a*b^3 + c*d^3"], {}, 2 / 3),
        ("x^2*y^4", {"prior": "y^2"}, 1 / 2),
        ("(x + y)^2", {"constraints": ["x >= 0", "y >= 0"]}, 1),
        ("exp(x - 1) - x + (y - 2)^4", {"at": {"x": 1, "y": 2}}, 3 / 4),
        ("x^4 - 2*x^2*y^3 + y^6", {}, 5 / 12),
    ],
)
def test_the_estimate_is_near_and_its_error_is_honest(K, options, value):
    estimate = estimate_learning_coefficient(K, particles=400, **options)
    assert abs(estimate.value - value) < min(0.07, 4 * estimate.error)


def test_the_estimate_for_a_density(monkeypatch):
    monkeypatch.undo()
    model = mixture("exp(-r)*r^x/x!", discrete=True)
    assert estimate_learning_coefficient(model, at=["1/2", 2, 2], particles=80).value == pytest.approx(0.75, abs=0.1)


def test_outcomes_that_are_impossible_or_rare_are_seen():
    assert estimate_learning_coefficient(Model(["1 - p", "p"]), at=[0], particles=160).value == pytest.approx(
        1, abs=0.1
    )
    rare = regression("a + b*(x > 9)", inputs="normal")
    assert estimate_learning_coefficient(rare, at=[0, 0], particles=80).value == pytest.approx(1, abs=0.15)


def test_tails_that_the_sampler_cannot_see_leave_no_error_bar():
    model = Model("(1 - w)*exp(-x) + w*exp(-x/4)/4", support=(0, "oo"), domain={"w": (0, 1)})
    with pytest.warns(SymgeoWarning, match="tails"):
        assert estimate_learning_coefficient(model, at=[0], particles=80).error == math.inf


def test_a_small_term_is_seen_late(monkeypatch):
    monkeypatch.undo()
    late = estimate_learning_coefficient("x^2 + y^2/10^8 + y^4", particles=160)
    assert (late.value, late.multiplicity) == (pytest.approx(1, abs=min(0.1, late.error)), 1)


@pytest.mark.parametrize(
    ("K", "is_flagged"),
    [
        (x**2 + y**2 / 10**14 + y**4, True),
        (x**2 + sp.exp(-35) * y**2 + y**4, True),
        (x**2 + (y / 10**6 + y**2) ** 2, True),
        (x**2 * (x + 30) ** 8 + ((y + 100) ** 4 - 10**8) ** 2 / 10**4, False),
    ],
)
def test_coefficients_count_as_if_multiplied_out(K, is_flagged):
    assert (FormulaTarget(K, {x: sp.S.Zero, y: sp.S.Zero}, sp.S.One, (), 0.25).spread > 1e10) is is_flagged


def test_a_score_too_small_to_be_seen_leaves_no_error_bar():
    model = Model("exp(-(x - a)^2/2 - (y - b/10^20)^2/2)/(2*pi)", x="x, y")
    with pytest.warns(SymgeoWarning, match="coefficients"):
        assert estimate_learning_coefficient(model, at=[0, 0], particles=80).error == math.inf


def test_a_worse_zero_nearby_is_left_out():
    assert estimate_learning_coefficient("x^2*(x - 1/10)^4", particles=80).value == pytest.approx(1 / 2, abs=0.1)


def test_a_seed_repeats_and_the_result_is_labelled():
    first, again, other = (estimate_learning_coefficient("x^4", particles=80, seed=seed) for seed in (1, 1, 2))
    assert first == again == pickle.loads(pickle.dumps(first))
    assert first.value != other.value
    assert "not a proof" in repr(first)


@pytest.mark.parametrize(
    ("K", "options", "cause"),
    [
        ("x^2 + 1", {}, "not 0"),
        ("x^2 - y^2", {}, "negative"),
        ("x^2 + 1", {"at": "global"}, "no zero"),
        ("x^2", {"constraints": ["x > 1"]}, "Almost no point"),
        ("c*x^2", {"variables": "x"}, "numbers for c"),
        ("x^2", {"prior": "x"}, "prior is negative"),
        ("x^2 + y^2", {"prior": "1/Abs(y)"}, "infinite mass"),
        ("(x - 1)^2", {"prior": "1/(x - 1)^2", "at": "global"}, "infinite mass"),
        ("x^2", {"prior": "Abs(cot(x))"}, "infinite mass"),
        ("x^2", {"radius": -1}, "radius"),
        ("x^2", {"particles": "many"}, "particles"),
        ("x^2", {"seed": 0.5}, "seed"),
        ("x^2", {"timeout": 0}, "time limit"),
    ],
)
def test_refusals(K, options, cause):
    with pytest.raises(SymgeoError, match=cause):
        estimate_learning_coefficient(K, **{"particles": 80, **options})
