"""Find the support that the user left out, and a value of the parameters at which the formula is a density."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeo.errors import SymgeoError
from symgeo.families.boundaries import definiteness, irreducible_factors, orderings, remainders, requirements
from symgeo.families.declarations import Draft
from symgeo.families.probing import as_values, describe_space, floats, grid
from symgeo.families.screening import MASS_TOLERANCE, Screen, has_light_ends, rough_mass, screened_mass
from symgeo.integration.conditions import open_conditions
from symgeo.integration.support import Support
from symgeo.simplify.calculus import differentiate, with_gammas
from symgeo.simplify.domain import Domain, Point, Range

Supports = tuple[Support, ...]

_ZERO, _ONE = sp.S.Zero, sp.S.One
_MAX_COMBINATIONS = 60
_MAX_ROOTS = 4
_MAX_TERMS = 20
_MAX_SYMBOLS_AS_ENDS = 6
# Where to look for a first valid point, from which the domain grows. Any support is likelier than a negative scale.
_POSITIVE_STARTS = [*product((Range(_ZERO, _ONE), Range(sp.Integer(2), sp.oo), Range(_ZERO, sp.oo)), range(2))]
_SMALL = Range(_ZERO, _ONE / 20)
_OTHER_STARTS = [*product((Range(-sp.oo, _ZERO), Range()), range(2)), (_SMALL, 0)]
_EXTREME_STARTS = [(Range(_ZERO, _ONE / 10**4), 0), (Range(sp.Integer(1000), sp.oo), 0)]


class Candidate(NamedTuple):
    """Supports, the limits that they put on the other symbols, and a point at which the density is valid on them."""

    supports: Supports
    limits: Domain
    witness: Point


def find_support(draft: Draft, *, any_mass: bool) -> Candidate | None:
    """Return the one candidate with mass 1, or with ``any_mass`` the first that has a finite mass."""
    is_given, was_weighed = None not in draft.supports, False
    for starts, is_usual in product(
        (_POSITIVE_STARTS, _OTHER_STARTS, _EXTREME_STARTS), [True] if is_given or any_mass else [True, False]
    ):
        # A mass that is wrong at moderate values may tend to 1 at extreme ones, as does the integral of Poisson's law.
        if starts is _EXTREME_STARTS and is_usual and was_weighed:
            break
        for start, index in starts:
            found: list[Candidate] = []
            for supports in _combinations(draft, start, index, is_usual):
                # Half of a Gaussian response over twice the range of its input has mass 1 too, but makes no sense.
                if len(supports) > 1 and any(_whole_lines(supports) < _whole_lines(r.supports) for r in found):
                    continue
                if any(_is_nested(supports, other) for other in found):
                    continue
                if (candidate := _candidate(draft, supports, start, index)) is None:
                    continue
                if is_given:
                    return candidate
                if any_mass and not _is_natural(draft, supports):
                    continue
                mass, was_weighed = screened_mass(draft.density, draft.space(supports), candidate.witness), True
                if mass is not None and any_mass and 0 < mass < np.inf:
                    _check_not_radial(draft, supports)
                    return candidate
                if mass is not None and abs(mass - 1) < MASS_TOLERANCE:
                    found.append(candidate)
            if found:
                return _only(found, draft)
    return None


def is_plainly_law(draft: Draft) -> bool:
    """Tell quickly whether a formula in one variable has mass 1 on some candidate. A hard integral counts as no."""
    if len(draft.variables) > 1:
        return False
    for (start, index), is_usual in product(_POSITIVE_STARTS, (True, False)):
        for supports in _combinations(draft, start, index, is_usual):
            found = _candidate(draft, supports, start, index)
            if found and rough_mass(draft.density, draft.space(supports), found.witness) == 1:
                return True
    return False


def _check_not_radial(draft: Draft, supports: Supports) -> None:
    """A kernel such as Maxwell's ``x^2*exp(-x^2)`` has a finite mass on the whole line too.

    With ``abs(x)`` in it, it was written for both signs.
    """
    for x, given, support in zip(draft.variables, draft.supports, supports, strict=True):
        is_factor = any(factor.as_base_exp()[0] == x for factor in sp.Mul.make_args(draft.density))
        if given is None and support.ends == (-sp.oo, sp.oo) and is_factor and not draft.density.has(sp.Abs(x)):
            raise SymgeoError(f"{x} may range over (0, oo) or over the whole line. Choose one with support=.")


def _whole_lines(supports: Supports) -> int:
    return sum(support.ends == (-sp.oo, sp.oo) for support in supports)


def _only(found: list[Candidate], draft: Draft) -> Candidate:
    most = max(_whole_lines(candidate.supports) for candidate in found)
    found = [candidate for candidate in found if _whole_lines(candidate.supports) == most]
    if len(found) > 1:
        spaces = (describe_space(draft.space(r.supports)) for r in found)
        raise SymgeoError(f"The density has mass 1 on {' and on '.join(spaces)}. Choose one with support=.")
    return found[0]


def limits_for(draft: Draft, supports: Supports) -> Domain:
    """Return what is known of the domain once the supports are chosen. The ends of a run of integers are integers."""
    counts = {s for support in supports if support.discrete for end in support.ends for s in end.free_symbols}
    counts = {s for s in counts - draft.declared - set(draft.variables) if not draft.limits[s].integer}
    limits = draft.limits.extended(dict.fromkeys(counts, Range(_ONE, sp.oo, True)))
    trials = [s.hi for s in supports if s.discrete and s.hi in draft.covariates and limits[s.hi] == Range()]
    limits = limits.extended(dict.fromkeys(trials, Range(_ZERO, sp.oo, True)))
    lengths = [s.hi - s.lo + int(s.discrete) for s in supports if not (s.lo.is_infinite or s.hi.is_infinite)]
    needed = [*requirements(draft.density, draft.variables), *(e for e in lengths if not e.has(*draft.variables))]
    limits = limits.constrained(e for e in needed if e.free_symbols and limits.sign(e) != 1)
    if len(supports) == len(draft.variables):
        unbounded = [x for x, s in zip(draft.variables, supports, strict=True) if s.ends == (-sp.oo, sp.oo)]
        minors = [minor for minor in definiteness(draft.density, unbounded) if not minor.has(*draft.variables)]
        limits = limits.constrained(open_conditions(minors, limits) or ())
    return limits


def _trial_point(draft: Draft, limits: Domain, start: Range, index: int) -> Point | None:
    narrowed = {}
    for symbol, (lo, hi, integer) in limits.ranges:
        if symbol not in draft.declared and not integer and max(lo, start.lo) < min(hi, start.hi):
            narrowed[symbol] = Range(max(lo, start.lo), min(hi, start.hi))
    likely = [*remainders(draft.density, draft.variables), *orderings(draft.density, draft.variables)]
    if start == _SMALL:  # few points give a table such as [p*q + d, p*(1 - q) - d, ...]
        cells = (cell for cell, _ in draft.density.args) if draft.density.is_Piecewise else ()
        likely += [cell for cell in cells if cell.free_symbols and not cell.has(*draft.variables)]
    return limits.extended(narrowed).constrained(likely).sample(index)


def _candidate(draft: Draft, supports: Supports, start: Range, index: int) -> Candidate | None:
    limits = limits_for(draft, supports)
    point = _trial_point(draft, limits, start, index)
    if point is None or not next(Screen(draft.density, draft.space(supports), [point]).plausible()):
        return None
    return Candidate(supports, limits, point)


def _is_nested(supports: Supports, found: Candidate) -> bool:
    """A part of a support with mass 1 has less, and a larger one adds only zeros."""
    ends = [end for support in (*supports, *found.supports) for end in support.ends]
    values = as_values({symbol: 0.2 for end in ends for symbol in end.free_symbols} | found.witness)
    new, old = np.array([floats(end, values)[0] for end in ends]).reshape(2, -1, 2) * [-1, 1]
    return bool(np.all(new <= old) or np.all(old <= new))


def _is_natural(draft: Draft, supports: Supports) -> bool:
    """Any finite interval has some mass. Only ends that the formula itself suggests will do for a bare kernel."""
    for x, given, support in zip(draft.variables, draft.supports, supports, strict=True):
        natural = {
            *natural_ends(draft.density, x, support.discrete),
            *([-sp.pi, sp.pi] * _is_periodic(draft.density, x)),
        }
        if given is None and not all(
            end.is_infinite or end in natural or (end == 0 and support.hi.is_infinite) for end in support.ends
        ):
            return False
    return True


def _combinations(draft: Draft, start: Range, index: int, is_usual: bool) -> Iterator[Supports]:
    options = []
    for position, (x, given) in enumerate(zip(draft.variables, draft.supports, strict=True)):
        listed = [given] if given is not None else _options(draft, position, is_usual)
        if given is None and len(draft.variables) > 1:
            listed = [support for support in listed if _fits_alone(draft, x, support, start, index)]
        options.append(listed)
    yield from islice(product(*options), _MAX_COMBINATIONS)


def _fits_alone(draft: Draft, x: sp.Symbol, support: Support, start: Range, index: int) -> bool:
    """Screen a support for one variable, with the others held at a small value that most supports contain."""
    point = _trial_point(draft, limits_for(draft, (support,)), start, index)
    if point is None:
        return False
    small = sp.Rational(1, 4 * len(draft.variables))
    point |= {v: _ZERO if flag else small for v, flag in zip(draft.variables, draft.discrete, strict=True) if v != x}
    values = as_values(point)
    heights = floats(draft.density, grid(draft.density, {x: support}, values))
    is_real = not support.hi.is_infinite or not np.isnan(heights[:30]).any()
    return is_real and bool(has_light_ends(draft.density, x, support, values))


def _options(draft: Draft, position: int, is_usual: bool) -> list[Support]:
    """List the supports to try, the larger first, since a part of one may miss too little mass to show."""
    x, density, discrete = draft.variables[position], draft.density, draft.discrete[position]
    later = dict.fromkeys(draft.variables[position + 1 :], _ZERO)
    roots = {root.xreplace(later): slope for root, slope in natural_ends(density, x, discrete).items()}
    roots = {root: slope for root, slope in roots.items() if not root.has(sp.nan, sp.zoo)}
    if not is_usual:
        symbols = draft.limits.symbols if len(draft.limits.symbols) <= _MAX_SYMBOLS_AS_ENDS else ()
        ends = [pair for s in symbols for pair in ((s, sp.oo), (_ZERO, s), (_ONE if discrete else -s, s))]
        if not discrete:
            ends += [pair for r in roots for pair in ((r, sp.oo), (-sp.oo, r), (_ZERO, r))]
            ends += [pair for a, b in combinations(symbols, 2) if not density.has(x) for pair in ((a, b), (b, a))]
            ends += [(-sp.oo, _ZERO), (_ZERO, sp.pi), (_ZERO, 2 * sp.pi), (-sp.pi / 2, sp.pi / 2)]
    elif _vanishes_somewhere(density, x) and not (discrete and roots):
        ends = [(-sp.oo, sp.oo), (_ZERO, sp.oo), (_ZERO, _ONE)]
    elif discrete:
        starts = [_ZERO, _ONE, *(root for root, slope in roots.items() if not slope.is_negative)]
        stops = [root for root, slope in roots.items() if slope.is_negative]
        ends = [*product(starts, stops)] or [*product(starts, [sp.oo]), (_ZERO, _ONE), *[(-sp.oo, sp.oo)] * (not roots)]
        ends += [(-sp.oo, sp.oo)] * _vanishes_somewhere(density, x)
    else:
        pairs = [pair for a, b in combinations(roots, 2) for pair in ((a, b), (b, a))]
        ends = [(-sp.oo, sp.oo), *((r, sp.oo) for r in roots if r.free_symbols), (_ZERO, sp.oo), *pairs]
        ends += [(-sp.pi, sp.pi)] * _is_periodic(density, x) + [(-_ONE, _ONE), (_ZERO, _ONE), (_ONE, sp.oo)]
    if _repeats(density, x):
        ends = [(lo, hi) for lo, hi in ends if not (lo.is_infinite or hi.is_infinite)]
    return [Support(lo, hi, discrete) for lo, hi in dict.fromkeys(ends) if not (hi - lo).is_extended_nonpositive]


def _vanishes_somewhere(density: sp.Expr, x: sp.Symbol) -> bool:
    cases = [value for node in density.atoms(sp.Piecewise) if node.has(x) for value, _ in node.args]
    return 0 in cases or any(node.has(x) for node in density.atoms(sp.Heaviside, sp.Max))


def _is_periodic(density: sp.Expr, x: sp.Symbol) -> bool:
    return any(wave.has(x) for wave in density.atoms(TrigonometricFunction))


def _repeats(density: sp.Expr, x: sp.Symbol) -> bool:
    """Tell whether x stands only in waves, so that the formula does not fade."""
    waves = [wave for wave in density.atoms(sp.sin, sp.cos) if wave.has(x) and wave.args[0].is_polynomial(x)]
    return bool(waves) and not density.xreplace({wave: sp.Dummy() for wave in waves}).has(x)


def _may_be_lines(expr: sp.Expr, x: sp.Symbol) -> bool:
    return len(expr.args) <= _MAX_TERMS and expr.has(x) and bool(expr.is_rational_function(x))


@lru_cache(maxsize=256)
def natural_ends(density: sp.Expr, x: sp.Symbol, discrete: bool) -> dict[sp.Expr, sp.Expr]:
    """Return the slope at each zero of a linear factor, or for a sum, of the argument of a factorial that divides."""
    if discrete:
        divisors = [p.base for p in sp.ordered(with_gammas(density).atoms(sp.Pow)) if p.exp.is_negative]
        lines = [divisor.args[0] - 1 for divisor in divisors if isinstance(divisor, sp.gamma)]
    else:
        bases = [factor.as_base_exp()[0] for factor in sp.Mul.make_args(density)]
        bases += [e.args[0] for e in sp.ordered(density.atoms(sp.log, sp.Pow)) if not e.args[-1].is_Integer]
        lines = [line for base in dict.fromkeys(bases) if _may_be_lines(base, x) for line in irreducible_factors(base)]
    slopes = ((line, differentiate(line, x)) for line in lines if _may_be_lines(line, x))
    roots = [(sp.expand(x - line / slope), slope) for line, slope in slopes if slope != 0 and not slope.has(x)]
    return dict([(root, slope) for root, slope in roots if not root.has(x)][:_MAX_ROOTS])
