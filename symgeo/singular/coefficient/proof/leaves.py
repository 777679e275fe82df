"""Bounds that are read off a node, by comparing K with monomials."""

from collections.abc import Iterator, Sequence

import numpy as np
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.newton import NewtonThreshold, newton_threshold
from symgeo.algebra.polynomials import select_terms, variables_of
from symgeo.algebra.realzeros import Condition, find_point, has_solution
from symgeo.singular.coefficient.proof.node import CONSTANT, FREE, FUNCTION, NEAR, ZERO, Node, Part
from symgeo.singular.coefficient.proof.poles import EMPTY, NO_ZERO, UNKNOWN, Bounds, Pole, pole
from symgeo.singular.coefficient.proof.steps import require
from symgeo.singular.coefficient.witnesses.terms import nonzero_derivative
from symgeo.verdict import Verdict

# Each further generator in a lower bound costs a pass over its terms, and few add anything.
_MAX_STAND_INS = 40
# Larger weights stay Python's integers, since weighted degrees could overflow 64 bits.
_MAX_MACHINE_WEIGHT = 2**20


def as_pole(threshold: NewtonThreshold | None) -> Pole:
    return NO_ZERO if threshold is None else pole(threshold.value, threshold.multiplicity)


def newton_bounds(node: Node, seconds: float) -> Bounds:
    # An equation in one unknown is about to be solved, which is much quicker than z3 on algebraic numbers.
    free = set(node.of_kind(FREE))
    if any(
        len(free.intersection(variables_of(e))) == 1 and not node.involves(e, CONSTANT, FUNCTION)
        for e in node.equations
    ):
        seconds = 0
    if _is_empty(node, seconds):
        return Bounds(EMPTY, EMPTY)
    if any(variable.prior <= -1 for variable in node.variables):
        return Bounds()
    return Bounds(_lower_bound(node), _upper_bound(node, seconds))


def near_content(node: Node, poly: fmpq_mpoly) -> fmpq_mpoly:
    """Return the largest monomial in the NEAR coordinates that divides a polynomial."""
    return node.ring.term(1, tuple((node.powers(poly).min(axis=0) * node.mask(NEAR)).tolist()))


def _is_empty(node: Node, seconds: float) -> bool:
    """Tell whether no point of the stratum touches the region. Here a NEAR variable stands for its sign."""
    if not node.constraints and not node.equations:
        return False
    conditions = node.stratum()
    for constraint in node.constraints:
        content = near_content(node, constraint)
        if not node.is_uncertain(restricted := node.restrict(constraint / content)):
            conditions += [(content * restricted, ">="), (content, "!=")]
    return has_solution(conditions, seconds=seconds) is Verdict.FAILS


def has_point(node: Node, extra: Sequence[Condition], seconds: float) -> bool:
    """Tell whether a point of the stratum meets `extra`, whatever the unknown constants and functions are."""
    conditions = [*node.stratum(), *extra]
    facts = node.facts()
    own = [condition for condition in conditions if condition not in facts]
    if not any(node.involves(poly, CONSTANT) or node.is_uncertain(poly) for poly, _ in own):
        if all(relation == "!=" and not poly.is_zero() for poly, relation in own):
            return True
        return has_solution(conditions, seconds=seconds) is Verdict.HOLDS
    # A condition on an unknown function seldom holds for all its values, so it is not worth z3's time.
    point = find_point(conditions, seconds=0 if any(node.is_uncertain(poly) for poly, _ in own) else seconds)
    if point is None:
        return False
    values: dict[int | str, fmpq] = {i: point[i] for i in node.of_kind(NEAR, FREE)}
    failures = {"==": (1, "!="), "!=": (1, "=="), ">": (-1, ">=")}
    for poly, relation in own:
        sign, opposite = failures[relation]
        if has_solution([(sign * poly.subs(values), opposite), *facts], seconds=seconds) is not Verdict.FAILS:
            return False
    return True


def newton_polyhedron(node: Node) -> NewtonThreshold | None:
    """Return the threshold of the monomials in the NEAR coordinates that occur in K."""
    near = node.mask(NEAR)
    ideals = [(np.vstack([node.powers(g) for g in part.generators]) * near, part.order) for part in node.parts]
    orders = [variable.order if variable.kind == NEAR else ZERO for variable in node.variables]
    return newton_threshold([ideal for ideal in ideals if ideal[1]], [v.prior + 1 for v in node.variables], orders)


def _upper_bound(node: Node, seconds: float) -> Pole:
    """K is at most a multiple of the sum of its monomials, so their threshold is an upper bound (Varchenko)."""
    threshold = newton_polyhedron(node)
    conditions = [(node.ring.gen(i), "!=") for i in node.of_kind(FREE) if node.variables[i].prior > 0]
    priors = [part for part in node.parts if part.prior > 0]
    if not priors and not node.constraints:
        return as_pole(threshold) if has_point(node, conditions, seconds) else EMPTY
    # Follow the curves x_i = c_i t^weight_i, for the open set of c on which the initial forms have the right signs.
    weights = np.array(threshold.weights if threshold else [1] * node.size, dtype=object) * node.mask(NEAR)
    if not weights[node.mask(NEAR)].all():
        weights = (1000 * weights + 1) * node.mask(NEAR)
    if weights.sum() < _MAX_MACHINE_WEIGHT:
        weights = weights.astype(np.int64)
    conditions += [(initial_form(node, constraint, weights), ">") for constraint in node.constraints]
    for part in priors:
        lowest = min(part.generators, key=lambda generator: (node.powers(generator) @ weights).min())
        conditions.append((initial_form(node, lowest, weights), "!="))
    if not has_point(node, conditions, seconds):
        return EMPTY
    is_orthant = all(not node.restrict(c / near_content(node, c)).is_zero() for c in node.constraints)
    if threshold is None or (is_orthant and not any(_order_along(node, part, weights) for part in priors)):
        return as_pole(threshold)
    volume = sum((int(w) * (v.prior + 1) for w, v in zip(weights, node.variables, strict=True)), ZERO)
    order = sum((int(w) * v.order for w, v in zip(weights, node.variables, strict=True)), ZERO)
    volume += sum((part.prior * _order_along(node, part, weights) for part in priors), ZERO)
    order += sum((part.order * _order_along(node, part, weights) for part in node.parts), ZERO)
    return pole(volume / order, 1)


def _order_along(node: Node, part: Part, weights: np.ndarray) -> int:
    return min(int((node.powers(generator) @ weights).min()) for generator in part.generators)


def initial_form(node: Node, poly: fmpq_mpoly, weights: np.ndarray) -> fmpq_mpoly:
    degrees = node.powers(poly) @ weights
    return select_terms(poly, node.powers(poly), degrees == degrees.min())


def _stand_ins(node: Node, parts: Sequence[Part], taken: np.ndarray) -> Iterator[tuple[int, np.ndarray, int]]:
    """Yield (part, content, k) for generators that ``x^content * z^k`` may stand in for, each in a new variable z.

    By van der Corput's sublevel lemma, if a k-th derivative of g has no zero, then ``|g| < t`` holds on a length of at
    most ``C t^(1/k)`` along the lines in some direction, as for ``z^k``. So g may be replaced by ``z^k`` in a lower
    bound, provided that nothing integrated later varies in that direction.
    """
    directions = np.zeros(node.size, dtype=bool)
    for j, part in enumerate(parts):
        others = [generator for generator in part.generators if not node.is_monomial(generator)]
        for generator in sorted(others, key=lambda g: node.powers(g).sum(axis=1).min())[:_MAX_STAND_INS]:
            content = node.powers(generator).min(axis=0) * node.mask(NEAR, FREE)
            if (directions & (content > 0)).any():
                continue
            if (derivative := _nonzero_derivative(node, generator, content, taken | (content > 0))) is not None:
                yield j, content, int(derivative.sum())
                directions |= derivative > 0
                taken = taken | node.powers(generator).any(axis=0)
                if node.involves(generator, FUNCTION):
                    taken |= np.array([variable.tied for variable in node.variables])


def _nonzero_derivative(node: Node, poly: fmpq_mpoly, content: np.ndarray, taken: np.ndarray) -> np.ndarray | None:
    """Return a derivative of ``poly / x^content``, in coordinates not `taken`, that has no zero on the stratum."""
    if (derivative := nonzero_derivative(node, poly, content, taken)) is None:
        return None
    require(not derivative[taken | ~node.mask(NEAR, FREE)].any(), "the derivative is in spare coordinates")
    # An unknown function drops out only where its term keeps a factor that is 0 on the stratum.
    uncertain = node.powers(poly)[node.powers(poly)[:, node.mask(FUNCTION)].any(axis=1)]
    require(((uncertain > content + derivative) & node.mask(NEAR)).any(axis=1).all(), "the derivative is known")
    slope = poly / node.ring.term(1, tuple(content.tolist())) if content.any() else poly
    for i in np.repeat(np.arange(node.size), derivative).tolist():
        slope = slope.derivative(i)
    require(node.is_unit(slope), "the derivative has no zero")
    return derivative


def _lower_bound(node: Node) -> Pole:
    """K is at least a multiple of the sum of its monomial generators. The constraints and factors of the prior go."""
    if any(part.prior < 0 for part in node.parts):
        return UNKNOWN
    parts = [part for part in node.parts if part.order]
    monomials = [[node.powers(g)[0] for g in part.generators if node.is_monomial(g)] for part in parts]
    taken = np.array([bool(variable.order or variable.prior < 0) for variable in node.variables], dtype=np.bool_)
    for row in (row for rows in monomials for row in rows):
        taken |= row > 0
    stand_ins = list(_stand_ins(node, parts, taken))
    extra = len(stand_ins)
    ideals = [[[*row.tolist(), *[0] * extra] for row in rows] for rows in monomials]
    for k, (j, content, order) in enumerate(stand_ins):
        ideals[j].append([*content.tolist(), *(order * (i == k) for i in range(extra))])
    if not all(ideals):
        return _order_bound(node)
    volume = [*(variable.prior + 1 for variable in node.variables), *[fmpq(1)] * extra]
    orders = [*(variable.order for variable in node.variables), *[ZERO] * extra]
    return as_pole(newton_threshold([(rows, p.order) for rows, p in zip(ideals, parts, strict=True)], volume, orders))


def _order_bound(node: Node) -> Pole:
    """Return 1/(the order of K), less what Hölder's inequality loses to negative exponents in the prior."""
    order = sum((variable.order for variable in node.variables), ZERO)
    nothing = np.zeros(node.size, dtype=np.int64)
    for part in (part for part in node.parts if part.order):
        derivatives = (_nonzero_derivative(node, g, nothing, nothing > 0) for g in part.generators[:_MAX_STAND_INS])
        orders = [int(derivative.sum()) for derivative in derivatives if derivative is not None]
        if not orders:
            return UNKNOWN
        order += part.order * min(orders)
    room = sum((min(variable.prior, ZERO) for variable in node.variables), fmpq(1))
    if room <= 0 or not order:
        return UNKNOWN
    return pole(room / order, 1 if room == 1 else node.size + 1)
