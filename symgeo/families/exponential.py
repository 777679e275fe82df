"""Exponential families, curved or not, whose moments follow from derivatives of the log-normaliser.

For log q = sum(eta_i * T_i(x)) - psi + h(x), with D_i the derivative in eta_i, E[T_i] = D_i psi and
E[T_i * f] = D_i E[f] + E[T_i] * E[f]. Constants count as parameters here, which lets a curved family borrow the
derivatives of the flat one around it.
"""

from functools import cached_property
from itertools import product

import sympy as sp

from symgeo.families.family import Family
from symgeo.integration.terms import Moment, Monomial, is_count, terms
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.canonical import cancel
from symgeo.simplify.matrices import inverse, pivot_columns


class ExponentialFamily:
    def __init__(self, family: Family) -> None:
        self._family = family
        self._known: dict[tuple[int, ...], sp.Expr] = {(): sp.S.One}
        coefficients = dict(terms(family.log_density, family.variables, family.region))
        self._normaliser = -coefficients.pop(frozenset(), sp.S.Zero)
        held = [end for support in family.supports for end in support.ends]
        held += [part for monomial in coefficients for power in monomial for part in power]
        self._free = [
            symbol
            for symbol in family.params + family.constants
            if not family.domain[symbol].integer and not any(part.has(symbol) for part in held)
        ]
        self._statistics = [monomial for monomial, c in coefficients.items() if c.free_symbols & set(self._free)]
        self._natural = [coefficients[monomial] for monomial in self._statistics]

    @property
    def is_flat_curve(self) -> bool:
        """Tell whether the one parameter moves the log-density along a fixed line, up to a constant."""
        (theta,), domain = self._family.params, self._family.domain
        slopes = [slope for eta in self._natural if (slope := cancel(differentiate(eta, theta), domain)) != 0]
        return theta in self._free and all(not cancel(slope / slopes[0], domain).has(theta) for slope in slopes)

    def expectation(self, expr: sp.Expr) -> Moment | None:
        """Return the expectation of a polynomial in the sufficient statistics, or None."""
        if self._directions is None:
            return None
        # Factors are read one by one, since a product such as sqrt(1 + x**2)**2 no longer shows its statistics.
        powers = [f.args if f.is_Pow and f.base.is_Add and is_count(f.exp) else (f, 1) for f in sp.Mul.make_args(expr)]
        for factors in ([base for base, count in powers for _ in range(count)], [expr]):
            polynomials = [p for factor in factors if (p := self._polynomial(factor)) is not None]
            if len(polynomials) == len(factors):
                summands = (
                    sp.Mul(*(c for _, c in chosen)) * self._moment(tuple(sorted(i for part, _ in chosen for i in part)))
                    for chosen in product(*polynomials)
                )
                return Moment(sp.Add(*summands), (), ("exponential family",))
        return None

    def _polynomial(self, expr: sp.Expr) -> list[tuple[tuple[int, ...], sp.Expr]] | None:
        """Return the indices of the statistics in each term, with its coefficient."""
        result = []
        for monomial, coefficient in terms(expr, self._family.variables, self._family.region).items():
            if (indices := self._as_statistics(dict(monomial), 0)) is None:
                return None
            result.append((indices, coefficient))
        return result

    @cached_property
    def _directions(self) -> list[dict[sp.Symbol, sp.Expr]] | None:
        """Return each D_i as a combination of derivatives in the free symbols, if they can move each eta_i alone."""
        domain = self._family.domain
        if not 0 < len(self._natural) <= len(self._free):
            return None
        jacobian = sp.Matrix([[differentiate(eta, symbol) for symbol in self._free] for eta in self._natural])
        columns = pivot_columns(jacobian, domain)
        solved = inverse(jacobian[:, columns], domain) if len(columns) == jacobian.rows else None
        if solved is None:
            return None
        return [{self._free[c]: solved[row, i] for row, c in enumerate(columns)} for i in range(jacobian.rows)]

    def _as_statistics(self, powers: dict[sp.Expr, sp.Expr], first: int, depth: int = 6) -> tuple[int, ...] | None:
        """Write a product of powers as a product of sufficient statistics."""
        if not powers:
            return ()
        for index in range(first, len(self._statistics) if depth else 0):
            rest = _divided(powers, self._statistics[index])
            if rest is not None and (others := self._as_statistics(rest, index, depth - 1)) is not None:
                return (index, *others)
        return None

    def _moment(self, indices: tuple[int, ...]) -> sp.Expr:
        if indices not in self._known:
            rest = self._moment(indices[1:])
            value = self._along(indices[0], rest) + self._along(indices[0], self._normaliser) * rest
            self._known[indices] = cancel(value, self._family.domain)
        return self._known[indices]

    def _along(self, index: int, expr: sp.Expr) -> sp.Expr:
        assert self._directions is not None
        return sp.Add(*(weight * differentiate(expr, symbol) for symbol, weight in self._directions[index].items()))


def _divided(powers: dict[sp.Expr, sp.Expr], statistic: Monomial) -> dict[sp.Expr, sp.Expr] | None:
    rest = dict(powers)
    for base, exponent in statistic:
        ratio = rest.get(base, sp.S.Zero) / exponent
        if not (ratio.is_Rational and ratio >= 1):
            return None
        rest[base] -= exponent
    return {base: exponent for base, exponent in rest.items() if exponent != 0}
