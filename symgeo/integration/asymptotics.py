"""Prove that an integral or a sum converges or diverges at an end of its range, from the integrand's leading term.

The end is moved to ``T = oo``.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import sympy as sp

from symgeo.integration.equivalents import T, Undecided
from symgeo.integration.leading_terms import CONSTANT, HARMONIC, Leading, Scales
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.quadrature.peaks import REACH
from symgeo.simplify.calculus import break_expressions, differentiate, with_gammas, without_hyperbolics
from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.fractions import TooManyTerms
from symgeo.simplify.smoothness import is_locally_bounded
from symgeo.simplify.tidy import normal_form

_ROUNDING = 1e-9


def diverges(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> bool:
    """Tell whether the absolute value is proved to have an infinite integral or sum, throughout the region."""
    scales = Scales(region)
    for term in _at_ends(integrand, x, span, region, drop_wave=True):
        if term is not None and term.factor is not None and region.is_nonzero(term.factor):
            try:
                if scales.compare(term, HARMONIC) >= 0:
                    return True
            except Undecided:
                continue
    return False


def _by_parity(summand: sp.Expr, x: sp.Symbol, region: Domain) -> list[sp.Expr]:
    """Return the even terms and the odd ones, if their signs alternate."""
    powers = {p for p in summand.atoms(sp.Pow) if p.exp.has(x) and region.strict_sign(p.base) == -1}
    if not powers and not any(wave.has(x) and wave.has(sp.pi) for wave in summand.atoms(sp.sin, sp.cos)):
        return [summand]
    k = sp.Dummy("k", integer=True)
    plain = summand.xreplace({p: sp.Mul(sp.S.NegativeOne**p.exp, (-p.base) ** p.exp, evaluate=False) for p in powers})
    parts = (plain.xreplace({x: 2 * k + odd}).xreplace({k: x}) for odd in (0, 1))
    return [part for part in parts if part is not sp.nan]  # 0*log(0), at outcomes that never occur


def _without_wave(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> sp.Expr:
    """Drop a factor such as sin(x), whose size has a positive mean, so that it cannot make a tail converge."""
    for factor in sp.Mul.make_args(integrand):
        wave, count = factor.as_base_exp()
        if isinstance(wave, sp.sin | sp.cos) and count.is_Integer and count > 0:
            slope = differentiate(wave.args[0], x)
            is_steady = wave.args[0].is_polynomial(x) and not slope.has(x)
            if is_steady and region.is_nonzero(sp.sin(slope) if span.integer else slope):
                return integrand / factor
    return integrand


def _with_tame_periods(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Put a plain wave for each periodic factor. Every period adds alike, so its poles are no matter of the tail."""
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and expr.exp > 0):
        return expr.func(*(_with_tame_periods(part, x) for part in expr.args))
    waves = [wave for wave in expr.atoms(sp.sin, sp.cos) if wave.has(x)]
    slopes = [differentiate(wave.args[0], x) for wave in waves]
    is_periodic = waves and all(w.args[0].is_polynomial(x) for w in waves) and not any(s.has(x) for s in slopes)
    if is_periodic and not expr.xreplace(dict.fromkeys(waves, sp.Dummy())).has(x):
        return sp.sin(x + sp.Dummy(real=True)) if all((s / slopes[0]).is_Rational for s in slopes) else expr
    return expr


def end_conditions(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> list[sp.Expr] | None:
    """Return expressions whose being positive proves absolute convergence at both ends, or None."""
    scales, conditions = Scales(region), []
    for term in _at_ends(integrand, x, span, region):
        try:
            if term is None:
                return None
            exponent, power = (normal_form(e, region) for e in (term.exponent, term.power + 1))
            rate = scales.steep(exponent).factor if exponent != 0 else power if power != 0 else term.logs + 1
            conditions.append(-rate)  # type: ignore[operator]
        except Undecided:
            return None
    return conditions


def convergence_conditions(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> list[sp.Expr] | None:
    """Return expressions whose being positive proves absolute convergence over the whole range, or None."""
    is_bounded = is_locally_bounded(integrand, x, region.extended({x: span}))
    return end_conditions(integrand, x, span, region) if is_bounded else None


def has_light_tails(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> bool:
    """Tell whether the scale at each infinite end is an exponential one, and not a power."""
    tails = (Range(end, end) for end in (span.lo, span.hi) if end.is_infinite)
    return all(
        term is not None and term.exponent != 0 for tail in tails for term in _at_ends(integrand, x, tail, region)
    )


def turns_far_out(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> bool:
    """Tell whether a jump or a peak lies nearer to an end than quadrature looks, as at ``log(x) = 1000``."""
    bases = (p.base for p in integrand.atoms(sp.Pow) if not (p.exp.is_Integer and p.exp > 0))
    inner = sp.Tuple(*break_expressions(integrand), *bases, *(e.exp for e in integrand.atoms(sp.exp)))
    for gap in (gap for gap in inner.atoms(sp.Add) if gap.free_symbols == {x} and _is_slow(gap, x)):
        for side, end in ((1, span.lo), (-1, span.hi)):
            if end.is_number and (end.is_infinite or not span.integer):
                moved = gap.xreplace({x: -side * T if end.is_infinite else end + side / T})
                with suppress(Undecided), np.errstate(all="ignore"):
                    factor, (value,) = Scales(region).leading(moved).factor, lower([moved], [T]).run(DOUBLE, [REACH])
                    if factor is not None and abs(value) > _ROUNDING and region.strict_sign(factor) == -np.sign(value):
                        return True
    return False


def _is_slow(gap: sp.Expr, x: sp.Symbol) -> bool:
    slow = (*gap.atoms(sp.log), *(power for power in gap.atoms(sp.Pow) if not power.exp.is_Integer))
    return any(part.has(x) for part in slow) and not gap.has(sp.Integral, sp.Sum)


def tends_to_zero(expr: sp.Expr, x: sp.Symbol, place: sp.Expr, side: int, region: Domain) -> bool:
    """Tell whether an expression is proved to tend to 0 as x nears a place from above (1) or below (-1)."""
    scales = Scales(region)
    try:
        return scales.compare(scales.leading(expr.xreplace({x: place + side / T})), CONSTANT) == -1
    except Undecided:
        return False


def _at_ends(
    integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain, *, drop_wave: bool = False
) -> Iterator[Leading | None]:
    """Yield the leading term, with the Jacobian, at each end that needs one. None stands for an unknown one."""
    integrand = without_hyperbolics(with_gammas(integrand), x).rewrite([sp.Max, sp.Min, sp.Heaviside], sp.Piecewise)
    integrand = integrand.rewrite([sp.tan, sp.cot, sp.sec, sp.csc], "sincos").replace(sp.sinc, lambda u: sp.sin(u) / u)
    integrand = integrand.rewrite(sp.harmonic, sp.polygamma)
    for part in _by_parity(integrand, x, region) if span.integer else [integrand]:
        tail = _without_wave(part, x, span, region) if drop_wave else part
        if not span.integer and tail.has(sp.sin, sp.cos):
            tail = _with_tame_periods(tail, x)
        for side, end in ((-1, span.lo), (1, span.hi)):
            if end.is_infinite or not span.integer:
                moved = (
                    tail.xreplace({x: sp.sign(end) * T})
                    if end.is_infinite
                    else part.xreplace({x: end - side / T}) / T**2
                )
                try:
                    yield Scales(region).leading(moved.rewrite([sp.asinh, sp.acosh, sp.atanh], sp.log))
                except (Undecided, TooManyTerms, RecursionError):
                    yield None
