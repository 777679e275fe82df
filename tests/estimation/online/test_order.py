"""Data in an adverse order end at their batch fit, or the reading says that they cannot."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import symgeo
from symgeo import OnlineEstimator, SymgeoError
from symgeo.estimation.online import passes
from symgeo.estimation.online.cells.gauss import compressed, tabulated
from symgeo.estimation.online.cells.histogram import binned
from symgeo.estimation.online.rows import Rows
from tests.estimation.online.families import errors_from_batch, fitted, model, rng, vector

pytestmark = pytest.mark.filterwarnings("ignore:The data seem sorted or drifting")
N = 100_000


def streamed(name, data, blocks=20, **options):
    estimator = OnlineEstimator(model(name), **options)
    for block in np.array_split(data, blocks):
        estimator.update_many(block)
    return estimator


def distance(estimator, best):
    return np.abs((vector(estimator.estimate) - vector(best.estimate)) / vector(best.stderr)).max()


def narrow_log_density(x, m, s, w):
    return np.log(w * stats.norm.pdf(x, m, s) + (1 - w) * stats.norm.pdf(x))


STREAMS = {
    "cauchy": (lambda g: np.r_[g.standard_cauchy(N), 1e3 + g.standard_cauchy(N // 2)], stats.cauchy.logpdf),
    "weibull": (lambda g: np.sort(g.weibull(0.4, N)), lambda x, k, s: stats.weibull_min.logpdf(x, k, scale=s)),
    "normal": (lambda g: np.r_[np.zeros(70_000), g.normal(5, 1, N)], stats.norm.logpdf),
    "narrow peak": (lambda g: np.sort(np.r_[g.normal(size=N), g.normal(1, 0.003, 2000)])[::-1], narrow_log_density),
    "negative binomial": (
        lambda g: np.sort(g.negative_binomial(0.7, 1e-4, N)),
        lambda x, p, r: stats.nbinom.logpmf(x, r, p),
    ),
}


@pytest.mark.parametrize("name", STREAMS)
def test_one_variable_in_any_order(name):
    draw, log_density = STREAMS[name]
    data = draw(rng())
    assert errors_from_batch(streamed(name, data), log_density, data) < 0.02


@pytest.mark.parametrize("order", [np.sort, np.array, np.round])
def test_a_kink_is_found_between_the_nodes(order):
    data = order(rng().laplace(10, 20, 400_001))
    estimator, median = streamed("laplace", data), np.median(data)
    assert abs(estimator.estimate["mu"] - median) < 0.05 * estimator.stderr["mu"]
    assert estimator.estimate["s"] == pytest.approx(np.abs(data - median).mean(), rel=1e-5)
    assert estimator.stderr["mu"] == pytest.approx(20 / len(data) ** 0.5, rel=0.02)


def test_a_moving_end_of_the_support_is_exact():
    data = 2 * (1 + rng().pareto(3, 3 * N))
    estimate = streamed("pareto", data, blocks=1).estimate
    assert estimate["m"] == pytest.approx(data.min(), rel=1e-9)
    assert estimate["a"] == pytest.approx(1 / np.log(data / data.min()).mean(), rel=1e-6)


def test_no_cell_bridges_a_fixed_jump_of_the_density():
    data = rng().random(N) ** 2 * 2
    estimator = OnlineEstimator(symgeo.Model("Piecewise((p, x < 1), (1 - p, True))", support=(0, 2)))
    estimator.update_many(data)
    assert estimator.estimate["p"] == pytest.approx((data < 1).mean(), rel=1e-8)


def test_detail_finer_than_the_cells_is_refused_and_then_read_again():
    data, wave = rng().random(N), symgeo.Model("1 + a*cos(6000*pi*x)", support=(0, 1), domain={"a": (-1, 1)})
    estimator = OnlineEstimator(wave)
    estimator.update_many(iter(data))
    with pytest.raises(SymgeoError, match="finer detail"):
        _ = estimator.estimate
    estimator.reread(lambda: np.array_split(data, 3))
    assert distance(estimator, symgeo.fit(wave, data)) < 0.1


@pytest.mark.parametrize("draw", [lambda g, n: 1e6 + g.standard_cauchy(n), lambda g, n: g.gamma(0.3, 1, n)])
def test_the_summaries_keep_smooth_sums_and_the_extremes(draw):
    data = draw(rng(), 300_000)
    centre, (thinned,) = (0 if data.max() < 1e3 else 1e6), binned(data, 0 if data.max() < 1e3 else -np.inf)
    for rows in (thinned, compressed(tabulated(Rows(data[None])), 512, np.empty(0, int))):
        assert rows.n < 20_000
        assert (rows.data.min(), rows.data.max(), rows.total) == (data.min(), data.max(), pytest.approx(len(data)))
        assert rows.weights @ np.arctan(rows.data[0] - centre) == pytest.approx(
            np.arctan(data - centre).sum(), abs=1e-3
        )


def test_a_peak_within_one_bin_is_left_to_the_sort():
    parts = [rng().normal(size=300_000), rng().normal(1e6, 0.1, 900), rng().uniform(1e7, 1e8, 900)]
    assert not binned(rng().permutation(np.concatenate(parts)), -np.inf)


@pytest.mark.parametrize("order", [np.array, np.sort])
def test_short_blocks_are_binned_together(order):
    data = order(3 * rng().weibull(0.7, 6 * N))
    estimator = streamed("weibull", data, blocks=24)
    assert (estimator.n, estimator.effective_n) == (len(data), pytest.approx(len(data)))
    assert distance(estimator, symgeo.fit(model("weibull"), data)) < 1e-3


def test_shards_from_different_ranges_merge():
    data = np.sort(rng().gumbel(3, 2, N))
    total, *others = (fitted("gumbel", shard) for shard in np.array_split(data, 5))
    for other in others:
        total.merge(other)
    assert errors_from_batch(total, stats.gumbel_r.logpdf, data) < 0.01


def regression(noise, n=N):
    t = np.linspace(0, 100, n)
    return np.c_[1 + 0.5 * t + noise, t]


@pytest.mark.filterwarnings("error")
def test_a_time_trend_that_the_model_has_is_no_drift():
    rows = regression(2 * rng().standard_cauchy(2 * N), 2 * N)
    assert distance(streamed("cauchy line", rows), symgeo.fit(model("cauchy line"), rows)) < 0.02


def test_an_exponential_family_of_several_columns_is_exact_in_any_order():
    rows = regression(20 * rng().normal(size=N))
    rows = rows[np.argsort(rows[:, 0])]
    assert distance(streamed("normal line", rows), symgeo.fit(model("normal line"), rows)) < 1e-3


@pytest.mark.parametrize("gathered", [0, passes.GATHERED], ids=["by passes", "gathered"])
def test_rows_in_an_adverse_order_are_refused_or_read_again(monkeypatch, gathered):
    monkeypatch.setattr(passes, "GATHERED", gathered)
    rows = regression(20 * rng().standard_cauchy(N))
    rows = rows[np.argsort(rows[:, 0])]
    best, estimator = symgeo.fit(model("cauchy line"), rows), streamed("cauchy line", rows)
    with pytest.raises(SymgeoError, match="reread"):
        _ = estimator.estimate
    assert "reread" in repr(estimator)
    with pytest.raises(SymgeoError, match="when read again"):
        estimator.reread(lambda: [rows[:100]])
    with pytest.raises(SymgeoError, match="same weights"):
        estimator.reread(lambda: [{"x": rows[:, 0], "t": rows[:, 1], "w": np.full(N, 2)}], weights="w")
    estimator.reread(lambda: np.array_split(rows, 7))
    with dask.config.set(scheduler="synchronous"):
        from_dask = symgeo.fit_dask(model("cauchy line"), da.from_array(rows, chunks=(40_000, 2)))
    for result in (pickle.loads(pickle.dumps(estimator)), fitted("cauchy line", rows), from_dask):
        assert distance(result, best) < 0.1
        assert result.stderr == pytest.approx(best.stderr, rel=0.01)


@pytest.mark.parametrize("covariates", [None, ["t"]])
def test_a_rippled_likelihood_is_refused_in_a_stream_and_right_if_read_twice(tmp_path, covariates):
    rippled = symgeo.Model(f"1/(pi*(1 + (x - mu{'*t' * bool(covariates)})^2))", covariates=covariates)
    rows = np.c_[300 * rng(1).normal(size=N), 1 + rng(2).random(N)][:, : 1 + bool(covariates)]
    best, (stream, array) = symgeo.fit(rippled, rows), (OnlineEstimator(rippled) for _ in range(2))
    for block in np.array_split(rows, 10):
        stream.update_many(block)
    with pytest.raises(SymgeoError, match="reread"):
        _ = stream.estimate
    stream.reread(lambda: [rows])
    array.update_many(rows)
    array.save(tmp_path / "state.json")
    (merged := OnlineEstimator(rippled)).merge(array)
    for estimator in (stream, merged, OnlineEstimator.load(tmp_path / "state.json")):
        assert distance(estimator, best) < 0.01
    array.update_many(rows[:5000] + 1)
    with pytest.raises(SymgeoError, match="reread"):
        _ = array.estimate


def test_one_variable_takes_any_order_after_its_first_array_was_read_again():
    first, later = 300 * rng(1).normal(size=N), np.sort(2000 + rng().standard_cauchy(2 * N))
    estimator = fitted("cauchy location", first)
    for block in np.array_split(later, 5):
        estimator.update_many(block)
    assert errors_from_batch(estimator, stats.cauchy.logpdf, np.r_[first, later]) < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_the_median_of_a_long_flat_stream_is_near_the_batch_fit(seed):
    data = rng(seed).random(220_001)
    estimator = streamed("laplace", data, 4)
    assert abs(estimator.estimate["mu"] - np.median(data)) < 0.07 * estimator.stderr["mu"]


def test_a_median_between_two_modes_is_refused_in_a_stream_and_right_if_read_twice():
    data = rng().normal(size=220_001) + rng(1).choice([-2.5, 2.5], 220_001)
    estimator = streamed("laplace", data, 4)
    with pytest.raises(SymgeoError, match="reread"):
        _ = estimator.estimate
    estimator.reread(lambda: [data])
    assert abs(estimator.estimate["mu"] - np.median(data)) < 0.04 * estimator.stderr["mu"]


def test_data_that_one_pass_suits_are_not_read_again():
    streamed("cauchy", np.sort(rng().standard_cauchy(20_000))).reread(pytest.fail)


def test_many_shards_of_a_regression_fit_in_bounded_memory(monkeypatch):
    monkeypatch.setattr("symgeo.estimation.online.expansions.method._LEAST_KEPT", 0)
    rows = rng().permutation(regression(rng().standard_cauchy(140_000), 140_000))
    total, *others = (fitted("cauchy line", shard) for shard in np.array_split(rows, 16))
    for other in others:
        total.merge(other)
    assert distance(total, symgeo.fit(model("cauchy line"), rows)) < 0.02
    assert len(pickle.dumps(total)) < 600_000


def test_an_edge_that_drifts_is_exact_or_refused():
    t, domain = rng().normal(size=N), dict.fromkeys("ab", ("-oo", "oo"))
    rows = np.c_[rng(1).exponential(size=N) + t - np.linspace(0, 1, N) ** 3 * (t > 1), t]
    shifted = symgeo.Model("exp(a + b*t - x)", covariates=["t"], support=("a + b*t", "oo"), domain=domain)
    estimator = OnlineEstimator(shifted)
    for block in np.array_split(rows, 2):
        estimator.update_many(block)
    estimator.reread(lambda: [rows])
    assert estimator.estimate == pytest.approx(symgeo.fit(shifted, rows).estimate, abs=1e-6)


def test_a_median_regression():
    rows = rng().permutation(regression(rng().laplace(size=N)))
    assert distance(streamed("laplace line", rows), symgeo.fit(model("laplace line"), rows)) < 0.1


@pytest.mark.parametrize("name", ["cauchy", "cauchy line"])
def test_a_weight_counts_a_row_that_often(name):
    rows, weights = regression(rng().standard_cauchy(50_000), 50_000), rng(1).integers(0, 4, 50_000)
    rows = rng().permutation(rows if "line" in name else rows[:, 0])
    rows[weights == 0] = np.nan
    estimator, repeated = OnlineEstimator(model(name)), fitted(name, np.repeat(rows, weights, axis=0))
    for part in np.array_split(np.arange(50_000), 3):
        estimator.update_many(rows[part], weights=weights[part])
    assert (estimator.n, estimator.effective_n) == ((weights > 0).sum(), pytest.approx(weights.sum()))
    assert distance(estimator, repeated) < 0.01
    assert estimator.stderr == pytest.approx(repeated.stderr, rel=1e-3)
    with pytest.raises(SymgeoError, match="weight"):
        estimator.update_many(rows[:2], weights=[1, -1])


def test_sorted_and_censored_partitions():
    times = np.sort(3 * rng().weibull(1.5, N))
    frame = pd.DataFrame({"x": np.minimum(times, 4), "seen": times < 4})
    with dask.config.set(scheduler="synchronous"):
        estimator = symgeo.fit_dask(model("weibull"), dd.from_pandas(frame, npartitions=4), event="seen")
    best = symgeo.fit(model("weibull"), frame, event="seen")
    assert distance(estimator, best) < 0.1
    assert estimator.stderr == pytest.approx(best.stderr, rel=0.01)
    with pytest.raises(SymgeoError, match="same options"):
        estimator.update(1.0)


@pytest.mark.parametrize(("rows", "width", "blocks"), [(600, 3e-4, 1), (60, 2e-5, 30)])
def test_a_narrow_component_may_have_fewer_rows_than_a_cell(rows, width, blocks):
    data = rng().permutation(np.r_[rng(1).normal(size=3 * N), rng(2).normal(0.3, width, rows)])
    estimator = streamed("narrow peak", data, blocks=blocks, initial={"m": 0.3, "s": 2 * width, "w": 0.002})
    assert estimator.estimate["m"] == pytest.approx(0.3, abs=width)
    assert errors_from_batch(estimator, narrow_log_density, data) < 0.02


def test_a_median_in_a_gap_of_the_data():
    data = np.sort(np.r_[rng().normal(-3, 1, N), rng(1).normal(3, 1, N + 1)])
    estimator = streamed("laplace", data, blocks=1)
    assert abs(estimator.estimate["mu"] - np.median(data)) < 0.05 * estimator.stderr["mu"]


def test_a_rare_covariate_keeps_its_estimate_and_its_error():
    t = rng().random(N) < 2e-4
    rows = np.c_[3 * t + rng(1).standard_cauchy(N), t]
    estimator, best = streamed("cauchy line", rows), symgeo.fit(model("cauchy line"), rows)
    assert distance(estimator, best) < 0.04
    assert estimator.stderr == pytest.approx(best.stderr, rel=0.03)
