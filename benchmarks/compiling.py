"""symgeo.lambdify against SymPy, JAX and SymEngine: a log-density and five derivatives at a million points.

Each tool runs in a new process. Its imports are not timed, except those that it makes while building. The ratios are
the other tool's time over symgeo's.
"""

import importlib.util
import json
import subprocess
import sys
import timeit

import numpy as np
import sympy as sp
from harness import arguments, best_seconds, print_table, seconds

x, a, s = sp.symbols("x a s", real=True)
z = (x - a) / s
LOG_DENSITIES = {
    "normal": -(z**2) / 2 - sp.log(s) - sp.log(2 * sp.pi) / 2,
    "Cauchy": -sp.log(1 + z**2) - sp.log(sp.pi * s),
    "logistic": -z - 2 * sp.log(1 + sp.exp(-z)) - sp.log(s),
    "Gumbel": -z - sp.exp(-z) - sp.log(s),
    "Weibull": sp.log(a / s) + (a - 1) * sp.log(x / s) - (x / s) ** a,
    "log-logistic": sp.log(a / s) + (a - 1) * sp.log(x / s) - 2 * sp.log(1 + (x / s) ** a),
}
PARAMETERS = 1.25, 1.5


def prepare_symgeo():
    from symgeo import lambdify

    return lambda expressions: lambdify([x, a, s], expressions)


def prepare_sympy():
    sp.lambdify(x, x)  # loads its printers
    return lambda expressions: sp.lambdify([x, a, s], expressions, cse=True)


def prepare_jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    sp.lambdify(x, x, "jax")

    def build(expressions):
        function = jax.jit(sp.lambdify([x, a, s], expressions, "jax", cse=True))
        return lambda *args: jax.block_until_ready(function(*args))

    return build


def prepare_symengine():
    import symengine

    def build(expressions):
        function, tables = symengine.Lambdify([x, a, s], expressions, backend="llvm", cse=True), []

        def call(*args):
            if not tables:  # it takes one row for each point
                tables.append(np.column_stack(np.broadcast_arrays(*args)))
            return function(tables[0]).T

        return call

    return build


TOOLS = {"symgeo": prepare_symgeo, "sympy": prepare_sympy, "jax": prepare_jax, "symengine": prepare_symengine}


def measure(tool, family, count):
    log_density, build = LOG_DENSITIES[family], TOOLS[tool]()
    expressions = [log_density, *(log_density.diff(*by) for by in ([a], [s], [a, a], [a, s], [s, s]))]
    args, built = (np.random.default_rng(0).gamma(2, 1, count), *PARAMETERS), []
    first = seconds(lambda: built.append(build(expressions)) or built[0](*args))
    (function,) = built
    ten = first + sum(seconds(lambda: function(*args)) for _ in range(9))
    times = {"first": first, "ten": ten, "warm": best_seconds(lambda: function(*args), 10)}
    if tool in ("symgeo", "sympy"):
        times["scalar"] = min(timeit.repeat(lambda: function(0.7, 1.25, 1.5), number=2000, repeat=5)) / 2000
    return times | {"sums": [float(np.sum(np.broadcast_to(line, count))) for line in function(*args)]}


def in_new_process(tool, family, count):
    if importlib.util.find_spec(tool) is None:
        return dict.fromkeys(("first", "warm"), np.nan)
    command = [sys.executable, __file__, "--measure", tool, family, str(count)]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


RATIOS = {
    "First call, JAX (goal: 3)": ("jax", "first"),
    "First call, SymEngine (0.5)": ("symengine", "first"),
    "Ten calls, SymPy (2.5)": ("sympy", "ten"),
    "Warm, SymPy (5)": ("sympy", "warm"),
    "Warm, JAX (2)": ("jax", "warm"),
    "Warm, SymEngine (2)": ("symengine", "warm"),
    "Scalar, SymPy (0.5)": ("sympy", "scalar"),
}


def rows(families, tools, count):
    for family in families:
        times = {tool: in_new_process(tool, family, count) for tool in tools}
        ours = times["symgeo"]
        np.testing.assert_allclose(ours["sums"], times["sympy"]["sums"], rtol=1e-9)
        ratios = [times[tool][kind] / ours[kind] if tool in times else np.nan for tool, kind in RATIOS.values()]
        yield family, ours["first"] * 1e3, ours["warm"] * 1e3, ours["scalar"] * 1e6, *ratios


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--measure", nargs=3, metavar=("TOOL", "FAMILY", "COUNT"), help="one tool, in this process")
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(*options.measure[:2], int(options.measure[2]))))
    else:
        work = (["Cauchy"], ["symgeo", "sympy"], 10**4) if options.quick else (LOG_DENSITIES, TOOLS, 10**6)
        print_table(["Family", "First call (ms)", "Warm (ms)", "Scalar (µs)", *RATIOS], rows(*work))
