"""The rules that write a node in other coordinates, or with other generators."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from flint import arb_poly, fmpq_mat, fmpq_mpoly

from symgeo.algebra import polynomials
from symgeo.algebra.flint_precision import BITS, precision
from symgeo.algebra.implicit import polynomial_inverse, solve_to_order
from symgeo.algebra.newton import minimal_points
from symgeo.algebra.numberfields import RealRoot, as_univariate, evaluate, isolated_real_roots
from symgeo.algebra.polynomials import coefficients_in, constant_term, exponents, monomial, substitute, variables_of
from symgeo.algebra.realroots import adjoin_roots
from symgeo.algebra.sizes import MAX_DEGREE, MAX_NODE_TERMS, MAX_ORDER, MAX_REMAINDERS, has_many_remainders
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, NEAR, ROOT, ZERO, Node, Variable
from symgeo.singular.coefficient.proof.theorems import Cases, read_index, read_integers, reduction, require


@reduction
def blow_up(node: Node, groups: Any, weights: Any) -> Cases:
    """Blow up the common zeros of some NEAR coordinates, with weights: one step of Hironaka's resolution.

    The chart of x_i puts ``x_i = t^w_i`` and ``x_j = t^w_j x_j``; an even w_i needs a second chart with ``-t^w_i``.
    The charts of earlier groups cover the points where one of their ratios is not 0, so those ratios stay NEAR.
    """
    centre = [i for group in groups for i in read_integers(group, 0, node.size)]
    weight = np.array(read_integers(weights, 0, MAX_DEGREE), dtype=np.int64)
    require(len(weight) == node.size and centre and sorted(centre) == np.flatnonzero(weight).tolist(), "weights fit")
    require(all(node.variables[i].kind == NEAR for i in centre), "the centre holds the stratum")
    order = sum((int(weight[i]) * node.variables[i].order for i in centre), ZERO)
    volume = sum((int(weight[i]) * (node.variables[i].prior + 1) for i in centre), ZERO)
    divisor = Variable(NEAR, order, volume - 1, any(node.variables[i].tied for i in centre))
    children, earlier = [], set[int]()
    for group in groups:
        variables = node.with_variables(set(centre) - earlier, kind=FREE).variables
        for i in group:
            for sign in (1,) if weight[i] % 2 else (1, -1):
                children.append(_chart(node, i, sign, weight, (*variables[:i], divisor, *variables[i + 1 :])))
        earlier.update(group)
    return Cases(children)


def _chart(node: Node, i: int, sign: int, weight: np.ndarray, variables: tuple[Variable, ...]) -> Node:
    def pull_back(poly: fmpq_mpoly) -> fmpq_mpoly:
        powers, coefficients = node.powers(poly).copy(), poly.coeffs()
        if sign < 0:
            coefficients = [-c if odd else c for c, odd in zip(coefficients, (powers[:, i] % 2).tolist(), strict=True)]
        powers[:, i] = powers @ weight
        require(powers[:, i].max() <= 100 * MAX_DEGREE, "the degrees stay moderate")
        return polynomials.from_terms(node.size, powers, coefficients)

    return node.mapped(pull_back, variables)


def _before_change(node: Node, moved: list[int], sources: list[int]) -> Node:
    """Prepare to write the `moved` coordinates in the `sources`, on which their unknown functions then depend."""
    node = node.with_divisors_as_parts(moved)
    return node.with_tied(sources) if any(node.variables[i].tied for i in moved) else node


@reduction
def new_coordinate(node: Node, index: Any, poly: fmpq_mpoly) -> Cases:
    """Take ``unit*y + rest`` as a coordinate in place of y (inverse function theorem)."""
    y = read_index(index, node.size)
    require(node.variables[y].is_coordinate and poly.degrees()[y] == 1, "the polynomial is linear in a coordinate")
    rest, unit = coefficients_in(poly, y)
    require(node.is_unit(unit) and not node.involves(node.restrict(poly), FUNCTION), "the coefficient is a unit")
    require(node.variables[y].kind == FREE or node.restrict(rest).is_zero(), "the new coordinate is 0 on the stratum")
    # Denominators are cleared by powers of the unit; a constraint needs an even power to keep its sign.
    signed = tuple(c * unit if c.degrees()[y] % 2 else c for c in node.constraints)
    node, top = _before_change(replace(node, constraints=signed), [y], variables_of(poly)), node.ring.gen(y) - rest
    return Cases([node.mapped(lambda p: polynomials.substitute_fraction(p, y, top, unit, MAX_NODE_TERMS))])


def require_chart(images: Sequence[fmpq_mpoly], moved: Sequence[int], is_global: bool) -> None:
    """Require that polynomials in the variables `moved` are coordinates near their origin, or everywhere."""
    require(len(set(moved)) == len(moved) == len(images) > 0, "each variable has one image")
    require(all({*variables_of(p)} <= {*moved} and not constant_term(p) for p in images), "the map fixes the origin")
    slopes = [{i: constant_term(p.derivative(i)) for i in variables_of(p)} for p in images]
    require(fmpq_mat([[row.get(i, 0) for i in moved] for row in slopes]).det(), "the map is invertible")
    if is_global:
        identity = [substitute(p, dict(zip(moved, images, strict=True))) for p in polynomial_inverse(images) or ()]
        require(identity == list(images[0].context().gens()), "the change of coordinates is global")


@reduction
def change_coordinates(node: Node, indices: Any, images: Sequence[fmpq_mpoly]) -> Cases:
    """Apply a local change of NEAR coordinates, or an automorphism of a node that is all FREE (change of variables)."""
    moved = read_integers(indices, 0, node.size)
    is_global = moved == node.of_kind(FREE) == list(range(node.size))
    require(is_global or set(moved) <= set(node.of_kind(NEAR)), "the map changes coordinates on the whole stratum")
    require_chart(images, moved, is_global)
    node = _before_change(node, moved, moved)
    return Cases([node.mapped(lambda p: substitute(p, dict(zip(moved, images, strict=True)), MAX_NODE_TERMS))])


@reduction
def level_coordinate(node: Node, equation: Any, index: Any) -> Cases:
    """Take an equation as a NEAR coordinate. The one replaced stays on as a function (implicit function theorem)."""
    k, x = read_index(equation, len(node.equations)), read_index(index, node.size)
    require(node.variables[x].kind == FREE and not node.of_kind(FUNCTION), "there is no implicit function yet")
    require(node.is_unit(node.equations[k].derivative(x)), "the derivative is a unit")
    node = node.with_divisors_as_parts([x]).with_variables([x], kind=FUNCTION)
    node = node.with_tied(variables_of(node.equations[k])).extended(Variable(NEAR, tied=True))
    poly, level = node.equations[k], node.ring.gen(node.size - 1)
    expanded = node.mapped(lambda p: sum((d * level**j for j, d in enumerate(polynomials.digits(p, poly))), 0 * p))
    return Cases([replace(expanded, equations=node.equations, nonzeros=node.nonzeros, relations=(poly - level,))])


@reduction
def move_to_roots(node: Node, equation: Any) -> Cases:
    """Move to each real root of an equation in one coordinate, in a number field that holds it (cover)."""
    node = node if node.of_kind(ROOT) else node.extended(Variable(ROOT))
    poly, (alpha,) = node.equations[read_index(equation, len(node.equations))], node.of_kind(ROOT)
    (y,) = (i for i in variables_of(poly) if i != alpha)
    require(node.variables[y].kind == FREE, "the unknown is a coordinate")
    coefficients, generator = [as_univariate(c, alpha) for c in coefficients_in(poly, y)], node.ring.gen(alpha)
    norm = as_univariate(evaluate(node.field.minimal, generator).resultant(poly, alpha), y)
    extensions = adjoin_roots(node.field, coefficients)
    with precision(BITS + 4 * max(c.height_bits() for c in norm.coeffs())):
        value: Any = arb_poly([evaluate(c, node.field.ball()) for c in coefficients])
        possible = [root for root in isolated_real_roots(norm) if value(root).contains(0)]
        balls = [evaluate(new, field.ball()) for field, _, new in extensions]
        require(all(field.equals(old, node.field) for field, old, _ in extensions), "each field holds the old one")
    require(len(balls) == len(possible) and not any(a.overlaps(b) for a, b in combinations(balls, 2)), "all roots come")
    node, children = node.with_divisors_as_parts([y]).with_variables([y], kind=NEAR), []
    for field, old, new in extensions:
        images = {alpha: evaluate(old, generator), y: node.ring.gen(y) + evaluate(new, generator)}
        children.append(child := in_field(node, field, images))
        require(child.restrict(child.equations[equation]).is_zero(), "each point is a root")
    return Cases(children)


def in_field(node: Node, field: RealRoot, images: dict[int, fmpq_mpoly]) -> Node:
    """Let the ROOT variable generate another field, and put in the images one after another."""
    modulus = evaluate(field.minimal, node.ring.gen(*node.of_kind(ROOT)))
    for i, image in images.items():
        node = node.mapped(lambda p, one={i: image}: substitute(p, one, MAX_NODE_TERMS) % modulus)  # type: ignore[misc]
    return replace(node, field=field)


def with_generators(node: Node, index: int, generators: Sequence[fmpq_mpoly]) -> Node:
    parts = (p._replace(generators=tuple(generators)) if j == index else p for j, p in enumerate(node.parts))
    return replace(node, parts=tuple(parts))


@reduction
def new_basis(node: Node, part: Any) -> Cases:
    """Replace the generators of a part by another basis of their span: the ideal is the same (comparison)."""
    basis = polynomials.row_reduce(node.parts[read_index(part, len(node.parts))].generators)
    return Cases([with_generators(node, part, basis)])


@reduction
def subtract(node: Node, part: Any, moves: Any) -> Cases:
    """For each (target, source, multiplier) in turn, subtract a multiple of a generator from one (comparison).

    If that is the same one, K may become smaller, so only the lower bound is kept.
    """
    generators, is_smaller = list(node.parts[read_index(part, len(node.parts))].generators), False
    for target, source, multiplier in moves:
        is_smaller |= len(set(read_integers((target, source), 0, len(generators)))) == 1
        generators[target] -= polynomials.multiply(multiplier, generators[source], MAX_NODE_TERMS)
    require(not (is_smaller and node.parts[part].prior), "the part is in K alone")
    return Cases([with_generators(node, part, generators)], lower_only=is_smaller)


@reduction
def truncate(node: Node, cuts: Sequence[np.ndarray]) -> Cases:
    """Put unknown multiples of some monomials for the terms that they divide: the node is one instance of that."""
    require(not node.relations and len(cuts) == len([*node.generators(), *node.constraints]), "each has its cuts")
    remaining = iter(cuts)
    node = node.mapped(lambda poly: polynomials.without_multiples(poly, next(remaining, np.array([]))))
    return Cases([_with_remainders(node.with_tied(range(node.size)), [list(map(monomial, rows)) for rows in cuts])])


def _with_remainders(node: Node, errors: Sequence[Sequence[fmpq_mpoly]]) -> Node:
    """Add to the k-th polynomial an unknown multiple of each of ``errors[k]``. The true node is one such choice."""
    require((count := sum(map(len, errors))) <= MAX_REMAINDERS, "there are few remainders")
    wide = node.extended(*[Variable(FUNCTION)] * count)
    unknowns = iter(wide.ring.gens()[node.size :])
    sums = (sum(next(unknowns) * polynomials.widen(error, wide.size) for error in own) for own in errors)
    return wide.mapped(lambda poly: poly + next(sums, 0))


@reduction
def solve_regular(node: Node, rows: Any, columns: Any, order: Any) -> Cases:
    """Take generators with independent linear terms as coordinates, and eliminate `columns` from the others.

    The implicit function theorem gives a solution, which is found to `order`. By Hadamard's lemma the error lies in the
    ideal of the residuals, so each other generator gains unknown multiples of them, or of their monomials.
    """
    generators, pivots = node.parts[0].generators, read_integers(columns, 0, node.size)
    equations = [generators[j] for j in read_integers(rows, 0, len(generators))]
    elsewhere = replace(node, parts=node.parts[1:]).used()
    plain = all(node.variables[i].kind == NEAR and not node.variables[i].is_divisor for i in pivots)
    require(plain and elsewhere.isdisjoint(pivots) and not node.relations, "the coordinates occur in this part only")
    require(not any(map(node.restrict, equations)), "the generators vanish on the stratum")
    slopes = [[node.restrict(equation.derivative(i)) for i in pivots] for equation in equations]
    require(all(slope.is_constant() for row in slopes for slope in row), "the Jacobian is constant")
    jacobian = fmpq_mat([[slope.leading_coefficient() for slope in row] for row in slopes])
    require(len(rows) == len(pivots) == jacobian.rank() > 0, "the Jacobian is invertible")
    node = _before_change(node, pivots, [i for equation in equations for i in variables_of(equation)])
    rest, errors = [generator for j, generator in enumerate(generators) if j not in rows], list[Any]()
    if affected := [generator for generator in rest if set(variables_of(generator)).intersection(pivots)]:
        values, residuals = checked_solution(equations, pivots, jacobian, read_index(order, MAX_ORDER), MAX_NODE_TERMS)
        require(not any(map(node.restrict, values.values())), "the solution meets the stratum")
        if residuals:
            lowest = minimal_points(np.vstack(list(map(exponents, residuals))) * node.mask(NEAR))
            error = residuals if has_many_remainders(lowest, residuals, affected) else list(map(monomial, lowest))
            errors = [error if generator in affected else [] for generator in rest]
            node = node.with_tied(i for poly in (*equations, *affected) for i in variables_of(poly))
        rest = [substitute(generator, values, MAX_NODE_TERMS) for generator in rest]
    node = with_generators(node, 0, [*map(node.ring.gen, pivots), *rest])
    return Cases([_with_remainders(node, [()] * len(pivots) + errors)])


def checked_solution(equations: list[fmpq_mpoly], unknowns: list[int], jacobian: Any, order: int, limit: int) -> Any:
    """Return approximate values for the unknowns, and what is left of the equations when they are put in."""
    values = solve_to_order(equations, unknowns, jacobian, order, limit).values
    used, allowed = ({i for poly in polys for i in variables_of(poly)} for polys in (values.values(), equations))
    require(list(values) == unknowns and used <= allowed - {*unknowns}, "the values depend on the other variables")
    return values, list(filter(None, (substitute(equation, values, limit) for equation in equations)))
