"""A normal form: an expression as a rational function of independent powers, logarithms and special functions.

It is exact on the given domain, and does a bounded amount of work, unlike ``sympy.simplify``.
"""

from collections.abc import Iterable
from functools import lru_cache

import sympy as sp

from symgeo.algebra.polynomials import to_rational
from symgeo.simplify.calculus import LARGE, gamma_form
from symgeo.simplify.domain import Domain
from symgeo.simplify.fractions import Field, Fraction, Polynomial, TooManyTerms, factors, leaves
from symgeo.simplify.identities import Opaque, identities

Powers = dict[sp.Expr, sp.Expr]

_MAX_SIGNED_TERMS = 60
_MAX_WRITTEN_TERMS = 1_500
_TRIAL_DIVISORS = 10_000
_SHIFTED = (sp.gamma, sp.polygamma, sp.zeta)


class _Power(sp.Expr):
    """``base ** (key * share)`` with a rational share, held so that SymPy does not merge it with its neighbours."""

    is_commutative = True


class Canonical:
    """The field in which some expressions have their normal forms."""

    def __init__(self, expressions: Iterable[sp.Expr], domain: Domain) -> None:
        self.domain = domain
        self._formulas: dict[sp.Expr, sp.Expr] = {}
        roots = list(expressions)
        found = self._leaves(roots)
        self._formulas, self._relations = identities(
            [leaf.args[0] for leaf in found if isinstance(leaf, Opaque)], domain
        )
        roots += [value for _, value in self._relations.values()]
        self._choose_units([leaf for leaf in self._leaves(roots) if isinstance(leaf, _Power)])
        self.field = Field(roots, self._define)
        self._relations = {g: relation for g, relation in self._relations.items() if g in self.field.generators}
        self.powers = [_as_power(generator) for generator in self.field.generators]

    def _define(self, leaf: sp.Expr) -> sp.Expr | None:
        return self._formulas[leaf] if leaf in self._formulas else _rewrite(leaf, self.domain)

    def _leaves(self, roots: list[sp.Expr]) -> list[sp.Expr]:
        """Return the leaves, after adding to ``roots`` whatever stands under a radical."""
        while True:
            found = leaves(roots, self._define)
            radicands = {leaf.args[0] for leaf in found if _is_radical(leaf)} - set(roots)
            if not radicands:
                return found
            roots.extend(radicands)

    def _choose_units(self, powers: list[_Power]) -> None:
        """Write the powers of one base and key as whole powers of a single generator."""
        groups: dict[tuple[sp.Expr, ...], list[_Power]] = {}
        for power in powers:
            groups.setdefault(power.args[:2], []).append(power)
        for (base, key), members in groups.items():
            radical = _is_radical(members[0])
            share = sp.S.One if radical else abs(members[0].args[2])
            for member in members:
                share = share.gcd(member.args[2])
            unit = _Power(base, key, share)
            self._formulas.update({m: sp.Pow(unit, m.args[2] / share) for m in members if m != unit})
            if radical:
                self._relations[unit] = (int(1 / share), base)

    def fraction(self, expr: sp.Expr) -> Fraction:
        return self.reduce(self.field.fraction(expr))

    def reduce(self, result: Fraction) -> Fraction:
        """Remove the powers of radicals, and the squares, that have a formula."""
        # Outer radicals first, since removing one can raise the powers of those inside it.
        for generator, (degree, value) in sorted(self._relations.items(), key=lambda item: -len(item[0].atoms(sp.Pow))):
            step, formula = self.field.fraction(generator).top ** degree, self.field.fraction(value)
            result = self._reduced(result.top, step, formula) / self._reduced(result.bottom, step, formula)
        return result

    def rationalised(self, fraction: Fraction) -> Fraction:
        """Clear the denominator of square roots, by multiplying with its conjugates."""
        for generator, (degree, _) in self._relations.items():
            parts = self.field.coefficients(fraction.bottom, generator)
            if degree == len(parts) == 2 and len(fraction.bottom) <= _MAX_SIGNED_TERMS:
                conjugate = 2 * parts[0] - fraction.bottom
                fraction = self.reduce(Fraction(fraction.top * conjugate, fraction.bottom * conjugate))
        return fraction

    def _reduced(self, polynomial: Polynomial, step: Polynomial, formula: Fraction) -> Fraction:
        quotient, remainder = divmod(polynomial, step)
        low = self.field.whole(remainder)
        return low if quotient.is_zero() else low + self._reduced(quotient, step, formula) * formula

    def monomial(self, exponents: Iterable[int]) -> Powers:
        merged: Powers = {}
        for (base, unit), count in zip(self.powers, exponents, strict=False):
            if count:
                merged[base] = merged.get(base, sp.S.Zero) + unit * int(count)
        return merged

    def expression(self, polynomial: Polynomial) -> sp.Expr:
        return sp.Add(*(product(to_rational(c), self.monomial(exponents)) for exponents, c in polynomial.terms()))

    def factored(self, fraction: Fraction, *, oriented: bool = True) -> tuple[sp.Expr, Powers]:
        """Return a number and the powers of irreducible bases. When ``oriented``, no sum is provably negative."""
        number, parts = factors(fraction)
        if any(len(part) > _MAX_WRITTEN_TERMS for part, _ in parts):
            raise TooManyTerms
        merged: Powers = {}
        for part, count in parts:
            if len(part) == 1:
                number *= to_rational(part.leading_coefficient()) ** count
                powers = self.monomial(count * int(n) for n in part.monoms()[0])
            else:
                base = self.expression(part)
                if oriented and len(part) <= _MAX_SIGNED_TERMS and self._is_reversed(base):
                    base, number = -base, number * sp.S.NegativeOne**count
                powers = {base: sp.Integer(count)}
            for base, exponent in powers.items():
                merged[base] = merged.get(base, sp.S.Zero) + exponent
        exponents = ((base, cancel(e, self.domain) if e.is_Add else e) for base, e in merged.items())
        return number, {base: exponent for base, exponent in exponents if exponent != 0}

    def _is_reversed(self, base: sp.Expr) -> bool:
        side = self.domain.sign(base)
        return side == -1 or (side is None and any(-base == other for other, _ in self.powers))


def product(number: sp.Expr, powers: Powers) -> sp.Expr:
    return sp.Mul(number, *(sp.exp(e) if base is sp.E else sp.Pow(base, e) for base, e in powers.items()))


@lru_cache(maxsize=20_000)
def factor_powers(expr: sp.Expr, domain: Domain) -> tuple[sp.Expr, Powers]:
    """Return ``expr`` as a number times powers of irreducible bases. Exponentials have the base E."""
    if expr.is_Rational:
        return expr, {}
    form = Canonical([expr], domain)
    return form.factored(form.fraction(expr))


@lru_cache(maxsize=20_000)
def cancel(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """Return the normal form, factored. It is 0 when the expression vanishes by the identities known here."""
    if expr.is_Atom:
        return expr
    form = Canonical([expr], domain)
    return product(*form.factored(form.fraction(expr), oriented=False))


def _is_radical(leaf: sp.Expr) -> bool:
    return isinstance(leaf, _Power) and leaf.args[1] == 1 and leaf.args[0] is not sp.E


def _as_power(generator: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    if isinstance(generator, _Power):
        return generator.args[0], generator.args[1] * generator.args[2]
    return (generator.args[0] if isinstance(generator, Opaque) else generator), sp.S.One


@lru_cache(maxsize=20_000)
def _rewrite(leaf: sp.Expr, domain: Domain) -> sp.Expr | None:
    """Return a formula for a leaf in simpler ones, or None for a generator."""
    if leaf is sp.E:
        return _Power(sp.E, sp.S.One, sp.S.One)
    if isinstance(leaf, sp.exp):
        return _raised(sp.E, leaf.exp, domain)
    if leaf.is_Pow and not leaf.exp.is_Integer:
        if (parts := _positive_parts(leaf.base, domain)) is None:
            return sp.S.Zero if domain.strict_sign(leaf.exp) == 1 else None
        return sp.Mul(*(_raised(base, n * leaf.exp, domain) for base, n in parts.items()))
    if isinstance(leaf, sp.gamma | sp.loggamma) and leaf.args[0].is_Rational and leaf.args[0] > LARGE:
        return None
    if isinstance(leaf, sp.log | sp.loggamma):
        parts = _positive_parts(leaf.args[0] if isinstance(leaf, sp.log) else sp.gamma(leaf.args[0]), domain)
        if parts is None:
            raise ZeroDivisionError
        return sp.Add(*(n if base is sp.E else n * Opaque(sp.log(base)) for base, n in parts.items()))
    if isinstance(leaf, sp.Abs) and (side := domain.sign(leaf.args[0])) is not None:
        return side * leaf.args[0]
    if isinstance(leaf, sp.sign) and (side := domain.strict_sign(leaf.args[0])) is not None:
        return sp.Integer(side)
    if not leaf.is_Function or leaf.is_Piecewise or not all(isinstance(a, sp.Expr) for a in leaf.args):
        return None
    if (formula := gamma_form(leaf)) is not None:
        return formula
    value = leaf.func(*(sp.expand(a) if isinstance(leaf, _SHIFTED) else cancel(a, domain) for a in leaf.args))
    return value.xreplace({part: Opaque(part) for part in leaves([value]) if part.func == leaf.func})


def _positive_parts(expr: sp.Expr, domain: Domain) -> Powers | None:
    """Return powers of positive bases, or None for zero. Factors of unknown sign stay together as one base."""
    number, powers = factor_powers(expr, domain)
    if number == 0:
        return None
    parts = {sp.Integer(p): sp.Integer(n) for p, n in abs(number).factors(limit=_TRIAL_DIVISORS).items() if p != 1}
    rest = sp.sign(number)
    for base, exponent in powers.items():
        side = domain.sign(base)
        if side == 1 or not exponent.is_integer:
            parts[base] = parts.get(base, sp.S.Zero) + exponent
        elif side == -1:
            parts[-base], rest = exponent, rest * sp.S.NegativeOne**exponent
        elif exponent.is_even:
            parts[sp.Abs(base, evaluate=False)] = exponent
        else:
            rest *= base**exponent
    if rest.is_Pow and rest.exp.is_Integer:
        parts[rest.base] = rest.exp
    elif rest != 1:
        parts[rest] = sp.S.One
    return parts


def _raised(base: sp.Expr, exponent: sp.Expr, domain: Domain) -> sp.Expr:
    result = []
    for share, key in _summands(exponent, domain):
        logs = [f for f in sp.Mul.make_args(key) if isinstance(f, sp.log)] if base is sp.E else []
        under, key = (logs[0].args[0], key / logs[0]) if len(logs) == 1 else (base, key)
        whole = key == 1 and share.is_Integer and under is not sp.E
        result.append(under**share if whole else _Power(under, key, share))
    return sp.Mul(*result)


def _summands(expr: sp.Expr, domain: Domain) -> list[tuple[sp.Expr, sp.Expr]]:
    """Write an exponent as a sum of independent keys with rational coefficients."""
    if expr.is_Rational:
        return [(expr, sp.S.One)]
    form = Canonical([expr], domain)
    fraction = form.fraction(expr)
    quotient, remainder = divmod(fraction.top, fraction.bottom)
    bottom = product(*form.factored(form.field.whole(fraction.bottom), oriented=False))
    terms = [product(to_rational(c), form.monomial(powers)) for powers, c in quotient.terms()]
    terms += [product(to_rational(c), form.monomial(powers)) / bottom for powers, c in remainder.terms()]
    return [term.as_coeff_Mul(rational=True) for term in terms]
