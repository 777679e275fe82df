"""The quantities that take an expression from the user, which may bring symbols of its own."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.transformations import with_constants
from symgeo.geometry import tensors
from symgeo.geometry.evaluation import MomentsAt, check_range, compute
from symgeo.geometry.moments import Geometry, with_zero_log_zero
from symgeo.integration.convergence import ProvedDivergent
from symgeo.integration.terms import Moment
from symgeo.quadrature.options import Divergent
from symgeo.reading.expressions import read_conditions, read_expression
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Domain, Point
from symgeo.simplify.smoothness import Fault, Singularity, singularities
from symgeo.simplify.tidy import tidy


def _read(geometry: Geometry, source: Any, what: str) -> tuple[Geometry, sp.Expr]:
    family, expr = with_constants(geometry.family, read_expression(source, geometry.family.user_symbols, what=what))
    return geometry.widened(family), expr


def _point(geometry: Geometry, at: Any) -> Point:
    return {} if at is None else geometry.family.read_point(at, partial=True)


def _expectation(geometry: Geometry, expr: sp.Expr, at: Any, what: str) -> sp.Expr:
    try:
        return compute(lambda view: view.expectations([expr]), geometry, _point(geometry, at))[0][0]
    except ProvedDivergent:
        raise Divergent(f"{what} does not exist: its integral or sum diverges.") from None
    except Divergent as error:
        raise Divergent(f"{what} seems not to exist. {error}") from None


def expect(geometry: Geometry, source: Any, at: Any) -> sp.Expr:
    conditions: Sequence[sp.Basic] = ()
    with suppress_refusal():
        if conditions := read_conditions(source, geometry.family.user_symbols):
            source = sp.Piecewise((1, sp.And(*conditions)), (0, True))
    geometry, expr = _read(geometry, source, "the expression")
    value = _expectation(geometry, with_zero_log_zero(expr, geometry.family), at, f"E[{str(expr)[:200]}]")
    return check_range(value, "A probability", sp.S.One) if conditions else value


def entropy(geometry: Geometry, at: Any) -> sp.Expr:
    return _expectation(geometry, -geometry.family.log_density, at, "The entropy")


def connection(geometry: Geometry, source: Any, point: Point) -> list[sp.Expr]:
    alpha = read_expression(source, what="alpha")
    if alpha.is_infinite or {s.name for s in alpha.free_symbols} & {s.name for s in geometry.family.symbols}:
        raise SymgeoError(
            "alpha must be a finite number, or a symbol that the model does not use. A point goes in at=."
        )
    if alpha.is_number:
        return compute(lambda view: tensors.connection(view, alpha), geometry, point)[0]
    exponential, skewness = (
        connection(geometry, 1, point),
        compute(tensors.amari_chentsov, geometry, point)[0],
    )
    entries = [e + (1 - alpha) / 2 * t for e, t in zip(exponential, skewness, strict=True)]
    return [entry if entry.has(sp.Float) else tidy(entry, Domain()) for entry in entries]


def _is_at(place: Singularity, point: Point) -> bool:
    """Tell whether the point lies on a kink, or on a step of a function that is not known to be smooth."""
    if place.fault is Fault.UNKNOWN and isinstance(place.locus, sp.floor | sp.ceiling):
        return bool(place.locus.args[0].xreplace(point).is_integer)
    return place.fault is Fault.KINK and place.locus.xreplace(point) == 0


def natural_gradient(geometry: Geometry, source: Any, at: Any) -> list[sp.Expr]:
    objective = geometry.family.log_density
    if source is not None:
        geometry, objective = _read(geometry, source, "the objective")
    family, point = geometry.family, _point(geometry, at)
    gradient = [differentiate(objective, symbol).xreplace(point) for symbol in family.params]
    rough = (s for s in singularities(objective, family.region) if s.locus.has(*family.params))
    if sp.Tuple(*gradient).has(sp.nan, sp.zoo) or any(_is_at(place, point) for place in rough):
        raise SymgeoError("The objective has no gradient at this point. Choose another.")
    if not sp.Tuple(*gradient).has(*family.variables) or not point:
        return compute(lambda view: tensors.raised(view, [*map(Moment, gradient)]), geometry, point)[0]

    def inverse_columns(view: MomentsAt) -> list[Moment]:
        return [entry for unit in sp.eye(view.size).tolist() for entry in tensors.raised(view, [*map(Moment, unit)])]

    inverse = sp.Matrix(len(gradient), len(gradient), compute(inverse_columns, geometry, point)[0])
    return list(inverse * family.to_user(sp.Matrix(gradient)))
