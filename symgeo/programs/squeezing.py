"""Limits of products and sums in which a part has no limit, but only a bound."""

from contextlib import suppress
from itertools import product

import numpy as np
import sympy as sp
from flint import arb

from symgeo.algebra.flint_precision import precision
from symgeo.functions.table import BOUNDED
from symgeo.programs.balls import BallArithmetic, column
from symgeo.programs.lowering import lower
from symgeo.programs.neighbourhood import Neighbourhood
from symgeo.programs.series import NotReal, Unproved

_BOXES = 256
_MARGIN = 2.0**-40


def squeezed(near: Neighbourhood, expr: sp.Expr) -> sp.Expr | None:
    """0 or an infinity, if a bound shows that to be the limit."""
    if isinstance(expr, sp.log) and _vanishes(near, expr.args[0]):
        return -sp.oo
    if expr.is_Add or expr.is_Mul:
        with suppress(Unproved):
            return _beside_bounded_parts(near, expr)
    return sp.S.Zero if expr.is_Mul and _is_below_vanishing(near, expr) else None


def _limit(near: Neighbourhood, expr: sp.Expr) -> sp.Expr | None:
    with suppress(Unproved, NotReal):
        return near.formula(expr)
    return None


def _beside_bounded_parts(near: Neighbourhood, expr: sp.Expr) -> sp.Expr:
    """As in ``1/(x*(2 + sin(x)))`` at infinity."""
    ranges = {part: values for part in expr.args if _limit(near, part) is None and (values := _range(near, part))}
    if not ranges:
        raise Unproved
    limit = near.formula(expr.func(*[part for part in expr.args if part not in ranges]))
    if expr.is_Mul and not near.sign(limit):
        return sp.S.Zero
    if not limit.is_infinite:
        raise Unproved
    for values in ranges.values() if expr.is_Mul else ():
        if all(value < 0 for value in values):
            limit = -limit
        elif not all(value > 0 for value in values):
            raise Unproved
    return limit


def _range(near: Neighbourhood, expr: sp.Expr) -> list[arb] | None:
    """Finite balls that together hold all its values near the point."""
    waves: dict[sp.Expr, sp.Symbol] = {}
    limits: dict[sp.Symbol, sp.Expr] = {}

    def enclosed(part: sp.Expr) -> sp.Expr:
        if part.is_Rational:
            return part
        if (limit := _limit(near, part)) is not None:
            limits[stand_in := sp.Dummy(real=True)] = near.finite(limit)
            return stand_in
        if type(part) in BOUNDED:
            return sp.ceiling(max(map(abs, BOUNDED[type(part)]))) * waves.setdefault(part, sp.Dummy(real=True))
        if not (part.is_Add or part.is_Mul or part.is_Pow or isinstance(part, sp.exp | sp.log | sp.Abs)):
            raise Unproved
        return part.func(*map(enclosed, part.args))

    try:
        form = enclosed(expr)
    except Unproved:
        return None
    cuts = int(_BOXES ** (1 / max(2, len(waves))))
    with precision(), np.errstate(all="ignore"):
        slices = [arb(2 * j + 1 - cuts, 1) / cuts for j in range(cuts)]
        inputs = [column(side) for side in zip(*product(slices, repeat=len(waves)), strict=True)]
        inputs += [column([near.ball(limit) + arb(0, _MARGIN)]) for limit in limits.values()]
        program = lower([form], [*waves.values(), *limits], for_balls=True)
        values = list(program.run(BallArithmetic(fractions=False, ties=False), inputs)[0])
    if not all(type(value) is arb and value.is_finite() for value in values):
        return None
    near.hold(sp.Tuple(*limits.values()).free_symbols)
    return values


def _is_below_vanishing(near: Neighbourhood, expr: sp.Mul) -> bool:
    """A sum of terms that are not negative is at least each of them, and at least their geometric mean.

    So ``x**2*y/(x**2 + y**2)`` is at most ``y`` in size. The terms of a numerator may each take another bound.
    """
    for divisor in expr.args:
        base, exponent = divisor.as_base_exp()
        if base.is_Add and exponent.is_Rational and exponent < 0 and all(_is_size(near, term) for term in base.args):
            mean = sp.Mul(*[sp.Abs(term) ** sp.Rational(1, len(base.args)) for term in base.args])
            for terms in ([expr / divisor], _multiplied_out(expr / divisor)):
                if all(any(_vanishes(near, term * less**exponent) for less in (*base.args, mean)) for term in terms):
                    return True
    return False


def _is_size(near: Neighbourhood, term: sp.Expr) -> bool:
    """Whether it is not negative near the point, wherever it is real."""
    real = {symbol: sp.Dummy(real=True) for symbol in term.free_symbols if not symbol.is_real}
    roots = {z: sp.Dummy(nonnegative=True) for z in term.atoms(sp.Pow) if z.exp.is_Rational and not z.exp.is_Integer}
    return term.xreplace(real | roots).is_nonnegative or _limit(near, term) == sp.oo


def _multiplied_out(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    factors = (
        sp.expand_multinomial(z, deep=False) if z.is_Pow and z.exp in (2, 3) else z for z in sp.Mul.make_args(expr)
    )
    return sp.Add.make_args(sp.expand_mul(sp.Mul(*factors), deep=False))


def _vanishes(near: Neighbourhood, expr: sp.Expr) -> bool:
    powers = expr.as_powers_dict().items()
    size = sp.Mul(*[(sp.Abs(base) if base.is_Symbol else base) ** power for base, power in powers])
    return (limit := _limit(near, size)) is not None and not near.sign(limit)
