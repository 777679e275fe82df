"""The total mass of a density: derived where the rules can, and otherwise measured at several points."""

import math
from dataclasses import replace

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.expectations import is_closed, is_nested
from symgeo.families.family import Family
from symgeo.families.probing import describe_space, describe_values
from symgeo.families.screening import Screen
from symgeo.integration.iterated import integrate
from symgeo.integration.terms import Moment
from symgeo.quadrature.evaluation import approximate, evaluate
from symgeo.quadrature.options import Divergent
from symgeo.runtime.deadline import OutOfTime
from symgeo.simplify.domain import Domain, Point
from symgeo.simplify.tidy import size, tidy

_POINTS = 4
_TOLERANCE = 1e-9
_ROUNDING = 1e-14
_CLOSED_DIGITS = 50
_FAR, _MAX_MOVED = 30, 6

KERNEL_ADVICE = " If it is the density of one observation but for a constant factor, pass normalise=True."


def derived_mass(family: Family) -> Moment:
    """Return the mass, with the conditions under which it is finite. It may hold an Integral or a Sum."""
    try:
        return integrate(family.density, family.density, family.space, family.domain).moment
    except Divergent:
        raise SymgeoError(
            f"The mass of the density on {describe_space(family.space)} is infinite, so it cannot be normalised. "
            "Check the formula, support= and domain=."
        ) from None


def check_sign(family: Family, points: list[Point] | None) -> None:
    """Prove that the density is real and not negative, or else probe it, by default all over the domain."""
    if (sample := family.domain.sample(0)) is None:
        raise SymgeoError("No value of the parameters was found in the domain. Check domain= and constraints=.")
    if family.is_nonnegative and family.is_real:
        return
    domain = family.domain
    points = points or [*domain.samples(2 * _POINTS), *domain.near_edges(sample), *_far_out(domain, sample)]
    for point, problem in zip(points, Screen(family.density, family.space, points).faults(), strict=True):
        if problem is not None:
            raise SymgeoError(
                f"The density {problem}{_when(point)}. Check the formula, support=, domain= and constraints=."
            )


def _far_out(domain: Domain, point: Point) -> list[Point]:
    """Return copies of a point with one symbol moved far along a side on which its range has no end."""
    moved = [
        {**point, symbol: point[symbol] + _FAR * sp.sign(end)}
        for symbol, span in domain.ranges[:_MAX_MOVED]
        for end in (span.lo, span.hi)
        if end.is_infinite and not span.integer
    ]
    return [candidate for candidate in moved if domain.violation(candidate) is None]


def normalised(family: Family, mass: sp.Expr, points: list[Point] | None) -> Family:
    """Return the family of a kernel, divided by its mass."""
    # The variable of a leftover integral must not pass for the observed one.
    primed = {x: sp.Symbol(f"{x.name}'", **x.assumptions0) for x in family.variables}
    total = tidy(mass, family.domain).xreplace(primed)
    for point in [] if is_closed(total) else (points or family.domain.samples(_POINTS))[:_POINTS]:
        try:
            approximate([total], point, tolerance=1e-5)
        except Divergent:
            raise SymgeoError(
                f"The mass of the kernel is not finite{_when(point)}. Check support= and domain=."
            ) from None
    branches = family.density.args if family.written_margins else [(family.density, True)]
    density = sp.Piecewise(*((formula / total, condition) for formula, condition in branches))
    return replace(family, density=density, is_proved=is_closed(total) and family.is_nonnegative)


def with_mass_one(family: Family, mass: sp.Expr, points: list[Point] | None) -> Family:
    """Return the family if its mass is 1, and otherwise raise an error that reports the mass."""
    mass = tidy(mass, family.domain)
    if mass == 1:
        return replace(family, is_proved=family.is_nonnegative)
    failures = []
    points = (points or family.domain.samples(_POINTS))[: _POINTS if mass.free_symbols else 1]
    far = (
        _far_out(family.domain, points[0]) if mass.free_symbols and not is_nested(mass) and not family.is_loose else []
    )
    for point in [*points, *far]:
        try:
            excess = _excess(mass, point)
        except Divergent:
            excess = math.inf
        except OutOfTime:
            raise
        except SymgeoError as error:
            failures += [error] * (point in points)
            continue
        if is_closed(mass) and not mass.free_symbols and 0 < abs(excess) < _ROUNDING:
            return replace(family, density=family.density / mass)  # a constant that arrived as a float
        if excess:
            shown = "infinite" if excess == math.inf else f"{1 + excess:.12g}"
            shown = shown if shown != "1" else f"1 {'+' if excess > 0 else '-'} {abs(excess):.3g}"
            is_readable = is_closed(mass) and (mass.free_symbols or mass.is_Rational) and size(mass) < 60
            raise SymgeoError(
                f"The mass of the density on {describe_space(family.space)} is "
                f"{mass if is_readable else shown + _when(point if mass.free_symbols else {})}, not 1. "
                f"Correct the formula, support= or domain=.{KERNEL_ADVICE * (excess < math.inf)}"
            )
    if 2 * len(failures) > len(points):
        raise SymgeoError(f"The mass of the density could not be checked to be 1. {failures[0]}")
    return family


def _excess(mass: sp.Expr, point: Point) -> float:
    """Return the mass less 1, or 0 if they cannot be told apart."""
    if is_closed(mass):
        (estimate,) = evaluate([mass], point, digits=_CLOSED_DIGITS)
        return float(estimate.value - 1) if abs(estimate.value - 1) > 10.0 ** (2 - _CLOSED_DIGITS) else 0.0
    (estimate,) = approximate([mass], point, tolerance=_TOLERANCE / 10)
    return float(estimate) - 1 if abs(float(estimate) - 1) > _TOLERANCE + 10 * estimate.error else 0.0


def _when(point: Point) -> str:
    return f" when {describe_values(point)}" if point else ""
