"""Find the jumps and kinks that move with a parameter, at which a derivative of the log-density does not exist.

The density is smooth wherever `smoothness.singularities` proves it. At each other place, the two sides are compared.
A derivative that grows without bound is not looked for here: it shows as a divergent moment.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, combinations_with_replacement, product

import sympy as sp

from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.families.family import Family
from symgeo.families.probing import precisely
from symgeo.integration.pieces import pieces
from symgeo.integration.substitutions import U, Unsolved, branches
from symgeo.integration.terms import linear_parts
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Domain, Point, Range
from symgeo.simplify.signs import vanishing_factors
from symgeo.simplify.smoothness import Fault, Singularity, possible_zeros, singularities

Indices = tuple[int, ...]
Derivative = Callable[[Indices], sp.Expr]

_GAP = sp.Dummy("gap", real=True)
_GAPS = (sp.Rational(1, 10**30), sp.Rational(1, 10**60))
_DIGITS = 150
_NOISE = 1e-100  # of a difference, relative to its terms
_POLE_DIGITS = 600
_SAMPLES = 3
_POLES = (Fault.POLE, Fault.INNER_POLE)


def rough_places(family: Family) -> list[Singularity]:
    """Return the places that move with a parameter, and at which the density is not proved to be smooth."""
    found = []
    for locus, fault in _singularities(family.density, family.region):
        if fault is Fault.POLE or not locus.has(*family.params):
            continue
        if fault in (Fault.KINK, Fault.UNKNOWN):
            found.append(Singularity(locus, fault))
        elif (zeros := possible_zeros(locus, family.variables, family.region)) and not (
            fault is Fault.BRANCH and _is_monotone(locus, family)
        ):
            found += [Singularity(zero, fault) for zero in zeros if zero.has(*family.params)]
    return list(dict.fromkeys(found))


def branch_points(family: Family) -> list[sp.Expr]:
    """Return what may be zero under a root or an inner fraction bar, in the parameters alone: ``sqrt(1 - cos(a))``."""
    places = _singularities(family.density, family.region)
    loci = (locus for locus, fault in places if fault in (Fault.BRANCH, Fault.INNER_POLE))
    factors = (f for locus in loci for f in possible_zeros(locus, family.params, family.region))
    return [factor for factor in dict.fromkeys(factors) if not factor.has(*family.variables)]


def vanishes_at(expr: sp.Expr, point: Point) -> bool:
    """Tell whether an expression is zero at a point, perhaps in disguise."""
    value = expr.xreplace(point)
    return value.is_number and Domain().strict_sign(value) == 0


def _singularities(density: sp.Expr, region: Domain) -> Iterator[Singularity]:
    """Leave out the zeros of the density's own factors, where the score has a pole that a moment will show."""
    for factor in sp.Mul.make_args(density):
        if factor.is_Pow:
            yield from _singularities(factor.base, region)
            yield from singularities(sp.exp(factor.exp, evaluate=False), region)
        elif factor.is_Piecewise:
            yield from (s for s in singularities(factor, region) if s.fault is Fault.KINK)
            yield from (s for value, _ in factor.args for s in _singularities(value, region))
        else:
            yield from singularities(factor, region)


def _is_monotone(radicand: sp.Expr, family: Family) -> bool:
    """A monotone radicand would change sign at a zero, so it has none where the formula is used."""
    continuous = (x for x, support in family.space.items() if not support.discrete and radicand.has(x))
    return any(family.region.is_nonzero(differentiate(radicand, x)) for x in continuous)


def check_derivative(
    family: Family, places: list[Singularity], indices: Indices, derivative: Derivative, point: Point
) -> None:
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
    for locus, fault in (place for place in places if place.locus.has(*moved)):
        if isinstance(locus, sp.floor | sp.ceiling) and fault is Fault.UNKNOWN:
            raise SymgeoError(
                f"The density jumps as {_names(locus, moved)} moves, at the steps of {locus}. It has no score."
            )
        if fault is Fault.UNKNOWN:
            raise SymgeoError(
                f"{locus} is not known to be smooth in {_names(locus, moved)}, so the density may have no score. "
                "Write it with other functions, or leave that parameter out of params=."
            )
        _check_kink(family, locus, indices, derivative, point)


def check_removable(family: Family, derivative: Derivative, point: Point, highest: int = 2) -> None:
    """Raise an error unless the log-density and its derivatives have limits at a singular point of the formula."""
    error = SymgeoError(
        f"The density or its derivatives are undefined at {describe_point(point)}. Choose another point."
    )
    poles = (s.locus for s in singularities(family.density, family.region) if s.fault in _POLES)
    walls = {f for locus in poles for f in vanishing_factors(locus) if len(f.free_symbols) > 1}
    walls = {f for f in walls if not f.has(*family.variables) and f.xreplace(point) == 0}
    slopes = [(side, sp.Integer(power)) for side, power in ((1, 1), (-1, 1), (1, -1))]
    lines = [{s: v + side * _GAPS[0] * k**power for k, (s, v) in enumerate(point.items(), 1)} for side, power in slopes]
    approaches = [lines]
    for wall in walls:
        # Beside a generic point of the denominator's zero set, a true pole shows however weak it is at the point.
        near = {s: v + sp.Rational(k + 2, 10**8) for k, (s, v) in enumerate(point.items())}
        parts = {s: line for s in sp.ordered(wall.free_symbols) if (line := linear_parts(wall, s, family.domain))}
        symbol = next((s for s, (slope, _) in parts.items() if slope.xreplace(point) != 0), None)
        if symbol is None:
            raise error
        root = (-parts[symbol][1] / parts[symbol][0]).xreplace(near)
        approaches.append([{**near, symbol: root + gap} for gap in (_GAPS[1], -(_GAPS[1] ** 2))])
    orders = [
        c for order in range(highest + 1) for c in combinations_with_replacement(range(len(family.params)), order)
    ]
    for probe, places, indices in product(_probes(family, point), approaches, orders):
        first, *others = (precisely(derivative(indices), {**probe, **place}, _POLE_DIGITS) for place in places)
        if not all(abs(first - other) <= 1e-15 * (1 + abs(first)) for other in others):
            raise error


def _check_kink(family: Family, kink: sp.Expr, indices: Indices, derivative: Derivative, point: Point) -> None:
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
    return vanishes_at(kink, point)


def _probes(family: Family, point: Point, *positive: sp.Expr) -> list[Point]:
    region = family.region.constrained(positive).fixed(point)
    return [{**sample, **point} for sample in region.samples(_SAMPLES)]


def _probes_at(kink: sp.Expr, x: sp.Symbol, family: Family, point: Point) -> Iterator[Point]:
    """Yield probes, among them some that put the kink inside the support, however far out that needs them."""
    yield from _probes(family, point)
    lo, hi = family.space[x].ends
    for branch in branches(kink, x, -sp.oo, sp.oo, family.region) or ():
        root = branch.inverse.xreplace({U: sp.S.Zero})
        gaps = [gap for gap, end in ((root - lo, lo), (hi - root, hi)) if not end.is_infinite]
        if any(family.region.sign(gap) is None and not gap.has(sp.zoo, sp.nan, sp.I) for gap in gaps):
            yield from _probes(family, point, *gaps)


def _limit(expr: sp.Expr, probe: Point) -> float | None:
    """Return the limit as the gap closes, if it is finite."""
    far, near = (precisely(expr, {**probe, _GAP: gap}, _DIGITS) for gap in _GAPS)
    return float(near) if abs(far - near) <= 1e-3 * min(abs(near), 1) + 1e-25 else None


def _settles(family: Family, expr: sp.Expr, x: sp.Symbol, end: sp.Expr, side: int, point: Point) -> bool:
    approach = expr.xreplace({x: end + side * _GAP})
    return any(_limit(approach, probe) is not None for probe in _probes(family, point))


def _jumps(family: Family, expr: sp.Expr, kink: sp.Expr, x: sp.Symbol, point: Point, order: int) -> bool:
    function = (expr if order else family.density).xreplace({x: U + _GAP})
    for probe in _probes_at(kink, x, family, point):
        others = {symbol: value for symbol, value in probe.items() if symbol != x}
        span = family.space[x].range.replaced(others)
        try:
            roots = _roots(kink.xreplace(others), x, span)
        except Unsolved:
            if order == 0 and _is_continuous(family):
                return False
            raise SymgeoError(
                f"The formula of the density changes where {kink} = 0, which could not be solved for {x}. So it is "
                "unknown whether the density is smooth enough there. Write the condition with the variable alone."
            ) from None
        if any(_has_step(function, {**others, U: root}) for root in roots):
            return True
    return False


def _roots(kink: sp.Expr, x: sp.Symbol, span: Range) -> list[sp.Expr]:
    """Return the zeros inside a range, also those at which the sign does not change."""
    factors = possible_zeros(kink, (x,), Domain(((x, span),)))
    if any(Domain(((x, span),)).sign(factor) for factor in factors):
        raise Unsolved
    return [piece.lo for factor in factors for piece in list(pieces((sp.sign(factor),), x, span, Domain()))[1:]]


def _is_continuous(family: Family) -> bool:
    """Absolute values and roots are continuous wherever they lie, unless something is divided by them."""
    poles = (locus for locus, fault in singularities(family.density, family.region) if fault in _POLES)
    return not family.density.has(sp.Piecewise, sp.sign, sp.Heaviside) and not any(
        possible_zeros(locus, family.variables, family.region) for locus in poles
    )


def _has_step(function: sp.Expr, probe: Point) -> bool:
    """Tell whether the two sides differ by an amount that settles as the gap closes, however small the function is."""
    far, near = (precisely(function - function.xreplace({_GAP: -_GAP}), {**probe, _GAP: g}, _DIGITS) for g in _GAPS)
    height = precisely(function, {**probe, _GAP: _GAPS[1]}, _DIGITS)
    return bool(abs(far - near) < 1e-3 * abs(near) and abs(near) > _NOISE * abs(height))
