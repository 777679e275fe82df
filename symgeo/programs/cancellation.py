"""Rewrites of a sum whose terms would cancel in floating point."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

import sympy as sp

from symgeo.functions.symbolic import beta, beta_lower, beta_upper, erfc, gamma

_MAX_TERMS = 200
_TAILS = (sp.erf, sp.erfc, erfc, sp.tanh)

Powers = frozenset[tuple[sp.Expr, sp.Rational]]
Polynomial = dict[Powers, sp.Expr]
"""A sum of exponentials: the multiple of each basic exponent in a term, and the term's coefficient."""


class power_minus_one(sp.Function):
    """``z - 1`` for a ``z`` that is an exponential or a power."""


class exp_remainder(sp.Function):
    """``exp(z) - 1 - z``."""


class side(sp.Function):
    """1 where ``z > 0`` and -1 elsewhere, in a formula that is right with either."""

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return sp.S.One if exponent == 2 else None


def excess_over_one(expression: sp.Expr, more_tails: tuple[type, ...] = ()) -> sp.Expr | None:
    """``expression - 1``, if that has a form that keeps its digits when it is small."""
    if expression.is_Add and expression.args[0] == 1:
        return expression - 1
    is_tail = any(isinstance(factor, _TAILS + more_tails) for factor in sp.Mul.make_args(expression))
    return next(_paired(expression - 1), None) if is_tail else None


@lru_cache(maxsize=4096)
def without_cancellation(total: sp.Add) -> sp.Expr:
    """An equal expression that loses fewer digits; ``total`` itself if none is known."""
    if len(total.args) > _MAX_TERMS:
        return total
    return next(_paired(total), None) or next(_between_tails(total), None) or _over_common_denominator(total)


def _complements(factor: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Pairs ``(c, f)`` with ``factor + c == f``, where the left side cancels somewhere and the right does not."""
    if isinstance(factor, sp.exp):
        yield -1 - factor.exp, exp_remainder(factor.exp)
    if isinstance(factor, sp.exp) or (factor.is_Pow and not factor.exp.is_Integer and factor.free_symbols):
        yield sp.S.NegativeOne, power_minus_one(factor)
    elif factor.is_Pow and factor.exp == 2 and isinstance(factor.base, sp.tanh):
        yield sp.S.NegativeOne, -(sp.cosh(factor.base.args[0]) ** -2)
    elif isinstance(factor, sp.lowergamma | sp.uppergamma):
        other = sp.lowergamma if isinstance(factor, sp.uppergamma) else sp.uppergamma
        yield -gamma(factor.args[0]), -other(*factor.args, evaluate=False)
    elif isinstance(factor, sp.betainc_regularized) and (factor.args[2] == 0 or factor.args[3] == 1):
        a, b, low, high = factor.args
        yield sp.S.NegativeOne, -(beta_upper(a, b, high) if low == 0 else beta_lower(a, b, low)) / beta(a, b)
    elif isinstance(factor, sp.erfc | erfc):
        yield sp.Integer(-2), -erfc(-factor.args[0])
    elif isinstance(factor, sp.erf):
        yield sp.S.One, erfc(-factor.args[0])
        yield sp.S.NegativeOne, -erfc(factor.args[0])
    elif isinstance(factor, sp.tanh):
        yield sp.S.One, 2 / (1 + sp.exp(-2 * factor.args[0]))
        yield sp.S.NegativeOne, -2 / (1 + sp.exp(2 * factor.args[0]))
    elif isinstance(factor, sp.cos):
        yield sp.S.NegativeOne, -2 * sp.sin(factor.args[0] / 2) ** 2
    elif isinstance(factor, sp.cosh):
        yield sp.S.NegativeOne, 2 * sp.sinh(factor.args[0] / 2) ** 2


def _paired(total: sp.Add) -> Iterator[sp.Expr]:
    terms = set(total.args)
    for term in total.args:
        factors = sp.Mul.make_args(term)
        for position, factor in enumerate(factors):
            for offset, joined in _complements(factor):
                cofactor = sp.Mul(*factors[:position], *factors[position + 1 :])
                partners = {cofactor * part for part in sp.Add.make_args(offset)}
                if partners <= terms - {term}:
                    yield sp.Add(cofactor * joined, *(terms - partners - {term}))


def _between_tails(total: sp.Add) -> Iterator[sp.Expr]:
    """Write a difference of two normal distribution functions with the two tails that are small."""
    # Each is a multiple of erfc(z) plus a constant, which drops out of the difference.
    tails = []
    for term in total.args:
        for factor in sp.Mul.make_args(term):
            if isinstance(factor, sp.erf | sp.erfc | erfc) and not factor.has(side):
                tails.append((term, term / factor, factor.args[0], isinstance(factor, sp.erf)))
    for (first, weight, u, is_erf), (second, other_weight, v, other_is_erf) in combinations(tails, 2):
        if first == second or is_erf != other_is_erf or other_weight not in (weight, -weight):
            continue
        rest = [term for term in total.args if term not in (first, second)]
        if other_weight == weight:
            v, rest = -v, rest if is_erf else [*rest, 2 * weight]
        sign = side(u + v)
        difference = sp.Add(erfc(sign * u), -erfc(sign * v))
        yield sp.Add(sp.Mul(-weight if is_erf else weight, sign, difference), *rest)


class _TooLong(Exception):
    pass


def _over_common_denominator(total: sp.Add) -> sp.Expr:
    """Join fractions over sums of exponentials, if terms of their numerators then cancel exactly.

    ``E/(1 + E) - E**2/(1 + E)**2`` is 0 in floats for a large ``E``, and ``E/(1 + E)**2`` is not.
    """
    numerators, common = _joined(total)
    if not common:
        return total
    exponents: dict[sp.Expr, sp.Expr] = {}
    collected: dict[Powers, list[sp.Expr]] = defaultdict(list)
    try:
        for numerator in numerators:
            for powers, coefficient in _expanded(numerator, exponents).items():
                collected[powers].append(coefficient)
    except _TooLong:
        return total
    sums = {powers: sp.Add(*coefficients) for powers, coefficients in collected.items()}
    if all(value != 0 for value in sums.values()):
        return total
    terms = [
        value * sp.Mul(*[sp.exp(multiple * exponents[key]) for key, multiple in powers])
        for powers, value in sums.items()
    ]
    return sp.Mul(sp.Add(*terms), *[base**-count for base, count in common.items()])


def _joined(total: sp.Add) -> tuple[list[sp.Expr], Counter[sp.Expr]]:
    """The numerators of the terms over their common denominator, and the factors of that."""
    fractions = [_as_fraction(term) for term in total.args]
    common: Counter[sp.Expr] = Counter()
    for _, below in fractions:
        common |= below
    if not common:
        return list(total.args), common
    return [sp.Mul(*above, *[base**n for base, n in (common - below).items()]) for above, below in fractions], common


def _as_fraction(term: sp.Expr) -> tuple[list[sp.Expr], Counter[sp.Expr]]:
    above, below = [], Counter[sp.Expr]()
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
        if exponent < 0 and _is_exponential_sum(base):
            below[base] -= int(exponent)
        elif exponent > 0 and base.is_Add and base.has(sp.exp):
            numerators, common = _joined(base)
            above.append(sp.Add(*numerators) ** exponent)
            below.update({inner: count * int(exponent) for inner, count in common.items()})
        else:
            above.append(factor)
    return above, below


def _is_exponential_sum(base: sp.Expr) -> bool:
    """Expanding the powers of a difference would bring in more cancellation than it removes."""
    if not base.is_Add or len({term.could_extract_minus_sign() for term in base.args}) > 1:
        return False
    return any(isinstance(factor, sp.exp) for term in base.args for factor in sp.Mul.make_args(term))


def _expanded(expression: sp.Expr, exponents: dict[sp.Expr, sp.Expr]) -> Polynomial:
    """Multiply out in the exponentials alone. ``exponents`` keeps each basic exponent as it was written."""
    if isinstance(expression, sp.exp):
        multiple, key = sp.expand_mul(expression.exp).as_content_primitive()
        if key.could_extract_minus_sign():
            multiple, key = -multiple, -key
        exponents.setdefault(key, expression.exp / multiple)
        return {frozenset({(key, multiple)}): sp.S.One}
    if not expression.has(sp.exp):
        return {frozenset(): expression}
    result: Polynomial = {}
    if expression.is_Add:
        for term in expression.args:
            for powers, coefficient in _expanded(term, exponents).items():
                result[powers] = result.get(powers, 0) + coefficient
        return result
    if expression.is_Mul:
        factors = [_expanded(factor, exponents) for factor in expression.args]
    elif expression.is_Pow and expression.exp.is_Integer and 0 < expression.exp < _MAX_TERMS:
        factors = [_expanded(expression.base, exponents)] * int(expression.exp)
    else:
        return {frozenset(): expression}
    result = factors[0]
    for factor in factors[1:]:
        result = _times(result, factor)
    return result


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    if len(left) * len(right) > _MAX_TERMS:
        raise _TooLong
    result: Polynomial = {}
    for left_powers, left_coefficient in left.items():
        for right_powers, right_coefficient in right.items():
            multiples = dict(left_powers)
            for key, multiple in right_powers:
                multiples[key] = multiples.get(key, 0) + multiple
            powers = frozenset(item for item in multiples.items() if item[1] != 0)
            result[powers] = result.get(powers, 0) + left_coefficient * right_coefficient
    return result
