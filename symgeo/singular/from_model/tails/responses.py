"""Changes of the variables of integration that free one observed variable from the others."""

from typing import NamedTuple

import sympy as sp

from symgeo.integration.support import Support
from symgeo.simplify.calculus import differentiate
from symgeo.singular.from_model.cells import Cell
from symgeo.singular.from_model.intervals import Modulus
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.tails.growth import MOMENTS
from symgeo.singular.from_model.true_point import TruePoint

_LINE, _HALF_LINE, _COUNTS = Support(-sp.oo, sp.oo), Support(sp.S.Zero, sp.oo), Support(sp.S.Zero, sp.oo, True)


class SizedDensity(NamedTuple):
    """A density at one parameter, and sizes at another."""

    density: sp.Expr
    sizes: frozenset[sp.Expr]

    def substituted(
        self, y: sp.Symbol, value: sp.Expr, jacobian: sp.Expr, known: dict[sp.Expr, sp.Expr]
    ) -> "SizedDensity":
        """``known`` gives the results for some parts of the density, which SymPy would not simplify."""
        sizes = frozenset(size.xreplace({y: value}) for size in self.sizes)
        return SizedDensity(jacobian * self.density.xreplace({y: value, **known}), sizes)


def on_a_box(density: sp.Expr, truth: TruePoint) -> Cell:
    """Map a support whose ends depend on earlier variables, such as a simplex, to a product of intervals."""
    variables = set(truth.variables)
    for y, support in reversed(truth.space.items()):
        lo, hi = support.ends
        is_bounded = not (lo.is_infinite or hi.is_infinite)
        is_sole_use = sum(sp.Tuple(*other.ends).has(hi) for other in truth.supports) == 1
        if support.discrete and lo == 0 and truth.space.get(hi) == _COUNTS and is_sole_use:  # a part of a count
            density, truth = density.xreplace({hi: hi + y}), truth.within(y, _COUNTS)
        elif (lo.free_symbols or hi.free_symbols) and not (is_bounded and support.discrete):
            start, length = (lo, hi - lo) if is_bounded else (hi, -1) if lo.is_infinite else (lo, 1)
            density = density.xreplace({y: start + length * y}) * (length if is_bounded else 1)
            density = density.replace(lambda node: node.is_Add and node.free_symbols <= variables, sp.factor)
            truth = truth.within(y, Support(sp.S.Zero, sp.S.One if is_bounded else sp.oo, support.discrete))
    return density, truth


def standardised(integrand: SizedDensity, y: sp.Symbol, spans: Spans) -> SizedDensity:
    """Measure a response from its location and in units of its scale, where these depend on other variables."""
    if spans.space[y] == _LINE:
        for total in sp.ordered(integrand.density.atoms(sp.Add)):
            rest, term = total.as_independent(y, as_Add=True)
            slope = term / y
            if spans.variables_of(rest) and not spans.variables_of(slope) and spans(slope).is_clear_of_zero:
                integrand = integrand.substituted(y, y - rest / slope, sp.S.One, {total: term, -total: -term})
                break
    if spans.space[y] in (_LINE, _HALF_LINE):
        for product in sp.ordered(integrand.density.atoms(sp.Mul) - {integrand.density}):
            rest, own = product.as_independent(y, as_Add=False)
            base, power = own.as_base_exp()
            constant, varying = rest.as_independent(*spans.space, as_Add=False)
            factors = [factor.as_base_exp() for factor in sp.Mul.make_args(varying)]
            if base == y and power.is_Integer and varying != 1 and all(spans.sign(b) > 0 for b, _ in factors):
                scale = sp.Mul(*(b ** (-exponent / power) for b, exponent in factors))
                return integrand.substituted(y, scale * y, scale, {product: constant * own})
    return integrand


def summed_as_poisson(
    exponent: sp.Expr, sizes: frozenset[sp.Expr], y: sp.Symbol, spans: Spans
) -> tuple[sp.Expr, frozenset[sp.Expr]]:
    """Bound the sum over a count with the terms ``rate**y/y!``, whose moments are polynomials in the rate.

    The count stays as a variable, with the law of rate 1.
    """
    factorial = sp.loggamma(y + 1, evaluate=False)
    rest, count = exponent + factorial, sp.Dummy()
    slope = differentiate(rest, y)
    in_count = [size.xreplace({Modulus(y): count}) for size in sizes]
    if spans.space[y] != _COUNTS or slope.has(y) or not rest.is_polynomial(y):
        return exponent, sizes
    if any(size.has(y) or not size.is_polynomial(count) for size in in_count):
        return exponent, sizes
    rate = sp.exp(slope)
    summed = rest.xreplace({y: sp.S.Zero}) + rate - factorial
    return summed, frozenset(size.xreplace({count: 1 + rate}) for size in in_count)


def with_power_tail(exponent: sp.Expr, y: sp.Symbol, spans: Spans) -> sp.Expr:
    """Bound ``ratio**y`` by a high power of ``(1 + odds)/(1 + y)``, as in a negative binomial regression."""
    terms = [term for term in sp.Add.make_args(exponent) if term.has(y) and len(spans.variables_of(term)) > 1]
    slope = differentiate(sp.Add(*terms), y)
    if spans.space[y] != _COUNTS or not terms or slope.has(y) or not sp.Add(*terms).is_polynomial(y):
        return exponent
    odds = 1 / sp.factor(sp.expand(sp.exp(sp.expand_mul(-slope))) - 1)
    if spans.sign(odds) < 1:
        return exponent
    rest = exponent - sp.Add(*terms) + sp.Add(*terms).xreplace({y: sp.S.Zero})
    return rest + MOMENTS**2 * (sp.log(1 + odds) - sp.log(1 + y))
