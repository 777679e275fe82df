"""From a statement to the nodes that decide it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.constants import common_field, enclosure, is_algebraic
from symgeo.algebra.implicit import polynomial_inverse
from symgeo.algebra.numberfields import evaluate
from symgeo.algebra.polynomials import substitute, variables_of, widen
from symgeo.algebra.taylor import Lift
from symgeo.singular.coefficient.formulation.magnitude import Magnitude, Magnitudes, SumOfSquares, raised
from symgeo.singular.coefficient.formulation.nesting import in_inner_coordinates
from symgeo.singular.coefficient.proof.blow_ups import read_images
from symgeo.singular.coefficient.proof.node import CONSTANT, FREE, FUNCTION, NEAR, ROOT, ZERO, Node, Part, Variable
from symgeo.singular.coefficient.proof.normal import normalise
from symgeo.singular.coefficient.proof.poles import EMPTY, Bounds
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.steps import require

# The roles of the roots. The lower bound comes from the first and the upper bound from the last of K and TAIL;
# the others are regions, on which K or the prior is negative, that have to be empty.
K, TAIL, K_NEGATIVE, PRIOR_NEGATIVE = "K", "K with its tail", "K < 0", "prior < 0"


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
    values = [b for role, b in zip(roles, bounds, strict=True) if role in (K, TAIL)]
    doubts = [role for role, b in zip(roles, bounds, strict=True) if role not in (K, TAIL) and b.lower != EMPTY]
    return Conclusion(Bounds(values[0].lower, values[-1].upper), tuple(dict.fromkeys(doubts)))


def pose(
    statement: Statement, posing: LocalExpansion, find_squares: Callable[[fmpq_mpoly], SumOfSquares | None]
) -> RootNodes:
    """Return the roots of a proof. `find_squares` proposes sums of squares, which are checked here."""
    require(statement.is_rational or not (posing.inner or posing.images), "the point is rational")
    if posing.inner:
        statement = in_inner_coordinates(statement, posing.inner)
    local, n = statement.point is not None, len(statement.variables)
    lift = Lift(statement.variables, statement.point or (sp.S.Zero,) * n, posing.order, statement.unknowns)
    if posing.images:
        images = read_images(posing.images, list(range(n)), n)
        require(local or polynomial_inverse(images), "the change of coordinates is global")
        lift.change_coordinates(images)
    comparison = Magnitudes(lift, local, bool(statement.constraints), find_squares)

    def squares(generators: Sequence[sp.Expr]) -> list[Magnitude]:
        return [raised(comparison.of_absolute(generator), fmpq(2)) for generator in generators]

    if isinstance(statement.function, tuple):
        magnitudes = {K: comparison.sum(squares(statement.function))}
    else:
        magnitudes = {K: comparison.of_nonnegative(statement.function)}
    if statement.tail:
        magnitudes[TAIL] = comparison.sum([magnitudes[K], *squares(statement.tail)])
    signs = [K_NEGATIVE] * len(comparison.obligations)
    region = [poly for side in statement.constraints if (poly := comparison.polynomial(side))]
    comparison.allows_poles = True
    prior = comparison.of_nonnegative(statement.prior)
    signs += [PRIOR_NEGATIVE] * (len(comparison.obligations) - len(signs))

    base = Node(_variables(lift, local), (), tuple(region), (), tuple(comparison.denominators))
    weights = [Part(tuple(generators), ZERO, exponent) for generators, exponent in prior]
    nodes = [
        (role, replace(base, parts=(*(Part(tuple(generators), exponent) for generators, exponent in size), *weights)))
        for role, size in magnitudes.items()
    ]
    nodes += [
        (role, replace(base, constraints=(*region, -p))) for role, p in zip(signs, comparison.obligations, strict=True)
    ]
    return RootNodes([_root(role, node, lift) for role, node in nodes], lift.truncated)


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
