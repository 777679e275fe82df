"""The contract that both methods keep."""

import copy
import pickle
import threading
from decimal import Decimal
from fractions import Fraction
from unittest.mock import Mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import symgeo
from symgeo import OnlineEstimator, SymgeoError
from symgeo.estimation.likelihood.distribution import Distribution
from symgeo.estimation.online.cells.method import CellMethod
from tests.estimation.online.families import correlated, fitted, model, rng

DATA = 3 + rng().standard_cauchy(6000)
both_methods = pytest.mark.parametrize("method", ["jet", "ancillary"])


def results(estimator):
    return estimator.n, estimator.skipped, estimator.effective_n, estimator.estimate, estimator.stderr


def assert_close(one, other):
    for ours, theirs in zip(results(one), results(other), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-10)


@both_methods
def test_cutting_changes_nothing(method):
    whole = fitted("cauchy location", DATA, method=method)
    pieces, single = (OnlineEstimator(model("cauchy location"), method=method) for _ in range(2))
    for piece in np.split(DATA, np.sort(rng().integers(0, len(DATA), 40))):
        pieces.update_many(piece)
    for value in DATA:
        single.update(value)
    assert_close(pieces, whole)
    assert_close(single, whole)


def test_a_long_run_of_single_values_keeps_each_one():
    data, estimator = rng().poisson(3, 20_000), OnlineEstimator(model("poisson"))
    for n, value in enumerate(data.tolist(), 1):
        estimator.update(value)
        assert estimator.n == n
    assert_close(pickle.loads(pickle.dumps(estimator)), fitted("poisson", data))


def test_cutting_changes_nothing_with_outliers():
    data = rng().normal(size=20_000)
    data[[5000, 5001, 17_000]] = 1e3, -1e4, 1e6
    pieces = OnlineEstimator(model("normal"))
    for piece in np.array_split(data, 7):
        pieces.update_many(piece)
    assert pieces.estimate == pytest.approx(fitted("normal", data).estimate, rel=1e-8)


@both_methods
def test_reading_changes_nothing(method):
    read, unread = (OnlineEstimator(model("cauchy location"), method=method) for _ in range(2))
    for piece in np.split(DATA, [0, 1, 2, 30, 1024, 1500, 5000]):
        read.update_many(piece)
        unread.update_many(piece)
        results(read), read.covariance("sandwich"), read.confidence_interval(), repr(read), read._repr_latex_()
    assert pickle.dumps(read) == pickle.dumps(unread)


def test_readings_before_there_is_a_maximum():
    estimator = OnlineEstimator(model("normal"), initial={"s": 2})
    assert np.isnan(estimator.estimate["mu"])
    assert estimator.estimate["s"] == 2
    assert estimator.confidence_interval() == {"mu": (-np.inf, np.inf), "s": (0, np.inf)}
    estimator.update(4)
    assert estimator.estimate["mu"] == pytest.approx(4)
    assert estimator.stderr == {"mu": np.inf, "s": np.inf}
    estimator.update(6)
    assert estimator.estimate == pytest.approx({"mu": 5, "s": 1})


@pytest.mark.parametrize(
    "convert",
    [list, tuple, iter, pd.Series, lambda x: pd.Series(x, dtype="Float64"), lambda x: x[:, None], np.ma.array],
)
def test_containers(convert):
    assert_close(fitted("cauchy", convert(DATA)), fitted("cauchy", DATA))


def test_kinds_of_number():
    estimator = OnlineEstimator(model("poisson"))
    values = [1, 2.0, np.int8(3), np.float32(4), True, Fraction(6), Decimal(7), np.array(8)]
    for value in values:
        estimator.update(value)
    estimator.update_many(values[:-1])
    assert estimator.estimate["lam"] == pytest.approx(56 / 15)


def test_several_variables_by_row_or_by_name():
    rows = correlated(0.5, 1500)
    expected, single = fitted("correlation", rows), OnlineEstimator(model("correlation"))
    for row in rows:
        single.update(row)
    assert_close(single, expected)
    assert_close(fitted("correlation", pd.DataFrame({"y": rows[:, 1], "note": "", "x": rows[:, 0]})), expected)
    with pytest.raises(SymgeoError, match="row of 2 real numbers"):
        expected.update_many(rows.T)


def test_the_input_is_neither_changed_nor_kept():
    data = DATA[:1024].copy()
    estimator = fitted("cauchy", data)
    before = pickle.dumps(estimator)
    assert (data == DATA[:1024]).all()
    data[:] = 0
    assert pickle.dumps(estimator) == before


@both_methods
@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("exponential", np.nan, "NaN"),
        ("exponential", None, "missing"),
        ("exponential", np.inf, "infinite"),
        ("exponential", -1e-300, r"support of x, which is \[0, oo\)"),
        ("weibull shape", 0, r"support of x, which is \(0, oo\)"),
        ("poisson", 1.5, "integers"),
        ("poisson", 10**400, "infinite"),
    ],
)
def test_a_bad_value_is_located_and_changes_nothing(method, name, value, reason):
    good = (1 + rng().poisson(1, 3000)).tolist()
    estimator = fitted(name, good[:100], method=method)
    before = pickle.dumps(estimator)
    with pytest.raises(SymgeoError, match=f"position 3000.*{reason}") as caught:
        estimator.update_many([*good, value, 1])
    assert pickle.loads(pickle.dumps(caught.value)).position == 3000
    with pytest.raises(SymgeoError, match=reason):
        estimator.update(value)
    assert pickle.dumps(estimator) == before


def test_a_gap_in_the_support_is_refused():
    gapped = symgeo.Model("Piecewise((p, Eq(x, 0)), (1 - p, Eq(x, 2)), (0, True))", support=(0, 2), discrete=True)
    with pytest.raises(SymgeoError, match=r"position 2.*outside the support"):
        OnlineEstimator(gapped).update_many([0, 2, 1])


def test_skipping_counts_and_equals_clean_data():
    estimator = fitted("cauchy", np.insert(DATA, [0, 1000, 4000], [np.nan, np.inf, -np.inf]), on_invalid="skip")
    estimator.update(None)
    estimator.update_many(np.ma.array([1e3], mask=[True]))
    assert (estimator.n, estimator.skipped) == (len(DATA), 5)
    assert estimator.estimate == pytest.approx(fitted("cauchy", DATA).estimate, rel=1e-12)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize("options", [{}, {"on_invalid": "skip"}])
@pytest.mark.parametrize("weights", [None, np.arange(30_000) % 3 + 1])
def test_a_generator_that_fails_loses_none_of_its_items(failure, options, weights):
    data, estimator = rng().exponential(size=20_000), OnlineEstimator(model("exponential"), **options)

    def values():
        yield from data.tolist()
        raise failure

    with pytest.raises(failure):
        estimator.update_many(values(), weights=weights)
    assert estimator.n == len(data)
    mean = np.average(data, weights=None if weights is None else weights[: len(data)])
    assert estimator.estimate["lam"] == pytest.approx(1 / mean)


def test_an_interrupt_while_drawn_items_are_summarised_loses_none(monkeypatch):
    estimator, absorb, items = OnlineEstimator(model("cauchy")), CellMethod.absorb, iter(DATA)

    def interrupted_once(*arguments):
        monkeypatch.setattr(CellMethod, "absorb", absorb)
        raise KeyboardInterrupt

    monkeypatch.setattr(CellMethod, "absorb", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        estimator.update_many(items)
    assert_close(estimator, fitted("cauchy", DATA))


def test_a_bad_item_among_weighted_ones_loses_no_other():
    estimator = OnlineEstimator(model("exponential"))
    with pytest.raises(SymgeoError, match="position 1,") as caught:
        estimator.update_many(iter([1.0, -1.0, 4.0, -2.0]), weights=[2, 1, 1, 0])
    assert (estimator.n, caught.value.rejected, estimator.estimate) == (2, (-1.0,), {"lam": pytest.approx(0.5)})
    with pytest.raises(SymgeoError, match="3 values for 2 rows") as caught:
        estimator.update_many(iter([1.0, 2.0]), weights=[1, 1, 1])
    assert (estimator.n, caught.value.rejected) == (2, (1.0, 2.0))


@pytest.mark.parametrize(
    "data",
    ["123", 1.0, None, {1: 2}, ["1.5"], [1j], [[1, 2], [3]], np.ones((3, 2)), np.ones((2, 1, 1)), np.zeros(2, "M8[D]")],
)
def test_what_is_not_data_is_refused(data):
    with pytest.raises(SymgeoError):
        fitted("cauchy", data, on_invalid="skip")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sgd"}, "method must be"),
        ({"method": "ancillary"}, "one parameter"),
        ({"warmup": -1}, "warmup"),
        ({"warmup": 2.5}, "warmup"),
        ({"on_invalid": True}, "on_invalid"),
        ({"record": "yes"}, "record"),
        ({"initial": {"s": -1}}, "domain"),
        ({"initial": {"sigma": 1}}, "sigma"),
        ({"initial": [1]}, "initial"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(SymgeoError, match=message):
        OnlineEstimator(model("cauchy"), **options)


@pytest.mark.parametrize(
    ("density", "options", "method", "message"),
    [
        ("exp(-|x - mu|)/2", {}, "ancillary", "kink"),
        ("1/t", {"support": (0, "t")}, "ancillary", "support that moves"),
        ("s/(pi*(s^2 + (x - mu)^2))", {"params": "mu"}, "jet", "no value for s"),
    ],
)
def test_unfit_models_are_refused_at_construction(density, options, method, message):
    with pytest.raises(SymgeoError, match=message):
        OnlineEstimator(symgeo.Model(density, **options), method=method)


@pytest.mark.parametrize("bad", [np.nan, None, "NA", -1.0])
def test_a_bad_item_from_an_iterator_loses_no_other(bad):
    values, estimator = rng().exponential(size=20_000), OnlineEstimator(model("exponential"))
    items = iter([*values[:17_000], bad, *values[17_000:]])
    with pytest.raises(SymgeoError, match=r"position 17000.*passed again"):
        estimator.update_many(items)
    assert estimator.n == 17_000
    estimator.update_many(items)
    assert estimator.estimate["lam"] == pytest.approx(1 / values.mean())


def test_bad_rows_from_an_iterator_are_all_reported():
    estimator = OnlineEstimator(model("correlation"))
    with pytest.raises(SymgeoError, match="position 1,") as caught:
        estimator.update_many(iter([(1, 2), (1, None), (0, 1), (3,), (2, 2)]))
    assert (estimator.n, caught.value.rejected) == (3, ((1, None), (3,)))


def test_bad_readings():
    estimator = fitted("cauchy", DATA[:20])
    for read in (
        lambda: estimator.covariance("robust"),
        lambda: estimator.confidence_interval(95),
        lambda: estimator.path,
        lambda: estimator.auxiliary_density(0),
    ):
        with pytest.raises(SymgeoError):
            read()


def test_memory_does_not_grow():
    small, large = (len(pickle.dumps(fitted("cauchy", rng().standard_cauchy(n)))) for n in (2**13, 2**19))
    assert large < small + 100


@both_methods
def test_the_path_holds_the_readings_along_the_way(method):
    recorded = fitted("cauchy location", DATA[:2500], method=method, record=True)
    path = recorded.path
    assert path.n[:3].tolist() == [1, 2, 3]
    assert path.n[-1] == 2500
    assert len(path.n) < 300
    for index in (20, -30, -1):
        stopped = fitted("cauchy location", DATA[: path.n[index]], method=method)
        found = path.effective_n[index], path.estimate["mu"][index], path.stderr["mu"][index]
        assert found == pytest.approx((stopped.effective_n, stopped.estimate["mu"], stopped.stderr["mu"]), rel=1e-9)


def test_copies_are_independent():
    estimator = fitted("cauchy", DATA[:10])
    for duplicate in (copy.copy(estimator), copy.deepcopy(estimator)):
        duplicate.update(1.0)
        assert (estimator.n, duplicate.n) == (10, 11)


def test_threads_that_share_an_estimator_lose_nothing():
    estimator, data = OnlineEstimator(model("normal")), rng().normal(size=(4, 20_000))

    def feed(values):
        for value in values[:10_000].tolist():
            estimator.update(value)
        estimator.update_many(values[10_000:])

    threads = [threading.Thread(target=feed, args=(values,)) for values in data]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert estimator.n == data.size
    assert estimator.estimate["mu"] == pytest.approx(data.mean(), abs=1e-4)


def test_a_table_of_counts_is_not_taken_for_observations():
    estimator, table = OnlineEstimator(model("poisson")), pd.DataFrame({"x": [0, 1, 2], "count": [5, 3, 2]})
    for source, advice in ((table, "weights='count'"), (table.x.repeat(table["count"]).value_counts(), "value_counts")):
        with pytest.raises(SymgeoError, match=advice):
            estimator.update_many(source)
        with pytest.raises(SymgeoError, match=advice):
            symgeo.fit_dask(estimator.model, dd.from_pandas(source, 1))
    estimator.update_many(table, weights="count")
    estimator.update_many(pd.Series([4, 1], name="count"))
    assert list(estimator.estimate.values()) == pytest.approx([1.0])


@pytest.mark.parametrize("block", [DATA[:5], pd.DataFrame({"x": DATA[:5]})])
def test_an_iterator_of_blocks_is_refused_at_its_first(block):
    blocks = iter([block] * 3)
    with pytest.raises(SymgeoError, match="block of rows") as caught:
        fitted("cauchy", blocks, on_invalid="skip")
    assert (len(caught.value.rejected), len(list(blocks))) == (1, 2)


def test_a_maximum_made_by_rounding_has_no_standard_error():
    estimator = OnlineEstimator("k*exp(-k*x)")
    estimator.update_many([1.0, 2, 3], entry=[1, 2, 3])
    with pytest.warns(symgeo.SymgeoWarning, match="failed to settle"):
        assert estimator.stderr["k"] == np.inf


def test_censored_probabilities_are_confirmed_at_each_reading(monkeypatch):
    estimator = OnlineEstimator("k*exp(-k*x)")
    estimator.update_many([1.0, 2, 3], event=[1, 0, 1])
    monkeypatch.setattr(Distribution, "confirm", Mock(side_effect=SymgeoError("unresolved")))
    with pytest.raises(SymgeoError, match="unresolved"):
        _ = estimator.estimate
