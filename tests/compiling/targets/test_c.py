import ctypes
import shutil
import subprocess

import numpy as np
import pytest
import sympy as sp

import symgeo
from symgeo.cli.main import main
from tests.compiling.targets.cases import CASES

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture
def build(tmp_path):
    def compiled(source, name="f"):
        (tmp_path / "f.c").write_text(source, "ascii")
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O2", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, "f.c", "-lm", "-o", "f.so"], cwd=tmp_path, check=True)
        function = getattr(ctypes.CDLL(str(tmp_path / "f.so")), name)
        function.restype = ctypes.c_double
        return lambda *args: function(*[a if isinstance(a, ctypes.Array) else ctypes.c_double(a) for a in args])

    return compiled


@pytest.mark.parametrize("formula", CASES)
def test_exported_code_is_right_in_the_tails(build, formula):
    f, exact = build(symgeo.export("x, a", formula)), symgeo.lambdify("x, a", formula, digits=20)
    for point in CASES[formula]:
        assert f(*point) == pytest.approx(float(exact(*point)), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "formula",
    [
        "polygamma(0, x)",
        "polygamma(3, x)",
        "iv(8, x)",
        "binomial(x, 3 + 0*x)",
        "lowergamma(7/3, x^2)",
        "uppergamma(x^2, 9)",
    ],
)
def test_the_included_routines(build, formula):
    f, exact = build(symgeo.export("x", formula)), symgeo.lambdify("x", formula, digits=20)
    for x in (-7.3, 1e-3, 0.9, 3.1, 11.5):
        assert f(x) == pytest.approx(float(exact(x)), rel=1e-11, abs=0)


@pytest.mark.parametrize("mass", ["Phi(m/s)", "Phi((7 - m)/s) - Phi(-m/s)"])
def test_the_score_of_a_normal_law_truncated_far_from_its_mean(build, mass):
    score = f"(x - m)/s^2 - exp(-m^2/(2*s^2))/(s*sqrt(2*pi)*({mass}))"
    f, exact = build(symgeo.export("x, m, s", score)), symgeo.lambdify("x, m, s", score)
    assert f(5e-6, -88000, 1.1) == pytest.approx(exact(5e-6, -88000, 1.1), rel=1e-4)


def test_a_matrix_is_stored_by_rows(build, capsys):
    assert main(["export", "[[1/s^2, 0], [s, 2]]", "--args", "unused,s", "--name", "metric"]) == 0
    out = (ctypes.c_double * 4)()
    build(capsys.readouterr().out, "metric")(0, 2, out)
    assert list(out) == [0.25, 0, 2, 2]


def test_names_stay_text(build):
    names = ["*/ #error /*", "double", "exp", "θ", "a\\", "??/", "t0", "a b", "a_b", "\n#error"]
    symbols = [sp.Symbol(name) for name in names]
    f = build(symgeo.export(symbols, sum(k * sp.exp(symbol) for k, symbol in enumerate(symbols, 1))))
    assert f(*np.zeros(10)) == 55


@pytest.mark.parametrize("name", ["exp", "int", "f(void); int g", "", "symgeo_sign", None])
def test_a_bad_name_is_refused(name):
    with pytest.raises(symgeo.SymgeoError, match="name of a C function"):
        symgeo.export("x", "x", name=name)


def test_what_libm_lacks_is_refused():
    with pytest.raises(symgeo.SymgeoError, match="no C routine for zeta"):
        symgeo.export("x", "zeta(x)")
