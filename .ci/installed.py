"""The main calls, as a user with a plain install makes them."""

from importlib.resources import files

import numpy as np
from sympy import Rational

import symgeo

CAUCHY = "1/(pi*(1 + (x - mu)^2))"

assert files("symgeo").joinpath("py.typed").is_file()
assert tuple(symgeo.curvatures(CAUCHY)) == (Rational(1, 2), Rational(7, 2), Rational(20, 7))
assert symgeo.standard_form("x^2 + x*y + y^2").verify()
assert symgeo.learning_coefficient("(a*b + c*d)^2 + (a*b^3 + c*d^3)^2").value == Rational(2, 3)
assert symgeo.lambdify(["x"], "x^2")(np.full(10**6, 3.0)).max() == 9
assert "symgeo_polygamma" in symgeo.export("x", "digamma(x)")
assert abs(symgeo.fit("t*exp(-t*x)", [1, 2, 3]).estimate["t"] - 0.5) < 1e-9

estimator = symgeo.OnlineEstimator(CAUCHY)
estimator.update_many(3 + np.random.default_rng(0).standard_cauchy(10_000))
assert abs(estimator.estimate["mu"] - 3) < 0.1

for needs_extra, extra in [(lambda: symgeo.plot.blow_up(), "plot"), (lambda: symgeo.fit_dask(CAUCHY, None), "dask")]:
    try:
        needs_extra()
    except symgeo.SymgeoError as error:
        assert f'pip install ".[{extra}]"' in str(error)
    else:
        raise AssertionError(f"the extra {extra} should be missing")
