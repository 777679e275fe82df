"""The implicit function theorem to finite order."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq_mat, fmpq_mpoly

from symgeo.algebra.polynomials import add_all, exponents, select_terms, substitute, variables_of
from symgeo.algebra.sizes import TooLarge

_MAX_INVERSE_DEGREE = 16
_MAX_INVERSE_TERMS = 2000


class ImplicitSolution(NamedTuple):
    """Polynomial values for the unknowns, and what is left of each equation when they are put in."""

    values: dict[int, fmpq_mpoly]
    residuals: list[fmpq_mpoly]


def truncate(poly: fmpq_mpoly, degree: int) -> fmpq_mpoly:
    if poly.total_degree() <= degree:
        return poly
    powers = exponents(poly)
    return select_terms(poly, powers, powers.sum(axis=1) <= degree)


def solve_to_order(
    equations: Sequence[fmpq_mpoly], unknowns: Sequence[int], jacobian: fmpq_mat, order: int, limit: int
) -> ImplicitSolution:
    """Solve for `unknowns` near the origin, where the equations vanish and have the invertible `jacobian` in them.

    The values have degree at most `order`. No polynomial on the way has far more than `limit` terms.
    """
    zero = equations[0].context().constant(0)
    inverse = jacobian.inv().tolist()
    values = dict.fromkeys(unknowns, zero)
    residuals = [equation.subs(dict.fromkeys(unknowns, 0)) for equation in equations]
    for degree in range(1, order + 1):
        errors = [truncate(residual, degree) for residual in residuals]
        if any(errors):
            for i, row in zip(unknowns, inverse, strict=True):
                values[i] -= add_all([zero, *(c * error for c, error in zip(row, errors, strict=True) if c)])
            residuals = [substitute(equation, values, limit) for equation in equations]
    return ImplicitSolution(values, [residual for residual in residuals if residual])


def jacobian_at(images: Sequence[fmpq_mpoly], point: Sequence[int] | None = None) -> fmpq_mat:
    """Return the Jacobian matrix of a map at a point, by default the origin."""
    size = images[0].context().nvars()
    slopes = [{i: image.derivative(i)(*(point or [0] * size)) for i in variables_of(image)} for image in images]
    return fmpq_mat([[row.get(i, 0) for i in range(len(images))] for row in slopes])


def pull_back(poly: fmpq_mpoly, images: Sequence[fmpq_mpoly], degree: int | None = None) -> fmpq_mpoly | None:
    """Return G with ``G(images) == poly``, of at most the given degree (by default that of `poly`), or None.

    The images vanish at the origin and have an invertible Jacobian there.
    """
    context = poly.context()
    outer = context.constant(0)
    inverse = jacobian_at(images).inv()
    linear = {
        i: add_all([c * x for c, x in zip(row, context.gens(), strict=True)]) for i, row in enumerate(inverse.tolist())
    }
    try:
        for order in range(int(poly.total_degree() if degree is None else degree) + 1):
            if not poly:
                break
            piece = substitute(truncate(poly, order), linear, _MAX_INVERSE_TERMS)
            outer += piece
            poly = poly - substitute(piece, dict(enumerate(images)), _MAX_INVERSE_TERMS)
    except TooLarge:
        return None
    return None if poly else outer


def polynomial_inverse(images: Sequence[fmpq_mpoly]) -> list[fmpq_mpoly] | None:
    """Return the inverse of a map as in `pull_back`, if that is a polynomial map of modest degree."""
    # The Jacobian of such a map is constant, which rules out most others at once.
    if jacobian_at(images).det() != jacobian_at(images, range(2, len(images) + 2)).det():
        return None
    inverse = []
    for variable in images[0].context().gens():
        if (component := pull_back(variable, images, _MAX_INVERSE_DEGREE)) is None:
            return None
        inverse.append(component)
    return inverse


def independent_columns(matrix: fmpq_mat) -> list[int]:
    """Return the first columns that form a basis of the column space."""
    reduced, rank = matrix.rref()
    return [next(j for j, entry in enumerate(row) if entry) for row in reduced.tolist()[:rank]]
