"""Cut a support where a formula has kinks, poles or zeros, so that it has one analytic form on each cell.

Any partition is valid, so nothing here needs to find every cut.
"""

import math
from collections.abc import Iterator

import sympy as sp
from sympy.core.relational import Relational

from symgeo.algebra.balls import Balls
from symgeo.algebra.constants import sign_of
from symgeo.algebra.flint_precision import precision
from symgeo.errors import SymgeoError
from symgeo.integration.support import Support
from symgeo.simplify.calculus import KINKS, break_expressions, with_gammas
from symgeo.singular.from_model.generators.series import require_analytic
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.true_point import TruePoint
from symgeo.singular.from_model.witnesses import proved_sign

Cell = tuple[sp.Expr, TruePoint]

MAX_OUTCOMES = 4_096
_MAX_DEGREE = 12


def true_support(density: sp.Expr, truth: TruePoint) -> tuple[list[Cell], list[sp.Expr]]:
    """Return the cells of the support, and apart from them multiples of the masses of those that the truth lacks."""
    possible, impossible = [], []
    for probability, where in cells(density, truth):
        side: int | None = 1
        weight, shape = probability.as_independent(*where.variables, as_Add=False)
        if not where.variables or (where.at_point(weight) == 0 and _is_fixed_and_positive(shape, where)):
            require_analytic(weight, where.point)
            side = sign_of(where.at_point(weight))
        if side not in (0, 1):
            raise SymgeoError(
                f"The probability {probability} is not shown to be 0 or more at the point. Check domain=."
            )
        if side:
            possible.append((probability, where))
        else:
            impossible.append(weight)
    return possible, impossible


def _is_fixed_and_positive(shape: sp.Expr, truth: TruePoint) -> bool:
    with precision():
        return not shape.has(*truth.params) and Spans(truth.space).sign(shape) > 0


def cells(function: sp.Expr, truth: TruePoint) -> Iterator[Cell]:
    """Yield the function on each cell where it is not identically zero. A finite cell is listed point by point."""
    if function == 0:
        return
    parts = outcomes(function, truth, truth.variables)
    if parts is not None:
        yield from (cell for cell in parts if cell[0] != 0)
    elif (parts := cut(function, truth)) is None:
        yield function, truth
    else:
        yield from (cell for part in parts for cell in cells(*part))


def outcomes(function: sp.Expr, truth: TruePoint, variables: tuple[sp.Symbol, ...]) -> list[Cell] | None:
    """Return the function at each value of some variables, or None if they cannot be listed."""
    if math.prod(len(truth.space[x].values() or (0,)) for x in variables) > MAX_OUTCOMES:
        return None
    if not all(truth.space[x].discrete for x in variables):
        return None
    found = [(function, truth)]
    for x in variables:
        lists = [where.space[x].values() for _, where in found]
        if any(values is None for values in lists) or sum(len(values or ()) for values in lists) > MAX_OUTCOMES:
            return None
        found = [
            (part.xreplace({x: value}), where.given(x, value))
            for (part, where), values in zip(found, lists, strict=True)
            for value in values or ()
        ]
    return found


def cut(function: sp.Expr, truth: TruePoint) -> list[Cell] | None:
    """Make one cut, or resolve the kinks that lie outside the support. Return None if there is nothing to do."""
    if (plain := without_kinks(function, truth)) != function:
        return [(plain, truth)]
    for x, root in _critical_points(function, truth):
        if pieces := _pieces(truth.space[x], root):
            return [narrowed(function, truth, x, piece) for piece in pieces]
    return None


def narrowed(function: sp.Expr, truth: TruePoint, x: sp.Symbol, support: Support) -> Cell:
    if support.lo == support.hi:
        return function.xreplace({x: support.lo}), truth.given(x, support.lo)
    return function, truth.within(x, support)


def without_kinks(function: sp.Expr, truth: TruePoint) -> sp.Expr:
    """Choose the branch of each kink that stays on one side, for all x and all parameters near the point."""
    if not function.has(*KINKS):
        return function
    with precision():
        spans = truth.spans()
        return function.replace(lambda node: isinstance(node, (*KINKS, Relational)), lambda node: _branch(node, spans))


def _branch(node: sp.Basic, spans: Spans) -> sp.Basic:
    if isinstance(node, Relational):
        return spans.decided(node)
    if isinstance(node, sp.Abs) and (side := spans(node.args[0]).side):
        return side * node.args[0]
    if isinstance(node, sp.sign | sp.Heaviside) and (sign := spans(node.args[0]).sign):
        return node.func(sign)
    if isinstance(node, sp.Max | sp.Min):
        side = 1 if isinstance(node, sp.Max) else -1
        return next((a for a in node.args if all(a == b or spans(a - b).side == side for b in node.args)), node)
    return node


def _critical_points(function: sp.Expr, truth: TruePoint) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
    plain = with_gammas(function) if function.has(sp.factorial, sp.binomial, sp.beta) else function
    singular = (
        node
        for node in plain.atoms(sp.log, sp.gamma, sp.Pow)
        if not (node.is_Pow and node.exp.is_Integer and node.exp > 0)
    )
    parts = [*break_expressions(function), *(node.args[0] for node in singular)]
    if counts := {x for x, support in truth.space.items() if support.discrete}:
        parts += [factor for factor in sp.Mul.make_args(plain.xreplace(truth.point)) if factor.free_symbols <= counts]
    for part in sp.ordered(part for part in parts if len(part.free_symbols & truth.space.keys()) == 1):
        (x,) = part.free_symbols & truth.space.keys()
        if part.is_polynomial(x):
            yield from ((x, root) for root in _roots(part.xreplace(truth.point), x))


def _roots(polynomial: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    poly = polynomial.as_poly(x)
    if poly is None or not 0 < poly.degree() <= _MAX_DEGREE:
        return []
    if poly.degree() == 1:
        return [-poly.TC() / poly.LC()] if proved_sign(poly.LC()) else []
    return poly.real_roots() if all(c.is_Rational for c in poly.coeffs()) else []


def _pieces(support: Support, root: sp.Expr) -> list[Support]:
    """Return the parts of a support on either side of a root, and the root itself if it has positive probability."""
    lo, hi = support.ends
    if lo.free_symbols or hi.free_symbols:
        return []
    above, below = (1 if gap.has(sp.oo) else proved_sign(gap) for gap in (root - lo, hi - root))
    if not support.discrete:
        return [support._replace(hi=root), support._replace(lo=root)] if above == below == 1 else []
    if support.points is not None:
        return [Support(value, value, True) for value in support.points]
    with precision():
        whole = root if root.is_Integer else Balls({})(root).floor().unique_fmpz()
    if min(above, below) < 0 or whole is None or not lo <= (middle := sp.Integer(int(whole))) <= hi:
        return []
    return [Support(a, b, True) for a, b in ((lo, middle - 1), (middle, middle), (middle + 1, hi)) if a <= b]
