"""A model at its true parameter."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp
from flint import arb

from symgeo.algebra.balls import Balls, is_nonzero
from symgeo.algebra.constants import sign_of
from symgeo.algebra.flint_precision import precision
from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.families.family import Family
from symgeo.families.probing import sample_points
from symgeo.integration.support import Support
from symgeo.reading.expressions import read_expression
from symgeo.reading.types import ExprLike, PointLike
from symgeo.simplify.calculus import break_expressions
from symgeo.simplify.domain import Point
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.series import not_analytic
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.witnesses import proved_sign

_SAMPLES = 24
_BOX = arb(2) ** -128


@dataclass(frozen=True)
class TruePoint:
    """The true parameter, the supports of the observed variables, and functions that are not negative on the domain.

    The density may jump at the zeros of the ``breaks``. On a cell of the support, some observed variables may be
    ``fixed`` at values.
    """

    variables: tuple[sp.Symbol, ...]
    supports: tuple[Support, ...]
    point: Point
    boundaries: tuple[sp.Expr, ...] = ()
    breaks: tuple[sp.Expr, ...] = ()
    fixed: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()

    @cached_property
    def params(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.point)

    @cached_property
    def space(self) -> dict[sp.Symbol, Support]:
        return dict(zip(self.variables, self.supports, strict=True))

    @cached_property
    def edges(self) -> list[sp.Expr]:
        """The boundaries that the point lies on."""
        return [boundary for boundary in self.boundaries if sign_of(self.at_point(boundary)) != 1]

    @cached_property
    def samples(self) -> list[Point]:
        """Values of x. They witness that functions are independent, and never stand for all x."""
        return self.first_samples(_SAMPLES)

    def first_samples(self, count: int) -> list[Point]:
        return list(filter(self.is_witness, sample_points(self.space, count)))

    def is_witness(self, sample: Point) -> bool:
        """Tell whether no jump passes through a value of x, so that it speaks for a set of positive probability."""
        if not self.breaks:
            return True
        with precision():
            counts = {x: Balls({})(value) for x, value in (*self.fixed, *sample.items())}
            near = Spans({}, counts | {x: _around(sample[x]) for x in sample if not self.space[x].discrete})
            return all(gap.sign or gap.lo == gap.hi for gap in map(near, self.breaks))

    def spans(self) -> Spans:
        """Return the ranges of expressions over the support and a small box around the point."""
        return Spans(self.space, {w: _around(value) for w, value in self.point.items()})

    def allows(self, point: Point) -> bool:
        """Tell whether another point is proved to lie in the closed domain."""
        return all(sign_of(boundary.xreplace(point)) in (0, 1) for boundary in self.boundaries)

    def at_point(self, expr: sp.Expr) -> sp.Expr:
        value = expr.xreplace(self.point)
        if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and not expr.has(sp.oo, -sp.oo):
            raise not_analytic(expr)
        return value

    def change(self, expr: sp.Expr) -> sp.Expr:
        return expr - self.at_point(expr)

    def side(self, weight: sp.Expr) -> int:
        """Return 1 or -1 if a function of the parameters is proved >= 0 or <= 0 near the point, within the domain."""
        if sign := proved_sign(weight, self.point):
            return sign
        primitive = weight.as_content_primitive()[1]
        for edge in self.edges:
            if (own := edge.as_content_primitive()[1]) in (primitive, -primitive):
                return 1 if own == primitive else -1
        if weight.is_Pow and weight.exp.is_Integer:
            return 1 if weight.exp.is_even else self.side(weight.base)
        if weight.is_Mul:
            return math.prod(map(self.side, weight.args))
        sides = set(map(self.side, weight.args)) if weight.is_Add else set()
        return sides.pop() if len(sides) == 1 else 0

    def given(self, x: sp.Symbol, value: sp.Expr) -> "TruePoint":
        """Fix one observed variable."""
        space = {v: support.replaced({x: value}) for v, support in self.space.items() if v != x}
        return replace(self, variables=tuple(space), supports=tuple(space.values()), fixed=(*self.fixed, (x, value)))

    def within(self, x: sp.Symbol, support: Support) -> "TruePoint":
        """Narrow the support of one observed variable."""
        return replace(self, supports=tuple({**self.space, x: support}.values()))


def _around(value: sp.Expr) -> arb:
    centre = Balls({})(value)
    return centre + arb(0, _BOX) * (centre if is_nonzero(centre) else 1)


class ModelAtTruth(NamedTuple):
    """A model at its true parameter, with values for its constants."""

    family: Family
    constants: Point
    density: sp.Expr
    truth: TruePoint
    prior: sp.Expr

    @property
    def log_density(self) -> sp.Expr:
        return self.family.log_density.xreplace(self.constants)

    @property
    def options(self) -> dict[str, Any]:
        """The arguments with which a function of the parameters is resolved at the point, in the user's symbols."""
        return {
            "variables": self.for_user(list(self.truth.params)),
            "at": {self.for_user(w): value for w, value in self.truth.point.items()},
            "prior": self.for_user(self.prior),
            "constraints": [sp.Ge(edge, 0, evaluate=False) for edge in self.for_user(self.truth.edges)],
        }

    def for_user(self, value: Any) -> Any:
        return list(map(self.for_user, value)) if isinstance(value, list) else self.family.to_user(value)

    def require_numeric_prior(self, need: str) -> None:
        if symbols := sorted(symbol.name for symbol in self.prior.free_symbols - set(self.truth.params)):
            raise SymgeoError(f"Put in a number for {symbols[0]} in the prior: {need} needs one.")

    def has_true_law(self, point: Point) -> bool:
        """Tell whether another point is proved to give the same density."""
        return Atoms().is_zero(self.density.xreplace(point) - self.truth.at_point(self.density))

    def moved(self, point: Point) -> "ModelAtTruth":
        return self._replace(truth=replace(self.truth, point=point))


def read_model_at_truth(family: Family, at: PointLike, prior: ExprLike) -> ModelAtTruth:
    if isinstance(at, str) and at.strip() == "global":
        raise SymgeoError(
            "A model's K depends on the true parameter. Give one as at=, such as {'a': 0, 'b': 0}, and pass "
            "scope='global' for the worst parameter with the same law."
        )
    _check_family(family)
    if family.covariates:
        family = _with_law_of_covariates(family, family.read_point(at, partial=True, closed=True))
    values = family.read_point(at, closed=True)
    constants = {symbol: values[symbol] for symbol in family.constants}
    point = {symbol: values[symbol] for symbol in family.params}
    density = family.density.xreplace(constants).replace(lambda node: node.is_Pow and node.base == 0, _indicator)
    law = density.xreplace(point)
    if law == 0 or law.has(sp.nan, sp.zoo):
        raise SymgeoError(f"The density is not defined at {describe_point(point)}. Choose a point where it is.")
    weight = family.from_user(read_expression(prior, family.user_symbols, what="the prior")).xreplace(constants)
    bases = weight.replace(lambda node: node.is_Pow, lambda node: node.base)
    if unknown := sorted(s.name for s in weight.free_symbols - set(point) if bases.has(s) or s in family.variables):
        raise SymgeoError(
            f"The prior holds {', '.join(unknown)}. Beside the parameters, only exponents may be symbols."
        )
    gaps = [gap for w in point for gap in (w - family.domain[w].lo, family.domain[w].hi - w) if not gap.has(sp.oo)]
    gaps = [gap.xreplace(constants) for gap in (*gaps, *family.domain.positive)]
    supports = tuple(support.replaced(constants) for support in family.supports)
    boundaries = tuple(gap for gap in gaps if gap.free_symbols)
    truth = TruePoint(family.variables, supports, point, boundaries, _breaks(density, family))
    return ModelAtTruth(family, constants, density, truth, weight)


def _indicator(power_of_zero: sp.Pow) -> sp.Expr:
    return sp.Piecewise((1, sp.Eq(power_of_zero.exp, 0)), (0, True))


def _breaks(density: sp.Expr, family: Family) -> tuple[sp.Expr, ...]:
    """Return the factors, free of parameters, at whose zeros the formula changes along a continuous variable."""
    whole = [node.args[0] for node in density.atoms(sp.floor, sp.ceiling)]
    whole += [node.args[0] / node.args[1] for node in density.atoms(sp.Mod)]
    gaps = [*break_expressions(density), *(sp.sin(sp.pi * part) for part in whole)]
    factors = (sp.factor_terms(gap).as_independent(*family.params, as_Add=False)[0] for gap in gaps)
    continuous = [x for x, support in family.space.items() if not support.discrete]
    return tuple(factor for factor in factors if factor.has(*continuous))


def _with_law_of_covariates(family: Family, given: Point) -> Family:
    """Return the joint law in which each covariate that has no value is uniform on its range, or normal within it."""
    supports, density = {}, family.density
    for t in (t for t in family.covariates if t not in given):
        lo, hi, is_integer = family.domain[t]
        if is_integer or any(part.has(t) for part in family.domain.positive) or lo.free_symbols or hi.free_symbols:
            raise SymgeoError(f"The covariate {t} needs a law. Make it an observed variable, or give its value in at=.")
        ends = [end for end in (lo, hi) if not end.is_infinite]
        normal = (1 + len(ends)) * sp.exp(-((t - sum(ends)) ** 2) / 2) / sp.sqrt(2 * sp.pi)
        supports[t], density = Support(lo, hi), density * (1 / (hi - lo) if len(ends) == 2 else normal)
    variables, constants = (*supports, *family.variables), tuple(c for c in family.constants if c not in supports)
    return replace(
        family,
        density=density,
        variables=variables,
        constants=constants,
        covariates=(),
        supports=(*supports.values(), *family.supports),
        domain=replace(family.domain, ranges=tuple(pair for pair in family.domain.ranges if pair[0] not in supports)),
        user_symbols=tuple(map(family.to_user, (*variables, *family.params, *constants))),
        conditional=family,
    )


def _check_family(family: Family) -> None:
    if not family.params:
        raise SymgeoError("The model has no parameters, so it has no learning coefficient. Name some with params=.")
    if whole := [w.name for w in family.params if family.domain[w].integer]:
        raise SymgeoError(f"The parameter {whole[0]} takes integer values only. Make it a constant, with params=.")
    if family.moving_support:
        raise SymgeoError(
            "The support moves with the parameters, so K is infinite or not analytic, and the theory of learning "
            "coefficients does not apply. Fix the parameters that move it, with Model.fix."
        )
