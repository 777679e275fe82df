"""Find the jumps and kinks that move with a parameter, at which a derivative of the log-density does not exist.

A derivative that grows without bound is not looked for here: it shows as a divergent moment.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.family import Family
from symgeo.families.probing import precisely
from symgeo.integration.pieces import Uncut, pieces
from symgeo.integration.substitutions import U, branches
from symgeo.simplify.calculus import break_expressions
from symgeo.simplify.domain import Domain, Point

Indices = tuple[int, ...]

_GAP = sp.Dummy("gap", real=True)
_GAPS = (sp.Rational(1, 10**30), sp.Rational(1, 10**60))
_DIGITS = 150
_SAMPLES = 3


def check_derivative(family: Family, indices: Indices, derivative: Callable[[Indices], sp.Expr], point: Point) -> None:
    """Raise an error unless the derivative in these parameters exists, at the point if it has values."""
    moved = [family.params[i] for i in dict.fromkeys(indices)]
    for x, support in family.space.items():
        for side, end in ((1, support.lo), (-1, support.hi)):
            if end.has(*moved) and (support.discrete or _settles(family, family.log_density, x, end, side, point)):
                raise SymgeoError(
                    f"The support of {x} moves with {_names(end, moved)}, and the density does not fall to zero at the "
                    f"end {x} = {end}. Such a model is not regular: it has no Fisher information or curvature in that "
                    "parameter. Leave it out of params= to study the others."
                )
    for step in family.density.atoms(sp.floor, sp.ceiling):
        if step.has(*moved):
            raise SymgeoError(
                f"The density jumps as {_names(step, moved)} moves, at the steps of {step}. It has no score."
            )
    for kink in break_expressions(family.density):
        if kink.has(*moved):
            _check_kink(family, kink, indices, derivative, point)


def _check_kink(
    family: Family, kink: sp.Expr, indices: Indices, derivative: Callable[[Indices], sp.Expr], point: Point
) -> None:
    moved = _names(kink, [family.params[i] for i in indices])
    x = next((v for v in reversed(family.variables) if kink.has(v) and not family.space[v].discrete), None)
    if x is None:
        if _is_met(family, kink, point):
            raise SymgeoError(f"The density has a kink in {moved} at this point, so it has no derivative there.")
        return
    # The lower derivatives must be continuous wherever a further one moves the kink.
    for order in range(len(indices)):
        for chosen in combinations(range(len(indices)), order):
            if not any(kink.has(family.params[i]) for position, i in enumerate(indices) if position not in chosen):
                continue
            if _jumps(family, derivative(tuple(indices[k] for k in chosen)), kink, x, point, order):
                raise SymgeoError(
                    f"The density has a {'kink' if order else 'jump'} where {kink} = 0, which moves with {moved}. "
                    + (
                        f"Its logarithm has no derivative of order {order + 1}, so the Fisher information may exist, "
                        "but curvatures, connections and the bias do not."
                        if order
                        else "Such a model is not regular, and has no Fisher information in that parameter."
                    )
                    + " Leave it out of params= to study the others."
                )


def _names(expr: sp.Expr, symbols: list[sp.Symbol]) -> str:
    return " and ".join(dict.fromkeys(str(symbol) for symbol in symbols if expr.has(symbol)))


def _is_met(family: Family, kink: sp.Expr, point: Point) -> bool:
    """Tell whether the point puts a kink in the parameters alone, or in a discrete variable, on an outcome."""
    value = kink.xreplace(point)
    if value.free_symbols & set(family.variables) and len(value.free_symbols) == 1:
        found = branches(value, *value.free_symbols, -sp.oo, sp.oo, family.domain) or ()
        return any(branch.inverse.xreplace({U: sp.S.Zero}).is_integer for branch in found)
    return value == 0


def _probes(family: Family, point: Point) -> Iterator[Point]:
    return ({**sample, **point} for sample in family.region.fixed(point).samples(_SAMPLES))


def _limit(expr: sp.Expr, probe: Point) -> float | None:
    """Return the limit as the gap closes, if it is finite."""
    far, near = (precisely(expr, {**probe, _GAP: gap}, _DIGITS) for gap in _GAPS)
    return float(near) if abs(far - near) <= 1e-3 * min(abs(near), 1) + 1e-25 else None


def _settles(family: Family, expr: sp.Expr, x: sp.Symbol, end: sp.Expr, side: int, point: Point) -> bool:
    approach = expr.xreplace({x: end + side * _GAP})
    return any(_limit(approach, probe) is not None for probe in _probes(family, point))


def _jumps(family: Family, expr: sp.Expr, kink: sp.Expr, x: sp.Symbol, point: Point, order: int) -> bool:
    function = (expr if order else family.density).xreplace({x: U + _GAP})
    difference = function - function.xreplace({_GAP: -_GAP})
    for probe in _probes(family, point):
        others = {symbol: value for symbol, value in probe.items() if symbol != x}
        span = family.space[x].range.replaced(others)
        try:
            roots = [piece.lo for piece in pieces((sp.sign(kink.xreplace(others)),), x, span, Domain())][1:]
        except Uncut:
            if order == 0 and not family.density.has(sp.Piecewise, sp.sign, sp.Heaviside):
                return False  # an absolute value is continuous, wherever its kink lies
            raise SymgeoError(
                f"The formula of the density changes where {kink} = 0, which could not be solved for {x}. So it is "
                "unknown whether the density is smooth enough there. Write the condition with the variable alone."
            ) from None
        if any(abs(_limit(difference, {**others, U: root}) or 0) > 1e-20 for root in roots):
            return True
    return False
