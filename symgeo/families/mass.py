"""The total mass of a density: derived where the rules can, and otherwise measured at several points."""

import math
from dataclasses import replace

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.family import Family
from symgeo.families.probing import fault
from symgeo.integration.iterated import Space, integrate, nested
from symgeo.integration.terms import Moment
from symgeo.quadrature.evaluation import Divergent, approximate, evaluate
from symgeo.simplify.domain import Domain, Point
from symgeo.simplify.tidy import size, tidy

_POINTS = 4
_TOLERANCE = 1e-9
_ROUNDING = 1e-14
_CLOSED_DIGITS = 50


def derived_mass(family: Family) -> Moment:
    """Return the mass, with the conditions under which it is finite. It may hold an Integral or a Sum."""
    try:
        return integrate(family.density, family.density, family.space, family.domain).moment
    except Divergent:
        raise SymgeoError(
            f"The mass of the density on {describe_space(family.space)} is infinite, so it cannot be normalised. "
            "Check the formula, support= and domain=."
        ) from None


def mass_at(density: sp.Expr, space: Space, point: Point) -> float:
    """Return the mass at a point, or nan if it is infinite or cannot be found."""
    try:
        mass = nested(density, space)
        if len(space) > 1:
            density = density.xreplace(point)
            mass = integrate(density, density, {x: s.replaced(point) for x, s in space.items()}, Domain()).moment.value
        return float(approximate([mass], point, tolerance=1e-8, timeout=3)[0])
    except SymgeoError:
        return float("nan")


def check_sign(family: Family) -> None:
    points = family.domain.samples(2 * _POINTS)
    if not points:
        raise SymgeoError("No value of the parameters was found in the domain. Check domain= and constraints=.")
    if family.density.has(sp.Integral, sp.Sum):
        return
    for point in [*points, *family.domain.near_edges(points[0])]:
        if (problem := fault(family.density, family.variables, family.supports, point)) is not None:
            raise SymgeoError(f"The density {problem}{_when(point)}. Check the formula, or narrow support= or domain=.")


def with_mass_one(family: Family, mass: sp.Expr) -> Family:
    """Return the family if its mass is 1, and otherwise raise an error that reports the mass."""
    mass = tidy(mass, family.domain)
    if mass == 1:
        return family
    is_closed = not mass.has(sp.Integral, sp.Sum)
    failures = []
    points = family.domain.samples(_POINTS if mass.free_symbols else 1)
    for point in points:
        try:
            excess = _excess(mass, point, is_closed)
        except Divergent:
            excess = math.inf
        except SymgeoError as error:
            failures.append(error)
            continue
        if is_closed and not mass.free_symbols and 0 < abs(excess) < _ROUNDING:
            return replace(family, density=family.density / mass)  # a constant that arrived as a float
        if excess:
            shown = "infinite" if excess == math.inf else f"{1 + excess:.12g}"
            is_readable = is_closed and (mass.free_symbols or mass.is_Rational) and size(mass) < 60
            raise SymgeoError(
                f"The mass of the density on {describe_space(family.space)} is "
                f"{mass if is_readable else shown + _when(point if mass.free_symbols else {})}, not 1. "
                "Correct the formula, support= or domain=, or pass normalise=True to divide by the mass."
            )
    if 2 * len(failures) > len(points):
        raise SymgeoError(f"The mass of the density could not be checked to be 1. {failures[0]}")
    return family


def _excess(mass: sp.Expr, point: Point, is_closed: bool) -> float:
    """Return the mass less 1, or 0 if they cannot be told apart."""
    if is_closed:
        (estimate,) = evaluate([mass], point, digits=_CLOSED_DIGITS, timeout=10)
        return float(estimate.value - 1) if abs(estimate.value - 1) > 10.0 ** (2 - _CLOSED_DIGITS) else 0.0
    (estimate,) = approximate([mass], point, tolerance=_TOLERANCE / 10, timeout=10)
    return float(estimate) - 1 if abs(float(estimate) - 1) > _TOLERANCE + 10 * estimate.error else 0.0


def describe_space(space: Space) -> str:
    if len(space) == 1:
        return str(*space.values())
    return ", ".join(f"{x} in {support}" for x, support in space.items())


def _when(point: Point) -> str:
    return " when " + ", ".join(f"{symbol} = {float(value):.4g}" for symbol, value in point.items()) if point else ""
