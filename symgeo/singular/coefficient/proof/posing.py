"""The rules that lead from a statement to the nodes that decide it, and from theorems about those to the answer."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.constants import common_field, enclosure, sign_of
from symgeo.algebra.guesses import is_algebraic
from symgeo.algebra.lift import Lift, NotAnalytic, continuous_value
from symgeo.algebra.numberfields import evaluate
from symgeo.algebra.polynomials import constant_term, exponents, power, select_terms, substitute
from symgeo.algebra.sizes import TooLarge
from symgeo.singular.coefficient.proof.estimates import Magnitude, SizeFact, SizeRules, raised
from symgeo.singular.coefficient.proof.maps import in_field, require_chart
from symgeo.singular.coefficient.proof.node import CONSTANT, FREE, FUNCTION, NEAR, ROOT, ZERO, Node, Part, Variable
from symgeo.singular.coefficient.proof.normal import normalise
from symgeo.singular.coefficient.proof.statement import Statement, read_statement
from symgeo.singular.coefficient.proof.theorems import EMPTY, Bounds, Theorem, require, tightest

# The roles of the roots. Each piece has a root K, which gives its lower bound, and its upper one unless UPPER follows.
# GRAPH is t on the region t > K. Its volume is the integral of that for K, so its value is greater by 1.
K, UPPER, GRAPH = "K", "K for the upper bound", "t above the graph of K (lambda + 1)"
# The regions on which K or the prior is negative, which have to be empty.
SIGN_ROLES = K_NEGATIVE, PRIOR_NEGATIVE = "K < 0", "prior < 0"
_SLACK = fmpq(1, 1000)  # by which a weak inequality on the constants is widened to a strict one


class RootNode(NamedTuple):
    role: str
    node: Node
    origin: tuple[int, ...]  # the index of each variable in the lift
    lift: Lift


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


@dataclass(frozen=True)
class Posing:
    """The statement is decided by these nodes."""

    statement: Statement
    roots: list[RootNode]


def _through(statement: Statement, pieces: Sequence[Statement], pose: Callable[[Statement], Posing]) -> Posing:
    roots = []
    for piece in pieces:
        require((posing := pose(piece)).statement is piece, "each piece is posed")
        roots += posing.roots
    return Posing(statement, roots)


def _rebuilt(term: sp.Expr, change: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """Change the arguments of a term. SymPy judges a number that this makes in floating point, so Arb has to agree."""
    sign = sign_of(new) if (new := term.func(*map(change, term.args))).is_number else None
    require(not new.is_number or sign == 0 or sign == sp.sign(new), "each constant can be told from 0")
    return sp.S.Zero if sign == 0 else new


def across_kink(statement: Statement, kink: sp.Expr, pose: Callable[[Statement], Posing]) -> Posing:
    """Pose the statement on each side of an Abs, Max, Min or sign, unless it stays away from the point (cover)."""
    require((is_jump := statement.is_jump(kink)) or isinstance(kink, sp.Abs | sp.Max | sp.Min), "it is a kink")
    upward = sp.S.One if is_jump else kink.args[0]
    first, second, *rest = kink.args if kink.args[1:] else (upward, -upward)
    gap = kink.args[0] if is_jump else second - first if isinstance(kink, sp.Min) else first - second
    value = continuous_value(gap, statement.place, sign_of) if statement.point else None
    sign = None if value is None else sign_of(value)

    def varying(side: sp.Expr) -> sp.Expr:
        """A side in the constants alone would pass for an assumption, whereas the piece is empty where it fails."""
        return side if side.is_number or side.has(*statement.variables) else side * (1 + statement.variables[0] ** 2)

    def on_branch(half: Statement, branch: sp.Expr) -> Statement:
        def put(term: sp.Expr) -> sp.Expr:
            return branch if term == kink else _rebuilt(term, put) if term.has(kink) else term

        return half.mapped(lambda f: varying(put(f)) if f in half.constraints and f.has(kink) else put(f))

    lower = replace(statement, nonnegative=(*statement.nonnegative, varying(-gap)), is_piece=True)
    upper = replace(statement, positive=(*statement.positive, varying(gap)), is_piece=True)
    cases = (case for side, case in ((-1, (lower, second)), (1, (upper, first))) if sign != -side)
    halves = (on_branch(half, kink.func(branch, *rest) if rest else branch) for half, branch in cases)
    return _through(statement, [half for half in halves if half.prior != 0], pose)


def in_coordinates(statement: Statement, inner: list[fmpq_mpoly], rewrite: Any, pose: Callable[..., Posing]) -> Posing:
    """Change the variables to polynomials about the point. `rewrite` gives some terms of a sum, in their new form."""
    variables, origin = statement.variables, (sp.S.Zero,) * len(statement.variables)
    require_chart(inner, range(len(variables)), statement.point is None)
    lift = Lift(variables, statement.point or origin, 1)
    images = {i: poly for i, poly in enumerate(inner) if poly != poly.context().gen(i)}

    @cache
    def rewritten(expression: sp.Expr) -> sp.Expr:
        if expression.free_symbols.isdisjoint(variables):
            return expression
        chosen, outer = rewrite(expression, lift)
        flat, others = sp.sift(sp.Add.make_args(expression), chosen.__contains__, binary=True)
        require(substitute(outer, images) == lift.polynomial(sp.Add(*flat)) and not lift.truncated, "the forms agree")
        require(all(t.is_Mul or t.is_Pow or t.is_Function or not t.has(*variables) for t in others), "it is plain")
        return sp.Add(lift.expression(outer), *(_rebuilt(t, rewritten) if t.args else t for t in others))

    sides = (rewritten(side) for side in statement.constraints if statement.is_piece and side.has(*variables))
    require(all(side.is_number or side.has(*variables) for side in sides), "no side passes for an assumption")
    return _through(statement, [replace(statement.mapped(rewritten), point=statement.point and origin)], pose)


def by_estimates(of_k: Sequence[SizeFact], of_prior: SizeFact, units: Sequence[SizeFact]) -> Posing:
    """Pose a statement from estimates of K or its generators, its tail, its prior, and constraints that are units."""
    rules, statement, lift = of_prior.rules, of_prior.rules.statement, of_prior.rules.lift
    count, is_listed = len(statement.summands), isinstance(statement.function, tuple)
    require([estimate.subject for estimate in of_k] == [*statement.summands, *statement.tail], "K is estimated")
    require(of_prior.subject == statement.prior, "the prior is estimated")
    require(of_prior.is_nonnegative and (is_listed or of_k[0].is_nonnegative), "nothing is negative")
    sizes = [raised(estimate.magnitude, 2 if is_listed or i else 1) for i, estimate in enumerate(of_k)]
    smaller = rules.lowest_terms(rules.sum(sizes[:count]))
    larger = rules.lowest_terms(rules.sum([smaller, *sizes[count:]]))
    # A denominator is bounded, so K is at least its numerator; and away from the poles it is no more than that.
    poles = tuple(lift.add([power(g, 2) for g in ideal]) for ideal, exponent in larger if exponent < 0)
    if rules.local and poles:
        raise NotAnalytic("A denominator of K may vanish at the point. Cancel it, or fix its sign.")
    wide, narrow = _regions(rules, {unit.subject for unit in units if unit.is_nonnegative and not unit.magnitude})
    weights = tuple(Part(tuple(ideal), ZERO, exponent) for ideal, exponent in of_prior.magnitude)
    plain = Node((Variable(NEAR if rules.local else FREE),) * lift.dimension, parts=weights, constraints=wide)
    low, high = ((*(Part(tuple(g), e) for g, e in size if e > 0), *weights) for size in (smaller, larger))
    nodes = [(K, replace(plain, parts=low))]
    if (is_loose := statement.tail or wide != narrow) or poles:
        nodes.append((UPPER, replace(plain, parts=high, constraints=narrow, nonzeros=poles)))
    if poles and not is_loose:
        with suppress(TooLarge):
            nodes.append((GRAPH, _above_graph(plain, smaller, lift)))
    for role, estimates in ((K_NEGATIVE, of_k), (PRIOR_NEGATIVE, [*units, of_prior])):
        sides = {str(side): side for side in rules.conditions(estimates)}.values()
        nodes += [(role, replace(plain, parts=(), constraints=(*wide, -side))) for side in sides]
    return Posing(statement, [RootNode(role, *normalise(_with_unknowns(node, lift)), lift) for role, node in nodes])


def _regions(rules: SizeRules, positive: set[sp.Expr]) -> tuple[Any, Any]:
    """Return a region around the statement's, and one inside it. The sides `positive` are known to be so.

    ``g >= 0`` differs from ``g > 0`` by a null set, unless g is identically 0, as it may be for some of its constants.
    """
    statement, lift, wide, narrow = rules.statement, rules.lift, [], []
    for i, side in enumerate(statement.constraints):
        # A condition on constants alone only narrows the claim, so a proof may do without it.
        is_strict, is_assumption = i < len(statement.positive), side.free_symbols and rules.is_constant(side)
        if is_assumption and side.free_symbols <= statement.exponents.keys():
            continue
        poly = lift.multiply(rules.fraction(sp.S.One if side in positive else side))
        if is_strict or _is_not_zero_function(rules, poly):
            wide.append(poly)
        elif is_assumption and constant_term(poly):
            wide.append(poly + abs(constant_term(poly)) * _SLACK)
        is_in_doubt = lift.functions_in(poly) or (statement.is_piece and not is_assumption)
        if is_strict and is_in_doubt and not _is_not_zero_function(rules, poly):
            narrow.append(0 * poly)  # The side may be identically 0, and then the region is empty.
        elif (poly or is_strict) and (not is_assumption or sign_of(side) == 1):
            narrow.append(poly)
    return tuple(map(lift.widen, wide)), tuple(map(lift.widen, narrow))


def _is_not_zero_function(rules: SizeRules, poly: fmpq_mpoly) -> bool:
    """Look for a Taylor coefficient that is not 0, whatever the constants and the unknown functions are."""
    powers, n = exponents(poly), rules.lift.dimension
    uncertain = powers[powers[:, rules.lift.functions_in(poly)].any(axis=1), :n]
    rows = (row for row in powers[::-1, :n] if not (uncertain <= row).all(axis=1).any())
    terms = (select_terms(poly, powers, (powers[:, :n] == row).all(axis=1)) for row in rows)
    return any(rules.sign_at_point(term.subs(dict.fromkeys(range(n), 1))) for term in terms)


def _above_graph(node: Node, size: Magnitude, lift: Lift) -> Node:
    """Return the node of a new coordinate t, on the part of the region where t exceeds a function of this magnitude."""
    variables = (*node.variables, *[Variable(FUNCTION)] * len(lift.unknowns), Variable(FREE, fmpq(1)))
    height, scale = lift.new_function(()), math.lcm(*(int((exponent / 2).q) for _, exponent in size))
    sides = {True: [height**0], False: [power(height, scale)]}
    for ideal, e in size:
        sides[e > 0].append(power(lift.add([power(g, 2) for g in ideal]), abs(int((scale * e / 2).p))))
    above = (*node.constraints, height, lift.multiply(sides[False]) - lift.multiply(sides[True]))
    return replace(node, variables=variables, constraints=above)


def _with_unknowns(node: Node, lift: Lift) -> Node:
    """Give a node the functions of the lift, an interval for each constant, and one field for the algebraic ones."""
    node = node.extended(*[Variable(FUNCTION)] * (lift.size - node.size))
    unknowns = {i: lift.unknowns[i - lift.dimension] for i in sorted(node.used()) if i >= lift.dimension}
    node = node.with_tied(j for unknown in unknowns.values() for j in unknown.arguments)
    for i, constant in (constants := {i: c for i, (c, _) in unknowns.items() if c is not None}).items():
        low, high = enclosure(constant)
        node = node.with_variables([i], kind=CONSTANT, low=low, high=high)
    if not (numbers := [i for i in constants if is_algebraic(constants[i])]):
        return node
    (field, elements), node = common_field([constants[i] for i in numbers]), node.extended(Variable(ROOT))
    return in_field(node, field, {i: evaluate(e, node.ring.gens()[-1]) for i, e in zip(numbers, elements, strict=True)})


def verify(problem: Mapping[str, Any], prove: Callable[[Statement], tuple[Posing, list[Theorem], Conclusion]]) -> None:
    """Check that the theorems which `prove` gives are about this problem, and bear out what it claims."""
    posing, theorems, claimed = prove(statement := read_statement(problem))
    require(posing.statement is statement and [t.node for t in theorems] == [r.node for r in posing.roots], "they fit")
    bounds, doubts = conclusion([root.role for root in posing.roots], [theorem.bounds for theorem in theorems])
    require(bounds.imply(claimed.bounds) and set(doubts) <= set(claimed.doubts), "the claim follows")
