"""The functions that symgeo knows. To add one, add an entry: `Function` explains the columns."""

import operator
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import Any

import sympy as sp
from sympy.codegen import cfunctions

from symgeo.functions import expansions, precise, symbolic
from symgeo.functions.entry import Function as F
from symgeo.functions.entry import everywhere

_NUMPY, _SCIPY = "numpy", "scipy.special"
_FLOATS, _TAILS, _SCALARS, _VECTORS = (f"symgeo.functions.{name}" for name in ("floats", "tails", "scalars", "vectors"))
_ANY_SIZE, _FACTORIAL_SIZE, _BESSEL_SIZE = 10**18, 1_000, 10**6
_FAIR, _ROUGH = 2**8, 2**13  # in ulps. The second is for the exponential of a logarithm of up to 700.
_JAX_SPECIAL = "jax.scipy.special"
_ARRAYS: dict[str, Any] = {"jax": "jax.numpy", "torch": "torch"}
_ENTIRE: dict[str, Any] = {"limit": _ANY_SIZE, "analytic": everywhere}
_WITHIN_ONE = (-sp.S.One, sp.S.One)
_TWO, _ONE_OR_TWO = ("vv",), ("v", "vv")

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
STEPWISE = ("sign", "floor", "ceil", "power_sign", "gamma_sign", "besseli_sign")


def _own_ball(name: str) -> Callable[..., Any]:
    return lambda *args: getattr(import_module("symgeo.functions.balls"), name)(*args)


def _last(*args: sp.Expr) -> sp.Expr:
    return args[-1]


def _bessel_domain(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    return sp.S.One if order.is_Integer else z


def _negative(*args: Any) -> Any:
    return args[-1] < 0


def _is_fractional(z: Any) -> Any:
    return not z.contains_integer() if hasattr(z, "contains_integer") else abs(z - z.round()) > 1e-9 * (1 + abs(z))


def _branch_cut(order: Any, z: Any) -> Any:
    """For a function that holds ``z**order``."""
    return (z < 0) & _is_fractional(order)


def _beyond_unit_interval(a: Any, b: Any, z: Any) -> Any:
    return _branch_cut(a, z) | _branch_cut(b, 1 - z)


def _beyond_one(z: Any) -> Any:
    return abs(z) > 1


def _gamma_slope(y: Any, z: Any) -> Any:
    """For the logarithm. It is infinite where ``z < 0``, among the poles."""
    return 4 * (abs(y) + 2) / (z + abs(z))


def _polygamma_slope(y: Any, order: Any, z: Any) -> Any:
    return 2 * (order + 1) * (abs(y) + (order < 1).where(4, 0)) / (z + abs(z))


def _libm(name: str, typed: str | None = None, **columns: Any) -> F:
    """A function that SymPy, Arb, mpmath, C and the array libraries have, under one name unless ``columns`` differ."""
    usual: dict[str, Any] = {"ball": operator.methodcaller(name), "floats": _NUMPY, "scalar": "math", "c": name}
    usual |= _ARRAYS
    return F(name, getattr(sp, name, None), name if typed is None else typed, **usual | columns)


def _spelled(sympy: Any, spelling: Callable[..., sp.Basic], typed: str = "", **columns: Any) -> F:
    return F(sympy.__name__, sympy, typed, spelling=spelling, **columns)


def _reciprocal(sympy: Any, spelling: Callable[..., sp.Expr], analytic: Callable[..., sp.Expr]) -> F:
    name = sympy.__name__
    return _spelled(sympy, spelling, name, limit=_ANY_SIZE, analytic=analytic, ball=operator.methodcaller(name))


def _operator(name: str, sympy: Any = None) -> F:
    typed = name.title() if sympy else ""
    return F(name, sympy, typed, takes=_TWO, floats="operator", scalar="operator", jax="operator", torch="operator")


# fmt: off
_ARITHMETIC = [
    *map(_operator, ("add", "sub", "mul", "neg")),
    *(_operator(name, getattr(sp, name.title())) for name in COMPARISONS),
    F("div", precise=precise.div, floats="numpy:divide", scalar="operator:truediv",
      jax="jax.numpy:divide", torch="torch"),
    F("logical_and", sp.And, "And", takes=("c*",), floats=_NUMPY, scalar=_SCALARS, **_ARRAYS),
    F("logical_or", sp.Or, "Or", takes=("c*",), floats=_NUMPY, scalar=_SCALARS, **_ARRAYS),
    F("logical_not", sp.Not, "Not", takes=("c",), floats=_NUMPY, scalar="operator:not_", **_ARRAYS),
    F("where", floats=_NUMPY, scalar=_SCALARS, **_ARRAYS),
    F("abs", sp.Abs, "abs Abs fabs", analytic=lambda z: z**2, ball=abs, floats=_NUMPY, scalar="builtins", c="fabs",
      **_ARRAYS),
    F("sign", sp.sign, "sign", limit=_ANY_SIZE, analytic=lambda z: z**2, ball=lambda z: z.sgn(), bounds=_WITHIN_ONE,
      floats=_NUMPY, scalar=_SCALARS, vector=_VECTORS),
    F("maximum", sp.Max, "max Max maximum", takes=("vv*",), ball=lambda *args: reduce(lambda a, b: a.max(b), args),
      precise=lambda _, a, b: max(a, b), floats=_NUMPY, scalar=_SCALARS, vector=_VECTORS, **_ARRAYS),
    F("minimum", sp.Min, "min Min minimum", takes=("vv*",), ball=lambda *args: reduce(lambda a, b: a.min(b), args),
      precise=lambda _, a, b: min(a, b), floats=_NUMPY, scalar=_SCALARS, vector=_VECTORS, **_ARRAYS),
    _libm("floor", limit=_ANY_SIZE, scalar=_SCALARS),
    F("ceil", sp.ceiling, "ceiling ceil", limit=_ANY_SIZE, ball=lambda z: z.ceil(),
      floats=_NUMPY, scalar=_SCALARS, c="ceil", **_ARRAYS),
    F("mod", sp.Mod, spelling=symbolic.remainder, ball=lambda a, b: a - b * (a / b).floor(), precise="fmod",
      floats=_NUMPY, scalar="operator", jax="operator", torch="operator"),
    _spelled(sp.frac, lambda z: z - sp.floor(z), bounds=(sp.S.Zero, sp.S.One)),
    _spelled(sp.Heaviside, symbolic.heaviside, "Heaviside heaviside", takes=_ONE_OR_TWO),
    _spelled(sp.KroneckerDelta, lambda i, j: sp.Piecewise((1, sp.Eq(i, j)), (0, True))),
    _spelled(sp.DiracDelta, lambda z, *_: sp.Piecewise((0, sp.Ne(z, 0)))),
    _spelled(sp.ITE, lambda test, yes, no: (test & yes) | (~test & no)),
    *(_spelled(sympy, lambda z: z) for sympy in (sp.re, sp.conjugate, sp.UnevaluatedExpr)),
    _spelled(sp.im, symbolic.imaginary_part),
    _spelled(sp.arg, lambda z: sp.Piecewise((0, z >= 0), (sp.pi, z < 0))),
]

_ELEMENTARY = [
    F("sqrt", outside=_negative, ball=lambda z: z.sqrt(), floats=_NUMPY, scalar="math", c="sqrt",
      slope=lambda y, z: 0.5 / y, **_ARRAYS),
    F("power", ball=operator.pow, precise=precise.power, floats=_NUMPY, scalar="math:pow", c="pow",
      vector=_VECTORS, ulps=64, jax="jax.numpy", torch="torch:pow"),
    _libm("exp", "", analytic=everywhere, bounds=(sp.S.Zero, sp.oo), direction=1, precise=precise.exp, vector=_VECTORS,
          slope=lambda y, z: y),
    F("expm1", cfunctions.expm1, analytic=everywhere, ball=lambda z: z.expm1(), precise=precise.expm1,
      floats=_NUMPY, scalar="math", c="expm1", vector=_VECTORS, slope=lambda y, z: y + 1, **_ARRAYS),
    _libm("log", "log Log", takes=_ONE_OR_TWO, analytic=_last, outside=_negative, precise="ln", vector=_VECTORS,
      slope=lambda y, z: 1 / z),
    _libm("log1p", "", outside=lambda z: z < -1, vector=_VECTORS, slope=lambda y, z: 1 / (1 + z)),
    F("log_of_one_plus", cfunctions.log1p, spelling=lambda z: sp.log(1 + z)),
    _libm("sin", **_ENTIRE, bounds=_WITHIN_ONE, slope=lambda y, z: 1, expansion=expansions.wave),
    _libm("cos", **_ENTIRE, bounds=_WITHIN_ONE, slope=lambda y, z: 1, expansion=expansions.wave),
    _libm("tan", limit=_ANY_SIZE, analytic=lambda z: sp.cos(z) ** 2, slope=lambda y, z: 1 + y * y),
    _libm("sinh", **_ENTIRE, direction=1, precise=precise.sinh, slope=lambda y, z: abs(y) + 1,
      expansion=expansions.sinh),
    _libm("cosh", **_ENTIRE, precise=precise.cosh, slope=lambda y, z: y, expansion=expansions.cosh),
    _libm("tanh", **_ENTIRE, bounds=_WITHIN_ONE, direction=1, precise=precise.tanh, vector=_VECTORS, ulps=8,
      slope=lambda y, z: 1 - y * y, expansion=expansions.tanh),
    _libm("asin", "asin arcsin", analytic=lambda z: 1 - z**2, outside=_beyond_one, expansion=expansions.asin),
    _libm("acos", "acos arccos", analytic=lambda z: 1 - z**2, outside=_beyond_one, expansion=expansions.acos),
    _libm("atan", "atan arctan", analytic=everywhere, bounds=(-sp.pi / 2, sp.pi / 2), direction=1,
      slope=lambda y, z: 1 / (1 + z * z), expansion=expansions.atan),
    _libm("atan2", "atan2 arctan2", takes=_TWO, ball=lambda y, x: type(y).atan2(y, x)),
    _libm("asinh", "asinh arcsinh", analytic=everywhere, direction=1, slope=lambda y, z: 2 / (1 + abs(z)),
      expansion=expansions.asinh),
    _libm("acosh", "acosh arccosh", analytic=lambda z: z - 1, outside=lambda z: z < 1, expansion=expansions.acosh),
    _libm("atanh", "atanh arctanh", analytic=lambda z: 1 - z**2, outside=_beyond_one, expansion=expansions.atanh),
    _reciprocal(sp.cot, lambda z: sp.cos(z) / sp.sin(z), lambda z: sp.sin(z) ** 2),
    _reciprocal(sp.sec, lambda z: 1 / sp.cos(z), lambda z: sp.cos(z) ** 2),
    _reciprocal(sp.csc, lambda z: 1 / sp.sin(z), lambda z: sp.sin(z) ** 2),
    _reciprocal(sp.coth, lambda z: 1 / sp.tanh(z), lambda z: z**2),
    _reciprocal(sp.sech, lambda z: 1 / sp.cosh(z), everywhere),
    _reciprocal(sp.csch, lambda z: 1 / sp.sinh(z), lambda z: z**2),
    _spelled(sp.acot, lambda z: sp.Piecewise((sp.pi / 2, sp.Eq(z, 0)), (sp.atan(1 / z, evaluate=False), True)),
             "acot arccot"),
    _spelled(sp.asec, lambda z: sp.acos(1 / z), "asec arcsec"),
    _spelled(sp.acsc, lambda z: sp.asin(1 / z), "acsc arccsc"),
    _spelled(sp.acoth, lambda z: sp.atanh(1 / z), "acoth arccoth"),
    _spelled(sp.asech, lambda z: sp.acosh(1 / z), "asech arcsech"),
    _spelled(sp.acsch, lambda z: sp.asinh(1 / z), "acsch arccsch"),
    _spelled(sp.sinc, lambda z: sp.Piecewise((1, sp.Eq(z, 0)), (sp.sin(z) / z, True))),
    F("lambertw", sp.LambertW, "LambertW", limit=_ANY_SIZE, outside=lambda z, *_: z < -0.367879441172,
      analytic=lambda z, *branch: sp.S.Zero if branch else z + sp.exp(-1),
      ball=lambda z, branch=None: z.lambertw(0 if branch is None else int(float(branch))),
      precise=lambda mp, z, branch=0: mp.lambertw(z, int(branch)), expansion=expansions.lambertw),
]

_GAMMA = [
    _libm("gamma", "gamma Gamma Γ", limit=_FACTORIAL_SIZE, analytic=_last, floats=_FLOATS, c="tgamma", ulps=64,
      jax=None, torch=None, expansion=expansions.gamma),
    F("loggamma", sp.loggamma, "loggamma gammaln lgamma", limit=_FACTORIAL_SIZE, analytic=_last, outside=_negative,
      ball=lambda z: z.lgamma(), precise=precise.loggamma, floats=_FLOATS, scalar=_SCALARS, vector=_VECTORS,
      slope=_gamma_slope, expansion=expansions.loggamma),
    F("polygamma", sp.polygamma, "polygamma", takes=_TWO, limit=_FACTORIAL_SIZE, order=0, analytic=_last,
      ball=_own_ball("polygamma"), precise=precise.polygamma, floats=_FLOATS, scalar=_SCALARS, vector=_VECTORS, ulps=16,
      slope=_polygamma_slope, expansion=expansions.polygamma),
    _spelled(sp.digamma, lambda z: sp.polygamma(0, z), "digamma psi ψ", limit=_FACTORIAL_SIZE),
    _spelled(sp.trigamma, lambda z: sp.polygamma(1, z), "trigamma", limit=_FACTORIAL_SIZE),
    _spelled(sp.factorial, lambda n: symbolic.gamma(n + 1), "factorial", limit=_FACTORIAL_SIZE,
             analytic=lambda n: n + 1, ball=lambda n: (n + 1).gamma()),
    _spelled(sp.beta, symbolic.beta, "beta Beta B", takes=_TWO, limit=_FACTORIAL_SIZE,
             ball=lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma()),
    F("binomial", sp.binomial, "binomial binom comb choose C", takes=_TWO, limit=_FACTORIAL_SIZE,
      ball=_own_ball("binomial"), floats=_FLOATS, ulps=_ROUGH),
    _spelled(sp.RisingFactorial, lambda a, k: symbolic.falling_factorial(a + k - 1, k), "rf RisingFactorial poch",
             takes=_TWO, limit=_FACTORIAL_SIZE, order=1),
    _spelled(sp.FallingFactorial, symbolic.falling_factorial),
    F("lowergamma", sp.lowergamma, "lowergamma", takes=_TWO, limit=_FACTORIAL_SIZE, order=0, analytic=_last,
      ball=_own_ball("lowergamma"), precise=lambda mp, a, z: mp.gammainc(a, 0, z), floats=_TAILS, ulps=_ROUGH,
      outside=_branch_cut, expansion=expansions.lowergamma),
    F("uppergamma", sp.uppergamma, "uppergamma", takes=_TWO, limit=_FACTORIAL_SIZE, order=0, analytic=_last,
      ball=_own_ball("uppergamma"), precise="gammainc", floats=_TAILS, ulps=_ROUGH,
      outside=lambda a, z: _branch_cut(a, z) | ((z < 0) & (a <= 0)), expansion=expansions.uppergamma),
    F("beta_lower", symbolic.beta_lower, ball=_own_ball("beta_lower"), precise=precise.beta_lower, floats=_TAILS,
      ulps=_ROUGH, outside=_beyond_unit_interval, expansion=expansions.beta_lower),
    F("beta_upper", symbolic.beta_upper, ball=_own_ball("beta_upper"), precise=precise.beta_upper, floats=_TAILS,
      ulps=_ROUGH, outside=_beyond_unit_interval, expansion=expansions.beta_upper),
    _spelled(sp.betainc, symbolic.incomplete_beta, "betainc", takes=("vvvv",)),
    _spelled(sp.betainc_regularized, lambda a, b, *ends: symbolic.incomplete_beta(a, b, *ends) / symbolic.beta(a, b),
             "betainc_regularized", takes=("vvvv",)),
    F("zeta", symbolic.zeta_derivative, precise=precise.zeta, floats=_FLOATS, ulps=_FAIR, ball=_own_ball("zeta"),
      outside=lambda _, s, a: _branch_cut(s, a)),
    F("hurwitz_zeta", sp.zeta, "zeta ζ", takes=_ONE_OR_TWO, limit=_FACTORIAL_SIZE, order=1,
      spelling=lambda s, a=sp.S.One: symbolic.zeta_derivative(0, s, a), ball=lambda s, *a: s.zeta(*a),
      expansion=expansions.zeta),
    _spelled(sp.harmonic, symbolic.harmonic, "harmonic", takes=_ONE_OR_TWO, limit=_FACTORIAL_SIZE, order=0),
]

_SPECIAL = [
    _libm("erf", **_ENTIRE, bounds=_WITHIN_ONE, direction=1, floats=_SCIPY,
      slope=lambda y, z: 2 * (1 - abs(y)) * (1 + abs(z)), jax=_JAX_SPECIAL, expansion=expansions.erf),
    _libm("erfc", **_ENTIRE, bounds=(sp.S.Zero, sp.S(2)), direction=-1, ball=_own_ball("erfc"), precise=precise.erfc,
      floats=_FLOATS, slope=lambda y, z: 2 * y * (2 - y) * (1 + abs(z)), jax=_JAX_SPECIAL, expansion=expansions.erfc),
    F("erfi", sp.erfi, "erfi", **_ENTIRE, direction=1, ball=lambda z: z.erfi(), floats=_SCIPY, ulps=_FAIR),
    F("erfinv", sp.erfinv, outside=_beyond_one, ball=lambda z: z.erfinv(), floats=_SCIPY, ulps=_FAIR,
      jax=_JAX_SPECIAL, torch="torch"),
    _spelled(sp.erfcinv, lambda z: sp.erfinv(1 - z, evaluate=False)),
    F("besseli", sp.besseli, "besseli iv", takes=_TWO, limit=_BESSEL_SIZE, analytic=_bessel_domain,
      ball=lambda order, z: z.bessel_i(order), precise=precise.besseli, floats=_TAILS, ulps=_ROUGH,
      outside=_branch_cut, expansion=expansions.besseli),
    F("besselk", sp.besselk, "besselk kv", takes=_TWO, limit=_BESSEL_SIZE, analytic=_last, outside=_negative,
      ball=lambda order, z: z.bessel_k(order), floats=_TAILS, ulps=_ROUGH, expansion=expansions.besselk),
    F("besselj", sp.besselj, "besselj jv", takes=_TWO, limit=_BESSEL_SIZE, analytic=_bessel_domain,
      ball=lambda order, z: z.bessel_j(order), floats=_FLOATS, ulps=_ROUGH, outside=_branch_cut,
      expansion=expansions.besselj),
    F("bessely", sp.bessely, outside=_negative, ball=lambda order, z: z.bessel_y(order), floats=_FLOATS, ulps=_ROUGH),
    F("ei", sp.Ei, "Ei", limit=_ANY_SIZE, analytic=lambda z: z**2,
      ball=lambda z: z.ei(), floats=f"{_SCIPY}:expi", ulps=_FAIR, expansion=expansions.ei),
    _spelled(sp.li, lambda z: sp.Ei(sp.log(z))),
    F("expint", sp.expint, "expint", takes=_TWO, limit=_FACTORIAL_SIZE, order=0, analytic=_last,
      ball=lambda n, z: z.expint(n), outside=lambda n, z: (n > 0) & (z < 0), expansion=expansions.expint),
    F("si", sp.Si, bounds=(-sp.Si(sp.pi), sp.Si(sp.pi)), ball=lambda z: z.si(), floats=_FLOATS, ulps=_FAIR,
      expansion=expansions.si),
    F("ci", sp.Ci, outside=_negative, ball=lambda z: z.ci()),
    F("shi", sp.Shi, ball=lambda z: z.shi()),
    F("chi", sp.Chi, outside=_negative, ball=lambda z: z.chi()),
    F("fresnels", sp.fresnels, bounds=(-sp.fresnels(sp.sqrt(2)), sp.fresnels(sp.sqrt(2))),
      ball=lambda z: z.fresnel_s()),
    F("fresnelc", sp.fresnelc, bounds=(-sp.fresnelc(1), sp.fresnelc(1)), ball=lambda z: z.fresnel_c()),
    F("airyai", sp.airyai, ball=lambda z: z.airy_ai()),
    F("airybi", sp.airybi, ball=lambda z: z.airy_bi()),
    F("polylog", sp.polylog, "polylog", takes=_TWO, limit=_FACTORIAL_SIZE, order=0, ball=lambda s, z: z.polylog(s),
      outside=lambda s, z: (s > 0) & (z > 1), expansion=expansions.polylog),
    F("lerchphi", sp.lerchphi),
    F("ellipk", sp.elliptic_k, outside=lambda m: m > 1, ball=_own_ball("ellipk"), floats=_SCIPY, ulps=_FAIR),
    F("ellipe", sp.elliptic_e, ball=_own_ball("ellipe")),
    F("ellipf", sp.elliptic_f),
    F("legendre", sp.legendre, ball=lambda n, z: z.legendre_p(n)),
    F("hermite", sp.hermite, ball=lambda n, z: z.hermite_h(n)),
    F("chebyshevt", sp.chebyshevt, ball=lambda n, z: z.chebyshev_t(n), precise="chebyt"),
    F("chebyshevu", sp.chebyshevu, ball=lambda n, z: z.chebyshev_u(n), precise="chebyu"),
    F("gegenbauer", sp.gegenbauer, ball=lambda n, a, z: z.gegenbauer_c(n, a)),
    F("jacobi", sp.jacobi, ball=lambda n, a, b, z: z.jacobi_p(n, a, b)),
    F("laguerre", sp.assoc_laguerre, ball=lambda n, a, z: z.laguerre_l(n, a)),
    F("plain_laguerre", sp.laguerre, spelling=lambda n, z: sp.assoc_laguerre(n, 0, z, evaluate=False)),
    F("appellf1", sp.appellf1),
    # These two take their lists in a row, each after its length.
    F("hyper", ball=_own_ball("hyper"), precise=precise.hyper),
    F("meijerg", precise=precise.meijerg),
]

_STABLE_FORMS = [
    F("power_sign", precise=precise.power_sign, floats=_FLOATS, scalar=_SCALARS, vector=_VECTORS),
    F("gamma_sign", precise=precise.gamma_sign, floats=_FLOATS, scalar=_SCALARS, vector=_VECTORS),
    F("log_gamma_size", precise=precise.log_gamma_size, floats=f"{_SCIPY}:gammaln", scalar="math:lgamma", c="lgamma",
      slope=_gamma_slope, jax=f"{_JAX_SPECIAL}:gammaln", torch="torch:lgamma"),
    F("exp_remainder", precise=precise.exp_remainder, floats=_FLOATS, scalar=_SCALARS, analytic=everywhere,
      vector=_VECTORS, ulps=16, slope=lambda y, z: y + z, ball=lambda z: z.expm1() - z),
    F("erfc_scaled", precise=precise.erfc_scaled, floats=_FLOATS, scalar=_SCALARS, analytic=everywhere, vector=_VECTORS,
      ulps=16, slope=lambda y, z: 2 * y / (1 + abs(z))),
    F("besseli_scaled", ball=lambda order, z: z.bessel_i(order) * (-abs(z)).exp(), precise=precise.besseli_scaled,
      floats=_FLOATS, ulps=_FAIR, outside=_branch_cut),
    F("besselk_scaled", outside=_negative, ball=lambda order, z: z.bessel_k(order) * z.exp(),
      precise=precise.besselk_scaled, floats=f"{_SCIPY}:kve", ulps=_FAIR),
    F("besseli_sign", outside=_branch_cut, precise=precise.besseli_sign, floats=_TAILS),
    *(F(name, outside=outside, precise=getattr(precise, name), floats=_TAILS, ulps=_FAIR) for name, outside in {
        "log_besseli_scaled": None, "log_besselk_scaled": _negative,
        "log_gamma_lower": _branch_cut, "log_gamma_upper": _branch_cut,
        "log_beta_lower": _beyond_unit_interval, "log_beta_upper": _beyond_unit_interval,
    }.items()),
]
# fmt: on

FUNCTIONS = {entry.name: entry for entry in (*_ARITHMETIC, *_ELEMENTARY, *_GAMMA, *_SPECIAL, *_STABLE_FORMS)}
BY_CLASS = {entry.sympy: entry for entry in FUNCTIONS.values() if entry.sympy} | {symbolic.erfc: FUNCTIONS["erfc"]}
BOUNDED = {kind: entry.bounds for kind, entry in BY_CLASS.items() if not any(end.is_infinite for end in entry.bounds)}


def analytic_margin(call: sp.Basic) -> sp.Expr | None:
    """An expression such that, where it is positive, this call is analytic in its last argument; None if unknown.

    The other arguments are held fixed. Powers are no calls, and are left to the caller.

    >>> z = sp.Symbol("z")
    >>> analytic_margin(sp.asin(z)), analytic_margin(sp.exp(z)), analytic_margin(sp.floor(z))
    (1 - z**2, 1, None)
    """
    entry = BY_CLASS.get(type(call))
    return None if entry is None or entry.analytic is None else entry.analytic(*call.args)
