import copy
import gzip
import json
import os
import random
import warnings
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

from symgeo import Model, OnlineEstimator, SymgeoError, SymgeoWarning
from symgeo.estimation.online.statefile import checksum
from tests.estimation.online.families import fitted, model, rng
from tests.estimation.online.version_two import RUNS, rows_of

FIXTURES = Path(__file__).parent / "fixtures"
DATA = 3 + rng().standard_cauchy(5000)


@pytest.mark.parametrize("method", ["jet", "ancillary"])
@pytest.mark.parametrize("cut", [0, 10, 3000])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, method, cut):
    unbroken = fitted("cauchy location", [*DATA[:cut], np.nan], method=method, on_invalid="skip", initial=[2])
    unbroken.update(1.5)
    unbroken.metadata["source"] = "données.csv"
    unbroken.save(tmp_path / "state.json")
    resumed = OnlineEstimator.load(tmp_path / "state.json")
    for estimator in (unbroken, resumed):
        estimator.update_many(DATA[cut:])
    assert resumed.summary() == unbroken.summary()
    assert (resumed.metadata, resumed.model) == (unbroken.metadata, unbroken.model)
    resumed.merge(unbroken)
    assert os.listdir(tmp_path) == ["state.json"]


@pytest.mark.parametrize(("n", "spread"), [(12_000, 300), (90_000, 1)])
def test_saving_changes_no_reading(tmp_path, n, spread):
    estimator = OnlineEstimator(model("cauchy location"))
    for block in np.split(spread * rng().normal(size=n), 4):
        estimator.update_many(block)
    before = estimator.summary()
    estimator.metadata.update(z=1, a=2)
    estimator.save(tmp_path / "state.json")
    loaded = OnlineEstimator.load(tmp_path / "state.json")
    assert loaded.summary() == estimator.summary() == before
    assert list(loaded.metadata) == ["z", "a"]


def test_the_file_is_strict_json_and_keeps_the_path(tmp_path):
    estimator = fitted("normal", DATA[:4], warmup=3, record=True)
    estimator.update_many(DATA[4:12])
    estimator.save(tmp_path / "state.json")
    json.loads((tmp_path / "state.json").read_text(), parse_constant=pytest.fail)
    stderr = OnlineEstimator.load(tmp_path / "state.json").path.stderr["s"]
    assert stderr[0] == np.inf
    assert stderr.tolist() == estimator.path.stderr["s"].tolist()


@pytest.mark.parametrize(
    ("name", "n", "estimate"),
    [
        ("start", 13, {"mu": 3.238333, "s": 1.369145}),
        ("jet", 701, {"mu": 3.001584, "s": 2.238182}),
        ("ancillary", 701, {"mu": 2.945166}),
    ],
)
def test_files_of_version_one_still_load(name, n, estimate):
    estimator = OnlineEstimator.load(FIXTURES / f"{name}-v1.json")
    assert estimator.n == n
    assert estimator.estimate == pytest.approx(estimate, rel=1e-5)


@pytest.mark.filterwarnings("ignore:The data seem sorted")
@pytest.mark.parametrize("name", ["start", "jet"])
def test_files_of_version_one_go_on_and_merge(tmp_path, name):
    estimator, more = OnlineEstimator.load(FIXTURES / f"{name}-v1.json"), rng().normal(3, 2, 90_000)
    earlier, other = estimator.n, OnlineEstimator(estimator.model)
    estimator.update_many(more[:50_000])
    other.update_many(more[50_000:])
    other.merge(estimator)
    other.save(tmp_path / "state.json")
    total = OnlineEstimator.load(tmp_path / "state.json")
    assert total.n == earlier + len(more)
    fresh = OnlineEstimator(total.model)
    fresh.update_many(more)
    assert total.estimate == pytest.approx(fresh.estimate, abs=0.01)


@pytest.mark.parametrize("name", RUNS)
def test_files_of_version_two_load_whole_and_go_on(tmp_path, name):
    (tmp_path / "state.json").write_bytes(gzip.decompress((FIXTURES / f"{name}-v2.json.gz").read_bytes()))
    estimator, run = OnlineEstimator.load(tmp_path / "state.json"), RUNS[name]
    assert (estimator.n, estimator.skipped, estimator.on_invalid) == (run.cut, 1, "skip")
    assert estimator.estimate == pytest.approx(estimator.metadata["estimate"], rel=1e-5)
    assert estimator.stderr == pytest.approx(estimator.metadata["stderr"], rel=1e-4)
    rows = rows_of(run.density)[: run.cut + 7000]
    fresh = OnlineEstimator(estimator.model, initial=estimator.estimate, warmup=len(rows))
    fresh.update_many(rows)
    estimator.update_many(rows[run.cut :])
    for parameter, value in estimator.estimate.items():
        assert value == pytest.approx(fresh.estimate[parameter], abs=0.1 * fresh.stderr[parameter])


def normal(mean):
    return sp.exp(-((sp.Symbol("x") - mean) ** 2) / 2) / sp.sqrt(2 * sp.pi)


ODD_NAMES = {
    "latex": normal(sp.Symbol(r"\mu")),
    "pi": (1 - sp.Symbol("pi")) * normal(0) + sp.Symbol("pi") * normal(sp.Symbol("m")),
}


@pytest.mark.parametrize("name", [*ODD_NAMES, "gumbel", "laplace", "pareto", "cauchy line"])
def test_load_gives_back_what_save_took(tmp_path, name):
    data = (
        5 + rng().normal(size=(3000, 2))
        if "line" in name
        else 1 + np.abs(rng().normal(size=3000) + 4 * (DATA[:3000] > 3))
    )
    estimator = OnlineEstimator(Model(ODD_NAMES[name]) if name in ODD_NAMES else model(name))
    estimator.update_many(data)
    estimator.save(tmp_path / "state.json")
    loaded = OnlineEstimator.load(tmp_path / "state.json")
    assert loaded.model == estimator.model
    assert loaded.estimate == estimator.estimate


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names_in_files_of_version_one(name):
    data = rng().normal(size=200) + 4 * (rng(1).random(200) < 0.3)
    fresh = OnlineEstimator(Model(ODD_NAMES[name]))
    fresh.update_many(data)
    assert OnlineEstimator.load(FIXTURES / f"{name}-v1.json").estimate == pytest.approx(fresh.estimate)


@pytest.mark.skipif(os.name != "posix", reason="permission bits")
def test_only_the_owner_can_read_a_state(tmp_path):
    path = tmp_path / "state.json"
    path.touch(0o644)
    fitted("cauchy", DATA).save(path)
    assert path.stat().st_mode & 0o077 == 0


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    estimator, path = fitted("cauchy", DATA[:10]), tmp_path / "state.json"
    estimator.save(path)
    estimator.update(1.0)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(SymgeoError, match="No space left"):
        estimator.save(path)
    assert OnlineEstimator.load(path).n == 10
    assert os.listdir(tmp_path) == ["state.json"]


def test_bad_paths_and_metadata(tmp_path):
    estimator = fitted("cauchy", [])
    for path in (tmp_path, tmp_path / "missing" / "state.json", None, 1, "a\0b"):
        for action in (estimator.save, OnlineEstimator.load):
            with pytest.raises(SymgeoError):
                action(path)
    estimator.metadata["when"] = object()
    with pytest.raises(SymgeoError, match="metadata"):
        estimator.save(tmp_path / "state.json")


def signed(document):
    content = {key: value for key, value in document.items() if key != "sha256"}
    return json.dumps({**content, "sha256": checksum(content)})


def test_each_kind_of_wrong_file_is_named(tmp_path):
    text = (FIXTURES / "start-v1.json").read_text()
    document = json.loads(text)
    for content, message in (
        (text[:200], "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[1]", "not a saved estimator"),
        (json.dumps({**document, "version": 3}), "version 3"),
        (json.dumps({**document, "skipped": 9}), "checksum"),
        (signed({**document, "skipped": -1}), "skipped"),
    ):
        (tmp_path / "state.json").write_text(content)
        with pytest.raises(SymgeoError, match=message):
            OnlineEstimator.load(tmp_path / "state.json")


def test_the_model_text_is_never_run(tmp_path):
    document = json.loads((FIXTURES / "start-v1.json").read_text())
    document["model"]["density"] = f"open({str(tmp_path / 'marker')!r}, 'w')"
    (tmp_path / "state.json").write_text(signed(document))
    with pytest.raises(SymgeoError):
        OnlineEstimator.load(tmp_path / "state.json")
    assert not (tmp_path / "marker").exists()


def test_damaged_bytes_are_refused_or_harmless(tmp_path):
    original, generator = (FIXTURES / "ancillary-v1.json").read_bytes(), random.Random(0)
    expected = OnlineEstimator.load(FIXTURES / "ancillary-v1.json").summary()
    for _ in range(80):
        place = generator.randrange(len(original))
        patch = generator.randbytes(generator.randrange(2))
        (tmp_path / "state.json").write_bytes(original[:place] + patch + original[place + generator.choice([1, 50]) :])
        try:
            loaded = OnlineEstimator.load(tmp_path / "state.json")
        except SymgeoError:
            continue
        assert loaded.summary() == expected


JUNK = [
    None,
    True,
    -1,
    0,
    3,
    10**30,
    10**400,
    1e308,
    -1e308,
    1e-320,
    0.5,
    "",
    "nan",
    "x",
    [],
    [[]],
    [1.0],
    {},
    {"n": 1},
]


def mutated(document, generator):
    document = parent = copy.deepcopy(document)
    key = generator.choice(["state"] * 8 + list(document))
    while isinstance(parent[key], dict | list) and parent[key] and generator.random() < 0.85:
        parent = parent[key]
        key = generator.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    if generator.random() < 0.1:
        del parent[key]
    else:
        parent[key] = generator.choice(JUNK)
    return document


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["start", "jet", "ancillary"])
def test_damage_behind_a_right_checksum_gives_only_our_error(tmp_path, name, version):
    OnlineEstimator.load(path := FIXTURES / f"{name}-v1.json").save(tmp_path / "new.json")
    original, generator = json.loads((path if version == 1 else tmp_path / "new.json").read_text()), random.Random(0)
    refused = 0
    for _ in range(30):
        (tmp_path / "state.json").write_text(signed(mutated(original, generator)))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", SymgeoWarning)
                estimator = OnlineEstimator.load(tmp_path / "state.json")
                estimator.update_many(DATA[:5])
                estimator.summary(kind="sandwich")
        except SymgeoError:
            refused += 1
    assert 10 < refused < 30
