"""One pass for many parameters, against SciPy's batch fits."""

import pickle
import re
from functools import cache

import dask
import dask.array as da
import numpy as np
import pytest
from scipy import optimize, special, stats

import symgeo
from symgeo import OnlineEstimator, SymgeoError, SymgeoWarning
from tests.estimation.online.families import rng

NETWORK = "(c + Sum(a[j]*tanh(b[j] + Sum(W[j, i]*t[i], (i, 0, 4))), (j, 0, UNITS - 1)))"
LAWS = {
    "normal": "exp(-(y - F)^2/(2*s^2))/(s*sqrt(2*pi))",
    "student": "3/(8*s)*(1 + (y - F)^2/(4*s^2))^(-5/2)",
    "logistic": "(1/(1 + exp(-F)))^y*(1 - 1/(1 + exp(-F)))^(1 - y)",
}
TEACHER = {"W": rng().normal(size=(3, 5)), "b": np.array([0.5, -0.5, 0]), "a": np.array([2, -2, 1.5]), "c": 0.2}
N = 40_000


@cache
def model(law, units=3):
    density = LAWS[law].replace("F", NETWORK.replace("UNITS", str(units)))
    options = {"support": (0, 1), "discrete": True} if law == "logistic" else {}
    return symgeo.Model(density, x="y", covariates=["t"], **options)


def forward(weights, t):
    return np.tanh(t @ weights["W"].T + weights["b"]) @ weights["a"] + weights["c"]


@cache
def data(law):
    g = rng(1)
    f = forward(TEACHER, t := g.normal(size=(N, 5)))
    noise = g.standard_t(4, N) if law == "student" else g.normal(size=N)
    return np.c_[g.random(N) < special.expit(f) if law == "logistic" else f + 0.2 * noise, t]


def streamed(law, rows, units=3, **options):
    estimator = OnlineEstimator(model(law, units), **options)
    for block in np.array_split(rows, 10):
        estimator.update_many(block)
    return estimator


def loss(estimator, law):
    """The log-likelihood given up to the batch fit, over m/2."""
    estimate, root, rows = estimator.estimate, np.linalg.cholesky(estimator.covariance()), data(law)
    ends = np.cumsum([np.size(value) for value in estimate.values()])

    def cost(z):
        steps = np.split(root @ z, ends)
        at = {
            name: value + step.reshape(np.shape(value))
            for (name, value), step in zip(estimate.items(), steps, strict=False)
        }
        y, f = rows[:, 0], forward(at, rows[:, 1:])
        if law == "logistic":
            return (np.logaddexp(0, f) - y * f).sum()
        return -(stats.t.logpdf(y, 4, f, at["s"]) if law == "student" else stats.norm.logpdf(y, f, at["s"])).sum()

    gradient = optimize.approx_fprime(np.zeros(len(root)), cost, 1e-4)
    assert 2 * (cost(ones := np.ones(len(root)) / len(root)) + cost(-ones) - 2 * cost(0 * ones)) * len(root) > 1
    return gradient @ gradient / len(root)


def error_of_prediction(estimator):
    t = rng(2).normal(size=(5000, 5))
    return np.mean((forward(estimator.estimate, t) - forward(TEACHER, t)) ** 2) / 0.2**2


@pytest.mark.parametrize("law", LAWS)
def test_one_pass_loses_little_to_the_batch_fit(law):
    assert loss(streamed(law, data(law), initial=TEACHER), law) < 0.05


@pytest.mark.parametrize(("drift", "rare"), [(0, 0), (1, 0), (0, 4)])
def test_a_classifier_with_many_coefficients_is_at_the_batch_fit_or_refused(drift, rare):
    g, density = rng(), LAWS["logistic"].replace("F", "Sum(b[i]*t[i], (i, 0, 23))")
    t, strength = g.normal(size=(N, 24)), 0.4 + drift * np.linspace(-0.3, 0.3, N)
    t[:, :rare] = g.random((N, rare)) < np.linspace(-1e-3, 2e-3, N)[:, None] * (np.arange(rare) % 2) + 5e-4
    rows = np.c_[g.random(N) < special.expit(strength * t.sum(axis=1)), t]
    classifier = symgeo.Model(density, x="y", covariates=["t"], support=(0, 1), discrete=True)
    estimator = OnlineEstimator(classifier)
    for block in np.array_split(rows, 10):
        estimator.update_many(block)
    if drift:
        with pytest.raises(SymgeoError, match="reread"):
            _ = estimator.estimate
        estimator.reread(lambda: [rows])
    step = estimator.covariance() @ t.T @ (rows[:, 0] - special.expit(t @ estimator.estimate["b"]))
    assert np.abs(step / estimator.stderr["b"]).max() < 0.05


LINEAR = "(Sum(b[i]*t[i], (i, 0, 20)))"


@cache
def linear_model(density, **options):
    return symgeo.Model(density.replace("F", LINEAR), x="y", covariates=["t"], **options)


def fed(density, rows, weights=None, **options):
    estimator = OnlineEstimator(linear_model(density, **options))
    for part in np.array_split(np.arange(len(rows)), 10):
        estimator.update_many(rows[part], weights=None if weights is None else weights[part])
    return estimator


@pytest.mark.parametrize("kind", ["heavy weights", "overdispersed", "heavy tails"])
def test_a_shuffled_regression_that_wanders_far_is_at_the_batch_fit(kind):
    g, weights = rng(), np.full(N, 1000.0 if kind == "heavy weights" else 1.0)
    t = np.c_[np.ones(N), g.standard_t(2, (N, 20)) / 20 if kind == "heavy tails" else g.normal(size=(N, 20))]
    y = g.poisson(np.exp(2 + t[:, 1:] @ g.normal(0, 0.1, 20)) * (g.gamma(0.5, 2, N) if kind == "overdispersed" else 1))
    estimator = fed("exp(y*F - exp(F))/factorial(y)", np.c_[y, t], weights, support=(0, "oo"), discrete=True)
    step = estimator.covariance() @ t.T @ (weights * (y - np.exp(t @ estimator.estimate["b"])))
    assert np.abs(step / estimator.stderr["b"]).max() < 0.05


def test_a_covariate_far_from_the_origin_does_not_stall_the_fit():
    centred = np.c_[np.ones(3000), rng().normal(size=(3000, 20))]
    y, t = rng(1).poisson(np.exp(1 + centred[:, 1])), centred + 1e5 * (np.arange(21) == 1)
    estimator = fed("exp(y*F - exp(F))/factorial(y)", np.c_[y, t], support=(0, "oo"), discrete=True)
    means = np.exp(t @ estimator.estimate["b"])
    step = np.linalg.solve(centred.T * means @ centred, centred.T @ (y - means))
    assert np.abs(step / estimator.stderr["b"])[1:].max() < 0.02


def test_a_separated_coefficient_has_no_standard_error():
    t = np.c_[np.arange(2000) < 10, rng().normal(size=(2000, 20))]
    y = rng(1).poisson(1, 2000) * (1 - t[:, 0])
    estimator = fed("exp(y*F - exp(F))/factorial(y)", np.c_[y, t], support=(0, "oo"), discrete=True)
    with pytest.warns(SymgeoWarning, match="boundary"):
        assert np.isinf(estimator.stderr["b"]).tolist() == [True] + [False] * 20


def test_a_median_regression_is_at_the_batch_fit_or_refused(monkeypatch):
    t = rng().normal(size=(2500, 21))
    t[:, 0] = 1
    y = t.sum(axis=1) + rng(1).normal(size=len(t))
    best = -optimize.linprog(-y, A_eq=t.T, b_eq=np.zeros(21), bounds=(-1, 1)).eqlin.marginals
    t[:, 1], best[0] = t[:, 1] + 2000, best[0] - 2000 * best[1]  # a year
    kept = fed("exp(-abs(y - F)/s)/(2*s)", np.c_[y, t])
    monkeypatch.setattr("symgeo.estimation.online.gauss_newton.method._LONGEST_START", 1000)
    summarised = fed("exp(-abs(y - F)/s)/(2*s)", np.c_[y, t])
    with pytest.raises(SymgeoError, match="reread"):
        _ = summarised.estimate
    summarised.reread(lambda: [np.c_[y, t]])
    for estimator in (kept, summarised):
        assert np.abs((estimator.estimate["b"] - best) / estimator.stderr["b"]).max() < 0.05
    # The median of normal noise has the variance pi/2n, whatever the model says.
    assert kept.covariance("sandwich").diagonal()[1:21].mean() == pytest.approx(np.pi / 2 / len(t), rel=0.25)


def test_a_curved_valley_is_no_flat_direction():
    g = rng()
    teacher = {"a": 2 * g.choice([-1, 1], 4) * g.uniform(0.7, 1.5, 4), "W": g.normal(size=(4, 5)) * 1.5 / 5**0.5}
    teacher |= {"b": g.normal(size=4) / 2, "c": 0.2}
    t = g.normal(size=(60_000, 5))
    rows = np.c_[g.random(len(t)) < special.expit(forward(teacher, t)), t]
    estimator = streamed("logistic", rows, units=4, initial=teacher)
    assert not len(estimator.flat_directions)
    assert np.isfinite(estimator.stderr["a"]).all()


def test_a_network_that_one_pass_has_not_pinned_down_says_so(monkeypatch):
    monkeypatch.setattr("symgeo.estimation.online.gauss_newton.method._LONGEST_START", 8192)
    estimator = streamed("logistic", data("logistic"), initial=TEACHER)
    with pytest.warns(SymgeoWarning, match="standard errors from the batch fit") as caught:
        lost, covariance, weights = loss(estimator, "logistic"), estimator.covariance(), estimator.estimate
    assert lost < 0.05
    told = float(re.search(r"may lie (\S+) standard", str(caught[0].message))[1])
    rows = data("logistic")[:, 1:]
    hidden, f = np.tanh(rows @ weights["W"].T + weights["b"]), forward(weights, rows)
    slopes = weights["a"] * (1 - hidden**2)
    tangents = {"W": (slopes[..., None] * rows[:, None]).reshape(N, -1), "a": hidden, "b": slopes, "c": np.ones((N, 1))}
    design = np.hstack([tangents[name] for name in weights])
    information = design.T * (special.expit(f) * special.expit(-f)) @ design
    assert np.median(np.linalg.eigvals(covariance @ information).real) == pytest.approx(1 + told**2, abs=told**2 / 3)
    estimator.reread(lambda: [data("logistic")])
    assert loss(estimator, "logistic") < 1e-3


def test_a_linear_model_has_the_results_of_least_squares():
    t = rng().normal(size=(20_000, 30)) + 5
    y = t @ np.arange(30) + rng(1).normal(size=len(t))
    linear = symgeo.Model(LAWS["normal"].replace("F", "Sum(b[i]*t[i], (i, 0, 29))"), x="y", covariates=["t"])
    estimator = OnlineEstimator(linear)
    estimator.update_many({"y": y, "t": t})
    best, squares = np.linalg.lstsq(t, y)[:2]
    errors = np.sqrt(np.linalg.inv(t.T @ t).diagonal() * squares / len(y))
    assert np.abs((estimator.estimate["b"] - best) / errors).max() < 0.1
    assert estimator.stderr["b"] == pytest.approx(errors, rel=0.02)
    assert np.sqrt(estimator.covariance("sandwich").diagonal()[:30]) == pytest.approx(errors, rel=0.1)


def test_an_overparametrised_network_predicts_and_names_what_has_no_error():
    estimator = streamed("normal", data("normal")[:16_000], units=5)
    with pytest.warns(SymgeoWarning, match="no standard error"):
        error, stderr = error_of_prediction(estimator), estimator.stderr
    assert error < 3 * 36 / 16_000
    assert np.isinf(stderr["W"]).any()
    assert stderr["s"] == pytest.approx(0.2 / np.sqrt(32_000), rel=0.05)
    assert 0 < len(estimator.flat_directions) < 20


@pytest.mark.filterwarnings("ignore:The information is singular")
def test_a_small_network_with_a_spare_unit():
    t = 2 * rng().normal(size=N)
    f, mean = np.tanh(2 * t - 1) - 0.7 * np.tanh(t + 1), "Sum(a[j]*tanh(b[j]*t + c[j]), (j, 0, 2))"
    estimator = OnlineEstimator(symgeo.Model(LAWS["normal"].replace("F", mean), x="y", covariates=["t"]))
    for block in np.array_split(np.c_[f + 0.1 * rng(1).normal(size=N), t], 4):
        estimator.update_many(block)
    found = estimator.estimate
    assert np.mean((np.tanh(t[:, None] * found["b"] + found["c"]) @ found["a"] - f) ** 2) < 30 * 0.1**2 / N


def test_shards_merge_even_if_their_units_are_in_another_order():
    first, second = np.split(data("normal"), 2)
    swapped = {name: value if name == "c" else value[::-1] for name, value in TEACHER.items()}
    for initial in (TEACHER, swapped):
        total = streamed("normal", first, initial=TEACHER)
        total.merge(streamed("normal", second, initial=initial))
        assert loss(total, "normal") < 0.05


def test_sorted_rows_are_refused_in_a_stream_and_fitted_in_an_array_or_by_dask():
    rows = data("normal")[np.argsort(data("normal")[:, 0])]
    stream, array = streamed("normal", rows, initial=TEACHER), OnlineEstimator(model("normal"), initial=TEACHER)
    with pytest.raises(SymgeoError, match="reread"):
        _ = stream.estimate
    stream.reread(lambda: [rows])
    array.update_many(rows)
    with dask.config.set(scheduler="synchronous"):
        partitioned = symgeo.fit_dask(model("normal"), da.from_array(rows, chunks=(10_000, 6)), initial=TEACHER)
    for estimator in (stream, array, partitioned):
        assert loss(estimator, "normal") < 0.05


@pytest.mark.parametrize("cut", [100, 20_000])
def test_a_saved_network_goes_on_in_the_same_memory(tmp_path, cut):
    unbroken = streamed("normal", data("normal")[:cut], initial=TEACHER)
    unbroken.save(tmp_path / "state.json")
    resumed = OnlineEstimator.load(tmp_path / "state.json")
    for estimator in (unbroken, resumed):
        estimator.update_many(data("normal")[cut:])
    assert resumed.estimate["W"] == pytest.approx(unbroken.estimate["W"], rel=1e-9)
    assert len(pickle.dumps(resumed)) < 400_000
