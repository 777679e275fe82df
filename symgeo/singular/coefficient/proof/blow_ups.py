"""The rules that change coordinates. Each checks its own hypotheses."""

from dataclasses import replace
from typing import Any

import numpy as np
from flint import fmpq_mat, fmpq_mpoly, fmpq_poly

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.numberfields import adjoin_roots, as_univariate, evaluate
from symgeo.algebra.polynomials import (
    MAX_DEGREE,
    TooLarge,
    add_all,
    coefficients_in,
    digits,
    exponents,
    from_terms,
    ring,
    substitute,
    substitute_fraction,
    variables_of,
    widen,
)
from symgeo.singular.coefficient.proof.coordinates import checked_inverse, checked_solution, read_images
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, MAX_NODE_TERMS, NEAR, ROOT, ZERO, Node, Variable
from symgeo.singular.coefficient.proof.steps import Outcome, read_index, read_integers, read_polynomial, require

MAX_ORDER = 200
_MAX_REMAINDERS = 200


def _tie(node: Node, moved: list[int], sources: list[int]) -> Node:
    """An unknown function of the `moved` coordinates comes to depend on those in which they are now written."""
    if not any(node.variables[i].tied for i in moved):
        return node
    variables = (v._replace(tied=True) if i in sources and v.is_coordinate else v for i, v in enumerate(node.variables))
    return replace(node, variables=tuple(variables))


def _varies_with_functions(node: Node, poly: fmpq_mpoly) -> bool:
    """Tell whether unknown functions enter the value or the gradient of a polynomial on the stratum."""
    return node.involves(node.restrict(poly), FUNCTION)


def new_coordinate(node: Node, index: Any, text: Any) -> Outcome:
    """Take ``unit*y + rest`` as a coordinate in place of y (inverse function theorem)."""
    y, poly = read_index(index, node.size), read_polynomial(text, node.size)
    require(node.variables[y].is_coordinate and poly.degrees()[y] == 1, "the polynomial is linear in a coordinate")
    rest, unit = coefficients_in(poly, y)
    require(node.is_unit(unit) and not _varies_with_functions(node, poly), "the coefficient is a unit")
    require(node.variables[y].kind == FREE or node.restrict(rest).is_zero(), "the new coordinate is 0 on the stratum")
    node = _tie(node.with_divisors_as_parts([y]), [y], variables_of(poly))
    # Denominators are cleared by powers of the unit; a constraint needs an even power to keep its sign.
    signed = tuple(c * unit if c.degrees()[y] % 2 else c for c in node.constraints)
    numerator = node.ring.gen(y) - rest
    changed = replace(node, constraints=signed)
    return Outcome([changed.mapped(lambda p: substitute_fraction(p, y, numerator, unit, MAX_NODE_TERMS))])


def level_coordinate(node: Node, equation: Any, index: Any) -> Outcome:
    """Take an equation as a NEAR coordinate. The coordinate that it replaces stays on, as an implicit function."""
    poly, x = node.equations[read_index(equation, len(node.equations))], read_index(index, node.size)
    require(node.variables[x].kind == FREE and not node.of_kind(FUNCTION), "there is no implicit function yet")
    require(node.is_unit(poly.derivative(x)), "the derivative is a unit")
    node, size = node.with_divisors_as_parts([x]), node.size + 1
    variables = [v._replace(tied=v.is_coordinate and i in variables_of(poly)) for i, v in enumerate(node.variables)]
    variables[x] = Variable(FUNCTION)
    node = node.mapped(lambda p: widen(p, size), [*variables, Variable(NEAR, tied=True)])
    poly, level = widen(poly, size), node.ring.gen(size - 1)
    expanded = node.mapped(lambda p: add_all([digit * level**k for k, digit in enumerate(digits(p, poly))]))
    return Outcome([replace(expanded, equations=node.equations, nonzeros=node.nonzeros, relations=(poly - level,))])


def change_coordinates(node: Node, indices: Any, texts: Any) -> Outcome:
    """Apply a local change of NEAR coordinates, or a polynomial automorphism of a node that is all FREE."""
    moved = read_integers(indices, 0, node.size)
    images = read_images(texts, moved, node.size)
    is_global = moved == node.of_kind(FREE) == list(range(node.size)) and checked_inverse(images)
    require(is_global or set(moved) <= set(node.of_kind(NEAR)), "the map changes coordinates on the whole stratum")
    node = _tie(node.with_divisors_as_parts(moved), moved, moved)
    return Outcome([node.mapped(lambda p: substitute(p, dict(zip(moved, images, strict=True)), MAX_NODE_TERMS))])


def move_to_roots(node: Node, equation: Any) -> Outcome:
    """Move to each real root of an equation in one coordinate."""
    poly = node.equations[read_index(equation, len(node.equations))]
    unknowns = [i for i in variables_of(poly) if node.variables[i].kind != ROOT]
    require(len(unknowns) == 1 and node.variables[unknowns[0]].kind == FREE, "the equation has one unknown")
    (y,) = unknowns
    if not node.of_kind(ROOT):
        node = node.mapped(lambda p: widen(p, p.context().nvars() + 1), (*node.variables, Variable(ROOT)))
    (alpha,) = node.of_kind(ROOT)
    coefficients = [as_univariate(c, alpha) for c in coefficients_in(widen(poly, node.size), y)]
    node = node.with_divisors_as_parts([y]).with_kind([y], NEAR)
    children = []
    for field, old, new in adjoin_roots(node.field, coefficients):
        children.append(replace(_moved(node, alpha, y, field.minimal, old, new), field=field))
    return Outcome(children)


def _moved(node: Node, alpha: int, y: int, minimal: fmpq_poly, old: fmpq_poly, new: fmpq_poly) -> Node:
    generator = node.ring.gen(alpha)
    modulus, shifted = evaluate(minimal, generator), node.ring.gen(y) + evaluate(new, generator)

    def move(poly: fmpq_mpoly) -> fmpq_mpoly:
        for index, image in ((alpha, evaluate(old, generator)), (y, shifted)):
            poly = substitute(poly, {index: image}, MAX_NODE_TERMS) % modulus
        return poly

    return node.mapped(move)


def blow_up(node: Node, groups: Any, weights: Any) -> Outcome:
    """Blow up the common zeros of some NEAR coordinates, with weights: one step of Hironaka's resolution.

    The chart of x_i puts ``x_i = t^w_i`` and ``x_j = t^w_j x_j``; an even w_i needs a second chart with ``-t^w_i``.
    The charts of earlier groups cover the points where one of their ratios is not 0, so those ratios stay NEAR.
    """
    require(isinstance(groups, tuple), "the centre is a list of groups")
    centre = [i for group in groups for i in read_integers(group, 0, node.size)]
    weight = np.array(read_integers(weights, 0, MAX_DEGREE), dtype=np.int64)
    require(len(weight) == node.size and centre and sorted(centre) == np.flatnonzero(weight).tolist(), "weights fit")
    require(all(node.variables[i].kind == NEAR for i in centre), "the centre holds the stratum")
    order = sum((int(weight[i]) * node.variables[i].order for i in centre), ZERO)
    volume = sum((int(weight[i]) * (node.variables[i].prior + 1) for i in centre), ZERO)
    divisor = Variable(NEAR, order, volume - 1, any(node.variables[i].tied for i in centre))
    children, earlier = [], set[int]()
    for group in groups:
        variables = node.with_kind(set(centre) - earlier, FREE).variables
        for i in group:
            for sign in (1,) if weight[i] % 2 else (1, -1):
                children.append(_chart(node, i, sign, weight, (*variables[:i], divisor, *variables[i + 1 :])))
        earlier.update(group)
    return Outcome(children)


def _chart(node: Node, i: int, sign: int, weight: np.ndarray, variables: tuple[Variable, ...]) -> Node:
    def pull_back(poly: fmpq_mpoly) -> fmpq_mpoly:
        powers, coefficients = node.powers(poly).copy(), poly.coeffs()
        if sign < 0:
            coefficients = [-c if odd else c for c, odd in zip(coefficients, (powers[:, i] % 2).tolist(), strict=True)]
        powers[:, i] = powers @ weight
        if powers[:, i].max() > 100 * MAX_DEGREE:
            raise TooLarge("A blow-up gives too high a degree.")
        return from_terms(node.size, powers, coefficients)

    return node.mapped(pull_back, variables)


def solve_regular(node: Node, rows: Any, columns: Any, order: Any) -> Outcome:
    """Take generators with independent linear terms as coordinates, and eliminate `columns` from the others.

    The implicit function theorem gives a solution, which is found to `order`. By Hadamard's lemma the error lies in the
    ideal of the residuals, so each other generator gains unknown multiples of their monomials.
    """
    require(node.parts and not node.relations, "there is a part, and no implicit function yet")
    part, others = node.parts[0], replace(node, parts=node.parts[1:])
    chosen, pivots = read_integers(rows, 0, len(part.generators)), read_integers(columns, 0, node.size)
    require(len(chosen) == len(pivots) > 0, "there is a coordinate for each generator")
    elsewhere = {i for poly in others.polynomials() for i in variables_of(poly)}
    plain = all(node.variables[i].kind == NEAR and not node.variables[i].is_divisor for i in pivots)
    require(plain and not elsewhere.intersection(pivots), "the coordinates occur in this part only")
    equations = [part.generators[j] for j in chosen]
    require(all(node.restrict(equation).is_zero() for equation in equations), "the generators vanish on the stratum")
    slopes = [[node.restrict(equation.derivative(i)) for i in pivots] for equation in equations]
    require(all(slope.is_constant() for row in slopes for slope in row), "the Jacobian is constant")
    jacobian = fmpq_mat([[slope.leading_coefficient() for slope in row] for row in slopes])
    require(jacobian.det(), "the Jacobian is invertible")
    sources = [i for equation in equations for i in variables_of(equation)]
    node = _tie(node, pivots, sources)
    rest = [generator for j, generator in enumerate(part.generators) if j not in chosen]
    affected = [j for j, generator in enumerate(rest) if set(variables_of(generator)).intersection(pivots)]
    if affected:
        # A remainder depends on the variables of the generator and on those of the implicit function.
        sources += [i for j in affected for i in variables_of(rest[j])]
        values, residuals = checked_solution(equations, pivots, jacobian, read_index(order, MAX_ORDER), MAX_NODE_TERMS)
        require(all(node.restrict(value).is_zero() for value in values.values()), "the solution meets the stratum")
        rest = [substitute(generator, values, MAX_NODE_TERMS) for generator in rest]
        if residuals:
            node, rest = _with_remainders(node, rest, affected, residuals, sources)
    generators = (*(node.ring.gen(i) for i in pivots), *rest)
    return Outcome([replace(node, parts=(part._replace(generators=generators), *node.parts[1:]))])


def _with_remainders(
    node: Node, generators: list[fmpq_mpoly], affected: list[int], residuals: list[fmpq_mpoly], tied: list[int]
) -> tuple[Node, list[fmpq_mpoly]]:
    monomials = minimal_points(np.vstack([exponents(residual) for residual in residuals]) * node.mask(NEAR))
    if len(monomials) > len(residuals) and len(monomials) * len(affected) > 12:
        factors = residuals
    else:
        factors = [node.ring.term(1, tuple(row)) for row in monomials.tolist()]
    count = len(factors) * len(affected)
    if count > _MAX_REMAINDERS:
        raise TooLarge("The implicit function leaves too many remainders.")
    size = node.size + count
    variables = [v._replace(tied=True) if i in tied and v.is_coordinate else v for i, v in enumerate(node.variables)]
    unknowns = iter(ring(size).gens()[node.size :])
    generators = [widen(generator, size) for generator in generators]
    for j in affected:
        for factor in factors:
            generators[j] += next(unknowns) * widen(factor, size)
    return node.mapped(lambda p: widen(p, size), [*variables, *[Variable(FUNCTION)] * count]), generators
