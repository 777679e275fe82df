import pickle

import numpy as np
import pytest
import sympy as sp

from symgeo.compiling.scalar import scalar_function
from symgeo.compiling.sums import SumKernel
from symgeo.programs.logarithms import stabilise

x, y, mu = sp.symbols("x y mu", real=True)
s = sp.Symbol("s", positive=True)
BACKENDS = ["numpy", "numba"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_sums_equal_those_of_numpy(backend):
    data = np.random.default_rng(1).uniform(1, 3, (300_001, 2))
    data.flags.writeable = False
    branch = sp.Piecewise((x, (s > 1) & (y > 2)), (0, True))
    kernel = SumKernel([(x - mu) / (s + y), x**s, sp.polygamma(1, s), 2, branch], [x, y], [mu, s], backend=backend)
    u, v = data.T
    expected = [((u - 5) / (2 + v)).sum(), (u**2).sum(), (np.pi**2 / 6 - 1) * len(u), 2 * len(u), u[v > 2].sum()]
    np.testing.assert_allclose(kernel(data.T, [5, 2]), expected, rtol=1e-11)
    np.testing.assert_allclose(kernel.terms(data.T, [5, 2]).sum(axis=0), expected, rtol=1e-11)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(kernel))(data.T, [5, 2]), expected, rtol=1e-11)
    assert not kernel(data[:0].T, [5, 2]).any()


@pytest.mark.parametrize("backend", BACKENDS)
def test_bad_values_show_in_the_sums_silently(backend):
    kernel = SumKernel([sp.log(x), x * sp.log(mu), sp.exp(1000 * x), x], [x], [mu], backend=backend)
    np.testing.assert_equal(kernel([np.array([-1.0, 3.0])], [-1]), [np.nan, np.nan, np.inf, 2])


@pytest.mark.parametrize(
    "density",
    [
        sp.exp((mu - x) / s) / (s * (1 + sp.exp((mu - x) / s)) ** 2),
        sp.exp(-((x - mu) ** 2)) + 2 * sp.exp(-(x**2) / s) + sp.exp(-((x + mu) ** 2)),
        sp.sech((x - mu) / s) / s,
        (x - 900) * (mu - 900) * sp.gamma(s),
    ],
)
def test_a_stabilised_log_density_has_the_same_derivatives(density):
    points = np.array([-500.0, -30.0, 0.25, 30.0, 500.0])
    stable = stabilise(sp.log(density))
    values = SumKernel([stable.diff(mu, k) for k in range(4)], [x], [mu, s]).terms([points], [1, 2])
    for k in range(4):
        exact = sp.log(density).diff(mu, k).subs({mu: 1, s: 2})
        expected = [float(exact.xreplace({x: sp.Float(point, 300)}).evalf(20)) for point in points]
        np.testing.assert_allclose(values[:, k], expected, rtol=1e-9, atol=1e-11 if density.is_Add else 0)


def test_the_scalar_function_never_raises():
    f = scalar_function([x], [sp.log(x), 1 / x, sp.exp(x), sp.Piecewise((sp.sqrt(x), x > 0), (0, True))])
    np.testing.assert_equal(f(-1.0), (np.nan, -1, np.exp(-1), 0))
    assert f(0.0)[:2] == (-np.inf, np.inf)
    assert f(1000.0)[2] == np.inf


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rows", [1, 15, 16, 17, 100])
def test_weights_and_rows_that_do_not_fill_a_vector(backend, rows):
    data, weights = np.random.default_rng(rows).uniform(1, 3, (2, rows))
    kernel = SumKernel([sp.log(x) * mu, mu], [x], [mu], backend=backend)
    np.testing.assert_allclose(kernel([data], [2]), [2 * np.log(data).sum(), 2 * rows], rtol=1e-13)
    expected = [2 * weights[1:] @ np.log(data[1:]), 2 * weights[1:].sum()]
    data[0], weights[0] = -1, 0
    np.testing.assert_allclose(kernel([data], [2], weights), expected, rtol=1e-13)


@pytest.mark.parametrize("rows", [3, 40])
def test_a_kernel_bound_to_its_rows_follows_the_parameters(rows):
    data, weights = np.random.default_rng(0).uniform(1, 3, (2, rows))
    sums = SumKernel([(x - mu) ** 2, 1 / mu], [x], [mu]).bind([data], weights)
    np.testing.assert_allclose(sums([2.0]), [weights @ (data - 2) ** 2, weights.sum() / 2])
    np.testing.assert_allclose(sums([0.0]), [weights @ data**2, np.inf])
