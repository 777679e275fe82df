"""Prove that a product, times high powers of some sizes, has a bounded integral as the parameters cover their box.

The integrand is bounded by a product of functions of one variable each. Each of those is proved finite inside its
support, and integrable at both ends by its rate of growth.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import sympy as sp

from symgeo.simplify.domain import Point
from symgeo.singular.from_model.intervals import Modulus, Span
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.tails.growth import NoBound, falls_like_a_logarithm
from symgeo.singular.from_model.tails.quadratics import as_quadratic, is_positive_quadratic, least_squares_below

_FAR = sp.Dummy("t", positive=True)


def logarithm(product: sp.Expr, spans: Spans, point: Point) -> sp.Expr:
    """Return a sum that is at least ``log|product|``."""
    terms = []
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
        if isinstance(base, sp.exp):
            terms.append(exponent * base.exp)
        elif isinstance(base, sp.gamma):
            terms.append(exponent * sp.loggamma(base.args[0], evaluate=False))
        elif sign := int(is_positive_quadratic(base, spans)) or spans.sign(base.xreplace(point)):
            is_split = (base.is_Mul or base.is_Pow) and all(spans.sign(part.xreplace(point)) for part in _bases(base))
            terms.append(exponent * (logarithm(base, spans, point) if is_split else sp.log(sign * base)))
        elif spans(exponent).side > 0:
            terms.append(exponent * sp.log(1 + Modulus(base)))
        else:
            terms.append(exponent * sp.log(Modulus(base)))
    return sp.Add(*terms)


def _bases(product: sp.Expr) -> list[sp.Expr]:
    return [factor.base if factor.is_Pow else factor for factor in sp.Mul.make_args(product)]


def is_integrable(exponent: sp.Expr, sizes: Iterable[sp.Expr], spans: Spans, point: Point) -> bool:
    """Tell whether ``exp(exponent)`` times each power of each size is proved to have a bounded integral."""
    bound = _Separated(spans)
    try:
        bound.add_exponent(exponent)
        for size in sizes:
            bound.add_size(size)
    except NoBound:
        return False
    return all(bound.converges(x, point) for x in spans.space)


class _Separated:
    """For each variable, terms of the logarithm of the bound and sizes, which hold no other variable."""

    def __init__(self, spans: Spans) -> None:
        self._spans = spans
        self._terms: dict[sp.Symbol, list[sp.Expr]] = defaultdict(list)
        self._sizes: dict[sp.Symbol, set[sp.Expr]] = defaultdict(set)

    def _summands(self, expr: sp.Expr) -> Iterator[sp.Expr]:
        """Yield the terms, with constant factors multiplied into sums."""
        for term in sp.Add.make_args(expr):
            constant, rest = term.as_independent(*self._spans.space, as_Add=False)
            if rest.is_Add:
                yield from (constant * part for part in self._summands(rest))
            else:
                yield term

    def _frozen(self, expr: sp.Expr) -> sp.Expr:
        """Put a symbol with the same range for each bounded part of an expression in several variables."""
        spans = self._spans

        def freeze(part: sp.Expr) -> sp.Expr:
            count = len(spans.variables_of(part))
            if count and spans(part).is_finite:
                return spans.symbol(spans(part))
            if count < 2 or not all(isinstance(argument, sp.Expr) for argument in part.args):
                return part
            return part.func(*map(freeze, part.args))

        return freeze(expr) if len(spans.variables_of(expr)) > 1 else expr

    def add_exponent(self, exponent: sp.Expr) -> None:
        spans = self._spans
        quadratic = []
        varying = (term for term in self._summands(exponent) if spans.variables_of(term))
        for term in itertools.chain.from_iterable(map(self._summands, map(self._frozen, varying))):
            if len(variables := spans.variables_of(term)) == 1:
                self._terms[variables[0]].append(term)
            elif variables and as_quadratic(term, spans) is not None:
                quadratic.append(term)
            else:
                self._add_coupled(term)
        if quadratic and not self._add_definite(quadratic):
            for term in quadratic:
                self._add_coupled(term)

    def _add_definite(self, terms: list[sp.Expr]) -> bool:
        """Bound a negative definite quadratic, with the squares that belong to it, by a small multiple of those."""
        spans = self._spans
        variables = spans.variables_of(sp.Tuple(*terms))
        own = [term for x in variables for term in self._terms[x] if as_quadratic(term, spans) is not None]
        form = as_quadratic(-sp.Add(*terms, *own), spans) or {}
        floors = least_squares_below(form, [(list(spans.space).index(x),) for x in variables])
        if floors is None:
            return False
        for x, floor in zip(variables, floors, strict=True):
            self._terms[x] = [term for term in self._terms[x] if term not in own]
            self._terms[x].append(-spans.symbol(Span.of(floor / 2)) * x**2)  # the other half absorbs linear terms
        return True

    def _add_coupled(self, term: sp.Expr) -> None:
        spans = self._spans
        multiple, rest = term.as_independent(*spans.space, as_Add=False)
        inner = rest.args[0] if isinstance(rest, sp.log) and spans(multiple).is_finite else None
        if inner is not None and spans(multiple).hi < 0 and is_positive_quadratic(inner, spans):
            variables = spans.variables_of(inner)
            for x in variables:  # 1 + |x|**2 is at least the geometric mean of the 1 + x**2
                self._terms[x].append(multiple * sp.log(1 + x**2) / len(variables))
        elif not spans(term).hi.is_finite():
            if inner is None:
                raise NoBound
            for power in {1, -1} - {-spans(multiple).side}:
                self.add_size(inner**power)

    def add_size(self, size: sp.Expr) -> None:
        for part in self._separate_sizes(size):
            self._sizes[self._spans.variables_of(part)[0]].add(part)

    def _separate_sizes(self, size: sp.Expr) -> list[sp.Expr]:
        """Return functions of one variable each, such that a power of the largest, plus 1, bounds the size."""
        spans = self._spans
        if spans(size).is_finite:
            return []
        if spans.variables_of(frozen := self._frozen(size)):
            size = frozen
        if len(spans.variables_of(size)) == 1:
            return [size]
        if not spans.variables_of(size):
            raise NoBound
        if isinstance(size, sp.log):
            parts = [part for power in (1, -1) for part in self._separate_sizes(size.args[0] ** power)]
            return [sp.log(1 + Modulus(part)) for part in parts]
        return [piece for part in self._parts(size) for piece in self._separate_sizes(part)]

    def _parts(self, size: sp.Expr) -> Iterable[sp.Expr]:
        spans = self._spans
        if size.is_Add or size.is_Mul or isinstance(size, Modulus | sp.Abs | sp.Max | sp.Min | sp.asinh):
            return size.args
        if size.is_Piecewise:
            return [value for value, _ in size.args]
        if isinstance(size, sp.cosh | sp.sinh):
            return [sp.exp(size.args[0]), sp.exp(-size.args[0])]
        if isinstance(size, sp.exp) and len(terms := list(self._summands(size.exp))) > 1:
            return map(sp.exp, terms)
        if size.is_Pow and spans(size.exp).is_finite and (side := spans(size.exp).side):
            base = size.base.args[0] if isinstance(size.base, Modulus) else size.base
            if side > 0 or base.is_Mul or base != size.base:
                return [part**side for part in sp.Mul.make_args(base)]
            if base.is_Add and {spans(term).side for term in base.args} in ({1}, {-1}):
                return [1 / max(base.args, key=lambda term: abs(spans(term).sign))]
        raise NoBound

    def converges(self, x: sp.Symbol, point: Mapping[sp.Symbol, sp.Expr]) -> bool:
        spans, support, sizes = self._spans, self._spans.space[x], self._sizes[x]
        mass = sp.Add(*self._terms[x])
        parts = (*sp.Add.make_args(mass), *map(Modulus, sizes))
        if not all(spans(part).hi.is_finite() or spans.is_regular(part, point) for part in parts):
            return False
        if spans(x).is_finite and (support.discrete or (not sizes and spans(mass).hi.is_finite())):
            return True
        for end, direction in zip(support.ends, (-1, 1), strict=True):
            if end.free_symbols:
                return False
            if end.is_infinite or not support.discrete:
                path = {x: direction * _FAR if end.is_infinite else end - direction / _FAR}
                per_log_t = mass.xreplace(path) + (1 if end.is_infinite else -1) * sp.log(_FAR)
                if not falls_like_a_logarithm(per_log_t, _FAR, [size.xreplace(path) for size in sizes], spans):
                    return False
        return True
