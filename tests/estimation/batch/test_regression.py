"""Regressions. nist.json holds problems of NIST's Statistical Reference Datasets, with their certified values."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from symgeo import Model, SymgeoError, fit

NIST = {case["name"]: case for case in json.loads(Path(__file__).with_name("nist.json").read_text("utf-8"))}
POISSON = "exp(y*({0}) - exp({0}))/y!"


def rng(seed=0):
    return np.random.default_rng(seed)


@cache
def regression(mean, covariates="t"):
    return Model(f"exp(-(y - ({mean}))^2/(2*s^2))/(s*sqrt(2*pi))", x="y", covariates=covariates)


@pytest.mark.parametrize("name", NIST)
def test_nists_values_from_the_far_start_and_its_height_from_none(name):
    case = NIST[name]
    model, data = regression(case["mean"], "x"), {"x": case["x"], "y": case["y"]}
    r = fit(model, data, initial=case["start"])
    assert {key: r.estimate[key] for key in case["certified"]} == pytest.approx(case["certified"], rel=1e-6)
    assert fit(model, data).estimate["s"] == pytest.approx(r.estimate["s"], rel=1e-6, abs=1e-15)


def test_a_season_is_found_beside_a_curved_trend():
    t = 1960 + np.arange(480) / 12
    y = 0.012 * (t - 1930) ** 2 + 2.8 * np.sin(2 * np.pi * t) + rng().normal(0, 0.5, 480)
    r = fit(regression("a + b*t + c*sin(2*pi*t/T) + d*cos(2*pi*t/T)"), {"t": t, "y": y})
    assert r.estimate["T"] == pytest.approx(1, abs=1e-3)


def test_a_frequency_and_its_phase_are_found_at_uneven_times():
    t = np.sort(rng().uniform(0, 20, 120))
    y = 3 * np.exp(-t / 8) * np.cos(2 * np.pi * 1.3 * t + 0.5) + rng(1).normal(0, 0.2, 120)
    r = fit(regression("A*exp(-t/u)*cos(2*pi*f*t + p)"), {"t": t, "y": y})
    assert [r.estimate[name] for name in "Afp"] == pytest.approx([3, 1.3, 0.5], abs=0.2)


def test_a_period_is_found_through_a_link():
    t = np.arange(300.0)
    model = Model(POISSON.format("a + b*sin(w*t + f)"), x="y", covariates="t", discrete=True)
    r = fit(model, {"t": t, "y": rng().poisson(np.exp(1 + 0.4 * np.sin(0.9 * t + 1)))})
    assert r.estimate["w"] == pytest.approx(0.9, abs=0.01)


def test_a_cubic_in_calendar_years_keeps_its_digits():
    t, y = np.arange(1990.0, 2021), rng().normal(size=31)
    r = fit(regression("a + b*t + c*t^2 + d*t^3"), {"t": t, "y": y})
    design = np.vander(t - 2005, 4)
    assert [r.estimate[name] for name in "abcd"] == pytest.approx(np.polynomial.Polynomial.fit(t, y, 3).convert().coef)
    assert r.stderr["d"] == pytest.approx(r.estimate["s"] * np.linalg.inv(design.T @ design)[0, 0] ** 0.5, rel=1e-5)


def test_many_coefficients_come_back_as_an_array_with_exact_errors():
    t = rng().normal(size=(600, 14))
    y = rng(1).uniform(size=600) < special.expit(t.sum(axis=1) / 4)
    predictor = "Sum(b[j]*t[j], (j, 0, 13))"
    model = Model(f"exp(y*{predictor})/(1 + exp({predictor}))", x="y", covariates="t", support=(0, 1), discrete=True)
    r = fit(model, {"t": t, "y": y})
    p = special.expit(t @ r.estimate["b"])
    assert t.T @ (y - p) == pytest.approx(np.zeros(14), abs=1e-6)
    assert r.covariance() == pytest.approx(np.linalg.inv((t.T * p * (1 - p)) @ t), rel=1e-4, abs=1e-8)


def test_heavy_tailed_noise_is_not_dragged_by_a_cluster_of_outliers():
    t = np.concatenate([rng().uniform(0, 10, 85), rng(1).normal(30, 1, 15)])
    y = np.where(t < 15, 2 * t, -20) + rng(2).normal(size=100)
    r = fit(Model("s/(pi*(s^2 + (y - a - b*t)^2))", x="y", covariates="t"), {"t": t, "y": y})
    assert r.estimate["b"] == pytest.approx(2, abs=0.15)


def test_a_dose_of_zero_may_stand_under_a_power():
    t = np.repeat([0, 1e-9, 1e-8, 3e-8, 1e-7, 1e-6], 3)
    r = fit(regression("a/(1 + (t/c)^h)"), {"t": t, "y": 100 / (1 + (t / 5e-8) ** 1.2) + rng().normal(size=18)})
    assert [r.estimate[name] for name in "ach"] == pytest.approx([100, 5e-8, 1.2], rel=0.05)


def test_a_covariate_at_which_the_mean_is_not_real_is_refused():
    with pytest.raises(SymgeoError, match="position 1"):
        fit(regression("a*log(t)"), {"t": [1, -2, 3, 4], "y": [0, 1, 1, 2]})


def test_bates_and_watts_curvatures_for_puromycin():
    # The treated rows of Treloar (1974), as Bates and Watts (1988) give them.
    t = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    r = fit(regression("V*t/(K + t)"), {"t": t, "y": [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]})
    curvatures = r.curvatures()
    assert (curvatures.intrinsic, curvatures.parameter_effects) == pytest.approx((0.0920, 0.2121), abs=5e-5)
    assert r.quantile(0.5, {"t": 0.4}).interval == pytest.approx(r.derive("V*t/(K + t)", {"t": 0.4}).interval)


def test_the_bias_of_a_regression_is_that_of_its_design():
    t = np.arange(10.0)
    r = fit(regression("a + b*t"), {"t": t, "y": t + rng().normal(size=10)})
    assert r.bias_corrected() == pytest.approx(r.estimate | {"s": r.estimate["s"] * (1 + 5 / 40)})


def test_a_period_is_found_at_times_far_from_zero():
    t = 1.7e9 + 3600 * np.arange(400.0)
    y = 2 * np.sin(2 * np.pi * t / 86400) + np.random.default_rng(0).normal(size=400)
    model = Model("exp(-(y - b*sin(2*pi*t/p) - c*cos(2*pi*t/p))^2/(2*s^2))/(s*sqrt(2*pi))", x="y", covariates="t")
    far, near = fit(model, {"y": y, "t": t}), fit(model, {"y": y, "t": t - t.mean()})
    b, c, p = (far.estimate[name] for name in "bcp")
    residuals = y - b * np.sin(2 * np.pi * t / p) - c * np.cos(2 * np.pi * t / p)
    assert (p, far.stderr["p"]) == pytest.approx((near.estimate["p"], near.stderr["p"]), rel=1e-5)
    assert np.sqrt(np.mean(residuals**2)) == pytest.approx(near.estimate["s"])
