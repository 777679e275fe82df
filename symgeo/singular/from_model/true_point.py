"""A model at its true parameter, with the values of x that show functions to be independent."""

import itertools
import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.families.family import Family
from symgeo.integration.support import Support
from symgeo.reading.expressions import read_expression
from symgeo.simplify.domain import Domain, Point
from symgeo.singular.from_model.generators.series import NotAnalytic

_SAMPLES = 24
_GRID = 1009


@dataclass(frozen=True)
class TruePoint:
    variables: tuple[sp.Symbol, ...]
    supports: tuple[Support, ...]
    point: Point

    @cached_property
    def params(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.point)

    @cached_property
    def samples(self) -> list[Point]:
        return self.first_samples(_SAMPLES)

    def first_samples(self, count: int) -> list[Point]:
        """Return fixed points of the support. A longer list begins with a shorter one."""
        generator = random.Random(0)
        samples: list[Point] = [{} for _ in range(count)]
        for (index, sample), (x, support) in itertools.product(
            enumerate(samples), zip(self.variables, self.supports, strict=True)
        ):
            step = index if len(self.variables) == 1 else generator.randrange(8 + index // 2)
            sample[x] = _draw(support.replaced(sample), step, generator)
        return samples

    def at_point(self, expr: sp.Expr) -> sp.Expr:
        value = expr.xreplace(self.point)
        if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and not expr.has(sp.oo, -sp.oo):
            raise NotAnalytic(expr)
        return value

    def change(self, expr: sp.Expr) -> sp.Expr:
        return expr - self.at_point(expr)

    def given(self, x: sp.Symbol, value: sp.Expr) -> "TruePoint":
        """Fix one observed variable."""
        pairs = [(v, s.replaced({x: value})) for v, s in zip(self.variables, self.supports, strict=True) if v != x]
        return replace(self, variables=tuple(v for v, _ in pairs), supports=tuple(s for _, s in pairs))

    def alone(self, x: sp.Symbol, sample: Point) -> "TruePoint":
        """Fix all observed variables but one."""
        return replace(self, variables=(x,), supports=(self.supports[self.variables.index(x)].replaced(sample),))


def _draw(support: Support, step: int, generator: random.Random) -> sp.Expr:
    lo, hi = support.ends
    if support.points is not None:
        return support.points[step % len(support.points)]
    if support.discrete:
        if lo.is_finite:
            return lo + (step if hi.is_infinite else step % (hi - lo + 1))
        return hi - step if hi.is_finite else sp.Integer((-1) ** step * ((step + 1) // 2))
    share = sp.Rational(generator.randrange(20, _GRID - 20), _GRID)
    if lo.is_finite and hi.is_finite:
        return lo + (hi - lo) * share
    if lo.is_finite or hi.is_finite:
        return lo + 4 * share if lo.is_finite else hi - 4 * share
    return 6 * share - 3


class ModelAtTruth(NamedTuple):
    """A model at its true parameter, with values for its constants. No boundary is negative on the domain."""

    family: Family
    constants: Point
    density: sp.Expr
    truth: TruePoint
    prior: sp.Expr
    boundaries: tuple[sp.Expr, ...]

    @property
    def edges(self) -> list[sp.Expr]:
        """Return the boundaries that the point lies on."""
        return [boundary for boundary in self.boundaries if sign_of(self.truth.at_point(boundary)) != 1]

    @property
    def region(self) -> Domain:
        pairs = zip(self.truth.variables, self.truth.supports, strict=True)
        return Domain(tuple((x, support.range) for x, support in pairs))


def read_model_at_truth(family: Family, at: Any, prior: Any) -> ModelAtTruth:
    if isinstance(at, str) and at.strip() == "global":
        raise SymgeoError("A model's K depends on the true parameter. Give it as at=, such as {'a': 0, 'b': 0}.")
    _check_family(family)
    values = family.read_point(at, closed=True)
    constants = {symbol: values[symbol] for symbol in family.constants}
    point = {symbol: values[symbol] for symbol in family.params}
    density = family.density.xreplace(constants)
    truth = density.xreplace(point)
    if truth == 0 or truth.has(sp.nan, sp.zoo):
        raise SymgeoError(f"The density is not defined at {describe_point(point)}. Choose a point where it is.")
    weight = family.from_user(read_expression(prior, family.user_symbols, what="the prior")).xreplace(constants)
    if unknown := sorted(symbol.name for symbol in weight.free_symbols - set(point)):
        raise SymgeoError(f"The prior holds {', '.join(unknown)}. Write it in the parameters alone.")
    boundaries = [
        gap for w in point for gap in (w - family.domain[w].lo, family.domain[w].hi - w) if not gap.has(sp.oo)
    ]
    boundaries = [boundary.xreplace(constants) for boundary in (*boundaries, *family.domain.positive)]
    truth = TruePoint(family.variables, tuple(support.replaced(constants) for support in family.supports), point)
    return ModelAtTruth(
        family, constants, density, truth, weight, tuple(boundary for boundary in boundaries if boundary.free_symbols)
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
    if family.moving_kink:
        raise SymgeoError(
            "The density has a kink that moves with the parameters, so K is not analytic. Fix the parameters that "
            "move it, with Model.fix, or give a K of your own to learning_coefficient."
        )
