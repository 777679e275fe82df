"""Find the minimum and the quadratic part of K."""

from dataclasses import replace

import sympy as sp

from symgeo.algebra.taylor import taylor_polynomial
from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.singular.charts.assumed_signs import AssumedSigns
from symgeo.singular.charts.regular.congruence import Centre, Rows, diagonalise, negative_along, tidy
from symgeo.singular.problem import Problem
from symgeo.singular.variables import degree_bound


def is_quadratic(problem: Problem) -> bool:
    return degree_bound(problem.function, frozenset(problem.variables)) <= 2


def place(problem: Problem) -> Problem:
    """Fill in the point: the minimum of a quadratic K, else the origin."""
    origin = dict.fromkeys(problem.variables, sp.S.Zero)
    if problem.point is not None:
        return problem
    if problem.is_global:
        if not is_quadratic(problem) or problem.inequalities or problem.prior.has(*origin):
            return problem
    elif not is_quadratic(problem) or (problem.inequalities and problem.function.xreplace(origin) == 0):
        return replace(problem, point=origin)
    signs = AssumedSigns(problem.assumptions)
    point = _minimum(problem, signs)
    return replace(problem, point=point, assumptions=tuple(signs.assumptions), is_global=False)


def quadratic_part(problem: Problem, point: Centre, signs: AssumedSigns) -> Rows:
    """Return half the Hessian of K, which must vanish at the point together with its gradient."""
    value, gradient, matrix = _second_order(problem, point)
    if signs.of(value) != 0:
        raise SymgeoError(
            f"K is {value}, not 0, at {describe_point(point)}. Pass a zero of K as at=, or at='global'; and if some "
            "symbols are constants, name the others with variables=."
        )
    if any(signs.of(slope) != 0 for slope in gradient):
        raise negative_along([-slope for slope in gradient], point, "is negative")
    return matrix


def _second_order(problem: Problem, point: Centre) -> tuple[sp.Expr, list[sp.Expr], Rows]:
    """Return c, g and A with K(point + z) = c + g.z + z.A.z + O(z**3)."""
    function, variables = problem.function, tuple(point)
    if not is_quadratic(problem):
        jet = taylor_polynomial(function, variables, 2, tuple(point.values()))
    else:
        jet = function.xreplace({variable: variable + value for variable, value in point.items() if value != 0})
    value, gradient = sp.S.Zero, [sp.S.Zero] * len(variables)
    matrix = [[sp.S.Zero] * len(variables) for _ in variables]
    for powers, coefficient in _terms(jet, variables):
        match [index for index, power in enumerate(powers) for _ in range(power)]:
            case []:
                value = coefficient
            case [i]:
                gradient[i] = coefficient
            case [i, j]:
                matrix[i][j] = matrix[j][i] = coefficient if i == j else coefficient / 2
    return value, gradient, tuple(map(tuple, matrix))


def _terms(polynomial: sp.Expr, variables: tuple[sp.Symbol, ...]) -> list[tuple[tuple[int, ...], sp.Expr]]:
    try:
        terms = sp.ring(variables, sp.QQ)[0].from_expr(polynomial).terms()  # much faster than expanding
    except ValueError:
        return [(powers, tidy(coefficient)) for powers, coefficient in sp.Poly(polynomial, *variables).terms()]
    return [(powers, sp.QQ.to_sympy(coefficient)) for powers, coefficient in terms]


def _minimum(problem: Problem, signs: AssumedSigns) -> Centre:
    origin = dict.fromkeys(problem.variables, sp.S.Zero)
    value, gradient, matrix = _second_order(problem, origin)
    if not any(gradient) and value == 0:
        return origin
    diagonal = diagonalise(matrix, origin, signs)
    steps = []
    for vector, weight in zip(diagonal.basis, diagonal.weights, strict=True):
        slope = tidy(sp.Add(*map(sp.Mul, vector, gradient)))
        if weight == 0 and (sign := signs.of(slope)) != 0:
            raise negative_along([-(sign or slope) * entry for entry in vector], origin, "falls without bound")
        steps.append(-slope / (2 * weight) if weight != 0 else sp.S.Zero)
        value += slope * steps[-1] / 2
    point = dict(zip(problem.variables, map(tidy, diagonal.combine(steps)), strict=True))
    if signs.of(value := tidy(value)) != 0:
        raise SymgeoError(f"The minimum of K is {value}, at {describe_point(point)}. K must vanish there: subtract it.")
    return point
