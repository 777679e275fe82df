import pickle

import numpy as np
import pytest
import sympy as sp

import symgeo
from tests.compiling.targets.cases import CASES, reference

SOFTPLUS = "log(1 + exp(a*x))"


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    with jax.enable_x64():
        yield jax


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["jax", "torch"])
def backend(request):
    request.getfixturevalue(request.param)
    return request.param


@pytest.mark.parametrize("formula", CASES)
def test_jax_values_and_gradients_under_jit_and_vmap(jax, formula):
    f = symgeo.lambdify("x, a", formula, backend="jax")
    value, slopes = jax.jit(jax.vmap(jax.value_and_grad(f, (0, 1))))(*np.array(CASES[formula], float).T)
    np.testing.assert_allclose(np.c_[value, *slopes], reference(formula, CASES[formula]), rtol=1e-8, atol=1e-300)


@pytest.mark.parametrize("formula", CASES)
def test_torch_values_and_gradients(torch, formula):
    x, a = (torch.tensor(column, requires_grad=True) for column in np.array(CASES[formula], float).T)
    value = symgeo.lambdify("x, a", formula, backend="torch")(x, a)
    value.sum().backward()
    found = np.c_[value.detach().numpy(), x.grad.numpy(), a.grad.numpy()]
    np.testing.assert_allclose(found, reference(formula, CASES[formula]), rtol=1e-8, atol=1e-300)


def test_remainders_and_steps_have_slopes(torch):
    x, point = sp.Symbol("x"), torch.tensor([0.5, 7.5], requires_grad=True)
    symgeo.lambdify(x, sp.Mod(x, 3) ** 2 + sp.floor(sp.sqrt(sp.floor(x))), backend="torch")(point).sum().backward()
    assert point.grad.tolist() == [1, 3]


def test_jax_second_derivatives_and_named_results(jax):
    f = symgeo.lambdify("x, a", SOFTPLUS, backend="jax")
    assert jax.hessian(f)(40.0, 1) == pytest.approx(np.exp(-40), rel=1e-12, abs=0)
    curvatures = symgeo.lambdify("t", symgeo.curvatures("t*exp(-t*x)"), backend="jax")
    assert jax.jit(curvatures)(2.0).kappa1_sq == 0.25


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_torch_transforms_and_broadcast_gradients(torch):
    f = symgeo.lambdify("x, a", SOFTPLUS, backend="torch")
    x, a = torch.tensor([40.0, 0.0], dtype=float), torch.tensor(1.0, dtype=float, requires_grad=True)
    bends = torch.func.vmap(torch.func.hessian(f), (0, None))(x, 1.0)
    assert bends.tolist() == pytest.approx([np.exp(-40), 0.25], rel=1e-12, abs=0)
    f(x, a).sum().backward()
    assert a.grad.item() == pytest.approx(40)
    assert f(x.float(), 1).dtype == torch.float32


def test_shapes_names_and_pickling(backend):
    f = pickle.loads(pickle.dumps(symgeo.lambdify("s", "[[1/s^2, 0], [s, 2]]", backend=backend)))
    assert f(s=[1, 2]).tolist() == [[[1, 0], [1, 2]], [[0.25, 0], [2, 2]]]
    assert symgeo.lambdify("x", "Sum(x^k, (k, 0, 3))", backend=backend)(2) == 15
    for bad in ("text", 1j):
        with pytest.raises(symgeo.SymgeoError, match="real arrays"):
            f(bad)


@pytest.mark.parametrize("formula", ["besselj(1, x)", "besseli(x, 2)", "I0(x)*iv(1/2, x)", "Integral(t^x, (t, 1, 2))"])
def test_what_the_library_lacks_is_refused_at_once(backend, formula):
    with pytest.raises(symgeo.SymgeoError, match="default backend"):
        symgeo.lambdify("x", formula, backend=backend)


def test_a_derivative_with_no_routine_is_refused(jax):
    f = symgeo.lambdify("x, a", "uppergamma(a, x)", backend="jax")
    assert jax.grad(f)(1.0, 2.0) == pytest.approx(-np.exp(-1))
    with pytest.raises(symgeo.SymgeoError, match="argument 2"):
        jax.grad(f, 1)(1.0, 2.0)


def gradient_in_singles(backend, formula, point):
    library, f = pytest.importorskip(backend), symgeo.lambdify("x, a", formula, backend=backend)
    if backend == "jax":
        value, slope = library.jit(library.vmap(library.value_and_grad(f)))(*np.float32(point)[:, None])
    else:
        slope, value = library.func.vmap(library.func.grad_and_value(f))(*library.tensor(point)[:, None])
    assert np.asarray(value).dtype == np.asarray(slope).dtype == np.float32
    return value.item(), slope.item()


@pytest.mark.parametrize("library", ["jax", "torch"])
@pytest.mark.parametrize(
    ("formula", "point", "expected"),
    [
        ("-(x - a)^2/2 - log(Phi(x))", [-300.0, 0.5], (-143.50226784, 0.49666674)),
        ("loggamma(x + a) - loggamma(x)", [2.0**17, 0.5], (5.89175008, 3.81470454e-6)),
        ("log(a*exp(-x^2/2) + (1 - a)*exp(-x^2/8))", [100.0, 1.0], (-5000, -100)),
        ("log(uppergamma(a, x))", [2.0, 3.0], (np.log(10) - 2, -0.4)),
    ],
)
def test_single_precision_in_the_tails(library, formula, point, expected):
    assert gradient_in_singles(library, formula, point) == pytest.approx(expected, rel=1e-5)
