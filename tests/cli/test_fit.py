import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import symgeo
from symgeo import OnlineEstimator
from symgeo.cli.main import main
from symgeo.datafiles import streams

CAUCHY = "s/(pi*(s^2 + (x - mu)^2))"
NORMAL = "exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))"
EXPONENTIAL = "r*exp(-r*x)"
DATA = 3 + 2 * np.random.default_rng(0).standard_cauchy(6000)


def lines(values):
    return "x\n" + "".join(f"{value!r}\n" for value in values.tolist())


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 8192)
    (tmp_path / "data.csv").write_text(lines(DATA))
    return tmp_path / "data.csv"


@pytest.fixture
def fit(capsys):
    def run(*words, status=0):
        assert main(["fit", *map(str, words), "--json"]) == status, capsys.readouterr().err
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


def test_a_file_gives_the_estimator_s_answer(fit, path):
    estimator = OnlineEstimator(CAUCHY)
    estimator.update_many(DATA)
    result = fit(CAUCHY, path, "--progress")
    assert result["n"] == len(DATA)
    assert result["estimate"] == pytest.approx(estimator.estimate, rel=1e-9)
    assert result["stderr"] == pytest.approx(estimator.stderr, rel=1e-9)


def test_gzip_on_standard_input(fit, path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(path.read_bytes()))))
    assert fit(CAUCHY, "-") == fit(CAUCHY, path)


def test_several_variables(fit, path):
    pairs = np.random.default_rng(1).normal([1, 5], 1, (300, 2))
    np.savetxt(path, pairs, delimiter=",", header="v,u")
    result = fit("exp(-((x - a)^2 + (y - b)^2)/2)/(2 pi)", path, "--x", "x,y", "--column", "u,v")
    assert result["estimate"] == pytest.approx({"a": pairs[:, 1].mean(), "b": pairs[:, 0].mean()})


def test_a_value_outside_the_support_gives_its_line_or_is_counted(fit, path):
    path.write_text("x\n1.5\n\n-2\nnan\n2.5\n")
    assert "Line 4 has -2.0, which is outside the support" in fit(EXPONENTIAL, path, status=1)
    path.write_text("x\n1.5\n\n-2\noops\n2.5\n")
    result = fit(EXPONENTIAL, path, "--skip-invalid")
    assert (result["n"], result["skipped"], result["estimate"]["r"]) == (2, 2, pytest.approx(0.5))


@pytest.mark.parametrize("taken", [False, True])
def test_a_run_resumed_after_ctrl_c_equals_an_unbroken_one(fit, path, monkeypatch, taken):
    unbroken, state, update = fit(CAUCHY, path), path.with_name("state.json"), OnlineEstimator.update_many

    def interrupted(self, values):
        is_late = self.n > 2500
        if taken or not is_late:
            update(self, values)
        if is_late:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(OnlineEstimator, "update_many", interrupted)
        fit(CAUCHY, path, "--checkpoint", state, status=130)
    assert 2500 < OnlineEstimator.load(state).n < len(DATA)
    assert fit(CAUCHY, path, "--checkpoint", state) == unbroken
    assert fit(CAUCHY, path, "--checkpoint", state) == unbroken


def test_a_checkpoint_follows_a_growing_file_and_refuses_anything_else(fit, path):
    whole, state = fit(CAUCHY, path), path.with_name("state.json")
    path.write_text(lines(DATA[:4000]))
    fit(CAUCHY, path, "--checkpoint", state)
    saved = state.read_bytes()
    path.write_text(lines(DATA[::-1]))
    assert "do not begin with" in fit(CAUCHY, path, "--checkpoint", state, status=1)
    assert "another model" in fit("1/(pi*(1 + (x - mu)^2))", path, "--checkpoint", state, status=1)
    assert "another --column" in fit(CAUCHY, path, "--checkpoint", state, "--column", "1", status=1)
    assert state.read_bytes() == saved
    path.write_text(lines(DATA))
    assert fit(CAUCHY, path, "--checkpoint", state)["estimate"] == pytest.approx(whole["estimate"], rel=1e-9)


def test_a_checkpoint_notices_a_changed_header(fit, path):
    rows, flags = "".join(f"{i % 7},{100 + i % 5}\n" for i in range(50)), ["--column", "a"]
    flags += ["--checkpoint", path.with_name("state.json")]
    path.write_text("a,b\n" + rows)
    fit(NORMAL, path, *flags)
    path.write_text("b,a\n" + rows)
    assert "do not begin with" in fit(NORMAL, path, *flags, status=1)


def test_a_checkpoint_accepts_the_flag_that_its_error_advises(fit, path):
    path.write_text(lines(DATA) + "NA\n")
    flags = ["--checkpoint", path.with_name("state.json")]
    assert "--skip-invalid" in fit(CAUCHY, path, *flags, status=1)
    result = fit(CAUCHY, path, *flags, "--skip-invalid")
    assert (result["n"], result["skipped"]) == (len(DATA), 1)


@pytest.mark.parametrize("version", [1, 2])
def test_a_checkpoint_of_an_earlier_release_resumes(fit, path, version):
    state = path.with_name("state.json")
    state.write_bytes((Path(__file__).parent / f"checkpoint-v{version}.json").read_bytes())
    values = np.arange(1, 3001) * 7919 % 1000 / 8 + 0.125
    path.write_text("site;x\r\n" + "".join(f"Zürich;{x}\r\n".replace(".", ",") for x in values), "cp1252", newline="")
    result = fit(EXPONENTIAL, path, "--checkpoint", state)
    assert (result["n"], result["estimate"]["r"]) == (3000, pytest.approx(1 / values.mean(), rel=1e-4))


def test_a_frequency_table(fit, path):
    path.write_text("x,count\n1,5\n2,3\n4,2\nTotal,10\n")
    assert "--weights 'count'" in fit(EXPONENTIAL, path, status=1)
    assert fit(EXPONENTIAL, path, "--weights", "count")["estimate"]["r"] == pytest.approx(10 / 19)


def test_censored_and_truncated_rows(fit, path):
    path.write_text("died,time,start\nTRUE,2,1\nFALSE,5,0\nTRUE,3.5,0.5\nFALSE,1,0\n")
    result = fit(EXPONENTIAL, path, "--event", "died", "--entry", "start")
    assert result["estimate"]["r"] == pytest.approx(2 / 10)


@pytest.mark.parametrize("is_piped", [False, True])
def test_a_regression_on_sorted_rows_gives_the_batch_fit(fit, path, monkeypatch, is_piped):
    rng, density = np.random.default_rng(2), "exp(-(a + b*t))*exp(-y*exp(-(a + b*t)))"
    t = rng.normal(size=80_000)
    rows = np.c_[rng.exponential(np.exp(1 + 2 * t)), t]
    np.savetxt(path, rows[np.argsort(rows[:, 0]), ::-1], "%.17g", ",", header="t,cost", comments="")
    best = symgeo.fit(symgeo.Model(density, x="y", covariates="t", support=(0, "oo")), rows)
    if is_piped:
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BufferedReader(streams.CountedFile(io.BytesIO(path.read_bytes()))))
        )
    result = fit(density, "-" if is_piped else path, "--x", "y", "--covariates", "t", "--support", "0,oo")
    assert result["estimate"] == pytest.approx(best.estimate, abs=0.1 * best.stderr["a"])


def test_a_file_that_is_no_checkpoint_is_not_overwritten(fit, path):
    before, state = path.read_bytes(), path.with_name("state.json")
    fit(CAUCHY, path, "--checkpoint", path, status=1)
    assert path.read_bytes() == before
    OnlineEstimator(CAUCHY).save(state)
    assert "not a checkpoint" in fit(CAUCHY, path, "--checkpoint", state, status=1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--level", "95"], "--level"),
        (["--column", "y"], "no column 'y'"),
        (["--column", "1", "--column", "2"], "once for each"),
        (["--delimiter", "ab"], "--delimiter"),
        (["--skip-lines", "9999"], "empty after"),
    ],
)
def test_bad_flags(fit, path, flags, message):
    assert message in fit(CAUCHY, path, *flags, status=1)
