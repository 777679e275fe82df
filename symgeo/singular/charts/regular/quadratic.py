"""Find the minimum and the quadratic part of K, and decide whether they settle its standard form."""

from dataclasses import replace
from typing import Any

import sympy as sp

from symgeo.algebra.taylor import taylor_polynomial
from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.singular.charts.assumed_signs import AssumedSigns
from symgeo.singular.charts.regular.atlas import RegularAtlas
from symgeo.singular.charts.regular.congruence import Diagonal, NegativeDirection, diagonalise, tidy
from symgeo.singular.problem import Problem
from symgeo.singular.variables import degree_bound

Rows = tuple[tuple[sp.Expr, ...], ...]
Centre = dict[sp.Symbol, sp.Expr]


def place(problem: Problem) -> Problem:
    """Fill in the point: the minimum of a quadratic K, else the origin."""
    origin = dict.fromkeys(problem.variables, sp.S.Zero)
    if problem.point is not None:
        return problem
    is_quadratic = degree_bound(problem.function, frozenset(origin)) <= 2
    if problem.is_global:
        if not is_quadratic or problem.inequalities or problem.prior.free_symbols & set(origin):
            return problem
    elif not is_quadratic or (problem.inequalities and problem.function.xreplace(origin) == 0):
        return replace(problem, point=origin)
    signs = AssumedSigns(problem.assumptions)
    point = _minimum(problem, signs)
    return replace(problem, point=point, assumptions=tuple(signs.assumptions), is_global=False)


def regular_atlas(problem: Problem) -> RegularAtlas | None:
    """Return the atlas, or None if K is singular, the prior vanishes, or the point is on the edge of the region."""
    point, signs = problem.point, AssumedSigns(problem.assumptions)
    if point is None or not _is_interior(problem, point, signs):
        return None
    is_quadratic = degree_bound(problem.function, frozenset(point)) <= 2
    value, gradient, matrix = _second_order(problem.function, point)
    _require_critical_zero(value, gradient, point, signs)
    diagonal = _diagonalise(matrix, point, signs)
    if diagonal.rank == 0 and is_quadratic:
        raise SymgeoError("K is zero everywhere, so it has no standard form. Check its terms.")
    if (diagonal.rank < len(point) and not is_quadratic) or signs.at(problem.prior, point) != 1:
        return None
    return RegularAtlas(replace(problem, assumptions=tuple(signs.assumptions)), point, matrix, diagonal, is_quadratic)


def promised_atlas(problem: Problem, point: Centre, hessian: sp.Matrix) -> RegularAtlas:
    """Return the atlas of a K that the caller knows to be analytic, with a zero minimum and this Hessian."""
    signs = AssumedSigns(problem.assumptions)
    matrix = tuple(tuple(row) for row in (hessian / 2).tolist())
    diagonal = _diagonalise(matrix, point, signs)
    if diagonal.rank < len(point) or signs.at(problem.prior, point) != 1:
        raise SymgeoError(
            f"At {describe_point(point)} the Hessian of K is singular or the prior is not positive, and then "
            "charts need K in closed form. Use learning_coefficient for the value."
        )
    is_quadratic = degree_bound(problem.function, frozenset(point)) <= 2
    return RegularAtlas(replace(problem, assumptions=tuple(signs.assumptions)), point, matrix, diagonal, is_quadratic)


def _second_order(function: sp.Expr, point: Centre) -> tuple[sp.Expr, list[sp.Expr], Rows]:
    """Return c, g and A with K(point + z) = c + g.z + z.A.z + O(z**3)."""
    variables = tuple(point)
    if degree_bound(function, frozenset(variables)) > 2:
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
    value, gradient, matrix = _second_order(problem.function, origin)
    if not any(gradient) and value == 0:
        return origin
    diagonal = _diagonalise(matrix, origin, signs)
    steps = []
    for vector, weight in zip(diagonal.basis, diagonal.weights, strict=True):
        slope = tidy(sp.Add(*map(sp.Mul, vector, gradient)))
        if weight == 0 and (sign := signs.of(slope)) != 0:
            raise _negative(origin, [-(sign or slope) * entry for entry in vector], "falls without bound")
        steps.append(-slope / (2 * weight) if weight != 0 else sp.S.Zero)
        value += slope * steps[-1] / 2
    point = dict(zip(problem.variables, map(tidy, diagonal.combine(steps)), strict=True))
    if signs.of(value := tidy(value)) != 0:
        raise SymgeoError(f"The minimum of K is {value}, at {describe_point(point)}. K must vanish there: subtract it.")
    return point


def _require_critical_zero(value: sp.Expr, gradient: list[sp.Expr], point: Centre, signs: AssumedSigns) -> None:
    if signs.of(value) != 0:
        raise SymgeoError(
            f"K is {value}, not 0, at {describe_point(point)}. Pass a zero of K as at=, or at='global'; and if some "
            "symbols are constants, name the others with variables=."
        )
    if any(signs.of(slope) != 0 for slope in gradient):
        raise _negative(point, [-slope for slope in gradient], "is negative")


def _diagonalise(matrix: Rows, point: Centre, signs: AssumedSigns) -> Diagonal:
    try:
        return diagonalise(matrix, signs)
    except NegativeDirection as found:
        raise _negative(point, list(found.direction), "is indefinite: it is negative") from None


def _negative(point: Centre, direction: list[sp.Expr], verb: str) -> SymgeoError:
    names, entries = (", ".join(map(str, items)) for items in (point, direction))
    return SymgeoError(
        f"K {verb} in the direction ({names}) = ({entries}) from {describe_point(point)}. "
        "A standard form needs K >= 0: check its signs, or restrict the variables with constraints=."
    )


def _is_interior(problem: Problem, point: Centre, signs: AssumedSigns) -> bool:
    def holds_strictly(condition: Any) -> bool:
        return hasattr(condition, "gts") and signs.at(condition.gts - condition.lts, point) == 1

    return all(map(holds_strictly, problem.inequalities))
