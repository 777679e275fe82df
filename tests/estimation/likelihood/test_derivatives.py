import numpy as np
import pytest
from scipy import stats

from symgeo import Model, fit


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_the_unit_of_the_data_may_be_extreme(unit):
    cauchy, x = "s/(pi*(s^2 + (x - mu)^2))", np.random.default_rng(0).standard_cauchy(30)
    plain, scaled = fit(cauchy, x), fit(cauchy, x * unit)
    assert {name: value / unit for name, value in scaled.estimate.items()} == pytest.approx(plain.estimate)
    assert scaled.covariance("sandwich") / unit**2 == pytest.approx(plain.covariance("sandwich"))


def test_the_order_of_a_bessel_function_may_be_a_parameter():
    model = Model("x^(p - 1)*exp(-b*(x + 1/x)/2)/(2*besselk(p, b))", support=(0, "oo"), domain={"b": (0, "oo")})
    x = stats.geninvgauss(1.5, 0.8).rvs(40, random_state=0)
    r = fit(model, x)

    def height(step):
        return stats.geninvgauss(r.estimate["p"] + step[1], r.estimate["b"] + step[0]).logpdf(x).sum()

    steps = np.eye(2) / 1000
    bends = [[height(a + b) + height(-a - b) - height(a - b) - height(b - a) for a in steps] for b in steps]
    assert [height(step) - height(-step) for step in steps] == pytest.approx([0, 0], abs=1e-6)
    assert np.linalg.inv(r.covariance()) == pytest.approx(-np.array(bends) * 1e6 / 4, rel=1e-4)


def test_differences_keep_the_digits_of_a_flat_direction():
    x = np.random.default_rng(0).gamma(5000, size=60)
    gamma = "x^(a - 1)*exp(-x/s)/(s^a*Gamma(a))"
    binned, exact = fit(gamma, x - 1, upper=x + 1), fit(gamma, x)
    assert binned.stderr == pytest.approx(exact.stderr, rel=0.01)


def test_a_quantile_beside_a_moving_edge_has_the_error_of_the_edge():
    model = Model("(1 - x/t)^2*x^(a - 1)/(t^a*beta(a, 3))", support=(0, "t"), domain={"a": (0, "oo")})
    r = fit(model, 4 * np.random.default_rng(0).beta(2, 3, 80))
    top = r.quantile(1 - 1e-15, kind="model")
    assert (top.estimate, top.stderr) == pytest.approx((r.estimate["t"], r.stderr["t"]), rel=1e-3)
