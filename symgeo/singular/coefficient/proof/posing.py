"""From a statement to the nodes that decide it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from symgeo.algebra.lift import NotAnalytic
from symgeo.algebra.polynomials import TooLarge, power, variables_of
from symgeo.singular.coefficient.proof.comparison import Comparer, Magnitude, SquaresFinder
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, MAX_ORDER, NEAR, ZERO, Node, Part, Variable
from symgeo.singular.coefficient.proof.normal import normalise
from symgeo.singular.coefficient.proof.poles import EMPTY, Bounds, tightest
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.steps import require

# The roles of the roots. Each case has a root K, which gives its lower bound, and its upper one unless UPPER follows.
# GRAPH is t on the region t > K. Its volume is the integral of that for K, so its value is greater by 1.
K, UPPER, GRAPH = "K", "K for the upper bound", "t above the graph of K (lambda + 1)"
# The regions on which K or the prior is negative, which have to be empty.
SIGN_ROLES = K_NEGATIVE, PRIOR_NEGATIVE = "K < 0", "prior < 0"


class LocalExpansion(NamedTuple):
    """The order of Taylor series; polynomials to take as the variables; and then images to put for the variables."""

    order: int
    inner: tuple[str, ...] = ()
    images: tuple[str, ...] = ()


class RootNode(NamedTuple):
    role: str
    node: Node
    names: tuple[str, ...]


class RootNodes(NamedTuple):
    roots: list[RootNode]
    truncated: bool


class Conclusion(NamedTuple):
    """The bounds, which presume that nothing is negative; and the roles of the regions that are not shown empty."""

    bounds: Bounds
    doubts: tuple[str, ...]

    @property
    def exact(self) -> bool:
        return self.bounds.exact and not self.doubts


def conclusion(roles: Sequence[str], bounds: Sequence[Bounds]) -> Conclusion:
    cases: list[Bounds] = []
    for role, own in zip(roles, bounds, strict=True):
        if role == K:
            cases.append(own)
        elif role == UPPER:
            cases[-1] = cases[-1]._replace(upper=own.upper)
        elif role == GRAPH:
            cases[-1] = tightest([cases[-1], Bounds(*(pole._replace(value=pole.value - 1) for pole in own))])
    doubts = [role for role, b in zip(roles, bounds, strict=True) if role in SIGN_ROLES and b.lower != EMPTY]
    return Conclusion(Bounds(*map(min, zip(*cases, strict=True))), tuple(dict.fromkeys(doubts)))


def pose(statement: Statement, posing: LocalExpansion, find_squares: SquaresFinder) -> RootNodes:
    """Return the roots of a proof. `find_squares` proposes sums of squares, which are checked."""
    require(3 <= posing.order <= MAX_ORDER, f"the order of the series is from 3 to {MAX_ORDER}")
    require(statement.is_rational or not (posing.inner or posing.images), "the point is rational")
    try:
        return _pose_case(statement, posing, find_squares)
    except NotAnalytic:
        from symgeo.singular.coefficient.proof.optional.kinks import between_kinks
    return between_kinks(statement, lambda piece: _pose_case(piece, posing, find_squares))


def _pose_case(statement: Statement, posing: LocalExpansion, find_squares: SquaresFinder) -> RootNodes:
    statement, comparer = _in_coordinates(statement, posing, find_squares)
    lift = comparer.lift
    smaller, larger = comparer.of_k(statement)
    signs = [K_NEGATIVE] * len(comparer.obligations)
    wide, narrow = comparer.regions(statement)
    comparer.exponents = statement.exponents
    weights = [Part(tuple(ideal), ZERO, exponent) for ideal, exponent in comparer.of_nonnegative(statement.prior)]
    signs += [PRIOR_NEGATIVE] * (len(comparer.obligations) - len(signs))
    # A denominator is bounded, so K is at least its numerator; and away from the poles it is no more than that.
    poles = tuple(lift.add([power(g, 2) for g in ideal]) for ideal, exponent in larger if exponent < 0)
    variables = (Variable(NEAR if comparer.local else FREE),) * lift.dimension

    def parts(size: Magnitude) -> tuple[Part, ...]:
        return *(Part(tuple(ideal), exponent) for ideal, exponent in size if exponent > 0), *weights

    nodes = [(K, Node(variables, parts(smaller), wide))]
    is_one_region = list(map(str, wide)) == list(map(str, narrow))
    if statement.tail or poles or not is_one_region:
        nodes.append((UPPER, Node(variables, parts(larger), narrow, nonzeros=poles)))
    if poles and is_one_region and not statement.tail:
        from symgeo.singular.coefficient.proof.optional.fractions import above_graph

        with suppress(TooLarge):
            nodes.append((GRAPH, above_graph(Node(variables, tuple(weights), wide), smaller, lift)))
    nodes += [(role, Node(variables, (), (*wide, -p))) for role, p in zip(signs, comparer.obligations, strict=True)]
    return RootNodes([_root(role, node, comparer) for role, node in nodes], lift.truncated)


def _in_coordinates(statement: Statement, posing: LocalExpansion, finder: SquaresFinder) -> tuple[Statement, Comparer]:
    """Return the statement in the coordinates of the proof, and the least comparer that can read it."""
    images = None
    if posing.inner or posing.images:
        from symgeo.singular.coefficient.proof.optional.coordinates import change_statement

        statement, images = change_statement(statement, posing.inner, posing.images)
    kind = Comparer
    if not statement.is_polynomial:
        from symgeo.singular.coefficient.proof.optional.analytic import AnalyticComparer

        kind = AnalyticComparer
    comparer = kind(statement, posing.order, finder)
    if images:
        comparer.lift.change_coordinates(images)
    return statement, comparer


def _root(role: str, node: Node, comparer: Comparer) -> RootNode:
    """Give a node the unknowns of the lift, and bring it to normal form."""
    lift = comparer.lift
    node = node.mapped(lift.widen, (*node.variables, *[Variable(FUNCTION)] * (lift.size - node.size)))
    used = {i for poly in node.polynomials() for i in variables_of(poly)}
    tied = {j for i, unknown in enumerate(lift.unknowns, lift.dimension) if i in used for j in unknown.arguments}
    node = replace(node, variables=tuple(v._replace(tied=i in tied) for i, v in enumerate(node.variables)))
    names = [symbol.name for symbol in lift.symbols]
    names += ["" if unknown.constant is None else str(unknown.constant) for unknown in lift.unknowns]
    normal, origin = normalise(comparer.with_constants(node))
    return RootNode(role, normal, tuple(names[i] if i < len(names) else "" for i in origin))
