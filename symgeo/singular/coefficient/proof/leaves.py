"""The rules that end a proof: comparisons of K with monomials, and empty regions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import mul
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mpoly, fmpq_poly

from symgeo.algebra.newton import NewtonThreshold, newton_threshold
from symgeo.algebra.numberfields import as_univariate, isolated_real_roots
from symgeo.algebra.polynomials import add_all, monomial, select_terms, substitute, variables_of, widen
from symgeo.algebra.realzeros import find_point
from symgeo.algebra.sizes import MAX_STAND_INS
from symgeo.algebra.solver import Condition, is_impossible, solve
from symgeo.singular.coefficient.proof.node import CONSTANT, FREE, FUNCTION, NEAR, ZERO, Node, Variable
from symgeo.singular.coefficient.proof.normal import with_monomials_as_divisors
from symgeo.singular.coefficient.proof.theorems import EMPTY, NO_ZERO, UNKNOWN, Bounds, Pole, leaf, pole, require
from symgeo.singular.coefficient.witnesses.terms import curve_weights, nonzero_derivative


def as_pole(threshold: NewtonThreshold | None) -> Pole:
    return NO_ZERO if threshold is None else pole(threshold.value, threshold.multiplicity)


@leaf
def newton_bounds(node: Node, seconds: float) -> Bounds:
    """Compare K with monomials (Varchenko), unless no point of the stratum touches the region in any orthant."""
    sides = [(m, lowest) for m, lowest in orthant_sides(node) if not node.is_uncertain(lowest)]
    touching = [condition for m, lowest in sides for condition in ((lowest, ">="), (m, "!="))]
    if (node.constraints or node.equations) and is_impossible([*node.stratum(), *touching], seconds):
        return Bounds(EMPTY, EMPTY)
    if any(variable.prior <= -1 for variable in node.variables):
        return Bounds()
    return Bounds(monomial_bound(node, list(_stand_ins(node))) or _order_bound(node), upper_bound(node, seconds))


def orthant_sides(node: Node) -> list[tuple[fmpq_mpoly, fmpq_mpoly]]:
    """Return the largest NEAR monomial that divides each constraint, and the terms with no further NEAR factor."""
    contents = [monomial(node.powers(side).min(axis=0) * node.mask(NEAR)) for side in node.constraints]
    return [(m, m * node.restrict(side / m)) for m, side in zip(contents, node.constraints, strict=True)]


def has_point(node: Node, extra: Sequence[Condition], seconds: float) -> bool:
    """Tell whether a point of the stratum meets `extra`, whatever the unknown constants and functions are."""
    conditions, facts = [*node.stratum(), *extra], node.facts()
    own = [condition for condition in conditions if condition not in facts]
    is_uncertain = any(node.is_uncertain(poly) for poly, _ in own)
    if not is_uncertain and not any(node.involves(poly, CONSTANT) for poly, _ in own):
        return all(relation == "!=" and poly for poly, relation in own) or solve(conditions, seconds)[0] is True
    # A condition on an unknown function seldom holds for all its values, so it is not worth z3's time.
    if (point := find_point(conditions, seconds=0 if is_uncertain else seconds)) is None:
        return False
    values: dict[int | str, fmpq] = {i: point[i] for i in node.of_kind(NEAR, FREE)}
    opposite = {"==": "!=", "!=": "==", ">": ">="}
    return all(is_impossible([(-poly.subs(values), opposite[relation]), *facts], seconds) for poly, relation in own)


def upper_bound(node: Node, seconds: float) -> Pole:
    """K is at most a multiple of the sum of its monomials, so their threshold is an upper bound (Varchenko)."""
    near, volume = node.mask(NEAR), [variable.prior + 1 for variable in node.variables]
    ideals = [(np.vstack([node.powers(g) for g in p.generators]) * near, p.order) for p in node.parts if p.order]
    threshold = newton_threshold(ideals, volume, orders := [v.order * int(v.kind == NEAR) for v in node.variables])
    conditions = [(node.ring.gen(i), "!=") for i in node.of_kind(FREE) if node.variables[i].prior > 0]
    if not any(part.prior > 0 for part in node.parts) and not node.constraints:
        return as_pole(threshold) if has_point(node, conditions, seconds) else EMPTY
    # Follow the curves x_i = c_i t^weight_i, for the open set of c on which the initial forms have the right signs.
    weights = curve_weights(node, threshold)
    require([(w > 0) - (w < 0) for w in weights] == near.tolist(), "the curves tend to the stratum")
    rates = np.array(weights, dtype=object)  # weighted degrees could overflow 64 bits
    lowest = [min((min(node.powers(g) @ rates), j) for j, g in enumerate(p.generators)) for p in node.parts]
    along = [(part, order, part.generators[j]) for part, (order, j) in zip(node.parts, lowest, strict=True)]
    conditions += [(initial_form(node, constraint, rates), ">") for constraint in node.constraints]
    conditions += [(initial_form(node, g, rates), "!=") for part, _, g in along if part.prior > 0]
    if not has_point(node, conditions, seconds):
        return EMPTY
    loss = [part.prior * order for part, order, _ in along if order and part.prior > 0]
    if threshold is None or (not loss and all(side for _, side in orthant_sides(node))):
        return as_pole(threshold)
    order = sum([*map(mul, weights, orders), *(part.order * k for part, k, _ in along)], ZERO)
    return pole(sum([*map(mul, weights, volume), *loss], ZERO) / order, 1)


def initial_form(node: Node, poly: fmpq_mpoly, weights: np.ndarray) -> fmpq_mpoly:
    degrees = node.powers(poly) @ weights
    return select_terms(poly, node.powers(poly), degrees == degrees.min())


def monomial_bound(node: Node, stand_ins: Sequence[Any] = ()) -> Pole | None:
    """K is at least a multiple of the sum of its monomial generators. The constraints and factors of the prior go."""
    if any(part.prior < 0 for part in node.parts):
        return UNKNOWN
    extra = len(stand_ins)
    ideals = [[[*node.powers(g)[0], *[0] * extra] for g in p.generators if node.is_monomial(g)] for p in node.parts]
    for k, (j, content, order) in enumerate(stand_ins):
        ideals[j].append([*content, *(order * (i == k) for i in range(extra))])
    powers = [(rows, part.order) for rows, part in zip(ideals, node.parts, strict=True) if part.order]
    volume = [*(variable.prior + 1 for variable in node.variables), *[fmpq(1)] * extra]
    orders = [*(variable.order for variable in node.variables), *[ZERO] * extra]
    return as_pole(newton_threshold(powers, volume, orders)) if all(rows for rows, _ in powers) else None


def _stand_ins(node: Node) -> Iterator[tuple[int, np.ndarray, int]]:
    """Yield (part, content, k) for generators that ``x^content * z^k`` may stand in for, each in a new variable z.

    By van der Corput's sublevel lemma, if a k-th derivative of g has no zero, then ``|g| < t`` holds on a length of at
    most ``C t^(1/k)`` along the lines in some direction, as for ``z^k``. So g may be replaced by ``z^k`` in a lower
    bound, provided that nothing integrated later varies in that direction.
    """
    generators = [(j, g) for j, part in enumerate(node.parts) if part.order for g in part.generators]
    taken = np.array([bool(variable.order or variable.prior < 0) for variable in node.variables], dtype=np.bool_)
    taken |= sum((node.powers(g)[0] for _, g in generators if node.is_monomial(g)), np.zeros(node.size)) > 0
    directions, tied = np.zeros(node.size, dtype=np.bool_), np.array([v.tied for v in node.variables], dtype=np.bool_)
    for j, part in enumerate(node.parts):
        others = [generator for generator in part.generators if part.order and not node.is_monomial(generator)]
        for generator in sorted(others, key=lambda g: node.powers(g).sum(axis=1).min())[:MAX_STAND_INS]:
            content = node.powers(generator).min(axis=0) * node.mask(NEAR, FREE)
            if not content[directions].any() and (found := _derivative(node, generator, content, taken)) is not None:
                yield j, content, int(found.sum())
                directions |= found > 0
                taken = taken | node.powers(generator).any(axis=0) | tied * node.involves(generator, FUNCTION)


def _derivative(node: Node, poly: fmpq_mpoly, content: np.ndarray, taken: np.ndarray) -> np.ndarray | None:
    """Return a derivative of ``poly / x^content``, in coordinates not `taken`, that has no zero on the stratum."""
    taken = taken | (content > 0)
    if (derivative := nonzero_derivative(node, poly, content, taken)) is None:
        return None
    require(not derivative[taken | ~node.mask(NEAR, FREE)].any(), "the derivative is in spare coordinates")
    # An unknown function drops out only where its term keeps a factor that is 0 on the stratum.
    uncertain = node.powers(poly)[node.powers(poly)[:, node.mask(FUNCTION)].any(axis=1)]
    require(((uncertain > content + derivative) & node.mask(NEAR)).any(axis=1).all(), "the derivative is known")
    slope = poly / monomial(content) if content.any() else poly
    for i in np.repeat(np.arange(node.size), derivative).tolist():
        slope = slope.derivative(i)
    require(node.is_unit(slope), "the derivative has no zero")
    return derivative


def _order_bound(node: Node) -> Pole:
    """Return 1/(the order of K), less what Hölder's inequality loses to negative exponents in the prior."""
    order, nothing = sum((variable.order for variable in node.variables), ZERO), np.zeros(node.size, dtype=np.int64)
    for part in (part for part in node.parts if part.order):
        derivatives = (_derivative(node, g, nothing, nothing > 0) for g in part.generators[:MAX_STAND_INS])
        if not (orders := [int(derivative.sum()) for derivative in derivatives if derivative is not None]):
            return UNKNOWN
        order += part.order * min(orders)
    room = sum((min(variable.prior, ZERO) for variable in node.variables), fmpq(1))
    return pole(room / order, 1 if room == 1 else node.size + 1) if room > 0 and order else UNKNOWN


@leaf
def normal_crossing(node: Node, surfaces: Any, kept: set[int], rewrite: Callable[..., Any], seconds: float) -> Bounds:
    """Take smooth hypersurfaces and the `kept` variables as coordinates (inverse function theorem); then comparison.

    `rewrite` writes a polynomial with a further variable for each surface. The upper bound is that of a point where
    they all meet; there the variables that are not kept are merely continuous functions.
    """
    wide = node.extended(*[Variable(NEAR)] * len(surfaces))
    images = {i: widen(surface, wide.size) for i, surface in enumerate(surfaces, node.size)}
    new = replace(wide.mapped(rewrite), equations=wide.equations, nonzeros=wide.nonzeros, relations=wide.relations)
    require(new.mapped(lambda poly: substitute(poly, images)) == wide, "the node is the same in the new variables")
    kept = kept.union(*(variables_of(g) for g in new.generators() if new.is_monomial(g)))
    kept.update(i for i, variable in enumerate(node.variables) if variable.is_divisor)
    new = with_monomials_as_divisors(new)
    if any(variable.prior <= -1 for variable in new.variables) or not _is_normal(node, surfaces, kept, seconds):
        return Bounds()
    loose = [i for i in node.of_kind(NEAR) if i not in kept]
    equations = (*new.equations, *map(new.restrict, images.values()), *map(new.ring.gen, loose))
    point = replace(new.with_variables(loose, kind=FREE), equations=equations)
    return Bounds(monomial_bound(new) or UNKNOWN, upper_bound(point, seconds))


def _is_normal(node: Node, surfaces: Sequence[fmpq_mpoly], kept: set[int], seconds: float) -> bool:
    """Check that at no point the surfaces through it, and the kept hyperplanes, have dependent gradients."""
    # A relation counts as one more surface, in the space that has its implicit function as a coordinate.
    wide = node.extended(*[Variable(FREE)] * (len(surfaces) + len(node.relations)))
    pairs = [(wide.ring.gen(i), widen(p, wide.size)) for i, p in enumerate((*surfaces, *node.relations), node.size)]
    vanishing = [multiplier * wide.restrict(surface) for multiplier, surface in pairs]
    for i in node.of_kind(NEAR, FREE, FUNCTION):
        gradient = add_all([multiplier * surface.derivative(i) for multiplier, surface in pairs])
        vanishing.append(wide.restrict(gradient * wide.ring.gen(i) ** int(i in kept)))
    # Scale the multipliers so that the first non-zero one is 1.
    scales: Any = ({node.size + j: int(j == first) for j in range(first + 1)} for first in range(len(surfaces)))
    cases = ([*wide.stratum(), *((poly.subs(values), "==") for poly in vanishing)] for values in scales)
    is_known = not any(node.is_uncertain(node.restrict(surface)) for surface in surfaces)
    return is_known and all(is_impossible(conditions, seconds) for conditions in cases)


@leaf
def empty_region(node: Node, scale: int, seconds: float) -> Bounds:
    """Show that the constraints fail together everywhere within 1/scale of the stratum (0: at any distance)."""
    conditions = [*((c, ">") for c in node.constraints), *((p, "!=") for p in node.nonzeros), *node.facts()]
    if scale > 0:
        conditions += [(fmpq(1, scale) + s * node.ring.gen(i), ">") for i in node.of_kind(NEAR) for s in (1, -1)]
    return Bounds(EMPTY, EMPTY) if is_impossible(conditions, seconds) else Bounds()


@leaf
def no_real_branch(node: Node, index: int, seconds: float) -> Bounds:
    """Show that a constraint fails around a point of the plane, because it has no real branch there.

    In a strip ``|y| < height``, the number of real roots in y changes only at an x where two roots meet or one crosses
    an edge. So one x on each side of 0, closer than all of those, speaks for its side.
    """
    require(node.size == len(node.of_kind(NEAR)) == 2, "the node is a point of the plane")
    y, x = sorted((0, 1), key=(poly := node.constraints[index]).degrees().__getitem__)
    require(poly.degrees()[y] and (axis := poly.subs({x: 0})), "the curve crosses the axis")
    height = _below_nonzero_roots(as_univariate(axis, y))
    events = [poly.resultant(poly.derivative(y), y), poly.subs({y: height}), poly.subs({y: -height})]
    require(all(events), "the events are isolated")
    width = min(_below_nonzero_roots(as_univariate(event, x)) for event in events)
    for line in (as_univariate(poly.subs({x: side}), y) for side in (width, -width)):
        require(line(0) < 0 and all(abs(root) > height for root in isolated_real_roots(line)), "no branch is real")
    return Bounds(EMPTY, EMPTY)


def _below_nonzero_roots(poly: fmpq_poly) -> fmpq:
    """Return a radius r > 0 such that the lowest term outweighs all the others on ``0 < |z| <= r``."""
    sizes, radius = fmpq_poly([abs(c) for c in poly.coeffs()]), fmpq(1, 2)
    order = next(k for k, c in enumerate(poly.coeffs()) if c)
    while sizes(radius) >= 2 * sizes[order] * radius**order:
        radius /= 16
    return radius
