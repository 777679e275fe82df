"""Move symbolic and transcendental constants out of a singular K, into a change of coordinates with Jacobian 1."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sympy as sp

from symgeo.algebra.constants import is_algebraic, sign_of
from symgeo.singular.charts.atlas import Atlas
from symgeo.singular.charts.chart import Chart, pulled_back
from symgeo.singular.charts.request import Request

Images = dict[sp.Symbol, sp.Expr]


class Shear(NamedTuple):
    """A request in new coordinates, which keep the old names and the point. ``forward`` gives the old in the new."""

    request: Request
    forward: Images
    backward: Images


def find_shear(request: Request) -> Shear | None:
    """Take as coordinates those bases of powers that hold such a constant, and a variable in one linear term."""
    if request.point is None:
        return None
    identity = {w: w for w in request.variables}
    # A declared sign is an edge through a point at 0, and it would not follow its variable.
    pivots = [w for w in request.variables if request.point[w] != 0 or not (w.is_nonnegative or w.is_nonpositive)]
    shear = Shear(request, identity, identity)
    while (found := _next_base(shear.request, pivots)) is not None:
        (base, w, slope), (inner, forward, backward) = found, shear
        pivots.remove(w)
        rest = sp.expand(base.xreplace({w: request.point[w]}) / slope)
        step = {w: w - rest}
        function = inner.function.xreplace({base: slope * (w - request.point[w]), **step})
        constraints = tuple(pulled_back(condition, step) for condition in inner.constraints)
        shear = Shear(
            replace(inner, function=function, prior=inner.prior.xreplace(step), constraints=constraints),
            {old: image.xreplace(step) for old, image in forward.items()},
            {**backward, w: (w + rest).xreplace(backward)},
        )
    return None if shear.request is request else shear


def _next_base(request: Request, pivots: list[sp.Symbol]) -> tuple[sp.Expr, sp.Symbol, sp.Expr] | None:
    for power in sp.ordered(request.function.atoms(sp.Pow)):
        base = power.base
        if not (base.is_Add and base.is_polynomial(*request.variables) and _has_foreign_constant(base, request)):
            continue
        if sp.expand(base.xreplace(request.point)) == 0:
            slopes = [(w, sp.expand(base.diff(w))) for w in pivots]
            if usable := [(w, slope) for w, slope in slopes if slope.is_number and sign_of(slope)]:
                return base, *min(usable, key=lambda pair: not pair[1].is_Rational)
    return None


def _has_foreign_constant(polynomial: sp.Expr, request: Request) -> bool:
    coefficients = sp.Poly(polynomial, *request.variables).coeffs()
    return not all(coefficient.is_number and is_algebraic(coefficient) for coefficient in coefficients)


@dataclass(frozen=True)
class ShearedAtlas:
    """The charts of ``inner``, which is an atlas for the sheared request, followed by the shear."""

    request: Request
    shear: Shear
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
        found = find_shear(self.request)
        return found == self.shear._replace(request=self.inner.request) and self.inner.is_sound()
