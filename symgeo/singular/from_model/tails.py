"""Check that the tails of a density let K be as small as the squares of the generators.

K is never smaller than they are. It is larger where a ratio p/p0 is not square-integrable, as for a broad component
with weight zero, or where p0 has a zero that moves. Rates of growth are compared at each end of each variable.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp
from flint import arb

from symgeo.algebra.balls import Balls, is_nonzero, precision, proved_sign
from symgeo.simplify.calculus import expanded_log
from symgeo.simplify.domain import Domain
from symgeo.singular.from_model.generators.gaussian import quadratic_parts
from symgeo.singular.from_model.generators.slots import depends
from symgeo.singular.from_model.generators.terms import weighted_terms
from symgeo.singular.from_model.growth import falls_like_a_logarithm, is_finally_zero
from symgeo.singular.from_model.true_point import TruePoint

_FAR = sp.Dummy("t", positive=True)
_SLACK = sp.Rational(1, 1_000)  # a power just above 2 also covers the parameters near the point
_MOMENTS = 50
_NEARBY = sp.Rational(1, 10**6)
_PIECES = 64
_WITHIN_ONE = (sp.sin, sp.cos, sp.tanh, sp.sech, sp.erf)
_BOUNDED = (*_WITHIN_ONE, sp.erfc, sp.atan, sp.sign, sp.Heaviside)
_DENOMINATORS = {sp.tan: sp.cos, sp.sec: sp.cos, sp.cot: sp.sin, sp.csc: sp.sin, sp.coth: sp.sinh, sp.csch: sp.sinh}
_NEVER_ZERO = (sp.exp, sp.cosh, sp.sech, sp.erfc, sp.gamma, sp.factorial, sp.binomial, sp.beta)


class Doubt(NamedTuple):
    """Why K may exceed the squares. If ``weights`` are given, it is at most a multiple of the squares plus these."""

    reason: str
    weights: tuple[sp.Expr, ...] = ()


def doubt_about_tails(density: sp.Expr, truth: TruePoint, region: Domain) -> Doubt | None:
    """Return None if K is comparable to the sum of squares. ``region`` holds the ranges of the observed variables."""
    for part in _divisors(density, truth):
        if not _never_zero(truth.at_point(part), truth, region):
            return Doubt(f"{truth.at_point(part)} may vanish inside the support, where the density's ratio has a pole")
    terms = weighted_terms(density, truth.variables, truth.params)
    sides = {unit: proved_sign(weight, truth.point) for unit, weight in terms.items()}
    live = {unit: value for unit in terms if sides[unit] and (value := truth.at_point(unit)) != 0}
    positive = all(sides[unit] == region.sign(value) == 1 for unit, value in live.items())
    floors = list(live.values()) if positive else [truth.at_point(density)]
    heavy = [
        unit
        for unit in terms
        if not _is_dominated(unit, [live[unit]] if positive and unit in live else floors, truth, region)
    ]
    if not heavy:
        return None
    if any(sides[unit] for unit in heavy):
        return Doubt("the score is not shown to have finite moments")
    # Leaving out a positive component of weight a raises K, to at most the rest plus a multiple of a.
    droppable = positive and all(region.sign(truth.at_point(unit)) == 1 for unit in terms)
    return Doubt(
        f"the ratio of {truth.at_point(heavy[0])} to the density is not shown to be square-integrable",
        tuple(terms[unit] for unit in heavy) if droppable else (),
    )


def _divisors(density: sp.Expr, truth: TruePoint) -> Iterator[sp.Expr]:
    """Yield the parts that must not vanish: the factors that have parameters, and denominators inside them."""
    for factor in sp.Mul.make_args(density):
        if depends(factor, truth.params):
            yield factor
            for node in factor.atoms(sp.Pow, sp.log):
                is_root = node.is_Pow and not node.exp.is_Integer and depends(node, truth.params)
                if not node.is_Pow or node.exp.is_negative or is_root:
                    yield node.args[0]
            for node in factor.atoms(*_DENOMINATORS):
                yield _DENOMINATORS[type(node)](node.args[0])


def _never_zero(expr: sp.Expr, truth: TruePoint, region: Domain) -> bool:
    if not expr.free_symbols:
        return proved_sign(expr) != 0
    if expr.is_Mul or expr.is_Pow:
        return all(_never_zero(part, truth, region) for part in (expr.args if expr.is_Mul else [expr.base]))
    if isinstance(expr, _NEVER_ZERO) or expr.is_positive:
        return True
    if expr.is_Piecewise:
        return all(_never_zero(value, truth, region) for value, _ in expr.args)
    terms = sp.Add.make_args(expr)
    sides = {region.sign(term) for term in terms}
    if expr.is_Add and sides in ({1}, {-1}) and any(_never_zero(term, truth, region) for term in terms):
        return True
    finite = next((x for x, s in zip(truth.variables, truth.supports, strict=True) if expr.has(x) and s.values()), None)
    if finite is not None:
        values = truth.supports[truth.variables.index(finite)].values() or ()
        return all(_never_zero(expr.xreplace({finite: value}), truth, region) for value in values)
    is_open = not any(s.discrete for x, s in zip(truth.variables, truth.supports, strict=True) if expr.has(x))
    if is_open and not any(expr.diff(x).free_symbols for x in truth.variables) and region.sign(expr):
        return True
    return _avoids_zero(expr, truth)


def _avoids_zero(expr: sp.Expr, truth: TruePoint) -> bool:
    """Bound each term on pieces of the first variable's range, or by the range of a bounded function."""
    with precision(64):
        spans = {node: arb(0, 1) for node in expr.atoms(*_WITHIN_ONE)}
        if is_nonzero(Balls({}, spans)(expr)):
            return True
        ends = {x: s.ends for x, s in zip(truth.variables, truth.supports, strict=True) if expr.has(x)}
        ranges = {x: tuple(map(Balls({}), pair)) for x, pair in ends.items()}
        first, (lo, hi) = next(iter(ranges.items()))
        spans = {x: a.union(b) for x, (a, b) in ranges.items()}
        cuts = [lo + (hi - lo) * k / _PIECES for k in range(_PIECES + 1)]
        return all(is_nonzero(Balls({}, {**spans, first: a.union(b)})(expr)) for a, b in itertools.pairwise(cuts))


def _is_dominated(unit: sp.Expr, floors: list[sp.Expr], truth: TruePoint, region: Domain) -> bool:
    """Tell whether unit**2/p0, times any power of the unit's scores, is integrable. Each floor is at most p0."""
    if _has_few_values(unit, truth):
        return True
    nearby = {w: value + _NEARBY * (k + 1) for k, (w, value) in enumerate(truth.point.items())}
    moving = sp.Mul(*(factor for factor in sp.Mul.make_args(unit) if depends(factor, truth.params)))
    scores = {size.xreplace(nearby) for size in _sizes_of_log(moving, truth)}
    own = _log_size(truth.at_point(unit) or unit.xreplace(nearby), region)
    exponents = [(2 + _SLACK) * own - (1 + _SLACK) * _log_size(floor, region, above=False) for floor in floors]
    if floors == [truth.at_point(unit)]:
        exponents = [own]
    elif not (exponents := [exponent for exponent in exponents if _axes_decide(exponent, truth)]):
        return False
    return all(
        any(_decays(exponent, scores, x, end, truth) for exponent in exponents)
        for x, support in zip(truth.variables, truth.supports, strict=True)
        for end in (0, 1)
        if not support.discrete or support.ends[end].is_infinite
    )


def _has_few_values(unit: sp.Expr, truth: TruePoint) -> bool:
    """Tell whether a unit is 0 at all but finitely many counts, as an excess of zeros is. It then has no tails."""
    if len(truth.variables) > 1 or not truth.supports[0].discrete:
        return False
    x, ends = truth.variables[0], [end for end in truth.supports[0].ends if end.is_infinite]
    steps = [factor for factor in sp.Mul.make_args(unit) if factor.is_Piecewise and factor.free_symbols == {x}]
    return any(all(is_finally_zero(step.xreplace({x: sp.sign(end) * _FAR}), _FAR) for end in ends) for step in steps)


def _log_size(expr: sp.Expr, region: Domain, *, above: bool = True) -> sp.Expr:
    """Return the logarithm of |expr|, or of a bound on it, up to a constant."""
    factors = sp.Mul.make_args(expr)
    kept = (f for f in factors if f.free_symbols and not _is_flat(f, above=above))
    return sp.Add(*(expanded_log(f if region.sign(f) == 1 else sp.Abs(f), region) for f in kept))


def _is_flat(factor: sp.Expr, *, above: bool) -> bool:
    """Tell whether a factor is bounded, and for a lower bound also bounded away from zero."""
    waves = factor.atoms(*_WITHIN_ONE)
    with precision(64):
        ball = Balls({}, dict.fromkeys(waves, arb(0, 1)))(factor)
    return ball.is_finite() if above else is_nonzero(ball)


def _axes_decide(exponent: sp.Expr, truth: TruePoint) -> bool:
    """Tell whether decay along each axis implies decay in every direction."""
    pairs = zip(truth.variables, truth.supports, strict=True)
    unbounded = [x for x, support in pairs if any(end.is_infinite for end in support.ends)]
    terms = sp.Add.make_args(sp.expand_mul(exponent))
    coupled = [x for x in unbounded if any(term.has(x) and len(term.free_symbols & {*unbounded}) > 1 for term in terms)]
    if not coupled:
        return True
    frozen = {x: value for x, value in truth.samples[0].items() if x not in coupled}
    parts = quadratic_parts(exponent.xreplace(frozen), coupled)
    return parts is not None and all(proved_sign(parts[0][:k, :k].det()) > 0 for k in range(1, len(coupled) + 1))


def _decays(exponent: sp.Expr, scores: set[sp.Expr], x: sp.Symbol, end: int, truth: TruePoint) -> bool:
    frozen = {other: value for other, value in truth.samples[3].items() if other != x}
    edge, direction = truth.alone(x, truth.samples[3]).supports[0].ends[end], 2 * end - 1
    if edge.is_finite and all(proved_sign(1 + e**2, {**frozen, x: edge}) for e in (exponent, *map(sp.exp, scores))):
        return True
    path = {**frozen, x: direction * _FAR if edge.is_infinite else edge - direction / _FAR}
    # Along an input of a regression, only the input's own law counts: the response follows its mean.
    alone = sp.Add(*(term for term in sp.Add.make_args(exponent) if term.free_symbols == {x}))
    mass = (alone or exponent).xreplace(path) + (1 if edge.is_infinite else -1) * sp.log(_FAR)
    return all(falls_like_a_logarithm(mass + _MOMENTS * size.xreplace(path), _FAR) for size in {sp.S.Zero, *scores})


def _sizes(expr: sp.Expr, truth: TruePoint) -> set[sp.Expr]:
    """Return logarithms, the largest of which bounds those of the expression and its derivatives in the parameters."""
    if not depends(expr, truth.variables):
        return {sp.S.Zero}
    if expr.is_Symbol:
        return {sp.log(1 + expr**2) / 2}
    if expr.is_Add or expr.is_Piecewise or isinstance(expr, sp.Abs | sp.Max | sp.Min):
        parts = [value for value, _ in expr.args] if expr.is_Piecewise else expr.args
        return set().union(*(_sizes(part, truth) for part in parts))
    if expr.is_Mul:
        # A product of k factors is at most the k-th power of the largest.
        varying = [factor for factor in expr.args if depends(factor, truth.variables)]
        return {len(varying) * size for factor in varying for size in _sizes(factor, truth)}
    if expr.is_Pow and expr.exp.is_Rational and expr.exp > 0:
        return {expr.exp * size for size in _sizes(expr.base, truth)}
    if isinstance(expr, _BOUNDED):
        return _sizes(expr.args[0], truth) if depends(expr, truth.params) else {sp.S.Zero}
    if isinstance(expr, sp.log):
        return _sizes_of_log(expr.args[0], truth)
    if isinstance(expr, sp.exp):
        return {expr.exp, *_sizes(expr.exp, truth)}
    if expr.is_Pow and expr.exp.is_negative and _exceeds_a_constant(expr.base, truth):
        return _sizes_of_log(expr.base, truth)
    return {expr.exp * sp.log(sp.Abs(expr.base)) if expr.is_Pow else sp.log(sp.Abs(expr))}


def _exceeds_a_constant(expr: sp.Expr, truth: TruePoint) -> bool:
    constant, rest = truth.at_point(expr).as_independent(*truth.variables, as_Add=True)
    return bool(constant.is_positive and rest.is_nonnegative)


def _sizes_of_log(expr: sp.Expr, truth: TruePoint) -> set[sp.Expr]:
    if not depends(expr, truth.variables):
        return {sp.S.Zero}
    if expr.is_Mul or expr.is_Piecewise:
        parts = [value for value, _ in expr.args] if expr.is_Piecewise else expr.args
        return set().union(*(_sizes_of_log(part, truth) for part in parts))
    if isinstance(expr, sp.exp):
        return _sizes(expr.exp, truth)
    if expr.is_Pow:
        return {2 * size for size in _sizes(expr.exp, truth) | _sizes_of_log(expr.base, truth)}
    if isinstance(expr, (*_NEVER_ZERO, sp.besseli)):
        return {2 * size for argument in expr.args for size in _sizes(argument, truth)}
    if isinstance(expr, _WITHIN_ONE):  # it changes sign, so it is a factor of a term and not of the density
        return _sizes(expr, truth)
    if expr.is_Add and expr.has(sp.exp):
        return set().union(*(_sizes_of_log(term, truth) for term in expr.args))
    if _is_flat(truth.at_point(expr), above=False):
        return _sizes(expr, truth)
    return {sp.log(1 + sp.log(sp.Abs(expr)) ** 2)}
