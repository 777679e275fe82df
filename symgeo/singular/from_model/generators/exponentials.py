"""The ideal of a rational function of x and of exponentials exp(r(w) x), such as a network with biases.

Its numerator satisfies a linear differential equation in x with leading coefficient 1, whose order N is the number of
its terms x^k exp(r x). So every Taylor coefficient in x is a combination of the first N, and these generate the ideal.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import sympy as sp

from symgeo.simplify.calculus import differentiate
from symgeo.singular.from_model.true_point import TruePoint
from symgeo.singular.from_model.witnesses import proved_sign

Spectrum = dict[sp.Expr, int]  # for each rate r, the highest power of x that may multiply exp(r x)

_MAX_DERIVATIVES = 40
_CONSTANT: Spectrum = {sp.S.Zero: 0}


class _Quotient(NamedTuple):
    top: Spectrum
    bottom: Spectrum = _CONSTANT


class _OtherForm(Exception):
    """The function is not of this kind, or the equation would have too high an order."""


def deciding_derivatives(function: sp.Expr, truth: TruePoint) -> Callable[[], list[sp.Expr]] | None:
    """Return a function that lists derivatives at x = 0 with the same ideal, or None if the argument does not apply."""
    present = [x for x in truth.variables if function.has(x)]
    if any(support.discrete for x, support in zip(truth.variables, truth.supports, strict=True) if x in present):
        return None
    try:
        orders = [_order(function, x, truth, present) for x in present]
    except _OtherForm:
        return None
    if sp.prod(orders) > _MAX_DERIVATIVES:
        return None

    def derivatives() -> list[sp.Expr]:
        found = [function]
        for x, order in zip(present, orders, strict=True):
            found = [derivative for part in found for derivative in _at_zero(part, x, order)]
        return found

    return derivatives


def _at_zero(function: sp.Expr, x: sp.Symbol, count: int) -> Iterator[sp.Expr]:
    for k in range(count):
        function = sp.expand_mul(differentiate(function, x)) if k else function
        yield function.xreplace({x: sp.S.Zero})


def _order(function: sp.Expr, x: sp.Symbol, truth: TruePoint, variables: list[sp.Symbol]) -> int:
    origin = {**truth.point, **dict.fromkeys(variables, sp.S.Zero)}

    def quotient(expr: sp.Expr) -> _Quotient:
        if expr.is_Pow and expr.exp.is_Integer and expr.has(*variables):
            if abs(expr.exp) > _MAX_DERIVATIVES or (expr.exp < 0 and not proved_sign(expr.base, origin)):
                raise _OtherForm
            top, bottom = reduce(_times, [quotient(expr.base)] * abs(int(expr.exp)))
            return _Quotient(top, bottom) if expr.exp > 0 else _Quotient(bottom, top)
        if expr.is_Add or expr.is_Mul:
            return reduce(_plus if expr.is_Add else _times, map(quotient, expr.args))
        if expr.is_Symbol or not expr.has(*variables):
            return _Quotient({sp.S.Zero: int(expr == x)})
        return _of_function(expr, x, variables)

    return sum(power + 1 for power in _plus(quotient(function), quotient(truth.at_point(function))).top.values())


def _of_function(expr: sp.Expr, x: sp.Symbol, variables: list[sp.Symbol]) -> _Quotient:
    if not isinstance(expr, sp.exp | sp.tanh | sp.sinh | sp.cosh | sp.sin | sp.cos):
        raise _OtherForm
    rate = expr.args[0].diff(x)
    if rate.has(*variables):
        raise _OtherForm
    if isinstance(expr, sp.exp):
        return _Quotient({rate: 0})
    if isinstance(expr, sp.tanh):
        return _Quotient({sp.S.Zero: 0, 2 * rate: 0}, {sp.S.Zero: 0, 2 * rate: 0})
    rate *= sp.I if isinstance(expr, sp.sin | sp.cos) else 1
    return _Quotient({rate: 0, -rate: 0})


def _product(left: Spectrum, right: Spectrum) -> Spectrum:
    return _union(*({r + s: j + k} for r, j in left.items() for s, k in right.items()))


def _union(*spectra: Spectrum) -> Spectrum:
    result: Spectrum = {}
    for rate, power in (pair for spectrum in spectra for pair in spectrum.items()):
        result[rate] = max(power, result.get(rate, 0))
    if len(result) > _MAX_DERIVATIVES:
        raise _OtherForm
    return result


def _times(left: _Quotient, right: _Quotient) -> _Quotient:
    return _Quotient(_product(left.top, right.top), _product(left.bottom, right.bottom))


def _plus(left: _Quotient, right: _Quotient) -> _Quotient:
    top = _union(_product(left.top, right.bottom), _product(right.top, left.bottom))
    return _Quotient(top, _product(left.bottom, right.bottom))
