"""Likelihoods with ripples, against a search of every candidate or a climb from the truth."""

import numpy as np
import pytest
from scipy import optimize, stats

from symgeo import Model, fit


def rng(seed=0):
    return np.random.default_rng(seed)


def height(log_likelihood, start):
    return -optimize.minimize(lambda point: -log_likelihood(*point).sum(), start, method="Nelder-Mead").fun


@pytest.mark.parametrize("n", [20, 2500])
def test_a_kernel_far_narrower_than_the_data_finds_its_highest_ripple(n):
    x = rng().normal(0, 300, n)
    rows = sorted(x, key=lambda m: np.log1p((x - m) ** 2).sum())[:3]
    expected = max(height(lambda m: stats.cauchy.logpdf(x, m), [row]) for row in rows)
    assert fit("1/(pi*(1 + (x - m)^2))", x).log_likelihood == pytest.approx(expected, abs=1e-4)


def test_a_line_with_a_narrow_kernel_beats_every_line_through_two_rows():
    t, y = rng().uniform(0, 10, 40), rng(1).normal(0, 40, 40)
    i, j = np.triu_indices(40, 1)
    lines = y[i, None] + ((y[i] - y[j]) / (t[i] - t[j]))[:, None] * (t - t[i, None])
    r = fit(Model("1/(pi*(1 + (y - a - b*t)^2))", x="y", covariates="t"), {"t": t, "y": y})
    assert r.log_likelihood >= stats.cauchy.logpdf(y - lines).sum(axis=1).max()


def test_a_narrow_bump_is_found_on_a_broad_background():
    x = np.append(rng(2).laplace(0, 2, 1500), rng().normal(2.7, 0.02, 30))
    r = fit("p*exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi)) + (1 - p)*exp(-abs(x)/l)/(2*l)", x)
    assert (r.estimate["m"], r.estimate["s"]) == pytest.approx((2.7, 0.02), abs=0.01)


def test_the_frequency_of_an_oscillating_density_is_found():
    x = rng().normal(size=1000)
    x = x[rng(1).random(1000) < (1 + 0.6 * np.sin(27 * x)) / 2]
    model = Model("exp(-x^2/2)/sqrt(2*pi)*(1 + a*sin(w*x))", domain={"a": (-1, 1), "w": (0, "oo")})
    assert fit(model, x).estimate == pytest.approx({"a": 0.6, "w": 27}, abs=0.2)


@pytest.mark.parametrize(
    ("density", "response"),
    [
        ("s/(pi*(s^2 + (y - a*sin(w*t))^2))", lambda wave: wave + rng(2).standard_cauchy(200) / 2),
        ("exp(-abs(y)*exp(-a*sin(w*t)) - a*sin(w*t))/2", lambda wave: np.exp(wave) * rng(2).laplace(size=200)),
    ],
)
def test_a_period_is_found_among_outliers_and_in_the_spread(density, response):
    t = rng().uniform(0, 300, 200)
    r = fit(Model(density, x="y", covariates="t"), {"t": t, "y": response(np.sin(1.3 * t))})
    assert abs(r.estimate["w"]) == pytest.approx(1.3, abs=0.005)


def test_a_peak_that_a_sample_would_miss_is_found():
    t = np.linspace(0, 300, 3000)
    y = 1 + 3 * np.exp(-((t - 187.3) ** 2) / 0.08) + rng().normal(0, 0.3, 3000)
    model = Model("exp(-(y - c - a*exp(-(t - m)^2/w^2))^2/(2*s^2))/(s*sqrt(2*pi))", x="y", covariates="t")
    assert fit(model, {"t": t, "y": y}).estimate["m"] == pytest.approx(187.3, abs=0.1)


def test_censored_rows_count_in_the_choice_of_a_ripple():
    x = rng(2).normal(0, 100, 60)
    seen = x[x < 50]
    heights = stats.cauchy.logpdf(seen - seen[:, None]).sum(axis=1) + (60 - len(seen)) * stats.cauchy.logsf(50 - seen)
    assert fit("1/(pi*(1 + (x - m)^2))", np.minimum(x, 50), event=x < 50).log_likelihood >= heights.max()


def test_initial_leads_to_a_component_that_a_sample_lacks():
    x = np.append(rng().normal(size=20_000), rng(1).normal(0.3, 1e-6, 10))
    density = "(w*exp(-(x - m)^2/(2*s^2))/s + (1 - w)*exp(-x^2/2))/sqrt(2*pi)"
    assert fit(density, x, initial={"m": 0.3, "s": 2e-6, "w": 1e-3}).estimate["m"] == pytest.approx(0.3, abs=1e-5)


def test_a_period_too_weak_for_a_sample_is_found():
    t = np.arange(20_000) / 200
    model = Model("exp(-(y - a*sin(w*t))^2/2)/sqrt(2*pi)", x="y", covariates="t")
    r = fit(model, {"t": t, "y": 0.07 * np.sin(3 * t) + rng(2).normal(size=len(t))})
    assert abs(r.estimate["w"]) == pytest.approx(3, abs=0.01)


NORMALS = "(w*exp(-(x - a)^2/(2*s^2))/s + (1 - w)*exp(-(x - b)^2/(2*u^2))/u)/sqrt(2*pi)"


def overlapping(seed):
    return np.append(rng(seed).normal(0, 1, 40), rng(seed + 1).normal(2.5, 1.2, 60))


def two_normals(x):
    return lambda a, b, s, u, w: np.log(w * stats.norm.pdf(x, a, s) + (1 - w) * stats.norm.pdf(x, b, u))


def test_a_component_on_a_chance_cluster_is_passed_over_unless_initial_asks_for_it():
    x = np.append(overlapping(0), [1.0, 1.001, 1.002])
    r = fit(NORMALS, x)
    assert r.log_likelihood == pytest.approx(height(two_normals(x), [0, 2.5, 1, 1.2, 0.4]), abs=1e-3)
    assert "passed over as spurious" in r.notes[-1]
    chosen = fit(NORMALS, x, initial={"a": 1.001, "s": 0.001, "w": 0.03})
    assert chosen.log_likelihood > r.log_likelihood and chosen.estimate["s"] == pytest.approx(0.001, rel=0.3)


@pytest.mark.parametrize(("count", "place", "width"), [(20, 1, 0.01), (3, 9, 0.01)])
def test_a_narrow_component_that_chance_cannot_explain_stays(count, place, width):
    r = fit(NORMALS, np.append(rng().normal(size=150), rng(1).normal(place, width, count)))
    assert min(r.estimate["s"], r.estimate["u"]) < 2 * width
    assert not any("chance" in note for note in r.notes)


def test_a_weibull_component_does_not_collapse_on_two_rows():
    density = "p*k/s*(x/s)^(k - 1)*exp(-(x/s)^k) + (1 - p)*c/u*(x/u)^(c - 1)*exp(-(x/u)^c)"
    for generator in map(rng, (1, 4)):
        r = fit(density, np.append(generator.weibull(2, 40), 2 * generator.weibull(3, 40)))
        assert max(r.estimate["k"], r.estimate["c"]) < 10


def test_a_flat_summit_beyond_a_shelf_is_found_in_many_rows():
    x = np.sort(rng().normal(size=100_000))
    r = fit("2*exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))*Phi(a*(x - m)/s)", x)
    assert (r.estimate["a"], r.stderr["a"]) == pytest.approx((-0.3057, 0.140), abs=2e-3)


def test_a_width_that_is_only_squared_is_positive_unless_initial_is_negative():
    model, x = Model("exp(-x^2/(2 + 2*t^2))/sqrt(2*pi*(1 + t^2))", domain={"t": ("-oo", "oo")}), rng().normal(0, 3, 50)
    for scale in (1, 2, 5):
        assert fit(model, scale * x).estimate["t"] == pytest.approx(np.sqrt(np.mean((scale * x) ** 2) - 1))
    assert fit(model, x, initial={"t": -1}).estimate["t"] < 0


def test_a_spurious_component_is_known_by_the_logarithm_of_its_scale_too():
    density = "(w*exp(-(x - a)^2/(2*exp(2*s)) - s) + (1 - w)*exp(-(x - b)^2/(2*exp(2*u)) - u))/sqrt(2*pi)"
    x = np.append(overlapping(0), [1.0, 1.001, 1.002])
    assert fit(density, x).log_likelihood == pytest.approx(fit(NORMALS, x).log_likelihood)
