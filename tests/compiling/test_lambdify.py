import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp

from symgeo import SymgeoError, lambdify

x, a, m = sp.symbols("x a m")
FLOAT_BACKENDS = ["numpy", "numba"]


@pytest.mark.parametrize("backend", [*FLOAT_BACKENDS, "mpmath"])
def test_batch_axes_come_first(backend):
    f = lambdify([x, a], sp.Matrix([[x * a, 1, 0], [2, a, x]]), backend=backend)
    values = f(np.arange(4)[:, None], [10, 20])
    assert values.shape == (4, 2, 2, 3)
    assert values[3, 1].tolist() == [[60, 1, 0], [2, 20, 3]]
    assert f(1, 2).tolist() == [[2, 1, 0], [2, 2, 1]]
    assert f([], 1).shape == (0, 2, 3)


def test_containers_keep_their_form():
    assert lambdify("x", ["x", "2x"])(3) == [3, 6]
    assert lambdify("x", "x, 2x")(3) == [3, 6]
    assert lambdify(x, {"twice": 2 * x, "rest": (x, 1)})(3) == {"twice": 6, "rest": (3, 1)}
    assert lambdify(x, [[x, 1], [2, x]])([5, 6, 7]).shape == (3, 2, 2)
    assert lambdify(x, sp.Array([[[x, 1]], [[2, x]]]))(np.ones(5)).shape == (5, 2, 1, 2)
    assert lambdify(x, 7)(np.ones(3)).tolist() == [7, 7, 7]
    assert lambdify([], "pi")() == np.pi


def test_a_result_object_gives_named_parts():
    class Result:
        def _numeric_form(self):
            return {"point": sp.Array([x, x * a]), "jacobian": x}

    values = pickle.loads(pickle.dumps(lambdify("x a", Result())(2, 3)))
    point, jacobian = values
    assert point.tolist() == values.point.tolist() == [2, 6]
    assert jacobian == values.jacobian == 2


def test_names_are_only_names():
    assert lambdify("e", sp.Symbol("e") * sp.E)(2) == pytest.approx(5.43656365691809)
    odd = [sp.Symbol(name) for name in ("lambda", "exp", "x1", "a\nraise SystemExit", "self")]
    f = lambdify(odd, odd[0] + sp.exp(odd[1]) + odd[2] * odd[3] + odd[4])
    assert f(1, 0, 2, 3, self=1) == 9
    assert all(line.startswith("#") for line in f.source.splitlines() if "SystemExit" in line)
    assert lambdify("s", 1 / sp.Symbol("s", positive=True))(s=4) == 0.25


@pytest.mark.parametrize("backend", FLOAT_BACKENDS)
def test_integers_and_bad_values_behave_as_floats(backend):
    f = lambdify(x, [x**40, x**-2, sp.cbrt(x), sp.sqrt(10**30 + 1) + 0 * x], backend=backend)
    np.testing.assert_allclose(np.transpose(f(np.array([10, 0, -8]))), [f(10), f(0), f(-8)], rtol=1e-14)
    np.testing.assert_allclose(f(10), [1e40, 0.01, 10 ** (1 / 3), 1e15], rtol=1e-14)
    assert f(0)[1] == np.inf
    assert np.isnan(f(-8)[2])


@pytest.mark.parametrize("backend", [*FLOAT_BACKENDS, "mpmath"])
def test_leftover_integrals_and_sums(backend):
    n = sp.Symbol("n", integer=True)
    entries = [sp.Integral(sp.exp(-a * x**2), (x, -sp.oo, sp.oo)) * m, sp.Sum(n**-a, (n, 1, sp.oo))]
    gauss, zeta = lambdify([a, m], entries, backend=backend)([2, 4], [[1], [3]])
    np.testing.assert_allclose(gauss.astype(float), np.sqrt(np.pi / np.array([2, 4])) * [[1], [3]], rtol=1e-12)
    np.testing.assert_allclose(zeta[1].astype(float), [np.pi**2 / 6, np.pi**4 / 90], rtol=1e-12)


def test_a_divergent_integral_is_an_error_unless_its_branch_is_not_taken():
    tail = sp.Integral(x**-a, (x, 1, sp.oo))
    with pytest.raises(SymgeoError, match="diverges"):
        lambdify(a, tail)([2, 1])
    np.testing.assert_allclose(lambdify(a, sp.Piecewise((tail, a > 1), (0, True)))([3, 1]), [0.5, 0])
    assert np.isnan(lambdify(a, tail)(np.nan))


def test_any_precision():
    f = lambdify(x, sp.polygamma(1, x) - 1 / x + sp.Rational(1, 3), digits=60)
    with mpmath.workdps(100):
        truth = mpmath.psi(1, mpmath.mpf(1) / 10) - 10 + mpmath.mpf(1) / 3
        for tenth in ("0.1", Fraction(1, 10), sp.Rational(1, 10), mpmath.mpf(1) / 10):
            assert abs(f(tenth) / truth - 1) < 1e-59
        assert abs(lambdify(x, "sqrt(x)", backend="mpmath")(2) ** 2 - 2) < 1e-99
    assert mpmath.mp.dps == 15


def test_mpmath_outlasts_cancellation():
    assert lambdify(x, sp.sin(x) - x, backend="mpmath")("1e-40") == pytest.approx(-1e-120 / 6, rel=1e-14, abs=0)
    assert lambdify(x, sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1, backend="mpmath")(3) == 0


@pytest.mark.parametrize("backend", [*FLOAT_BACKENDS, "mpmath"])
def test_pickle_and_source(backend):
    f = lambdify("x, mu", "1/(1 + (x - mu)^2)", backend=backend)
    f([1, 2], 0)
    copy = pickle.loads(pickle.dumps(f))
    assert copy([1, 2], 1).tolist() == [1, 0.5]
    assert copy.source == f.source
    assert "argument 1: mu" in f.source
    compile(f.source, "source", "exec")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lambdify("x", "x + mu"), "depends on mu"),
        (lambda: lambdify("x", "x", backend="fortran"), "backend"),
        (lambda: lambdify("x", "x", backend="numpy", digits=30), "mpmath"),
        (lambda: lambdify("x", "x", digits=0), "digits"),
        (lambda: lambdify("x", None), "NoneType"),
        (lambda: lambdify("x x", "x"), "twice"),
        (lambda: lambdify(x, sp.mathieus(1, 2, x)), "no numerical routine for mathieus"),
        (lambda: lambdify("x", "x")(1, 2), "takes"),
        (lambda: lambdify("x", "x")(y=2), "takes"),
        (lambda: lambdify("x", "x")("1"), "not a real number"),
        (lambda: lambdify("x", "x")(1j), "not a real number"),
        (lambda: lambdify("x", "x")([1, None]), "not a real number"),
        (lambda: lambdify("x", "x")([1, [2, 3]]), "not a real number"),
        (lambda: lambdify("x", "x", digits=20)(x), "symbols"),
        (lambda: lambdify("x a", "x")([1, 2], [1, 2, 3]), "broadcast"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(SymgeoError, match=message):
        call()


def _large_call(_=None):
    points = np.linspace(-3, 3, 10**6)
    return float(
        np.abs(lambdify(x, sp.exp(x) / (2 + x**2), backend="numba")(points) * (2 + points**2) - np.exp(points)).max()
    )


def test_threads_may_call_at_once():
    with ThreadPoolExecutor(3) as pool:
        assert max(pool.map(_large_call, range(3))) < 1e-13


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_may_call():
    _large_call()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_large_call).get(120) < 1e-13


def test_no_compiler_is_needed():
    script = """
import sys
sys.modules["numba"] = sys.modules["llvmlite"] = None
import numpy as np, symgeo.compiling.jit
for _ in ("without llvmlite", "with it"):
    f = symgeo.lambdify("x", "sin(x)/x", backend="numba")
    print(f(np.zeros(10**5)).sum(), f(0.0))
    sys.modules.pop("llvmlite")
    symgeo.compiling.jit.available.cache_clear()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["100000.0", "1.0"] * 2


@pytest.mark.parametrize("backend", [*FLOAT_BACKENDS, "mpmath"])
def test_algebraic_numbers_and_functions_that_evaluate_themselves(backend):
    class hypotenuse(sp.Function):
        _numeric_value = staticmethod(lambda context, u, v: context.sqrt(u * u + v * v))

    values = lambdify(x, [hypotenuse(x, 4), x * sp.CRootOf(a**5 + a - 1, 0)], backend=backend)([3, 0])
    np.testing.assert_allclose(np.array(values, dtype=float), [[5, 4], [3 * 0.7548776662466927, 0]], rtol=1e-14)


def test_memory_is_reused_only_when_no_view_of_a_result_is_left():
    f, points = lambdify("x, a", "[a*x, a + x]"), np.ones(300_000)
    kept = f(points, 2)[1][::1000]
    places = {f(points, a)[0].ctypes.data for a in range(5, 9)}
    assert len(places) == 1
    assert (kept == 3).all()


def test_a_derivative_in_an_order_at_which_the_function_is_elementary():
    slope = sp.Subs(sp.Derivative(sp.lowergamma(a, x), a), a, sp.Rational(3, 2))
    assert lambdify(x, slope)(2.0) == pytest.approx(float(mpmath.diff(lambda z: mpmath.gammainc(z, 0, 2), 1.5)))
