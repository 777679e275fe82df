"""Move symbolic and transcendental constants out of a singular K, into a linear or triangular change of coordinates."""

from dataclasses import replace

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.algebra.guesses import is_algebraic
from symgeo.singular.charts.resolution.presentation import Presentation
from symgeo.singular.problem import Problem


def sheared(form: Presentation, problem: Problem) -> Presentation:
    """Take as coordinates those bases of powers that hold such a constant, and a variable in one linear term."""
    variables, point = problem.variables, problem.point or {}
    images, pivots = {w: w for w in variables}, list(variables)
    inverse = dict(zip(variables, form.inverse, strict=True))
    for base in sp.ordered({power.base for power in problem.function.atoms(sp.Pow)}):
        if not (base.is_Add and base.is_polynomial(*variables)):
            continue
        local = sp.Poly(base.xreplace({w: point.get(w, 0) + z for w, z in images.items()}), *variables)
        if local.coeff_monomial(1) != 0 or all(c.is_number and is_algebraic(c) for c in local.coeffs()):
            continue
        slopes = [(w, local.diff(w).as_expr()) for w in pivots]
        if usable := [(w, slope) for w, slope in slopes if slope.is_number and sign_of(slope)]:
            pivot, slope = min(usable, key=lambda pair: not pair[1].is_Rational)
            pivots.remove(pivot)
            solved = (pivot - local.as_expr().xreplace({pivot: sp.S.Zero})) / slope
            images = {w: sp.expand(z.xreplace({pivot: solved})) for w, z in images.items()}
            inverse[pivot] = base
    return replace(form, images=tuple(images.values()), inverse=tuple(inverse.values()))
