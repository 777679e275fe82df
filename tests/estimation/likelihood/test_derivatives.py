import numpy as np
import pytest

from symgeo import fit


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_the_unit_of_the_data_may_be_extreme(unit):
    cauchy, x = "s/(pi*(s^2 + (x - mu)^2))", np.random.default_rng(0).standard_cauchy(30)
    plain, scaled = fit(cauchy, x), fit(cauchy, x * unit)
    assert {name: value / unit for name, value in scaled.estimate.items()} == pytest.approx(plain.estimate)
    assert scaled.covariance("sandwich") / unit**2 == pytest.approx(plain.covariance("sandwich"))
