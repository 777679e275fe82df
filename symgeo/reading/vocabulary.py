"""The constants and functions that typed text may use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import sympy as sp

from symgeo.reading import sizes

CONSTANTS = {
    **dict.fromkeys(("pi", "π", "Pi"), sp.pi),
    **dict.fromkeys(("e", "E"), sp.E),
    **dict.fromkeys(("oo", "inf", "Inf", "infinity", "∞"), sp.oo),
    **dict.fromkeys(("EulerGamma", "euler_gamma"), sp.EulerGamma),
    "Catalan": sp.Catalan,
    "GoldenRatio": sp.GoldenRatio,
    "True": sp.true,
    "False": sp.false,
}


class Function(NamedTuple):
    """``takes`` has a letter for each argument: value, condition or tuple. A final * repeats the last letter."""

    build: Callable[..., Any]
    takes: tuple[str, ...]

    def kinds_for(self, count: int) -> str | None:
        for kinds in self.takes:
            fixed = kinds.rstrip("*")
            if count == len(fixed) or (kinds != fixed and count > len(fixed)):
                return fixed.ljust(count, fixed[-1])
        return None


def _bounded(function: Callable[..., Any], limit: int, *, order: int | None = None) -> Callable[..., Any]:
    """Guard a function that SymPy works out in full at constant arguments, or for a constant ``order`` argument."""

    def build(*arguments: sp.Expr) -> Any:
        all_constant = all(argument.is_number for argument in arguments)
        for index, argument in enumerate(arguments):
            if all_constant or index == order:
                bound = sizes.MAX_ORDER if index == order else limit
                sizes.check_magnitude(argument, bound, f"an argument of {function.__name__}")
        return function(*arguments)

    return build


def _normal_cdf(z: sp.Expr) -> sp.Expr:
    return sp.erfc(-z / sp.sqrt(2)) / 2


def _table() -> dict[str, Function]:
    table: dict[str, Function] = {}

    def add(names: str, build: Callable[..., Any], *takes: str) -> None:
        table.update(dict.fromkeys(names.split(), Function(build, takes or ("v",))))

    for name in ("sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "coth", "sech", "csch"):
        add(name, _bounded(getattr(sp, name), 10**18))
        add(f"a{name} arc{name}", getattr(sp, f"a{name}"))
    for name in ("erf", "erfc", "erfi", "Ei", "LambertW", "floor", "sign"):
        add(name, _bounded(getattr(sp, name), 10**18))
    add("ceiling ceil", _bounded(sp.ceiling, 10**18))
    add("atan2 arctan2", sp.atan2, "vv")
    add("exp Exp", sizes.exponential)
    add("expm1", lambda z: sizes.exponential(z) - 1)
    add("log Log", sp.log, "v", "vv")
    add("ln", sp.log)
    add("log1p", lambda z: sp.log(1 + z))
    add("log2", lambda z: sp.log(z, 2))
    add("log10", lambda z: sp.log(z, 10))
    add("sqrt Sqrt", sp.sqrt)
    add("cbrt", sp.cbrt)
    add("pow power", sizes.power, "vv")
    add("square", lambda z: sizes.power(z, sp.Integer(2)))
    add("Rational", lambda p, q: p / q, "vv")
    add("abs Abs fabs", sp.Abs)
    add("min Min minimum", sp.Min, "vv*")
    add("max Max maximum", sp.Max, "vv*")
    add("Heaviside heaviside", sp.Heaviside, "v", "vv")
    add("sigmoid expit", lambda z: 1 / (1 + sizes.exponential(-z)))
    add("softplus", lambda z: sp.log(1 + sizes.exponential(z)))
    add("logit", lambda p: sp.log(p / (1 - p)))
    add("Phi Φ ndtr", _normal_cdf)

    limit = sizes.MAX_FACTORIAL
    add("gamma Gamma Γ", _bounded(sp.gamma, limit))
    add("loggamma gammaln lgamma", _bounded(sp.loggamma, limit))
    add("factorial", _bounded(sp.factorial, limit))
    add("digamma psi ψ", _bounded(sp.digamma, limit))
    add("trigamma", _bounded(sp.trigamma, limit))
    add("polygamma", _bounded(sp.polygamma, limit, order=0), "vv")
    add("beta Beta B", _bounded(sp.beta, limit), "vv")
    add("binomial binom comb choose C", _bounded(sp.binomial, limit), "vv")
    add("rf RisingFactorial poch", _bounded(sp.rf, limit, order=1), "vv")
    add("zeta ζ", _bounded(sp.zeta, limit, order=1), "v", "vv")
    add("harmonic", _bounded(sp.harmonic, limit, order=0), "v", "vv")
    for name in ("uppergamma", "lowergamma", "expint", "polylog"):
        add(name, _bounded(getattr(sp, name), limit, order=0), "vv")
    add("besseli iv", _bounded(sp.besseli, 10**6), "vv")
    add("besselk kv", _bounded(sp.besselk, 10**6), "vv")
    add("besselj jv", _bounded(sp.besselj, 10**6), "vv")
    for order in (0, 1):
        add(f"I{order} i{order} I_{order}", lambda z, order=order: table["iv"].build(sp.Integer(order), z))
        add(f"K{order} K_{order}", lambda z, order=order: table["kv"].build(sp.Integer(order), z))

    for name in ("Eq", "Ne", "Lt", "Le", "Gt", "Ge"):
        add(name, getattr(sp, name), "vv")
    add("And", sp.And, "c*")
    add("Or", sp.Or, "c*")
    add("Not", sp.Not, "c")
    add("Piecewise", sp.Piecewise, "t*")
    add("where", lambda test, yes, no: sp.Piecewise((yes, test), (no, True)), "cvv")
    add("Integral", sp.Integral, "vt*")
    add("Sum", sp.Sum, "vt*")
    add("Matrix array", lambda rows: rows, "t")
    return table


FUNCTIONS = _table()

# Without brackets these are always a slip. Other function names, such as gamma and beta, also serve as symbols.
NEVER_SYMBOLS = frozenset({"exp", "log", "ln", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "erf", "erfc"})
