"""Move symbolic and transcendental constants out of a singular K, into a change of coordinates with Jacobian 1."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sympy as sp

from symgeo.algebra.constants import is_algebraic, sign_of
from symgeo.singular.charts.atlas import Atlas
from symgeo.singular.charts.chart import Chart, pulled_back
from symgeo.singular.problem import Problem

Images = dict[sp.Symbol, sp.Expr]


class ShearedProblem(NamedTuple):
    """A problem in new coordinates, which keep the old names and the point. ``forward`` gives the old in the new."""

    problem: Problem
    forward: Images
    backward: Images


def find_shear(problem: Problem) -> ShearedProblem | None:
    """Take as coordinates those bases of powers that hold such a constant, and a variable in one linear term."""
    if problem.point is None:
        return None
    identity = {w: w for w in problem.variables}
    # A declared sign is an edge through a point at 0, and it would not follow its variable.
    pivots = [w for w in problem.variables if problem.point[w] != 0 or not (w.is_nonnegative or w.is_nonpositive)]
    shear = ShearedProblem(problem, identity, identity)
    while (found := _next_base(shear.problem, pivots)) is not None:
        (base, w, slope), (inner, forward, backward) = found, shear
        pivots.remove(w)
        rest = sp.expand(base.xreplace({w: problem.point[w]}) / slope)
        step = {w: w - rest}
        function = inner.function.xreplace({base: slope * (w - problem.point[w]), **step})
        constraints = tuple(pulled_back(condition, step) for condition in inner.constraints)
        shear = ShearedProblem(
            replace(inner, function=function, prior=inner.prior.xreplace(step), constraints=constraints),
            {old: image.xreplace(step) for old, image in forward.items()},
            {**backward, w: (w + rest).xreplace(backward)},
        )
    return None if shear.problem is problem else shear


def _next_base(problem: Problem, pivots: list[sp.Symbol]) -> tuple[sp.Expr, sp.Symbol, sp.Expr] | None:
    for power in sp.ordered(problem.function.atoms(sp.Pow)):
        base = power.base
        if not (base.is_Add and base.is_polynomial(*problem.variables) and _has_foreign_constant(base, problem)):
            continue
        if sp.expand(base.xreplace(problem.point)) == 0:
            slopes = [(w, sp.expand(base.diff(w))) for w in pivots]
            if usable := [(w, slope) for w, slope in slopes if slope.is_number and sign_of(slope)]:
                return base, *min(usable, key=lambda pair: not pair[1].is_Rational)
    return None


def _has_foreign_constant(polynomial: sp.Expr, problem: Problem) -> bool:
    coefficients = sp.Poly(polynomial, *problem.variables).coeffs()
    return not all(coefficient.is_number and is_algebraic(coefficient) for coefficient in coefficients)


@dataclass(frozen=True)
class ShearedAtlas:
    """The charts of ``inner``, which is an atlas for the sheared problem, followed by the shear."""

    problem: Problem
    shear: ShearedProblem
    inner: Atlas

    @property
    def size(self) -> int:
        return self.inner.size

    @property
    def is_cheap(self) -> bool:
        return self.inner.is_cheap

    def threshold(self) -> tuple[sp.Rational, int]:
        return self.inner.threshold()

    def region(self) -> Any:
        return pulled_back(self.inner.region(), self.shear.backward)

    def chart(self, index: int) -> Chart:
        chart = self.inner.chart(index)
        return replace(chart, substitution={w: z.xreplace(chart.substitution) for w, z in self.shear.forward.items()})

    def is_sound(self) -> bool:
        found = find_shear(self.problem)
        return found == self.shear._replace(problem=self.inner.problem) and self.inner.is_sound()
