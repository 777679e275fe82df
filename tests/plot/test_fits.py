import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from symgeo import Model, SymgeoError, fit, plot

EXPONENTIAL = "l*exp(-l*x)"
X = np.random.default_rng(0).exponential(2, 200)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_density_is_drawn_over_a_histogram(ax):
    x, y = plot.fit(fit(EXPONENTIAL, X), ax=ax).lines[0].get_data()
    assert y == pytest.approx(stats.expon.pdf(x, scale=X.mean()))


def test_a_qq_plot_has_the_fitted_quantiles(ax):
    expected, observed = plot.qq(fit(EXPONENTIAL, X), ax=ax).lines[0].get_data()
    assert expected == pytest.approx(stats.expon.ppf((np.arange(200) + 0.5) / 200, scale=X.mean()), rel=0.02, abs=0.01)
    assert observed.tolist() == sorted(X)


def test_censored_data_are_drawn_as_kaplan_and_meier_do(ax):
    x, y = plot.fit(fit(EXPONENTIAL, [1, 2, 3, 4], event=[1, 0, 1, 0]), ax=ax).lines[0].get_data()
    assert (list(x[1:3]), list(y[1:3])) == ([1, 3], [0.75, 0.375])


def test_the_residuals_of_a_right_model_are_normal_whatever_the_rows(ax):
    late = X[X > 0.5]
    result = fit(EXPONENTIAL, np.minimum(late, 3), event=late < 3, entry=np.full(len(late), 0.5))
    assert stats.kstest(plot.qq(result, ax=ax).lines[0].get_ydata(), "norm").pvalue > 0.05


def test_a_count_regression_shows_its_mean(ax):
    t = np.linspace(0, 2, 50)
    model = Model("exp(y*b*t - exp(b*t))/y!", x="y", covariates="t", discrete=True)
    result = fit(model, {"t": t, "y": np.random.default_rng(0).poisson(np.exp(t))})
    x, y = plot.fit(result, "t", ax=ax).lines[1].get_data()
    assert y == pytest.approx(np.exp(result.estimate["b"] * x))
    with pytest.raises(SymgeoError, match="model's are: t"):
        plot.fit(result, "age")
