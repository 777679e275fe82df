"""Which step to try at a node. Nothing here is trusted: the rules check every step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import digits, exponents, factors, select_terms, variables_of
from symgeo.algebra.sizes import TooLarge
from symgeo.singular.coefficient.proof.lemmas.hypotheses import is_one_ideal
from symgeo.singular.coefficient.proof.node import CONSTANT, FREE, FUNCTION, NEAR, ROOT, Node
from symgeo.singular.coefficient.proof.theorems import Pole
from symgeo.singular.coefficient.search import centres, orbits, simplifications
from symgeo.singular.coefficient.search.factors import NonmonomialFactor, burden_of, nonmonomial_factors
from symgeo.singular.coefficient.search.structures.inner_products import inner_products
from symgeo.singular.coefficient.search.structures.last_layers import clusters, last_layers
from symgeo.singular.coefficient.search.structures.linear_forms import linear_forms
from symgeo.singular.coefficient.search.structures.matrix_products import matrix_products
from symgeo.singular.coefficient.search.structures.mixtures import mixtures
from symgeo.singular.coefficient.search.structures.positivity import positive_sums
from symgeo.singular.coefficient.witnesses.blocks import factor_blocks, summand_blocks
from symgeo.singular.coefficient.witnesses.steps import RuleStep

MANY_VARIABLES = 60  # beyond this, series are cheaper than exact elimination
FEW_VARIABLES = 5  # below this, blow-ups are as quick as a lemma
_MAX_EQUATIONS = 7  # of which resultants are taken
_MAX_SURFACES = 8  # offered as a normal crossing
_Z3_TERMS, _Z3_DEGREE = 60, 10  # of a constraint that is worth giving to z3
# A discriminant can take seconds, so it waits until short jets have failed.
_DISCRIMINANT_ORDER = 12
_SPARSE = 0.6  # terms per variable, below which no shorter coordinates are sought


class Strategy(NamedTuple):
    """A way to choose steps, and its `share` of the work.

    `aim` and `spare` choose centres. With `series`, implicit functions are expanded with remainders.
    `tries_new_coordinates` looks for shorter coordinates, and `drops` leaves out high generators, for a lower bound.
    """

    aim: str
    spare: str
    series: bool = False
    tries_new_coordinates: bool = False
    drops: bool = False
    share: int = 1


JETS = Strategy(centres.IDEALS, centres.NONE, series=True)
STRATEGIES = (
    Strategy(centres.FACTORS, centres.LINEAR, share=3),
    Strategy(centres.FACTORS, centres.LINEAR, drops=True, share=3),
    Strategy(centres.FACTORS, centres.LINEAR, series=True, tries_new_coordinates=True),
    JETS,
    Strategy(centres.LOWEST, centres.NONE),
    Strategy(centres.FACTORS, centres.NONLINEAR, tries_new_coordinates=True),
)


def lemma_leaves(node: Node) -> Iterator[RuleStep]:
    """Yield the lemmas whose structure the generators seem to have."""
    if node.size < FEW_VARIABLES or not is_one_ideal(replace(node, constraints=())):
        return
    if len(node.parts[0].generators) == 1:
        yield RuleStep("hessian")
        return
    yield from matrix_products(node)
    if not node.constraints:
        yield from inner_products(node)
    if not node.of_kind(FREE):
        yield from last_layers(node)


def propose(
    node: Node, strategy: Strategy, order: int, shortening_change: Callable[[], RuleStep | None], goal: Pole
) -> Iterator[RuleStep]:
    """Yield steps from the most promising down. The search takes the leaves as they come, and one reduction.

    `goal` is the lower bound that is worth giving up generators for.
    """
    if len(factor_blocks(node)) > 1:
        yield RuleStep("product")
    if len(summand_blocks(node)) > 1:
        yield RuleStep("sum")
    if not node.parts and node.size == len(node.of_kind(NEAR)) == 2 and order >= _DISCRIMINANT_ORDER:
        yield RuleStep("discriminant")
    if len(node.parts) == 1 and node.constraints and not node.equations and not node.nonzeros and node.mask(FREE).all():
        yield from mixtures(node)
    yield from _solve_equations(node)
    yield from orbits.deepest_point(node)
    if node.size >= FEW_VARIABLES and not any(variable.order for variable in node.variables):
        yield from positive_sums(node)
        yield from orbits.into_interior(node)
        if is_one_ideal(node) and node.mask(NEAR).all():
            yield from linear_forms(node) if len(node.parts[0].generators) == 1 else clusters(node)
    # With very many variables, exact elimination one at a time swells the polynomials beyond use.
    at_once = simplifications.regular_block(node, order if strategy.series and node.size > MANY_VARIABLES else None)
    for steps in (at_once, simplifications.regular_block(node, isolated=True), orbits.slices(node)):
        with suppress(TooLarge):
            yield from steps
    if strategy.tries_new_coordinates and simplifications.density(node) > _SPARSE and (step := shortening_change()):
        yield step
    for steps in (simplifications.combinations(node), simplifications.shears(node)):
        with suppress(TooLarge):
            yield from steps
    if strategy.drops:
        yield from simplifications.sub_ideal(node, goal)
    targets, busy = nonmonomial_factors(node), _divisor_coordinates(node)
    yield from _straighten(node, targets, busy)
    is_small = all(len(c) <= _Z3_TERMS and c.total_degree() <= _Z3_DEGREE for c in node.constraints)
    if not node.parts and targets and is_small and not node.of_kind(FUNCTION):
        yield from (RuleStep("empty", (inverse_radius,)) for inverse_radius in (0, 64))
    splits = list(_splits(node, targets, busy))
    if not splits or splits[0].total_degree() > 1 or node.equations:
        yield from _crossings(node, targets)
    if strategy.series:
        yield from simplifications.regular_block(node, order)
    yield from _resultants(node)
    yield from (RuleStep("split", (str(poly),)) for poly in splits)
    yield from _levels(node, targets)
    for step in centres.blow_ups(node, targets, strategy.aim, strategy.spare):
        if strategy.series:
            vanishing = [target.factor for target in targets if not target.restricted]
            yield from simplifications.contact_shears(node, vanishing, np.array(step.data[1]), order)
        if strategy == JETS:
            yield from simplifications.truncation(node, order)
        yield step
    slopes = (equation.derivative(i) for equation in node.equations for i in node.of_kind(FREE))
    yield from (RuleStep("split", (str(poly),)) for poly in _undecided(node, slopes))


def _undecided(node: Node, polys: Iterator[fmpq_mpoly] | Sequence[fmpq_mpoly]) -> list[fmpq_mpoly]:
    """Return the factors of restricted polynomials on which the stratum has yet to be split, simplest first."""
    found = {str(factor): factor for poly in polys if poly for factor in node.open_factors(poly)}
    fresh = [f for f in found.values() if not node.is_uncertain(f) and all(f != e for e in node.equations)]
    return sorted(fresh, key=lambda factor: (factor.total_degree(), len(factor)))


def _solve_equations(node: Node) -> Iterator[RuleStep]:
    coefficients = []
    for index, equation in enumerate(node.equations):
        if len(pieces := factors(equation)) > 1:
            yield RuleStep("split", (str(pieces[0][0]),))
        if node.involves(equation, FUNCTION):
            continue
        unknowns = [i for i in variables_of(equation) if node.variables[i].kind == FREE]
        is_irrational = equation.total_degree() > 1 or node.involves(equation, ROOT)
        if len(unknowns) == 1 and is_irrational and not node.involves(equation, CONSTANT):
            yield RuleStep("roots", (index,))
        for y in sorted(unknowns, key=lambda i: node.variables[i].is_divisor):
            if equation.degrees()[y] == 1:
                coefficients.append(equation.derivative(y))
                if node.is_unit(coefficients[-1]):
                    yield RuleStep("coordinate", (y, str(equation)))
    yield from (RuleStep("split", (str(poly),)) for poly in _undecided(node, coefficients))


def _levels(node: Node, targets: Sequence[NonmonomialFactor]) -> Iterator[RuleStep]:
    """Where K is singular along a curved equation, make that a coordinate, away from its special points."""
    if len(node.equations) != 1 or node.of_kind(FUNCTION):
        return
    (equation,), near = node.equations, node.mask(NEAR)
    curved = [t.factor for t in targets if t.restricted and (t.restricted % equation).is_zero()]
    if not curved:
        return
    slopes = {x: equation.derivative(x) for x in variables_of(equation) if node.variables[x].kind == FREE}
    leading = []
    for digit in filter(None, (digit for poly in curved for digit in digits(poly, equation))):
        powers = exponents(digit)
        for row in minimal_points(powers * near):
            chosen = (powers * near == row).all(axis=1)
            leading.append(select_terms(digit, powers, chosen) / node.ring.term(1, tuple(row.tolist())))
    smooth = [x for x, slope in slopes.items() if node.is_unit(slope)]
    for poly in _undecided(node, leading if smooth else list(slopes.values()))[:1]:
        yield RuleStep("split", (str(poly),))
    yield from (RuleStep("level", (0, x)) for x in smooth)


def _resultants(node: Node) -> Iterator[RuleStep]:
    if len(node.equations) > _MAX_EQUATIONS:
        return
    choices = []
    for (j, left), (k, right) in combinations(enumerate(node.equations), 2):
        for y in node.of_kind(FREE):
            if (cost := int(left.degrees()[y] * right.degrees()[y])) > 0:
                choices.append((len({*variables_of(left), *variables_of(right)}), cost, j, k, y))
    yield from (RuleStep("resultant", choice[2:]) for choice in sorted(choices)[:12])


def _divisor_coordinates(node: Node) -> np.ndarray:
    """Mark the coordinates that are already a factor of something. Replacing one would undo progress."""
    busy = np.array([variable.is_divisor for variable in node.variables], dtype=bool)
    for poly in (*node.generators(), *node.constraints):
        busy |= node.powers(poly).min(axis=0) > 0
    return busy


def _replaceable(node: Node, target: NonmonomialFactor, busy: np.ndarray) -> list[int]:
    """Return the coordinates in which the target is linear, and whose place it could take."""
    kinds = (FREE,) if target.restricted else (NEAR,)
    degrees, whole = target.factor.degrees(), target.is_whole_generator(node)
    if node.involves(target.restricted, FUNCTION) or any(target.restricted == e for e in node.equations):
        return []
    bound = {i for equation in node.equations for i in variables_of(equation)}
    linear = (i for i in node.of_kind(*kinds) if degrees[i] == 1 and i not in bound)
    found = [i for i in linear if not busy[i] or (whole and not node.variables[i].is_divisor)]
    if target.restricted and whole:
        # Elimination is gentlest in a coordinate in which every generator is linear, even at the price of a split.
        return [i for i in found if all(generator.degrees()[i] <= 1 for generator in node.generators())] or found
    return found


def _straighten(node: Node, targets: Sequence[NonmonomialFactor], busy: np.ndarray) -> Iterator[RuleStep]:
    burden = burden_of(node)
    for target in targets:
        choices = []
        for y in _replaceable(node, target, busy):
            if node.is_unit(coefficient := target.factor.derivative(y)):
                choices.append((len(coefficient), coefficient.total_degree(), burden[y], y))
        if choices:
            yield RuleStep("coordinate", (min(choices)[-1], str(target.factor)))


def _splits(node: Node, targets: Sequence[NonmonomialFactor], busy: np.ndarray) -> Iterator[fmpq_mpoly]:
    """Yield polynomials whose zeros set apart the points where the node looks different."""
    crossed = [node.ring.gen(i) for i in node.of_kind(FREE) if busy[i]]
    for target in targets:
        slopes = [node.restrict(target.factor.derivative(y)) for y in _replaceable(node, target, busy)]
        present = [x for x in crossed if target.restricted.degrees()[variables_of(x)[0]] > 0 and not slopes]
        if found := _undecided(node, [*present, *slopes, target.restricted]):
            yield found[0]
            break
    yield from _undecided(node, crossed)[:1]


def _crossings(node: Node, targets: Sequence[NonmonomialFactor]) -> Iterator[RuleStep]:
    """Offer the smooth factors as coordinates: all of them, and then those of the lowest generator alone."""
    near = node.mask(NEAR)
    smooth = [target for target in targets if node.powers(target.factor)[:, near].sum(axis=1).min() <= 1]
    lowest = [target for target in smooth if target.generator is smooth[0].generator]
    priors = [p.generators[0] for p in node.parts if len(p.generators) == 1 and not p.order]
    for chosen in (smooth, lowest):
        surfaces = [target.factor for target in chosen]
        for extra in ([], priors):
            if 0 < len(texts := tuple(dict.fromkeys(map(str, surfaces + extra)))) <= _MAX_SURFACES:
                yield RuleStep("crossing", (texts,))
