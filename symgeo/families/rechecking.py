"""Check that a formula is a density at given values, where that was not proved for the whole domain."""

from functools import lru_cache

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.errors import SymgeoError
from symgeo.families.probing import describe_values
from symgeo.families.screening import MASS_TOLERANCE, Screen, mass_at
from symgeo.integration.support import Space, Support
from symgeo.simplify.domain import Domain, Point
from symgeo.verdict import Verdict

_COMPLETIONS = 60


def check_real(radicands: list[sp.Expr], point: Point) -> None:
    for radicand in radicands:
        value = radicand.xreplace(point)
        if value.is_number and not value.has(sp.nan, sp.zoo) and sign_of(value) == -1:
            raise SymgeoError(
                f"The density is not real when {describe_values(point)}, because {str(radicand)[:200]} is negative. "
                "Choose another point."
            )


def check_defined(parts: list[sp.Expr], row: Point) -> None:
    for part in parts if row else ():
        if part.args[0].xreplace(row) == 0:
            raise SymgeoError(
                f"The density has no value when {describe_values(row)}, because of {str(part)[:200]}. If it has a "
                "limit there, write that case out with where(...)."
            )


def check_somewhere(density: sp.Expr, space: Space, point: Point, rest: Domain) -> None:
    """Raise an error if no values are found for the other symbols of a loose domain that make the formula positive."""
    points = [point | others for others in rest.samples(_COMPLETIONS)]
    if not points or all(Screen(density, space, points).faults()):
        raise SymgeoError(
            f"No values of the other symbols were found that give a density when {describe_values(point)}. Give "
            "values to them too, or choose another point."
        )


@lru_cache(maxsize=256)
def check_density(
    density: sp.Expr, space: tuple[tuple[sp.Symbol, Support], ...], values: tuple[tuple[sp.Symbol, sp.Expr], ...]
) -> Verdict:
    """Raise an error if the formula is negative somewhere or its mass is not 1, and otherwise say if both were seen."""
    supports, point = dict(space), dict(values)
    screen = Screen(density, supports, [point])
    problem = next(screen.faults(sign_only=True)) or screen.far_fault()
    mass = mass_at(density, supports, point) if problem is None else None
    if mass is not None and abs(mass - 1) > MASS_TOLERANCE:
        problem = f"has mass {mass:.7g}"
    if problem is not None:
        raise SymgeoError(
            f"The formula is no density when {describe_values(point)}: it {problem}. Choose another point, or give "
            "domain= and constraints= that leave this one out."
        )
    return Verdict.UNKNOWN if mass is None else Verdict.HOLDS
