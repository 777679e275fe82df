"""Asymptotic series in powers, logarithms and exponentials of a variable ``X`` that grows, with bounded remainders.

The coefficients are formulas in further symbols, which lie near a point. Each step holds uniformly there: it rests
on identities, and on strict signs at the point. So ``a*X`` has no leading term where ``a`` is 0.
"""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple, Protocol

import sympy as sp

Monomial = frozenset[tuple["int | Monomial", sp.Expr]]
"""The exponential of a sum, given as pairs of a growing monomial and its coefficient.

In that sum a number ``k`` stands for ``X`` under ``k`` logarithms. So ``X**a`` is ``{(1, a)}``.
"""

ONE: Monomial = frozenset()


class Unproved(Exception):
    """The argument fails, which says nothing about the limit. It may carry the function that has no expansion."""


class NoValue(Unproved):
    """A divisor, or the argument of a logarithm, is 0 all along the approach."""


class NotReal(Exception):
    """The function is not real beside the point."""


class TooFewTerms(Unproved):
    """The remainder hides the leading term."""


class Coefficients(Protocol):
    def sign(self, coefficient: sp.Expr) -> int:
        """At the point."""

    def is_zero(self, coefficient: sp.Expr) -> bool:
        """Whether 0 is its value at the point, and not just its limit."""

    def vanishes(self, coefficient: sp.Expr) -> bool:
        """Whether it is proved to be 0 all around the point."""

    def finite(self, coefficient: sp.Expr) -> sp.Expr:
        """The coefficient itself, if it is real and finite at the point."""


class Series(NamedTuple):
    """The sum of the terms, plus at most a constant times the sum of the monomials in ``rest``."""

    terms: dict[Monomial, sp.Expr]
    rest: frozenset[Monomial] = frozenset()

    @property
    def monomials(self) -> set[Monomial]:
        return {*self.terms, *self.rest}


def constant(value: sp.Expr) -> Series:
    return Series({ONE: value} if value != 0 else {})


def power_of_variable(exponent: int) -> Monomial:
    return frozenset({(1, sp.Integer(exponent))})


@lru_cache(maxsize=4096)
def _times(left: Monomial, right: Monomial, power: sp.Expr = sp.S.One) -> Monomial:
    """``left * right**power``, with the coefficients in a normal form."""
    total = dict(left)
    for key, coefficient in right:
        total[key] = total.get(key, 0) + coefficient * power
    normal = ((key, value if value.is_Atom else sp.cancel(value)) for key, value in total.items())
    return frozenset(pair for pair in normal if pair[1] != 0)


def _as_monomial(key: "int | Monomial") -> Monomial:
    return frozenset({(key + 1, sp.S.One)}) if isinstance(key, int) else key


def _as_key(monomial: Monomial) -> "int | Monomial":
    (key, coefficient), *others = monomial
    return key - 1 if isinstance(key, int) and key and coefficient == 1 and not others else monomial


class SeriesArithmetic:
    """Operations on series, which cut each power series after ``length`` terms."""

    def __init__(self, coefficients: Coefficients, length: int, *, has_two_sides: bool) -> None:
        self._coefficients, self.length, self._has_two_sides = coefficients, length, has_two_sides
        self.growth, self._reduced = cache(self._growth), cache(self._reduce)
        self._exponents: dict[sp.Expr, None] = {sp.S.Zero: None}

    def _reduce(self, monomial: Monomial) -> Monomial:
        """Powers of ``X`` count as equal if their exponents are equal at the point, just as ``0**0`` is 1."""
        pairs = dict(monomial)
        if 1 in pairs:
            equal = (known for known in self._exponents if self._coefficients.is_zero(pairs[1] - known))
            pairs[1] = pairs[1] if pairs[1] in self._exponents else next(equal, pairs[1])
            self._exponents[pairs[1]] = None
        return frozenset(pair for pair in pairs.items() if not self._coefficients.vanishes(pair[1]))

    def _growth(self, monomial: Monomial) -> int:
        """1 if it tends to infinity, -1 if to 0, and 0 if it is 1 or if that depends on the other symbols."""
        pairs = self._reduced(monomial)
        for key, coefficient in pairs:
            if all(other == key or self._is_key_below(other, key) for other, _ in pairs):
                return self._coefficients.sign(coefficient)
        return 0

    def _is_key_below(self, key: "int | Monomial", other: "int | Monomial") -> bool:
        if isinstance(key, int) and isinstance(other, int):
            return key > other
        return self._is_below(_as_monomial(key), _as_monomial(other))

    def _is_below(self, monomial: Monomial, other: Monomial) -> bool:
        return self.growth(_times(monomial, other, sp.S.NegativeOne)) < 0

    def _largest(self, monomials: Iterable[Monomial]) -> frozenset[Monomial]:
        kept: list[Monomial] = []
        for new in set(monomials):
            if not any(self._is_below(new, old) for old in kept):
                kept = [new, *(old for old in kept if not self._is_below(old, new))]
        return frozenset(kept)

    def _hides(self, rest: frozenset[Monomial], monomial: Monomial) -> bool:
        return monomial in rest or any(self._is_below(monomial, bound) for bound in rest)

    def _collected(self, terms: Iterable[tuple[Monomial, sp.Expr, sp.Expr]], rest: Iterable[Monomial]) -> Series:
        """From monomials, each with two factors of its coefficient. Multiplying those out lets like terms cancel."""
        rest, parts = self._largest(map(self._reduced, rest)), dict[Monomial, list[sp.Expr]]()
        for monomial, left, right in terms:
            if not self._hides(rest, self._reduced(monomial)):
                pairs = product(sp.Add.make_args(left), sp.Add.make_args(right))
                parts.setdefault(self._reduced(monomial), []).extend(a * b for a, b in pairs)
        return Series({monomial: total for monomial, part in parts.items() if (total := sp.Add(*part)) != 0}, rest)

    def add(self, *parts: Series) -> Series:
        terms = [(monomial, value, sp.S.One) for part in parts for monomial, value in part.terms.items()]
        return self._collected(terms, (bound for part in parts for bound in part.rest))

    def multiply(self, left: Series, right: Series) -> Series:
        terms = ((_times(m, n), a, b) for (m, a), (n, b) in product(left.terms.items(), right.terms.items()))
        bounds = [*product(left.rest, right.monomials), *product(left.terms, right.rest)]
        return self._collected(terms, (_times(*pair) for pair in bounds))

    def bound(self, series: Series, power: sp.Expr = sp.S.One) -> Series:
        """``O(series**power)``, for a positive power."""
        return Series({}, frozenset(_times(ONE, monomial, power) for monomial in self._largest(series.monomials)))

    def leading(self, series: Series) -> tuple[sp.Expr, Monomial, Series]:
        """``(c, m, u)`` such that the series is ``c*m*(1 + u)``, where ``c`` is not 0, and ``u`` tends to 0."""
        terms = dict(series.terms)
        while True:
            largest = self._largest([*terms, *series.rest])
            if not (absent := [m for m in largest if m in terms and self._coefficients.vanishes(terms[m])]):
                break
            del terms[absent[0]]
        if largest <= series.rest:
            raise TooFewTerms if largest else NoValue
        if len(largest) != 1 or not self._coefficients.sign(terms[monomial := next(iter(largest))]):
            raise Unproved
        coefficient = terms.pop(monomial)
        reciprocal = Series({_times(ONE, monomial, sp.S.NegativeOne): 1 / coefficient})
        return coefficient, monomial, self.multiply(Series(terms, series.rest), reciprocal)

    def sign(self, series: Series) -> int:
        return self._coefficients.sign(self.leading(series)[0]) if series.monomials else 0

    def limit(self, series: Series) -> tuple[sp.Expr, Series]:
        """The limit and, if that is finite, what the series exceeds it by."""
        small = {monomial: value for monomial, value in series.terms.items() if self.growth(monomial) < 0}
        others = [value for monomial, value in series.terms.items() if monomial != ONE and monomial not in small]
        if all(self.growth(bound) < 0 for bound in series.rest) and all(map(self._coefficients.vanishes, others)):
            return series.terms.get(ONE, sp.S.Zero), Series(small, series.rest)
        coefficient, monomial, _ = self.leading(series)
        if self.growth(monomial) <= 0:
            raise Unproved
        return self._coefficients.sign(coefficient) * sp.oo, Series({})

    def taylor(self, coefficient: Callable[[int], Series], small: Series) -> Series:
        """A function that is analytic at 0, from its Taylor coefficients, at a series that tends to 0."""
        total, power = self.add(coefficient(0), self.bound(small, sp.Integer(self.length))), constant(sp.S.One)
        for k in range(1, self.length if small.monomials else 1):
            power = self.add(self.multiply(power, small), self.bound(small, sp.Integer(self.length)))
            total = self.add(total, self.multiply(coefficient(k), power))
        return total

    def power(self, base: Series, exponent: sp.Expr) -> Series:
        """Of two sides, the one where the base tends to 0 from below counts only if the exponent is always whole."""
        try:
            coefficient, monomial, small = self.leading(base)
        except Unproved:
            if self._coefficients.sign(exponent) > 0:
                return self.bound(base, exponent)
            raise
        is_from_below = self._coefficients.sign(coefficient) < 0 and self.growth(monomial) < 0
        if is_from_below and self._has_two_sides and not exponent.is_integer:
            raise NotReal
        first = Series({_times(ONE, monomial, exponent): self._coefficients.finite(coefficient**exponent)})
        return self.multiply(first, self.taylor(lambda k: constant(sp.ff(exponent, k) / sp.factorial(k)), small))

    def log(self, series: Series) -> Series:
        coefficient, monomial, small = self.leading(series)
        if self._coefficients.sign(coefficient) < 0:
            raise NotReal
        large = Series({_as_monomial(key): value for key, value in monomial})
        rest = self.taylor(lambda k: constant(-sp.Rational((-1) ** k, k) if k else sp.log(coefficient)), small)
        return self.add(large, rest)

    def exp(self, series: Series) -> Series:
        if any(self.growth(bound) >= 0 for bound in series.rest - {ONE}):
            coefficient, monomial, _ = self.leading(series)
            if self.growth(monomial) <= 0 or self._coefficients.sign(coefficient) > 0:
                raise TooFewTerms
            return self.bound(self.exp(Series({monomial: coefficient / 2})))
        large = {monomial: value for monomial, value in series.terms.items() if self.growth(monomial) > 0}
        first = Series({_times(ONE, frozenset((_as_key(m), value) for m, value in large.items())): sp.S.One})
        if ONE in series.rest:
            if len(large) < len(series.terms):
                raise Unproved
            return self.bound(first)
        centre, small = self.limit(Series({m: v for m, v in series.terms.items() if m not in large}, series.rest))
        return self.multiply(first, self.taylor(lambda k: constant(sp.exp(centre) / sp.factorial(k)), small))
