"""From a statement to the nodes that decide it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from operator import methodcaller
from typing import NamedTuple

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.affine import exact
from symgeo.algebra.constants import common_field, enclosure, is_algebraic, sign_of
from symgeo.algebra.numberfields import evaluate
from symgeo.algebra.polynomials import TooLarge, exponents, power, select_terms, substitute, variables_of, widen
from symgeo.algebra.taylor import Lift, NotAnalytic
from symgeo.singular.coefficient.proof.blow_ups import MAX_ORDER
from symgeo.singular.coefficient.proof.comparison import Comparer, SquaresFinder
from symgeo.singular.coefficient.proof.coordinates import checked_inverse, in_inner_coordinates, read_images
from symgeo.singular.coefficient.proof.magnitude import Magnitude, is_bounded, raised
from symgeo.singular.coefficient.proof.node import CONSTANT, FREE, FUNCTION, NEAR, ROOT, ZERO, Node, Part, Variable
from symgeo.singular.coefficient.proof.normal import normalise
from symgeo.singular.coefficient.proof.poles import EMPTY, Bounds, tightest
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.steps import require

# The roles of the roots. Each case has a root K, which gives its lower bound, and its upper one unless UPPER follows.
# GRAPH is t on the region t > K. Its volume is the integral of that for K, so its value is greater by 1.
K, UPPER, GRAPH = "K", "K for the upper bound", "t above the graph of K (lambda + 1)"
# The regions on which K or the prior is negative, which have to be empty.
SIGN_ROLES = K_NEGATIVE, PRIOR_NEGATIVE = "K < 0", "prior < 0"
_KINKS, _MAX_CASES = (sp.Abs, sp.Max, sp.Min), 256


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
        cases = list(islice(_without_kinks(statement), _MAX_CASES + 1))
        if cases == [statement]:
            raise
    if len(cases) > _MAX_CASES:
        raise TooLarge(f"The kinks of K cut the region into more than {_MAX_CASES} pieces. Constrain some signs.")
    posed = [_pose_case(case, posing, find_squares) for case in cases]
    return RootNodes([root for case in posed for root in case.roots], any(case.truncated for case in posed))


def _without_kinks(statement: Statement) -> Iterator[Statement]:
    """Cut the region into pieces on which each Abs, Max and Min in K or a constraint is one of its branches."""
    formulas = sp.Tuple(*statement.summands, *statement.constraints)
    kinks = [kink for kink in formulas.atoms(*_KINKS) if kink.has(*statement.variables)]
    if not kinks:
        yield statement
        return
    kink = next(sp.ordered(kinks))  # the shortest, which holds no other
    first, *rest = (kink.args[0], -kink.args[0]) if isinstance(kink, sp.Abs) else kink.args
    gap = rest[0] - first if isinstance(kink, sp.Min) else first - rest[0]
    for branch, side, is_strict in ((first, gap, True), (rest[0], -gap, False)):
        image = kink.func(branch, *rest[1:]) if rest[1:] else branch
        case = statement.mapped(methodcaller("xreplace", {kink: image}))
        value = statement.at_point(side)
        if statement.point is None or value.has(sp.nan, sp.zoo) or sign_of(value) != -1:
            strict, weak = ((side,), ()) if is_strict else ((), (side,))
            yield from _without_kinks(
                replace(case, positive=case.positive + strict, nonnegative=case.nonnegative + weak)
            )


def _pose_case(statement: Statement, posing: LocalExpansion, find_squares: SquaresFinder) -> RootNodes:
    if posing.inner:
        statement = in_inner_coordinates(statement, posing.inner)
    local, n = statement.point is not None, len(statement.variables)
    lift = Lift(statement.variables, statement.point or (sp.S.Zero,) * n, posing.order, statement.unknowns)
    if posing.images:
        images = read_images(posing.images, list(range(n)), n)
        require(local or checked_inverse(images), "the change of coordinates is global")
        lift.change_coordinates(images)
    comparer = Comparer(lift, local, bool(statement.constraints), find_squares)
    smaller, larger = _sizes_of_k(statement, comparer)
    signs = [K_NEGATIVE] * len(comparer.obligations)
    wide, narrow = _regions(statement, comparer)
    comparer.exponents = {symbol: exact(value) for symbol, value in statement.exponents.items()}
    weights = [Part(tuple(ideal), ZERO, exponent) for ideal, exponent in comparer.of_nonnegative(statement.prior)]
    signs += [PRIOR_NEGATIVE] * (len(comparer.obligations) - len(signs))
    # A denominator is bounded, so K is at least its numerator; and away from the poles it is no more than that.
    poles = tuple(lift.add([power(g, 2) for g in ideal]) for ideal, exponent in larger if exponent < 0)
    height = lift.new_function(()) if poles and not statement.tail else None
    variables = _variables(lift, local)

    def parts(size: Magnitude) -> tuple[Part, ...]:
        return *(Part(tuple(ideal), exponent) for ideal, exponent in size if exponent > 0), *weights

    nodes = [(K, Node(variables, parts(smaller), wide))]
    is_one_region = list(map(str, wide)) == list(map(str, narrow))
    if statement.tail or poles or not is_one_region:
        nodes.append((UPPER, Node(variables, parts(larger), narrow, nonzeros=poles)))
    if height and is_one_region:
        with suppress(TooLarge):
            above = (*wide, height, _above_graph(height, smaller, lift))
            nodes.append((GRAPH, Node((*variables[:-1], Variable(FREE, fmpq(1))), tuple(weights), above)))
    nodes += [(role, Node(variables, (), (*wide, -p))) for role, p in zip(signs, comparer.obligations, strict=True)]
    return RootNodes([_root(role, node, lift) for role, node in nodes], lift.truncated)


def _sizes_of_k(statement: Statement, comparer: Comparer) -> tuple[Magnitude, Magnitude]:
    """Return the magnitudes of K without and with its tail, in lowest terms."""

    def squares(generators: Sequence[sp.Expr]) -> list[Magnitude]:
        return [raised(comparer.of_absolute(generator), 2) for generator in generators]

    listed = isinstance(statement.function, tuple)
    size = comparer.sum(squares(statement.summands) if listed else [comparer.of_nonnegative(statement.function)])
    smaller, larger = map(comparer.lowest_terms, (size, comparer.sum([size, *squares(statement.tail)])))
    if comparer.local and not is_bounded(larger):
        raise NotAnalytic("A denominator of K may vanish at the point. Cancel it, or fix its sign.")
    return smaller, larger


def _above_graph(height: fmpq_mpoly, size: Magnitude, lift: Lift) -> fmpq_mpoly:
    """Return a polynomial that is positive where a positive `height` exceeds a function of this magnitude."""
    scale = math.lcm(*(int((exponent / 2).q) for _, exponent in size))
    sides = {True: [height**0], False: [power(height, scale)]}
    for ideal, exponent in size:
        norm = lift.add([power(generator, 2) for generator in ideal])
        sides[exponent > 0].append(power(norm, abs(int((scale * exponent / 2).p))))
    return lift.multiply(sides[False]) - lift.multiply(sides[True])


def _regions(statement: Statement, comparer: Comparer) -> tuple[tuple[fmpq_mpoly, ...], tuple[fmpq_mpoly, ...]]:
    """Return the polynomials that are positive on a region around the statement's, and on one inside it.

    ``g >= 0`` differs from ``g > 0`` by a null set, unless g is identically 0, as it may be for some of its constants.
    """
    wide, narrow = [], []
    for side, is_strict in [*((s, True) for s in statement.positive), *((s, False) for s in statement.nonnegative)]:
        # A condition on constants alone only narrows the claim, so a proof may do without it.
        is_assumption = side.free_symbols and side.free_symbols.isdisjoint(comparer.lift.varying)
        if is_assumption and side.free_symbols <= statement.exponents.keys():
            continue
        if (poly := comparer.with_sign_of(side)) or is_strict:
            if is_strict or _never_vanishes_identically(poly, comparer.lift):
                wide.append(poly)
            if is_strict and comparer.lift.functions_in(poly) and not _never_vanishes_identically(poly, comparer.lift):
                narrow.append(0 * poly)  # The series may be that of 0, and then the region is empty.
            elif not is_assumption or sign_of(side) == 1:
                narrow.append(poly)
    return tuple(wide), tuple(narrow)


def _never_vanishes_identically(poly: fmpq_mpoly, lift: Lift) -> bool:
    """Look for a Taylor coefficient that is not 0, whatever the constants and the unknown functions are."""
    powers = exponents(poly := lift.widen(poly))
    monomials = powers[:, : lift.dimension]
    uncertain = monomials[powers[:, lift.functions_in(poly)].any(axis=1)]
    for row in (row for row in monomials[::-1] if not (uncertain <= row).all(axis=1).any()):
        terms = select_terms(poly, powers, (monomials == row).all(axis=1))
        if sign_of(lift.value_at_point(terms.subs(dict.fromkeys(range(lift.dimension), 1)))):
            return True
    return False


def _variables(lift: Lift, local: bool) -> tuple[Variable, ...]:
    extra = [
        Variable(FUNCTION) if u.constant is None else Variable(CONSTANT, ZERO, ZERO, False, *enclosure(u.constant))
        for u in lift.unknowns
    ]
    return (*[Variable(NEAR if local else FREE)] * lift.dimension, *extra)


def _root(role: str, node: Node, lift: Lift) -> RootNode:
    node = node.mapped(lift.widen)
    used = {i for poly in node.polynomials() for i in variables_of(poly)}
    unknowns = {i: unknown for i, unknown in enumerate(lift.unknowns, lift.dimension) if i in used}
    tied = {i for unknown in unknowns.values() for i in unknown.arguments}
    node = replace(node, variables=tuple(v._replace(tied=i in tied) for i, v in enumerate(node.variables)))
    numbers = {i: u.constant for i, u in unknowns.items() if u.constant is not None and is_algebraic(u.constant)}
    if numbers:
        node = _in_one_field(node, numbers)
    names = [symbol.name for symbol in lift.symbols]
    names += ["" if unknown.constant is None else str(unknown.constant) for unknown in lift.unknowns]
    normal, origin = normalise(node)
    return RootNode(role, normal, tuple(names[i] if i < len(names) else "" for i in origin))


def _in_one_field(node: Node, numbers: dict[int, sp.Expr]) -> Node:
    field, elements = common_field(list(numbers.values()))
    variables = [Variable(NEAR) if i in numbers else variable for i, variable in enumerate(node.variables)]
    node = node.mapped(lambda poly: widen(poly, len(variables) + 1), [*variables, Variable(ROOT)])
    generator = node.ring.gen(node.size - 1)
    modulus = evaluate(field.minimal, generator)
    for i, element in zip(numbers, elements, strict=True):
        image = {i: evaluate(element, generator)}
        node = node.mapped(lambda poly, image=image: substitute(poly, image) % modulus)  # type: ignore[misc]
    return replace(node, field=field)
