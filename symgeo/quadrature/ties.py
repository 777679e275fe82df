"""Conditions in a sum, decided exactly: a tie at an integer has weight, and rounding would break it either way."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.errors import SymgeoError
from symgeo.programs.lowering import lower
from symgeo.quadrature.options import Inputs, Integrand, QuadratureOptions

_STEPS = (0, -0.37, 0.37)  # places between the integers show the size that a gap has nearby
_CLOSE = 1e-6


def with_exact_ties(
    summands: Sequence[sp.Expr],
    symbols: Sequence[sp.Symbol],
    build: Callable[[Sequence[sp.Expr], Sequence[sp.Symbol]], Integrand],
) -> Integrand | None:
    """Return the summands as a function whose jumps are decided exactly, or None if floats already do that.

    The variable of summation is the last symbol. The inputs are taken to be exact.
    """
    signs: dict[sp.Expr, sp.Symbol] = {}

    def side(gap: sp.Expr) -> sp.Expr:
        is_own = gap.has(symbols[-1]) and gap.free_symbols <= set(symbols) and not gap.has(sp.Integral, sp.Sum)
        is_whole = gap.is_polynomial() and all(n.is_Integer for n in gap.atoms(sp.Number, sp.NumberSymbol))
        return signs.setdefault(gap, sp.Dummy(real=True)) if is_own and not is_whole else gap

    def lifted(node: sp.Basic) -> sp.Basic:
        if node.is_Relational:
            return node.func(side(node.lhs - node.rhs), 0)
        if isinstance(node, sp.sign | sp.Heaviside):
            return node.func(side(node.args[0]), *node.args[1:])
        nearest = sp.floor(node.args[0] + sp.S.Half, evaluate=False)
        way = 1 if isinstance(node, sp.ceiling) else -1
        return nearest + way * sp.Heaviside(way * side(node.args[0] - nearest), 0)

    jumps = sp.Tuple(*summands).atoms(sp.Rel, sp.sign, sp.Heaviside, sp.floor, sp.ceiling)
    formulas = {jump: lifted(jump) for jump in jumps}
    if not signs:
        return None
    gaps, program = list(signs), lower(list(signs), symbols)
    formula = build([summand.xreplace(formulas) for summand in summands], [*signs.values(), *symbols])

    def summand(inputs: Inputs, options: QuadratureOptions) -> Any:
        arithmetic, shape = options.arithmetic, inputs[-1].shape
        here, *around = (program.run(arithmetic, [*inputs[:-1], inputs[-1] + step]) for step in _STEPS)
        values = [np.broadcast_to(value, shape).copy() for value in here]
        for gap, value, before, after in zip(gaps, values, *around, strict=True):
            is_clear = (abs(value) >= _CLOSE * abs(before)) | (abs(value) >= _CLOSE * abs(after))
            for row in np.flatnonzero(arithmetic.finite(value) & ~is_clear):
                point = [(s, _exact(column[row % len(column)])) for s, column in zip(symbols, inputs, strict=True)]
                value[row] = arithmetic.number(_sign_at(gap, tuple(point)))
        return formula([*values, *inputs], options)

    return summand


def _exact(number: Any) -> sp.Expr:
    if isinstance(number, np.floating | float):
        return sp.Rational(*number.as_integer_ratio())
    return int(number.context.sign(number)) * sp.Integer(int(number.man)) * sp.Integer(2) ** int(number.exp)


@lru_cache(maxsize=20_000)
def _sign_at(gap: sp.Expr, point: tuple[tuple[sp.Symbol, sp.Expr], ...]) -> Fraction:
    side = sign_of(gap.xreplace(dict(point)))
    if side is None:
        raise SymgeoError(f"Cannot tell whether a condition holds at the outcome {point[-1][1]}. Simplify it.")
    return Fraction(side)
