import numpy as np
import pytest

from symgeo import SymgeoError, SymgeoWarning
from tests.estimation.online.families import fitted, rng

NOISE = rng().standard_cauchy(30_000)


def troubles(name, data, **options):
    with pytest.warns(SymgeoWarning) as caught:
        summary = fitted(name, data, **options).summary()
    assert {warning.filename for warning in caught} <= {__file__, fitted.__code__.co_filename}
    return summary, " ".join(summary.warnings)


@pytest.mark.parametrize(
    "data",
    [np.sort(NOISE), NOISE + np.linspace(0, 0.5, len(NOISE)), NOISE + 2 * (np.arange(len(NOISE)) > 25_000)],
    ids=["sorted", "trend", "late jump"],
)
def test_drift_is_noted_and_stops_the_ancillary_method(data):
    assert "sorted or drifting" in troubles("cauchy location", data)[1]
    with pytest.raises(SymgeoError, match='method="jet"'):
        fitted("cauchy location", data, method="ancillary").summary()


def test_drift_within_the_start():
    assert "sorted or drifting" in troubles("normal", np.sort(rng().normal(size=800)))[1]


def test_an_exponential_family_stays_exact_under_drift():
    data = np.sort(rng().normal(size=100_000))
    summary, _ = troubles("normal", data)
    assert list(summary.estimate.values()) == pytest.approx([data.mean(), data.std()], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("cauchy", lambda g: g.standard_cauchy(5000)),
        ("weibull", lambda g: g.weibull(0.5, 5000)),
        ("bernoulli", lambda g: g.random(9000) < 0.002),
        ("poisson", lambda g: g.negative_binomial(0.1, 0.01, 5000)),
        ("poisson", lambda g: g.negative_binomial(0.5, 2e-5, 9000)),
        ("normal", lambda g: g.standard_t(2, 5000)),
    ],
)
def test_honest_data_raise_no_alarm_even_under_a_wrong_model(name, draw):
    for seed in range(8):
        assert not fitted(name, draw(rng(seed))).summary().warnings


@pytest.mark.parametrize("n", [800, 150_000])
def test_student_t_on_light_tails_runs_to_the_boundary(n):
    data = rng().uniform(-1, 1, n) + rng(1).normal(size=n)
    summary, text = troubles("student", data)
    assert "boundary" in text
    assert summary.estimate["nu"] > 1000
    assert summary.estimate["mu"] == pytest.approx(data.mean(), abs=0.05 * n**-0.5)
    assert summary.stderr["mu"] == pytest.approx(data.std() * n**-0.5, rel=0.02)


def test_a_maximum_that_cannot_be_told_from_the_boundary():
    summary, text = troubles("bernoulli", np.arange(2000) % 1000 == 7)
    assert "boundary" in text
    assert summary.estimate["p"] == pytest.approx(1e-3)


def test_negative_binomial_without_overdispersion_runs_to_the_boundary():
    data = rng().binomial(40, 0.1, 70_000)
    summary, text = troubles("negative binomial", data)
    p, r = summary.estimate.values()
    assert "boundary" in text
    assert 0 < p < 1
    assert r * (1 - p) / p == pytest.approx(data.mean(), rel=1e-3)


@pytest.mark.parametrize("n", [50, 140_000])
def test_constant_data(n):
    summary, text = troubles("normal", np.full(n, 7.5))
    assert "constant data" in text
    assert summary.estimate["mu"] == pytest.approx(7.5)
    assert 0 < summary.estimate["s"] < 1e-6


def test_an_outlier_beyond_floats_is_not_passed_over_in_silence():
    assert "failed to settle" in troubles("normal", np.append(rng().normal(size=5000), 1e300))[1]


def test_an_update_warns_once_and_keeps_its_data():
    with pytest.warns(SymgeoWarning, match="drifting"):
        estimator = fitted("cauchy location", NOISE + np.linspace(0, 1, len(NOISE)))
    estimator.update_many(NOISE)
    assert estimator.n == 2 * len(NOISE)
