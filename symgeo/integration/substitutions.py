"""Solve u = g(x) for x on an interval, by peeling g into monotone steps."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symgeo.integration.terms import polynomial_coefficients
from symgeo.simplify.canonical import cancel
from symgeo.simplify.domain import Domain
from symgeo.simplify.fractions import leaves

U = sp.Dummy("u", real=True)


class InverseBranch(NamedTuple):
    """A stretch on which g is monotone. ``formulas`` give x, and each stage on the way to g, in terms of ``U``.

    The expressions in ``assumed`` are never negative. Where one of them is zero, g is constant.
    """

    formulas: tuple[tuple[sp.Expr, sp.Expr], ...]
    lo: sp.Expr
    hi: sp.Expr
    direction: int
    assumed: tuple[sp.Expr, ...] = ()

    @property
    def inverse(self) -> sp.Expr:
        return self.formulas[0][1]

    def then(self, inverse: sp.Expr, forward: Callable[[sp.Expr], sp.Expr], direction: int) -> "InverseBranch":
        formulas = tuple((stage, formula.xreplace({U: inverse})) for stage, formula in self.formulas)
        lo, hi = (forward(self.lo), forward(self.hi))[::direction]
        return InverseBranch(formulas, lo, hi, self.direction * direction, self.assumed)


class Unsolved(Exception):
    """A step failed that may succeed on each side of ``gap = 0``, if there is a gap.

    When ``is_slope``, the function is constant where the gap is zero, so that neither side's formula holds there.
    """

    def __init__(self, gap: sp.Expr | None = None, *, is_slope: bool = False) -> None:
        self.gap, self.is_slope = gap, is_slope


# A function, its inverse, its direction, and the interval on which these hold.
_MONOTONE = {
    sp.exp: (sp.log, 1, -sp.oo, sp.oo),
    sp.log: (sp.exp, 1, sp.S.Zero, sp.oo),
    sp.sinh: (sp.asinh, 1, -sp.oo, sp.oo),
    sp.asinh: (sp.sinh, 1, -sp.oo, sp.oo),
    sp.tanh: (sp.atanh, 1, -sp.oo, sp.oo),
    sp.atanh: (sp.tanh, 1, -sp.S.One, sp.S.One),
    sp.atan: (sp.tan, 1, -sp.oo, sp.oo),
    sp.tan: (sp.atan, 1, -sp.pi / 2, sp.pi / 2),
    sp.cot: (sp.acot, -1, sp.S.Zero, sp.pi / 2),
    sp.cos: (sp.acos, -1, sp.S.Zero, sp.pi),
    sp.sin: (sp.asin, 1, -sp.pi / 2, sp.pi / 2),
}


@lru_cache(maxsize=2_000)
def branches(g: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Domain) -> tuple[InverseBranch, ...] | None:
    """Return the monotone branches of g for x in (lo, hi), or None where they cannot be proved."""
    try:
        return solved(g, x, lo, hi, region)
    except Unsolved:
        return None


def solved(g: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Domain) -> tuple[InverseBranch, ...]:
    """Return the monotone branches, or raise `Unsolved` with the quantity whose sign was missing."""
    try:
        return tuple(_Peeler(x, InverseBranch(((x, U),), lo, hi, 1), region).branches(g))
    except ZeroDivisionError:
        raise Unsolved from None


class _Peeler(NamedTuple):
    x: sp.Symbol
    whole: InverseBranch
    region: Domain

    def branches(self, g: sp.Expr) -> list[InverseBranch]:
        if g == self.x:
            return [self.whole]
        found = self._outer_step(g)
        return found if g.is_Add or g.is_Mul else [b._replace(formulas=(*b.formulas, (g, U))) for b in found]

    def _outer_step(self, g: sp.Expr) -> list[InverseBranch]:
        x = self.x
        if g.is_Add or g.is_Mul:
            constant, inner = g.as_independent(x, as_Add=g.is_Add)
            if inner == g:
                return self._repeated(g)
            scale, shift = (sp.S.One, constant) if g.is_Add else (constant, sp.S.Zero)
            return [self._affine(b, scale, shift) for b in self.branches(inner)]
        if g.is_Pow and not g.exp.has(x):
            return [part for b in self.branches(g.base) for part in self._power(b, g.exp)]
        if g.is_Pow and not g.base.has(x):
            return self._outer_step(sp.exp(g.exp * sp.log(g.base), evaluate=False))
        if g.func in _MONOTONE:
            return [self._function(b, g.func) for b in self.branches(g.args[0])]
        raise Unsolved

    def _repeated(self, g: sp.Expr) -> list[InverseBranch]:
        """Solve a sum or product with x in several places: a quadratic, a ratio of lines, or a sum of logarithms."""
        inner = [leaf for leaf in leaves([g]) if leaf.has(self.x)]
        if len(inner) == 2 and g.is_Add and all(isinstance(leaf, sp.log) for leaf in inner):
            scale = g.coeff(inner[0])
            if g == scale * inner[0] - scale * inner[1]:
                return self.branches(scale * sp.log(inner[0].args[0] / inner[1].args[0]))
        if len(inner) != 1:
            raise Unsolved
        parts = sp.fraction(cancel(g.xreplace({inner[0]: U}), self.region))
        top, bottom = (polynomial_coefficients(part, U, self.region) or [] for part in parts)
        start = self.branches(inner[0])
        if (len(top), len(bottom)) == (2, 1):
            return [self._affine(b, top[1] / bottom[0], top[0] / bottom[0]) for b in start]
        if (len(top), len(bottom)) == (3, 1):
            c, b, a = (coefficient / bottom[0] for coefficient in top)
            shift, power, scale, rest = b / (2 * a), 2, a, c - b**2 / (4 * a)
        elif (len(top), len(bottom)) == (2, 2):
            shift, power, rest = bottom[0] / bottom[1], -1, top[1] / bottom[1]
            scale = top[0] / bottom[1] - rest * shift
        else:
            raise Unsolved
        raised = [part for b in start for part in self._power(self._affine(b, sp.S.One, shift), sp.Integer(power))]
        return [self._affine(b, cancel(scale, self.region), cancel(rest, self.region)) for b in raised]

    def _sign(self, expr: sp.Expr) -> int:
        side = self.region.sign(expr)
        if side is None:
            raise Unsolved(expr)
        return side

    def _sloped(self, branch: InverseBranch, slope: sp.Expr) -> tuple[InverseBranch, int]:
        """Return the sign of a slope, and the branch with a record of it if it may be zero."""
        side = self.region.sign(slope)
        if not side:
            raise Unsolved(slope if side is None else None, is_slope=True)
        assumed = () if self.region.strict_sign(slope) else (side * slope,)
        return branch._replace(assumed=branch.assumed + assumed), side

    def _affine(self, branch: InverseBranch, scale: sp.Expr, shift: sp.Expr) -> InverseBranch:
        branch, side = self._sloped(branch, scale)
        return branch.then(
            (U - shift) / scale,
            lambda end: side * end if end.is_infinite else cancel(scale * end + shift, self.region),
            side,
        )

    def _power(self, branch: InverseBranch, power: sp.Expr) -> list[InverseBranch]:
        branch, side = self._sloped(branch, power)

        def forward(end: sp.Expr) -> sp.Expr:
            if end == 0 or end.is_infinite:
                return sp.S.Zero if (end == 0) == (side == 1) else sp.oo
            return cancel(end**power, self.region)

        if self._sign(branch.lo) >= 0:
            return [branch.then(U ** (1 / power), forward, side)]
        if not power.is_Integer:
            raise Unsolved
        if self._sign(branch.hi) > 0:
            halves = branch._replace(hi=sp.S.Zero), branch._replace(lo=sp.S.Zero)
            return [part for half in halves for part in self._power(half, power)]
        (mirrored,) = self._power(self._affine(branch, sp.S.NegativeOne, sp.S.Zero), power)
        return [self._affine(mirrored, sp.S.NegativeOne**power, sp.S.Zero)]

    def _function(self, branch: InverseBranch, kind: type) -> InverseBranch:
        inverse, direction, lo, hi = _MONOTONE[kind]
        if lo.is_finite and (self._sign(branch.lo - lo) < 0 or (hi.is_finite and self._sign(hi - branch.hi) < 0)):
            raise Unsolved

        def forward(end: sp.Expr) -> sp.Expr:
            value = kind(end)
            return direction * (-sp.oo if end == lo else sp.oo) if value is sp.zoo else cancel(value, self.region)

        return branch.then(inverse(U), forward, direction)
