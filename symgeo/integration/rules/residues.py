"""Rational functions, by partial fractions at the roots of their linear, quadratic and biquadratic factors."""

from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from symgeo.integration.terms import Moment, Term, polynomial_coefficients
from symgeo.simplify.canonical import cancel
from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.fractions import Field, Fraction


class _Factor(NamedTuple):
    """A monic polynomial of degree 1 or 2 raised to a power. Its roots are ``centre`` +- sqrt(``square``)."""

    centre: sp.Expr
    square: sp.Expr | None
    exponent: int

    def at(self, t: sp.Expr) -> sp.Expr:
        return t - self.centre if self.square is None else (t - self.centre) ** 2 - self.square


@dataclass(frozen=True)
class _Surd:
    """The number a + b*J, where J**2 = square."""

    a: Fraction
    b: Fraction
    square: Fraction

    def __add__(self, other: "_Surd") -> "_Surd":
        return _Surd(self.a + other.a, self.b + other.b, self.square)

    def __mul__(self, other: "_Surd") -> "_Surd":
        a = self.a * other.a + self.b * other.b * self.square
        return _Surd(a, self.a * other.b + self.b * other.a, self.square)

    def __pow__(self, exponent: int) -> "_Surd":
        norm = self.a * self.a - self.b * self.b * self.square
        step = self if exponent >= 0 else _Surd(self.a / norm, -self.b / norm, self.square)
        result = _Surd(self.a**0, self.a - self.a, self.square)
        for _ in range(abs(exponent)):
            result *= step
        return result


def integrate(term: Term) -> Moment | None:
    parts = _factors(term)
    if parts is None or not any(factor.exponent < 0 for factor in parts[1]):
        return None
    scale, factors = parts
    degree = sum(factor.exponent * (1 if factor.square is None else 2) for factor in factors)
    ends = [end for end in (term.lo, term.hi) if not end.is_infinite]
    if len(ends) < 2 and degree > -2:
        return Moment(sp.nan, (sp.S.Zero,))
    inside = term.region.extended({term.t: Range(term.lo, term.hi)})
    poles = [factor for factor in factors if factor.exponent < 0]
    if any(cancel(pole.at(end), term.region) == 0 for pole in poles for end in ends):
        return Moment(sp.nan, (sp.S.Zero,))
    sides = [inside.sign(pole.at(term.t)) for pole in poles]
    if None in sides:
        return None
    field = Field([*ends, *(e for f in factors for e in (f.centre, f.square) if e is not None)])
    value = sp.Add(*(_at_pole(term, pole, side, factors, field) for pole, side in zip(poles, sides, strict=True)))
    if degree >= 0:
        top, bottom = (sp.Mul(*(f.at(term.t) ** max(s * f.exponent, 0) for f in factors)) for s in (1, -1))
        whole = sp.Poly(top, term.t, field=True).quo(sp.Poly(bottom, term.t, field=True)).integrate().as_expr()
        value += whole.xreplace({term.t: term.hi}) - whole.xreplace({term.t: term.lo})
    # The signs were weak ones: for special values a pole may reach the range, or the degree may drop.
    conditions = [-pole.square for pole in poles if pole.square is not None]
    conditions += [side * p.at(end) for p, side in zip(poles, sides, strict=True) if p.square is None for end in ends]
    return Moment(scale * value, (*conditions, *([scale**2] if len(ends) < 2 else [])), ("residues",))


def _factors(term: Term) -> tuple[sp.Expr, list[_Factor]] | None:
    scale, factors = sp.S.One, []
    for base, exponent in sorted(term.powers, key=sp.default_sort_key):
        coefficients = polynomial_coefficients(base, term.t, term.region) if exponent.is_Integer else None
        if coefficients is None:
            return None
        shapes = _shapes([cancel(c / coefficients[-1], term.region) for c in coefficients[:-1]], term.region)
        if shapes is None:
            return None
        scale *= coefficients[-1] ** exponent
        factors += [_Factor(centre, square, int(exponent)) for centre, square in shapes]
    return scale, factors


def _shapes(low: list[sp.Expr], region: Domain) -> list[tuple[sp.Expr, sp.Expr | None]] | None:
    """Return the centre and square of each real factor of a monic polynomial, given its lower coefficients."""
    if len(low) == 1:
        return [(-low[0], None)]
    if len(low) == 2:
        square = cancel(low[1] ** 2 / 4 - low[0], region)
        if region.sign(square) == 1:
            return [(-low[1] / 2 + side * sp.sqrt(square), None) for side in (1, -1)]
        return [(-low[1] / 2, square)] if region.sign(square) == -1 else None
    if len(low) != 4 or low[1] != 0 or low[3] != 0 or region.sign(low[0]) != 1:
        return None
    c, b = low[0], low[2]
    side = region.sign(b**2 - 4 * c)
    if side == -1:
        return [(s * sp.sqrt(2 * sp.sqrt(c) - b) / 2, -(2 * sp.sqrt(c) + b) / 4) for s in (1, -1)]
    if side == 1 and region.sign(b) == 1:
        return [(sp.S.Zero, (s * sp.sqrt(b**2 - 4 * c) - b) / 2) for s in (1, -1)]
    return None


def _at_pole(term: Term, pole: _Factor, side: int | None, factors: list[_Factor], field: Field) -> sp.Expr:
    """Integrate the partial fractions of one pole, and of its conjugate."""
    square = field.fraction(pole.square if pole.square is not None else sp.S.Zero)

    def surd(a: sp.Expr, b: int = 0) -> _Surd:
        return _Surd(field.fraction(sp.S(a)), field.fraction(sp.Integer(b)), square)

    paired = int(pole.square is not None)
    order = -pole.exponent
    series = [surd(sp.S.One), *[surd(sp.S.Zero)] * (order - 1)]
    for factor in factors:
        offset = surd(pole.centre - factor.centre, paired)
        if factor is pole:
            taylor = [offset + offset, surd(sp.S.One)] if paired else [surd(sp.S.One)]
        elif factor.square is None:
            taylor = [offset, surd(sp.S.One)]
        else:
            taylor = [offset * offset + surd(-factor.square), offset + offset, surd(sp.S.One)]
        series = _times_power(series, taylor, factor.exponent, surd(sp.S.NegativeOne))
    residue, value = series[-1], sp.S.Zero
    for direction, end in ((-1, term.lo), (1, term.hi)):
        if not end.is_infinite:
            # At infinity the logarithms of all the poles cancel, since the integral converges.
            value += direction * field.quotient(residue.a) * sp.log(side * pole.at(end))
            for k in range(1, order):
                part = series[-1 - k] * surd(end - pole.centre, -paired) ** -k
                value -= direction * (1 + paired) * field.quotient(part.a) / k
        if pole.square is not None:
            width = sp.sqrt(-pole.square)
            angle = direction * sp.pi / 2 if end.is_infinite else sp.atan((end - pole.centre) / width)
            value -= direction * 2 * width * field.quotient(residue.b) * angle
    return value


def _times_power(series: list[_Surd], polynomial: list[_Surd], exponent: int, minus_one: _Surd) -> list[_Surd]:
    """Multiply a truncated power series by a whole power of a polynomial."""
    inverse = polynomial[0] ** -1 if exponent < 0 else minus_one
    for _ in range(abs(exponent)):
        result: list[_Surd] = []
        for n, coefficient in enumerate(series):
            total = coefficient * polynomial[0] if exponent > 0 else coefficient
            for k in range(1, min(n + 1, len(polynomial))):
                total += polynomial[k] * (series[n - k] if exponent > 0 else result[n - k] * minus_one)
            result.append(total if exponent > 0 else total * inverse)
        series = result
    return series
