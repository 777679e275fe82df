import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from distributed import Client, LocalCluster

import symgeo
from symgeo import OnlineEstimator, SymgeoError, SymgeoWarning
from tests.estimation.online.families import correlated, fitted, model, rng, vector

DATA = 3 + rng().standard_cauchy(30_000)


def distance(one, other):
    return np.abs((vector(one.estimate) - vector(other.estimate)) / vector(other.stderr)).max()


def merged(name, shards, **options):
    total, *others = (fitted(name, shard, **options) for shard in shards)
    for other in others:
        before = pickle.dumps(other)
        total.merge(other)
        assert pickle.dumps(other) == before
    return total


@pytest.mark.parametrize(("name", "method"), [("cauchy", "jet"), ("cauchy location", "ancillary")])
@pytest.mark.parametrize("cuts", [[15_000], [0], [30_000], [10], [29_990], [3, 40, 900, 2500, 4000, 28_000]])
def test_shards_of_any_sizes_give_the_fit_of_the_whole(name, method, cuts):
    total, whole = merged(name, np.split(DATA, cuts), method=method), fitted(name, DATA)
    assert total.n == len(DATA)
    assert distance(total, whole) < (0.02 if method == "jet" else 0.1)
    assert total.stderr == pytest.approx(whole.stderr, rel=0.02)


def test_a_merged_estimator_goes_on_and_keeps_its_counts():
    total = merged("cauchy", [[np.nan, *DATA[:3000]], [*DATA[3000:8000], np.inf]], on_invalid="skip")
    total.update_many(DATA[8000:])
    assert total.skipped == 2
    assert distance(total, fitted("cauchy", DATA)) < 0.02


def test_shards_with_swapped_labels_merge():
    data = rng().normal(size=12_000) + 5 * (rng(1).random(12_000) < 0.2)
    total = fitted("mixture", data[:7000], initial=[0, 5, 0.8])
    total.merge(fitted("mixture", data[7000:], initial=[5, 0, 0.2]))
    assert distance(total, fitted("mixture", data, initial=[0, 5, 0.8])) < 0.05


def test_shards_that_differ_give_a_warning():
    data = rng().normal(size=(2, 5000)) + np.array([[0], [30]])
    with pytest.warns(SymgeoWarning, match="disagrees"):
        estimate = merged("normal", data).estimate
    assert vector(estimate) == pytest.approx([data.mean(), data.std()], rel=1e-4)


def test_text_and_sympy_forms_of_a_model_merge():
    x, mu = sp.symbols("x mu", real=True)
    total, other = OnlineEstimator("1/(pi*(1 + (x - mu)^2))"), OnlineEstimator(1 / (sp.pi * (1 + (x - mu) ** 2)))
    other.update(2.0)
    total.merge(other)
    assert total.estimate == {"mu": pytest.approx(2)}


def test_what_cannot_be_merged():
    estimator = fitted("cauchy location", DATA[:10])
    for other, message in (
        (estimator, "itself"),
        (DATA, "takes an OnlineEstimator"),
        (fitted("cauchy", []), "different models"),
        (fitted("cauchy location", [], method="ancillary"), "methods"),
    ):
        with pytest.raises(SymgeoError, match=message):
            estimator.merge(other)
    assert estimator.n == 10


def test_dask_on_a_cluster_of_processes(tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster, Client(cluster):
        array = symgeo.fit_dask(model("cauchy"), da.from_array(DATA, chunks=2900))
        column = symgeo.fit_dask(model("cauchy"), dd.from_pandas(pd.DataFrame({"v": DATA}), npartitions=3)["v"])
    for estimator in (array, column):
        assert estimator.n == len(DATA)
        assert distance(estimator, fitted("cauchy", DATA)) < 0.03


def test_dask_rows_of_several_variables():
    rows = correlated(0.5, 6000)
    estimator = symgeo.fit_dask(model("correlation"), da.from_array(rows, chunks=(2000, 1)))
    assert distance(estimator, fitted("correlation", rows)) < 0.02


def test_dask_locates_or_skips_a_bad_value():
    data = da.from_array(np.insert(DATA[:2000], [1234, 1900], np.nan), chunks=100)
    with dask.config.set(scheduler="synchronous"):
        with pytest.raises(SymgeoError, match="position 1234,"):
            symgeo.fit_dask(model("cauchy"), data)
        assert symgeo.fit_dask(model("cauchy"), data, on_invalid="skip").skipped == 2


def test_dask_warns_in_the_caller():
    with pytest.warns(SymgeoWarning, match="drifting") as caught:
        symgeo.fit_dask(model("cauchy"), da.from_array(DATA + np.linspace(0, 2, len(DATA)), chunks=10_000))
    assert [warning.filename for warning in caught] == [__file__]


def test_dask_and_memory_are_not_confused():
    with pytest.raises(SymgeoError, match="update_many"):
        symgeo.fit_dask(model("cauchy"), DATA)
    with pytest.raises(SymgeoError, match="not Delayed"):
        symgeo.fit_dask(model("cauchy"), dask.delayed(DATA))
    with pytest.raises(SymgeoError, match="fit_dask"):
        fitted("cauchy", da.from_array(DATA))
