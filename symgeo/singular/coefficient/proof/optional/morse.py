"""The Morse lemma with parameters: near a critical point, K is a sum of squares plus a function of the rest."""

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.implicit import independent_columns
from symgeo.algebra.lift import PolynomialLift
from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import TooLarge, exponents, substitute, without_multiples
from symgeo.singular.coefficient.proof.optional.remainders import checked_solution
from symgeo.singular.coefficient.proof.steps import require

_EXACT_ORDER = 8
_MAX_TERMS = 4000


def split_squares(poly: fmpq_mpoly, lift: PolynomialLift, exactly: bool) -> tuple[list[fmpq_mpoly], fmpq_mpoly] | None:
    """Return (roots, rest) such that ``poly - rest`` is comparable to the sum of the squares of the roots.

    The roots are ``y - phi(x)``, where the Hessian in y is positive definite and phi is the critical point in y, and
    the rest is ``poly(phi(x), x)``. Unless phi is a polynomial, the result has unknown remainders, which `exactly`
    forbids. Returns None if there is nothing to split off.
    """
    poly, n = lift.widen(poly), lift.dimension
    hessian = _hessian(poly, n)
    if hessian is None or not (pivots := independent_columns(hessian)):
        return None
    block = fmpq_mat([[hessian[i, j] for j in pivots] for i in pivots])
    # A symmetric matrix is positive definite exactly when those of minus it are the roots of a positive polynomial.
    if not all(coefficient > 0 for coefficient in (-block).charpoly().coeffs()):
        return None
    context, arguments = poly.context(), lift.arguments_of(poly)
    if arguments == set(pivots):
        return [context.gen(i) for i in pivots], context.constant(0)
    order = min(_EXACT_ORDER, int(poly.total_degree()) // 2) if exactly else lift.order // 2
    try:
        values, residuals = checked_solution([poly.derivative(i) for i in pivots], pivots, block, order, _MAX_TERMS)
        require(not any(map(lift.value_at_point, values.values())), "the critical points start at the point")
        residuals += _hidden_gradient(poly, lift, values)
        if residuals and exactly:
            return None
        roots, rest = [context.gen(i) - values[i] for i in pivots], substitute(poly, values, _MAX_TERMS)
        return _with_remainders(roots, rest, residuals, lift, arguments - set(pivots)) if residuals else (roots, rest)
    except TooLarge:
        return None


def _hessian(poly: fmpq_mpoly, n: int) -> fmpq_mat | None:
    """Return the Hessian at the origin, if that is a critical zero and the entries are rational."""
    powers = exponents(poly)
    low = np.flatnonzero(powers[:, :n].sum(axis=1) <= 2)
    if (powers[low, :n].sum(axis=1) < 2).any() or powers[low, n:].any():
        return None
    entries, coefficients = [[fmpq(0)] * n for _ in range(n)], poly.coeffs()
    for term in low:
        i, j = np.repeat(np.arange(n), powers[term, :n])
        entries[i][j] += coefficients[term]
        entries[j][i] += coefficients[term]
    return fmpq_mat(entries)


def _hidden_gradient(poly: fmpq_mpoly, lift: PolynomialLift, values: dict[int, fmpq_mpoly]) -> list[fmpq_mpoly]:
    """Return the coefficients of the unknown functions that vary with y: their derivatives add to the gradient."""
    varying = [i for i in lift.functions_in(poly) if not lift.unknowns[i - lift.dimension].arguments.isdisjoint(values)]
    return list(filter(None, (substitute(poly.derivative(i), values, _MAX_TERMS) for i in varying)))


def _with_remainders(
    roots: list[fmpq_mpoly], rest: fmpq_mpoly, residuals: list[fmpq_mpoly], lift: PolynomialLift, arguments: set[int]
) -> tuple[list[fmpq_mpoly], fmpq_mpoly]:
    """The error in phi lies in the ideal of the residuals, and the error in the critical value lies in its square."""
    n = lift.dimension
    errors = minimal_points(np.vstack([exponents(residual)[:, :n] for residual in residuals]))
    squares = minimal_points((errors[:, None] + errors[None]).reshape(-1, n))
    rest = lift.add([without_multiples(rest, squares), lift.remainder(squares, arguments)])
    return [lift.add([root, lift.remainder(errors, arguments)]) for root in roots], rest
